"""Functions of one number, for Scalars and for each entry of a Tensor."""

from tinygrad_bp.ops import elementwise as ops
from tinygrad_bp.value.apply import V, apply
from tinygrad_bp.value.functions.keywords import common_keywords


@common_keywords
def abs(input: V) -> V:
    """The absolute value of each entry."""
    return apply(ops.abs, input)


@common_keywords
def cos(input: V) -> V:
    """The cosine of each entry, in radians."""
    return apply(ops.cos, input)


@common_keywords
def exp(input: V) -> V:
    """e to the power of each entry."""
    return apply(ops.exp, input)


@common_keywords
def log(input: V) -> V:
    """The natural logarithm of each entry."""
    return apply(ops.log, input)


@common_keywords
def relu(input: V) -> V:
    """Each entry, or 0 where it is negative."""
    return apply(ops.relu, input)


@common_keywords
def sigmoid(input: V) -> V:
    """1 / (1 + exp(-x)) for each entry."""
    return apply(ops.sigmoid, input)


@common_keywords
def sign(input: V) -> V:
    """-1, 0 or 1 for each entry."""
    return apply(ops.sign, input)


@common_keywords
def sin(input: V) -> V:
    """The sine of each entry, in radians."""
    return apply(ops.sin, input)


@common_keywords
def sqrt(input: V) -> V:
    """The square root of each entry."""
    return apply(ops.sqrt, input)


@common_keywords
def tanh(input: V) -> V:
    """The hyperbolic tangent of each entry."""
    return apply(ops.tanh, input)


@common_keywords
def square(input: V) -> V:
    """Each entry times itself."""
    return apply(ops.square, input)


class Methods:
    """The functions above that are also methods of a Value."""

    __slots__ = ()

    abs = abs
    cos = cos
    exp = exp
    log = log
    relu = relu
    sigmoid = sigmoid
    sign = sign
    sin = sin
    sqrt = sqrt
    square = square
    tanh = tanh


__all__ = ["abs", "cos", "exp", "log", "relu", "sigmoid", "sign", "sin", "sqrt", "square", "tanh"]
