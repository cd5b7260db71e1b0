"""Functions of one number, for Scalars and for each entry of a Tensor."""

from tinygrad_bp.ops import elementwise as ops
from tinygrad_bp.ops import gaussian, selection
from tinygrad_bp.value.apply import V, apply
from tinygrad_bp.value.functions.keywords import common_keywords, integer
from tinygrad_bp.value.grad_fn import named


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


@common_keywords
def expm1(input: V) -> V:
    """exp(x) − 1 for each entry, precise near 0."""
    return apply(ops.expm1, input)


@common_keywords
def log1p(input: V) -> V:
    """log(1 + x) for each entry, precise near 0."""
    return apply(ops.log1p, input)


@common_keywords
def log2(input: V) -> V:
    """The logarithm of each entry, to base 2."""
    return apply(ops.log2, input)


@common_keywords
def log10(input: V) -> V:
    """The logarithm of each entry, to base 10."""
    return apply(ops.log10, input)


@common_keywords
def rsqrt(input: V) -> V:
    """1 / √x for each entry."""
    return apply(ops.rsqrt, input)


@common_keywords
def reciprocal(input: V) -> V:
    """1 / x for each entry."""
    return apply(ops.reciprocal, input)


@common_keywords
def tan(input: V) -> V:
    """The tangent of each entry, in radians."""
    return apply(ops.tan, input)


@common_keywords
def asin(input: V) -> V:
    """The angle whose sine is each entry."""
    return apply(ops.asin, input)


@common_keywords
def acos(input: V) -> V:
    """The angle whose cosine is each entry."""
    return apply(ops.acos, input)


@common_keywords
def atan(input: V) -> V:
    """The angle whose tangent is each entry."""
    return apply(ops.atan, input)


@common_keywords
def sinh(input: V) -> V:
    """The hyperbolic sine of each entry."""
    return apply(ops.sinh, input)


@common_keywords
def cosh(input: V) -> V:
    """The hyperbolic cosine of each entry."""
    return apply(ops.cosh, input)


@common_keywords
def erf(input: V) -> V:
    """The error function of each entry."""
    return apply(gaussian.erf, input)


@common_keywords
def floor(input: V) -> V:
    """Each entry rounded down."""
    return apply(ops.floor, input)


@common_keywords
def ceil(input: V) -> V:
    """Each entry rounded up."""
    return apply(ops.ceil, input)


@common_keywords
def trunc(input: V) -> V:
    """Each entry rounded towards 0."""
    return apply(ops.trunc, input)


@common_keywords
def round(input: V, *, decimals: int = 0) -> V:
    """Each entry rounded to `decimals` places. A half goes to the even neighbour."""
    if not decimals:
        return apply(ops.round, input)
    if not getattr(getattr(input, "dtype", None), "is_floating_point", True):
        raise RuntimeError("round takes decimals= for floats only. Convert with .float() first.")
    return named(apply(ops.round, input, decimals=integer("decimals", decimals)), "RoundBackward1")


@common_keywords
def nan_to_num(
    input: V, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> V:
    """Replace NaN and ±∞: by default with 0 and the dtype's largest and smallest numbers."""
    return apply(selection.nan_to_num, input, nan=nan or 0.0, posinf=posinf, neginf=neginf)


absolute, arcsin, arccos, arctan = abs, asin, acos, atan


class Methods:
    """The functions above that are also methods of a Value."""

    __slots__ = ()

    abs = abs
    absolute = absolute
    acos = acos
    arccos = arccos
    arcsin = arcsin
    arctan = arctan
    asin = asin
    atan = atan
    ceil = ceil
    cos = cos
    cosh = cosh
    erf = erf
    exp = exp
    expm1 = expm1
    floor = floor
    log = log
    log10 = log10
    log1p = log1p
    log2 = log2
    nan_to_num = nan_to_num
    reciprocal = reciprocal
    relu = relu
    round = round
    rsqrt = rsqrt
    sigmoid = sigmoid
    sign = sign
    sin = sin
    sinh = sinh
    sqrt = sqrt
    square = square
    tan = tan
    tanh = tanh
    trunc = trunc


__all__ = [
    "abs",
    "absolute",
    "acos",
    "arccos",
    "arcsin",
    "arctan",
    "asin",
    "atan",
    "ceil",
    "cos",
    "cosh",
    "erf",
    "exp",
    "expm1",
    "floor",
    "log",
    "log10",
    "log1p",
    "log2",
    "nan_to_num",
    "reciprocal",
    "relu",
    "round",
    "rsqrt",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "tan",
    "tanh",
    "trunc",
]
