"""Each elementwise operation on vectors, with NumPy's meaning. A bool is a vector of bits."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from tinygrad_bp.compiler.native import curves
from tinygrad_bp.compiler.native.code import BIT, Code, Register, entry_type, filled

Emitter = Callable[..., Register]


def vector_type(dtype: np.dtype[Any], lanes: int) -> Any:
    """LLVM's type for entries of a dtype in a register."""
    return ir.VectorType(BIT if dtype.kind == "b" else entry_type(dtype), lanes)


def identity(combine: str, dtype: np.dtype[Any]) -> Any:
    """The number that changes no sum, maximum or minimum."""
    if combine == "add":
        return 0
    if dtype.kind == "b":
        return combine == "minimum"
    if dtype.kind == "f":
        return np.inf if combine == "minimum" else -np.inf
    return np.iinfo(dtype).max if combine == "minimum" else np.iinfo(dtype).min


def _builtin(name: str) -> Emitter:
    return lambda code, *operands: code.intrinsic(name, *operands)


def _comparisons(compare: Emitter) -> dict[str, Emitter]:
    signs = {"equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<="}
    signs |= {"greater": ">", "greater_equal": ">="}
    return {
        name: lambda code, a, b, sign=sign: compare(code, sign, a, b)
        for name, sign in signs.items()
    }


def _compare_floats(code: Code, sign: str, a: Register, b: Register) -> Register:
    return (code.fcmp_unordered if sign == "!=" else code.fcmp_ordered)(sign, a, b)


def _extreme(sign: str) -> Emitter:
    """np.maximum or np.minimum, in which a NaN on either side wins."""

    def emit(code: Code, a: Register, b: Register) -> Register:
        a_unless_beaten = code.select(code.fcmp_ordered(sign, b, a), b, a)
        return code.select(code.fcmp_unordered("!=", b, b), b, a_unless_beaten)

    return emit


def _sign(code: Code, x: Register) -> Register:
    zero = filled(x.type, 0)
    x = code.select(code.fcmp_ordered(">", x, zero), filled(x.type, 1), x)
    return code.select(code.fcmp_ordered("<", x, zero), filled(x.type, -1), code.fadd(x, zero))


def _beside_infinity(sign: str) -> Emitter:
    return lambda code, x: code.fcmp_ordered(
        sign, code.intrinsic("fabs", x), filled(x.type, np.inf)
    )


_FLOATS: dict[str, Emitter] = {
    "add": Code.fadd,
    "subtract": Code.fsub,
    "multiply": Code.fmul,
    "divide": Code.fdiv,
    "negative": Code.fneg,
    "square": lambda code, x: code.fmul(x, x),
    "reciprocal": lambda code, x: code.fdiv(filled(x.type, 1), x),
    "maximum": _extreme(">"),
    "minimum": _extreme("<"),
    "sign": _sign,
    "isnan": lambda code, x: code.fcmp_unordered("!=", x, x),
    "isinf": _beside_infinity("=="),
    "isfinite": _beside_infinity("<"),
    "absolute": _builtin("fabs"),
    "sqrt": _builtin("sqrt"),
    "floor": _builtin("floor"),
    "ceil": _builtin("ceil"),
    "trunc": _builtin("trunc"),
    "power": _builtin("pow"),
    "exp": curves.exp,
    "expm1": curves.expm1,
    "log": curves.log,
    "log1p": curves.log1p,
    "tanh": curves.tanh,
    "erf": curves.erf,
    **_comparisons(_compare_floats),
}
_BITS: dict[str, Emitter] = {
    "bitwise_and": Code.and_,
    "bitwise_or": Code.or_,
    "bitwise_xor": Code.xor,
    "invert": lambda code, x: code.xor(x, filled(x.type, -1)),
    "maximum": _builtin("umax"),
    "minimum": _builtin("umin"),
    **_comparisons(Code.icmp_unsigned),
}
_UNSIGNED: dict[str, Emitter] = {
    **_BITS,
    "add": Code.add,
    "subtract": Code.sub,
    "multiply": Code.mul,
    "negative": lambda code, x: code.sub(filled(x.type, 0), x),
    "square": lambda code, x: code.mul(x, x),
}
_SIGNED: dict[str, Emitter] = {
    **_UNSIGNED,
    "maximum": _builtin("smax"),
    "minimum": _builtin("smin"),
    "absolute": lambda code, x: code.intrinsic("smax", x, code.sub(filled(x.type, 0), x)),
    **_comparisons(Code.icmp_signed),
}
_BOOLS = {**_BITS, "maximum": Code.or_, "minimum": Code.and_}
_BY_KIND = {"f": _FLOATS, "i": _SIGNED, "u": _UNSIGNED, "b": _BOOLS}


def has_kernel(operation: str, dtype: np.dtype[Any]) -> bool:
    """Whether `compute` knows this operation on this dtype."""
    return operation in _BY_KIND.get(dtype.kind, ())


def compute(code: Code, operation: str, dtype: np.dtype[Any], *operands: Register) -> Register:
    """The operation, on operands of this dtype."""
    if operation == "where":
        return code.select(*operands)
    return _BY_KIND[dtype.kind][operation](code, *operands)


def convert(code: Code, x: Register, old: np.dtype[Any], new: np.dtype[Any]) -> Register:
    """x.astype(new)."""
    kind = vector_type(new, x.type.count)
    if new.kind == "b":
        return compute(code, "not_equal", old, x, filled(x.type, 0))
    if old.kind == new.kind == "f":
        return code.fpext(x, kind) if new.itemsize > old.itemsize else code.fptrunc(x, kind)
    if new.kind == "f":
        return code.sitofp(x, kind) if old.kind == "i" else code.uitofp(x, kind)
    if old.kind == "f":
        # LLVM leaves a float out of range undefined, and that must never become an index.
        wide: Any = np.dtype(np.int32 if np.can_cast(new, np.int32) else np.int64)
        lowest, wide_kind = np.iinfo(wide).min, vector_type(wide, x.type.count)
        fits = code.fcmp_ordered("<", code.intrinsic("fabs", x), filled(x.type, -float(lowest)))
        whole = code.select(fits, code.fptosi(x, wide_kind), filled(wide_kind, lowest))
        return convert(code, whole, wide, new)
    if kind.element.width < x.type.element.width:
        return code.trunc(x, kind)
    return code.sext(x, kind) if old.kind == "i" else code.zext(x, kind)
