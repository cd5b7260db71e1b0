"""A small GPT, written as the tutorials write it."""

import numpy as np

from benchmarks.training import BATCHES, Problem

VOCABULARY, WIDTH, HEADS, BLOCKS, CONTEXT, BATCH = 65, 64, 4, 2, 32, 16


def gpt(lib):
    """Learned positions, blocks of causal attention and a GELU network, cross-entropy and Adam."""
    nn, F = lib.nn, lib.nn.functional

    class SelfAttention(nn.Module):
        def __init__(self):
            super().__init__()
            self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
            self.projection = nn.Linear(WIDTH, WIDTH)

        def forward(self, x):
            B, T, C = x.size()
            q, k, v = (
                part.view(B, T, HEADS, C // HEADS).transpose(1, 2)
                for part in self.qkv(x).split(C, dim=2)
            )
            y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            return self.projection(y.transpose(1, 2).contiguous().view(B, T, C))

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm1 = nn.LayerNorm(WIDTH)
            self.attention = SelfAttention()
            self.norm2 = nn.LayerNorm(WIDTH)
            self.mlp = nn.Sequential(
                nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
            )

        def forward(self, x):
            x = x + self.attention(self.norm1(x))
            return x + self.mlp(self.norm2(x))

    class GPT(nn.Module):
        def __init__(self):
            super().__init__()
            self.tokens = nn.Embedding(VOCABULARY, WIDTH)
            self.positions = nn.Embedding(CONTEXT, WIDTH)
            self.blocks = nn.Sequential(*[Block() for _ in range(BLOCKS)])
            self.norm = nn.LayerNorm(WIDTH)
            self.head = nn.Linear(WIDTH, VOCABULARY)

        def forward(self, tokens):
            x = self.tokens(tokens) + self.positions(lib.arange(tokens.size(1)))
            return self.head(self.norm(self.blocks(x)))

    def loss_fn(logits, targets):
        return F.cross_entropy(logits.view(-1, VOCABULARY), targets.view(-1))

    texts = np.random.default_rng(0).integers(VOCABULARY, size=(BATCHES, BATCH, CONTEXT + 1))
    batches = [(text[:, :-1].copy(), text[:, 1:].copy()) for text in texts]
    return Problem(GPT(), loss_fn, batches, lib.optim.Adam)
