"""autograd.gradcheck and gradgradcheck: PyTorch's calls, and what each argument does."""

import itertools

import pytest

import tinygrad_bp as tb
from tinygrad_bp import nn
from tinygrad_bp.autograd import Function, gradcheck, gradgradcheck
from tinygrad_bp.autograd.gradient_checks import GradcheckError
from tinygrad_bp.engine import Op

CHOICES = [{}, {"eps": 1e-6, "atol": 1e-4}, {"eps": 1e-5}, {"rtol": 1e-3, "fast_mode": True}]


def leaf(*shape, dtype=tb.float64):
    generator = tb.Generator().manual_seed(sum(shape))
    return tb.randn(shape, dtype=dtype, generator=generator).requires_grad_()


def square(backward):
    class Square(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, g):
            return backward(g, *ctx.saved_tensors)

    return Square.apply


@pytest.mark.parametrize("options", CHOICES)
@pytest.mark.parametrize("checker", [gradcheck, gradgradcheck])
def test_right_gradients_are_true(checker, options):
    x = leaf(3)
    calls = [
        (nn.functional.linear, (leaf(5, 4), leaf(3, 4))),
        (square(lambda g, x: 2 * g * x), x),
        (lambda x, n: (x**n, x.argmax(), x.sum(), x.detach() * 0), (x, 3)),
        (lambda a, b: a * b.sin(), (x, x)),
        (tb.tanh, (leaf(2, 2, dtype=tb.float32) * 2).t()),
        (tb.exp, tb.arange(4.0).view(2, 2).requires_grad_()),
        (tb.sin, leaf()),
        (tb.sin, leaf(0, 2).sum(0)),
        (lambda x: x * 0, x),
        (tb.floor, x),
    ]
    for func, inputs in calls:
        assert checker(func, inputs, **options) is True
    assert x.grad is None


@pytest.mark.parametrize("options", CHOICES)
@pytest.mark.parametrize(
    "func",
    [
        square(lambda g, x: g * x),
        square(lambda g, x: 2 * g.abs() * x.flip(0)),
        square(lambda g, x: g * 0),
        lambda x: x.detach() ** 2,
    ],
)
def test_wrong_gradients_raise_or_are_false(func, options):
    assert gradcheck(func, leaf(4), raise_exception=False, **options) is False
    with pytest.raises(GradcheckError, match=r"inputs\[0\]"):
        gradcheck(func, leaf(4), **options)


def test_a_backward_that_loses_the_sign_is_caught():
    assert not gradcheck(square(lambda g, x: 2 * g.abs() * x), leaf(4), raise_exception=False)


def test_inputs_that_func_reaches_through_a_closure_are_varied():
    layer, x = nn.Linear(3, 2), tb.ones(3)
    assert gradcheck(lambda *_: layer(x), tuple(layer.parameters()))
    wrong = square(lambda g, x: g * x)
    assert not gradcheck(lambda _: wrong(layer(x)), layer.weight, raise_exception=False)


def test_explicit_tolerances_and_steps_are_honoured():
    def holds(func, **options):
        return gradcheck(func, leaf(3), raise_exception=False, **options)

    rough = square(lambda g, x: 2.02 * g * x)
    assert not holds(rough)
    assert holds(rough, rtol=0.02)
    assert not holds(rough, rtol=0.005)
    assert holds(rough, atol=1.0)
    assert not holds(tb.sin, atol=0, rtol=1e-15)
    assert not holds(tb.sin, eps=0.5)
    assert not holds(lambda x: 1e-9 * rough(x), eps=1e-6)


def test_nondet_tol():
    passes = itertools.count()
    drifting = square(lambda g, x: 2 * g * x + 1e-13 * next(passes))
    with pytest.raises(GradcheckError, match="not deterministic"):
        gradcheck(drifting, leaf(3))
    assert gradcheck(drifting, leaf(3), nondet_tol=1e-9)


def test_gradgradcheck_sees_a_backward_that_cuts_the_graph():
    x = leaf(3)
    for cut in square(lambda g, x: 2 * g * x.detach()), square(lambda g, x: 2 * g.detach() * x):
        assert gradcheck(cut, x)
        assert not gradgradcheck(cut, x, raise_exception=False)
    assert gradgradcheck(cut, x, tb.ones(3, dtype=tb.float64))  # a constant, so nothing is cut


@pytest.mark.parametrize("gaps", [False, True])
def test_grad_outputs_with_gaps_in_memory(gaps, monkeypatch):
    contiguous, gradients = set(), Op.gradients

    def watched(op, g, *rest):
        if op.name == "sin" and isinstance(g, tb.Tensor):
            contiguous.add(g.is_contiguous())
        return gradients(op, g, *rest)

    monkeypatch.setattr(Op, "gradients", watched)
    assert gradgradcheck(tb.sin, leaf(3), gen_non_contig_grad_outputs=gaps)
    assert contiguous == {not gaps}


@pytest.mark.parametrize(
    ("checker", "options", "error"),
    [
        (gradcheck, {"check_forward_ad": True}, NotImplementedError),
        (gradcheck, {"check_batched_grad": True}, NotImplementedError),
        (gradcheck, {"check_batched_forward_grad": True}, NotImplementedError),
        (gradcheck, {"check_backward_ad": False}, ValueError),
        (gradcheck, {"eps": 0}, ValueError),
        (gradgradcheck, {"check_fwd_over_rev": True}, NotImplementedError),
        (gradgradcheck, {"check_batched_grad": True}, NotImplementedError),
        (gradgradcheck, {"check_rev_over_rev": False}, ValueError),
        (gradgradcheck, {"grad_outputs": ()}, ValueError),
    ],
)
def test_what_cannot_be_honoured_is_refused(checker, options, error):
    with pytest.raises(error, match=next(iter(options))):
        checker(tb.sin, leaf(2), **options)


def test_an_input_must_require_grad():
    with pytest.raises(ValueError, match="requires_grad=True"):
        gradcheck(tb.sin, tb.ones(2))
