"""The vector exp, log, tanh and erf, against NumPy and the math module."""

import ctypes
import functools
import math
import platform

import numpy as np
import pytest
from llvmlite import ir

from tinygrad_bp.compiler.native import curves
from tinygrad_bp.compiler.native.code import INT64, POINTER, Code
from tinygrad_bp.compiler.native.jit import assemble
from tinygrad_bp.compiler.native.target import Target, host

REFERENCES = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf, otypes=[float]),
}
# The module's figures, rounded up. In float64, the reference is itself up to an ulp off.
ULPS = {"exp": 1.5, "expm1": 2.5, "log": 1.5, "log1p": 2, "tanh": 3, "erf": 3}
TARGETS = {"host": host()}
if platform.machine() in ("x86_64", "AMD64"):
    TARGETS["sse2"] = Target("x86-64", "", 16, 16, 1)

each_curve = pytest.mark.parametrize("name", REFERENCES)
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])
each_target = pytest.mark.parametrize("target", TARGETS)


@functools.cache
def compiled(name, dtype, target, lanes):
    code = Code(ir.Module(), "curve", ir.VoidType(), [POINTER, POINTER, INT64])
    source, out, count = code.arguments
    with code.loop(0, count, lanes) as position:
        x = code.load_vector(code.advance(source, dtype, position), dtype, lanes)
        code.store_vector(getattr(curves, name)(code, x), code.advance(out, dtype, position), dtype)
    code.ret_void()
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
    return signature(assemble(code.module, TARGETS[target])("curve"))


def apply(name, x, target="host", lanes=None):
    lanes = lanes or TARGETS[target].lanes(x.dtype)
    padded = np.pad(x, (0, -len(x) % lanes))
    out = np.empty_like(padded)
    compiled(name, x.dtype, target, lanes)(padded.ctypes.data, out.ctypes.data, len(padded))
    return out[: len(x)]


def samples(dtype, count=4000):
    """Every size of number, ordinary ones more densely, and the edges of each curve."""
    info, random = np.finfo(dtype), np.random.default_rng(0)
    every_size = np.frombuffer(random.bytes(count * info.bits // 8), dtype)
    ordinary = [random.uniform(0, end, count) for end in (0.5, 2, 7, 40, -2.2 * info.minexp)]
    ends = np.array([info.max, info.smallest_normal, info.smallest_subnormal], float)
    edges = np.array([0, 1, 2**0.5, 0.5**0.5, info.eps / 2, *ends, *np.log(ends)], dtype)
    with np.errstate(over="ignore"):
        neighbours = [np.nextafter(edges, side) for side in (-math.inf, math.inf)]
    groups = [every_size[np.isfinite(every_size)], *ordinary, edges, *neighbours, [math.nan]]
    x = np.concatenate(groups).astype(dtype)
    return np.concatenate([x, -x])


@each_curve
@each_dtype
@each_target
def test_accuracy_and_special_values(name, dtype, target):
    x = samples(dtype)
    result = apply(name, x, target)
    with np.errstate(all="ignore"):
        exact = REFERENCES[name](x.astype(float))
        rounded = exact.astype(dtype)
        ulp = np.abs(rounded - np.nextafter(rounded, 0))
        ulp = np.fmax(ulp, np.where(np.abs(rounded) < np.finfo(dtype).max, np.spacing(rounded), 0))
    special = ~np.isfinite(rounded) | ~np.isfinite(x) | (exact == 0) & (np.abs(x) <= 1)
    np.testing.assert_array_equal(result[special], rounded[special])
    numbers = ~np.isnan(exact)
    np.testing.assert_array_equal(np.signbit(result[numbers]), np.signbit(exact[numbers]))
    errors = np.abs(result[~special] - exact[~special]) / ulp[~special]
    assert errors.max() <= ULPS[name] + (dtype == "float64")


@pytest.mark.parametrize(("name", "end"), [("tanh", 20), ("erf", 6)])
@each_dtype
@each_target
def test_saturation_is_exact(name, end, dtype, target):
    """GELU multiplies 1 + erf by x, which would magnify any remainder."""
    x = np.linspace(-50, 50, 20_001, dtype=dtype)
    result, far = apply(name, x, target), np.abs(x) >= end
    assert np.abs(result).max() == 1
    np.testing.assert_array_equal(result[far], np.sign(x[far]))


@each_dtype
@each_target
def test_exp_is_exact_for_the_best_score_and_for_masked_ones(dtype, target):
    x = np.array([0, -1e4, -1e9, np.finfo(dtype).min, -math.inf], dtype)
    assert apply("exp", x, target).tolist() == [1, 0, 0, 0, 0]


@each_curve
@pytest.mark.parametrize(
    ("dtype", "lanes"), [("float32", 1), ("float32", 5), ("float32", 16), ("float64", 3)]
)
def test_the_lane_count_changes_nothing(name, dtype, lanes):
    x = samples(dtype, 200)
    np.testing.assert_array_equal(apply(name, x, lanes=lanes), apply(name, x))
