"""A character-level transformer learns to write, one letter at a time.

Run `python examples/transformer.py`. It takes under half a minute.

The text is made up on the spot, in lines such as

    the owl finds a plum and gives the plum to the fox.

Spelling needs only the last few letters. But to name the plum a second time, the model has to
look far back along the line, and that is what attention is for.
"""

import random
import re

import tinygrad_bp as tb
import tinygrad_bp.nn.functional as F
from tinygrad_bp import nn, optim

ANIMALS = ["owl", "fox", "hen", "goat", "mouse", "crab"]
VERBS = ["finds", "buys", "paints", "steals"]
THINGS = ["plum", "hat", "drum", "key", "coin", "spoon", "book", "rope"]

CONTEXT = 32  # how many characters the model sees at once
WIDTH = 64  # how many numbers stand for each of them
HEADS = 4
BLOCKS = 2
BATCH = 16
STEPS = 1000


def make_text(lines):
    """Lines that all follow one pattern, and name the same thing twice."""
    text = ""
    for _ in range(lines):
        giver, taker = random.sample(ANIMALS, 2)
        verb, thing = random.choice(VERBS), random.choice(THINGS)
        text += f"the {giver} {verb} a {thing} and gives the {thing} to the {taker}.\n"
    return text


class SelfAttention(nn.Module):
    """Each position asks a question (its query), and hears most from those whose key answers it."""

    def __init__(self):
        super().__init__()
        self.query_key_value = nn.Linear(WIDTH, 3 * WIDTH)
        self.projection = nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        batch, length, _ = x.shape
        # Each head gets a slice of the width: (batch, heads, length, WIDTH / HEADS).
        query, key, value = (
            part.view(batch, length, HEADS, -1).transpose(1, 2)
            for part in self.query_key_value(x).split(WIDTH, dim=2)
        )
        # softmax(query keyᵀ / √width of a head) value. Causal: no position sees a later one.
        heard = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        return self.projection(heard.transpose(1, 2).reshape(batch, length, WIDTH))


class Block(nn.Module):
    """The positions talk to each other, and then each thinks by itself."""

    def __init__(self):
        super().__init__()
        self.talk = nn.Sequential(nn.LayerNorm(WIDTH), SelfAttention())
        self.think = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x):
        # Each part only adds to x, which leaves the gradient a straight way back.
        x = x + self.talk(x)
        return x + self.think(x)


class Transformer(nn.Module):
    """At each position, a score for each character that could come next."""

    def __init__(self, characters):
        super().__init__()
        self.character = nn.Embedding(characters, WIDTH)
        self.position = nn.Embedding(CONTEXT, WIDTH)  # attention itself knows no order
        self.blocks = nn.Sequential(*[Block() for _ in range(BLOCKS)])
        self.scores = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, characters))

    def forward(self, codes):
        x = self.character(codes) + self.position(tb.arange(codes.size(1)))
        return self.scores(self.blocks(x))


def loss_on_random_windows(model, codes, windows):
    """Every position of a window is a lesson: its target is the character after it."""
    starts = tb.randint(len(codes) - CONTEXT, (windows, 1))
    places = starts + tb.arange(CONTEXT)
    scores = model(codes[places])
    return F.cross_entropy(scores.flatten(0, 1), codes[places + 1].flatten())


@tb.no_grad()
def write(model, alphabet, prompt, lines):
    """Draw a character from the model's probabilities, append it, and ask again."""
    codes = prompt.expand(lines, -1)
    for _ in range(64):
        scores = model(codes[:, -CONTEXT:])[:, -1]
        codes = tb.cat([codes, tb.multinomial(scores.softmax(-1), 1)], dim=1)
    texts = ["".join(alphabet[code] for code in row) for row in codes[:, len(prompt) :].tolist()]
    return [text.split("\n")[0] for text in texts]


def main():
    random.seed(0)
    tb.manual_seed(0)
    text = make_text(lines=2000)
    alphabet = sorted(set(text))
    codes = tb.tensor([alphabet.index(character) for character in text])
    training, held_out = codes[:-10_000], codes[-10_000:]
    prompt = held_out[-CONTEXT:]  # the end of a line, for the model to go on from

    model = Transformer(len(alphabet))
    optimizer = optim.Adam(model.parameters(), lr=1e-2)
    scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)

    for step in range(STEPS + 1):
        if step in (0, 25, 100, STEPS // 2, STEPS):
            with tb.no_grad():
                loss = loss_on_random_windows(model, held_out, windows=64)
            sample = write(model, alphabet, prompt, lines=1)[0]
            print(f"step {step:4}  held-out loss {loss.item():.2f}  {sample}")
        loss = loss_on_random_windows(model, training, BATCH)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()

    lines = write(model, alphabet, prompt, lines=100)
    print("", *lines[:5], "", sep="\n")
    right = sum(bool(re.search(r" a (\w+) and gives the \1 to ", line)) for line in lines)
    print(f"{right} of 100 new lines name the same thing twice. Guessing would get about 12.")


if __name__ == "__main__":
    main()
