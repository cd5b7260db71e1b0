"""Seeded layers give PyTorch's keys, weights, results, gradients and running statistics."""

import numpy as np
import pytest
import torch

import tinygrad_bp as tb


def assert_same_run(build, call):
    def run(lib):
        lib.manual_seed(0)
        layer = build(lib.nn)
        outputs = [output for output in call(lib, layer) if output is not None]
        sum((output * lib.rand(output.shape)).sum() for output in outputs).backward()
        tensors = {**dict(enumerate(outputs)), **layer.state_dict()}
        tensors |= {f"{name}.grad": weight.grad for name, weight in layer.named_parameters()}
        return repr(layer), {name: tensor.detach().numpy() for name, tensor in tensors.items()}

    (our_text, ours), (their_text, theirs) = run(tb), run(torch)
    assert our_text == their_text
    assert list(ours) == list(theirs)
    for name, expected in theirs.items():
        np.testing.assert_allclose(ours[name], expected, 1e-4, 2e-5, err_msg=str(name), strict=True)


@pytest.mark.parametrize(
    ("name", "arguments", "options", "shape"),
    [
        ("BatchNorm1d", [6], {}, (50, 6)),
        ("BatchNorm1d", [6], {"momentum": None, "bias": False}, (4, 6, 5)),
        ("BatchNorm2d", [3], {"track_running_stats": False}, (2, 3, 7, 7)),
        ("BatchNorm2d", [3], {"affine": False}, (2, 3, 7, 7)),
        ("LayerNorm", [(5, 10)], {}, (6, 5, 10)),
        ("GroupNorm", [2, 6], {}, (3, 6, 5, 5)),
        ("RMSNorm", [64], {}, (2, 3, 64)),
    ],
)
def test_normalization_in_training_and_after(name, arguments, options, shape):
    def call(lib, layer):
        inputs = [lib.rand(shape, requires_grad=True) for _ in range(3)]
        return [layer(inputs[0]), layer(inputs[1]), layer.eval()(inputs[2])]

    assert_same_run(lambda nn: getattr(nn, name)(*arguments, **options), call)


@pytest.mark.parametrize("layout", ["length first", "batch first", "one sequence"])
@pytest.mark.parametrize(
    "asked", [{}, {"need_weights": False}, {"average_attn_weights": False}], ids=str
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bias": False, "dropout": 0.3},
        {"kdim": 3, "vdim": 5},
        {"add_bias_kv": True, "add_zero_attn": True},
    ],
    ids=str,
)
def test_multihead_attention_with_both_masks(options, asked, layout):
    batch = () if layout == "one sequence" else (3,)

    def call(lib, layer):
        def sequences(length, width):
            x = lib.rand(*batch, length, width)
            return x.transpose(0, 1) if layout == "length first" else x

        inputs = sequences(4, 8), sequences(6, layer.kdim), sequences(6, layer.vdim)
        padding, pairs = lib.rand(*batch, 6) < 0.3, lib.rand(6 if batch else 2, 4, 6) < 0.3
        padding[..., 0] = pairs[..., 0] = False
        return layer(*inputs, key_padding_mask=padding, attn_mask=pairs, **asked)

    batch_first = layout == "batch first"
    assert_same_run(
        lambda nn: nn.MultiheadAttention(8, 2, batch_first=batch_first, **options), call
    )


@pytest.mark.parametrize("options", [{"is_causal": True}, {"dropout_p": 0.4, "scale": 2}], ids=str)
def test_grouped_queries(options):
    def call(lib, layer):
        q, k, v = (layer(lib.rand(2, heads, 5, 4)) for heads in (6, 2, 2))
        return [lib.nn.functional.scaled_dot_product_attention(q, k, v, enable_gqa=True, **options)]

    assert_same_run(lambda nn: nn.Linear(4, 4), call)
