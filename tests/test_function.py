"""autograd.Function: operations that users write."""

import gc

import numpy as np
import pytest

import tinygrad_bp as tb


def function(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (tb.autograd.Function,), methods).apply


class ScaledExp(tb.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        y = (x * scale).exp()
        ctx.save_for_backward(y)
        ctx.scale = scale
        return y

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.saved_tensors[0] * ctx.scale, None


class SquareAndPlace(tb.autograd.Function):
    @staticmethod
    def forward(x):
        return x * x, x.argmax(), x.sum()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx, of_square, of_place, of_sum):
        return 2 * ctx.saved_tensors[0] * of_square + of_sum


def test_a_saved_output_gives_second_derivatives_and_no_cycle():
    x = tb.Value([0.0])
    gc.collect()
    (slope,) = tb.autograd.grad(ScaledExp.apply(x, 3), x, create_graph=True)
    slope.backward()
    assert (slope.item(), x.grad.item()) == (3, 9)
    del slope
    assert gc.collect() == 0


def test_several_outputs_of_which_some_go_unused():
    x = tb.Value([1.0, 3.0])
    square, place, total = SquareAndPlace.apply(x)
    assert (place.item(), place.requires_grad) == (1, False)
    assert tb.autograd.grad(total, x, retain_graph=True)[0].tolist() == [1, 1]
    assert tb.autograd.grad(square.sum() + total, x)[0].tolist() == [3, 7]


def test_scalars_pass_through():
    x = tb.Value(0.0)
    ScaledExp.apply(x, 3).backward()
    assert x.grad == 3


def test_backward_may_edit_its_gradient():
    silence = function(lambda ctx, x: x, lambda ctx, gradient: gradient.zero_())
    a, b = tb.Value([1.0]), tb.Value([1.0])
    (a * 2 + silence(b)).backward()
    assert (a.grad.item(), b.grad.item()) == (2, 0)


def test_a_saved_tensor_that_changes_is_an_error():
    y = ScaledExp.apply(tb.Value([0.0]), 3)
    y += 1
    with pytest.raises(RuntimeError, match="ScaledExp.*modified"):
        y.backward()


@pytest.mark.parametrize(
    ("forward", "backward", "words"),
    [
        (lambda ctx, x: x * 2, lambda ctx, g: (g, g), "2 gradients for 1 inputs"),
        (lambda ctx, x: x * 2, lambda ctx, g: g[:1], r"shape \(1,\) for input 0"),
        (lambda ctx, x: np.ones(2), None, "returned no tensor"),
        (lambda ctx, x: x.mul_(2), None, "changed an input"),
    ],
)
def test_mistakes_are_named(forward, backward, words):
    with pytest.raises((RuntimeError, TypeError), match=words):
        function(forward, backward)(tb.Value([1.0, 2.0])).sum().backward()


def test_backward_can_differentiate_what_forward_saved():
    def forward(ctx, x):
        with tb.enable_grad():
            square = x * x
        ctx.save_for_backward(x, square)
        return square.detach()

    def backward(ctx, g):
        x, square = ctx.saved_tensors
        return tb.autograd.grad(square, x, g)

    x = tb.Value([1.0, 2.0])
    function(forward, backward)(x).sum().backward()
    assert x.grad.tolist() == [2, 4]


def test_an_input_returned_as_non_differentiable_leaves_the_graph():
    def forward(ctx, x):
        ctx.mark_non_differentiable(x)
        return x, x * 2

    same, double = function(forward, lambda ctx, _, g: g * 2)(tb.Value([1.0]))
    assert (same.requires_grad, double.requires_grad) == (False, True)
