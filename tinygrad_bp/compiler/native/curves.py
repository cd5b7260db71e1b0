"""exp, expm1, log, log1p, tanh and erf on vectors of float32 or float64.

Each is a polynomial and some work on the bits of a float, with no branch, table or call. NaN,
infinities, signed zeros and subnormal numbers come out as in NumPy.

The largest errors in ulps, with or without fused multiply-add, over a million or more arguments of
all sizes, against a wider format:

               exp   expm1   log   log1p   tanh   erf
    float32    1.2   1.7     1.0   1.5     2.5    2.7
    float64    1.2   2.1     1.2   1.6     2.6    2.5
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from llvmlite import ir

from tinygrad_bp.compiler.native.code import Code, Register, filled

LN2 = math.log(2)


class _Format(NamedTuple):
    """A floating-point format, and polynomials that are just long enough for it.

    Coefficients start with the constant. Each polynomial is the least-squares fit, at 100 Chebyshev
    points and in 70-digit arithmetic, of a function whose errors are weighted by their effect:

        name    function                      range                 weight
        exp     (eʳ − 1 − r) / r²             |r| ≤ ln 2 / 2        |r|
        log     (2 atanh(√z) / √z − 2) / z    0 ≤ z ≤ (3 − √8)²     z
        erf     log(erfc(−b)) / b − 1         −erf_end ≤ b ≤ 0      b erfc(−b) / erf(b)
    """

    bits: int
    fraction_bits: int
    bias: int
    ln2: tuple[float, float]  # a head that is short enough to multiply exactly, and the rest
    erf_end: float  # from here on, erf rounds to 1
    exp: Sequence[float]
    log: Sequence[float]
    erf: Sequence[float]


# fmt: off
_SINGLE = _Format(
    bits=32, fraction_bits=23, bias=127, ln2=(45426 / 2**16, 1.4286068203094173e-06), erf_end=4,
    exp=(0.5, 0.1666654, 0.04166635, 0.008366761, 0.0013941111),
    log=(0.66666776, 0.39977345, 0.29876095),
    erf=(
        0.12837921, -0.63661647, 0.102814935, 0.019323597, 0.00020869025, -0.0012495072,
        -0.00038022452, -4.061045e-05,
    ),
)
_DOUBLE = _Format(
    bits=64, fraction_bits=52, bias=1023, ln2=(2977044472 / 2**32, -4.2009150726810846e-11),
    erf_end=6,
    exp=(
        0.5000000000000006, 0.16666666666666677, 0.041666666666573135, 0.008333333333321431,
        0.001388888893249112, 0.00019841269886564238, 2.4801504344197185e-05,
        2.7557243817979766e-06, 2.76263582777068e-07, 2.510915989089397e-08,
    ),
    log=(
        0.6666666666666736, 0.3999999999940507, 0.2857142874413889, 0.22222198419192385,
        0.1818357138419732, 0.15313888042339555, 0.1479743510950102,
    ),
    erf=(
        0.12837916709551248, -0.6366197723676179, 0.10277260329970155, 0.01912844695514405,
        -0.00020919532184554112, -0.0016962111702599069, -0.0005901497705640095,
        -2.5964758940106507e-05, 6.426756606480758e-05, 2.9284067465407463e-05,
        2.742847053853765e-06, -3.6198627271612796e-06, -2.4747253485896152e-06,
        -8.824937270449286e-07, -1.8861893657271003e-07, -1.4133751518922211e-08,
        5.998254581209665e-09, 2.727572835648217e-09, 6.045736581958069e-10, 8.546487142635824e-11,
        7.821319508283171e-12, 4.259706297724857e-13, 1.0542461805571513e-14,
    ),
)
# fmt: on


class _Vectors:
    """Arithmetic on one type of vector, in which a Python number stands for a constant."""

    def __init__(self, code: Code, x: Register) -> None:
        self.code = code
        self.format = _SINGLE if isinstance(x.type.element, ir.FloatType) else _DOUBLE
        self.floats = x.type
        self.integers = ir.VectorType(ir.IntType(self.format.bits), x.type.count)
        self.one_place = 2**self.format.fraction_bits  # from here on, floats are 1 apart

    def real(self, x: Register | float) -> Register:
        return filled(self.floats, float(x)) if isinstance(x, int | float) else x

    def whole(self, number: int) -> Register:
        return filled(self.integers, number)

    def fma(self, a: Register, b: Register | float, c: Register | float) -> Register:
        """a * b + c, which is rounded twice on a CPU that cannot do it in one go."""
        return self.code.intrinsic("fmuladd", a, self.real(b), self.real(c))

    def polynomial(self, x: Register, coefficients: Sequence[float]) -> Register:
        total = self.real(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = self.fma(total, x, coefficient)
        return total

    def test(self, x: Register, relation: str, number: float) -> Register:
        """A comparison, which NaN fails."""
        return self.code.fcmp_ordered(relation, x, self.real(number))

    def where(self, test: Register, yes: Register | float, no: Register | float) -> Register:
        return self.code.select(test, self.real(yes), self.real(no))

    def at_most(self, x: Register, limit: float) -> Register:
        return self.where(self.test(x, ">", limit), limit, x)

    def at_least(self, x: Register, limit: float) -> Register:
        return self.where(self.test(x, "<", limit), limit, x)

    def power_of_two(self, exponent: Register) -> Register:
        """The float whose exponent field holds the low bits of these integers."""
        shifted = self.code.shl(exponent, self.whole(self.format.fraction_bits))
        return self.code.bitcast(shifted, self.floats)

    def reduce(self, x: Register, offset: int, exact: bool = True) -> tuple[Register, Register]:
        """Write x as k ln 2 + r. Gives integers that end in the bits of k + offset, and r.

        Unless it is `exact`, r is off by as much as rounding x would make it.
        """
        # Adding a number this big rounds to a whole one, and leaves that in the low bits.
        big = 1.5 * self.one_place + offset
        rounded = self.fma(x, 1 / LN2, big)
        k = self.code.fsub(rounded, self.real(big))
        for piece in self.format.ln2 if exact else [LN2]:
            x = self.fma(k, -piece, x)
        return self.code.bitcast(rounded, self.integers), x

    def small_expm1(self, r: Register) -> Register:
        return self.fma(self.code.fmul(r, r), self.polynomial(r, self.format.exp), r)

    def moderate_expm1(self, x: Register) -> Register:
        """eˣ − 1 for tanh and erf, which stay far from overflow and forgive an error in x."""
        exponent, r = self.reduce(x, self.format.bias, exact=False)
        scale = self.power_of_two(exponent)
        return self.fma(scale, self.small_expm1(r), self.code.fsub(scale, self.real(1)))

    def normal_log(self, x: Register, doublings: Register | float) -> Register:
        """log(x / 2^doublings), for x that is positive, finite and not subnormal."""
        code, bias = self.code, self.format.bias
        # Write x as 2ᵏ m, with √½ ≤ m < √2, by making the exponent field carry at √2.
        carry = round((2 - math.sqrt(2)) * self.one_place)
        bits = code.add(code.bitcast(x, self.integers), self.whole(carry))
        fraction = code.and_(bits, self.whole(self.one_place - 1))
        m = code.add(fraction, self.whole(bias * self.one_place - carry))
        # AVX2 cannot convert 64-bit integers, so k goes into the low bits of a big float.
        exponent = code.lshr(bits, self.whole(self.format.fraction_bits))
        big = self.whole((bias + self.format.fraction_bits) * self.one_place)
        k = code.bitcast(code.or_(exponent, big), self.floats)
        k = code.fsub(code.fsub(k, self.real(self.one_place + bias)), self.real(doublings))

        # With f = m − 1 and s = f / (2 + f), log m = 2 atanh s, whose first term 2s is f − sf.
        f = code.fsub(code.bitcast(m, self.floats), self.real(1))
        s = code.fdiv(f, code.fadd(f, self.real(2)))
        z = code.fmul(s, s)
        series = self.polynomial(z, self.format.log)
        total = self.fma(s, self.fma(z, series, code.fneg(f)), f)
        for piece in reversed(self.format.ln2):
            total = self.fma(k, piece, total)
        return total

    def log_edges(self, x: Register, usual: Register) -> Register:
        """`usual` where x is positive and finite, and log x elsewhere."""
        positive = self.where(self.test(x, "<", math.inf), usual, x)
        other = self.where(self.test(x, "==", 0), -math.inf, math.nan)
        return self.where(self.test(x, ">", 0), positive, other)


def exp(code: Code, x: Register) -> Register:
    """eˣ in each lane."""
    v = _Vectors(code, x)
    # 2ᵏ comes in two halves, so that the last product overflows or underflows as it should. At the
    # lower limit both are 0, which keeps masked scores away from slow subnormal arithmetic.
    reach = 2 * v.format.bias
    exponent, r = v.reduce(v.at_least(v.at_most(x, reach * LN2), -reach * LN2), reach)
    half = code.lshr(exponent, v.whole(1))
    result = code.fmul(v.polynomial(r, (1, 1, *v.format.exp)), v.power_of_two(half))
    return code.fmul(result, v.power_of_two(code.sub(exponent, half)))


def expm1(code: Code, x: Register) -> Register:
    """eˣ − 1 in each lane."""
    v = _Vectors(code, x)
    bias, digits = v.format.bias, v.format.fraction_bits + 2
    limited = v.at_least(v.at_most(x, (bias + 1.25) * LN2), -(digits + 1) * LN2)
    exponent, r = v.reduce(limited, bias - 1)
    scale = v.power_of_two(exponent)  # half of 2ᵏ, which may itself be too big for a float
    half = v.fma(scale, v.small_expm1(r), code.fsub(scale, v.real(0.5)))
    tiny = v.test(code.intrinsic("fabs", x), "<", 2.0**-digits)
    return v.where(tiny, x, code.fadd(half, half))


def log(code: Code, x: Register) -> Register:
    """The natural logarithm in each lane."""
    v = _Vectors(code, x)
    subnormal = v.test(x, "<", 2.0 ** (1 - v.format.bias))
    normal = code.fmul(x, v.where(subnormal, v.one_place, 1))
    return v.log_edges(x, v.normal_log(normal, v.where(subnormal, v.format.fraction_bits, 0)))


def log1p(code: Code, x: Register) -> Register:
    """log(1 + x) in each lane."""
    v = _Vectors(code, x)
    rounded = code.fadd(x, v.real(1))
    lost = code.fsub(x, code.fsub(rounded, v.real(1)))
    usual = code.fadd(v.normal_log(rounded, 0), code.fdiv(lost, rounded))
    return v.where(v.test(x, "==", 0), x, v.log_edges(rounded, usual))


def tanh(code: Code, x: Register) -> Register:
    """The hyperbolic tangent in each lane, as t / (t + 2) with t = e²ˣ − 1."""
    v = _Vectors(code, x)
    size = v.at_most(code.intrinsic("fabs", x), 20)
    t = v.moderate_expm1(code.fadd(size, size))
    return code.intrinsic("copysign", code.fdiv(t, code.fadd(t, v.real(2))), x)


def erf(code: Code, x: Register) -> Register:
    """The error function in each lane, as 1 − exp(log(erfc x)), since that logarithm is smooth."""
    v = _Vectors(code, x)
    b = v.at_least(code.fneg(code.intrinsic("fabs", x)), -v.format.erf_end)
    log_erfc = v.fma(b, v.polynomial(b, v.format.erf), b)
    return code.intrinsic("copysign", v.moderate_expm1(log_erfc), x)
