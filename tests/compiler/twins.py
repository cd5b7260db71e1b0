"""Tell one story twice, eagerly and compiled, and require the same to be seen in both.

A story is a generator function. It is given a `Twin`, whose `compile` does nothing in the eager
telling, and it yields whatever is to be compared. The random stream is compared at each yield.
"""

import inspect
import linecache
import os
import random
import re
import warnings
from unittest import mock

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp import nn, optim
from tinygrad_bp.compiler.native.target import host

# Of an array's largest entry: sums come in another order, and exp or tanh differ by a few ulps.
TOLERANCE = {"float16": 4e-3, "float32": 2e-5, "float64": 1e-12}

TARGETS = {
    "host": host(),
    "narrow": host()._replace(vector_bytes=16, registers=16, threads=1),
    # LLVM splits vectors that the CPU lacks, so the plans for AVX-512 run anywhere.
    "wide": host()._replace(vector_bytes=64, registers=32),
}
if "+sse2" in host().features:
    TARGETS["narrow"] = TARGETS["narrow"]._replace(cpu="x86-64", features="")
if "+avx512f" in host().features:  # then the host is the wide one
    del TARGETS["wide"]
    TARGETS["avx2"] = host()._replace(cpu="haswell", features="", vector_bytes=32, registers=16)


class Twin:
    """One telling of a story."""

    def __init__(self, compiling, dtype, fullgraph):
        self.compiling, self.dtype, self.fullgraph = compiling, dtype, fullgraph
        self.compiled = []

    def compile(self, function):
        if not self.compiling:
            return function
        self.compiled.append(tb.compile(function, fullgraph=self.fullgraph))
        return self.compiled[-1]

    def count(self, counter):
        return sum(getattr(function, counter) for function in self.compiled)

    def natively(self, function, *args, **kwargs):
        """Make a call that must run machine code which exists already."""
        before = self.count("traces"), self.count("eager_calls"), self.count("native_calls")
        result = function(*args, **kwargs)
        if self.compiling:
            assert self.count("traces") == before[0], "it was traced again"
            assert self.count("eager_calls") == before[1], "it ran eagerly"
            assert self.count("native_calls") > before[2]
        return result


def outcome(function, *args):
    """The result of a call, or the error that it raises."""
    try:
        return function(*args)
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
        if "fullgraph" in str(error):
            raise
        return error


def snapshot(thing, path=""):
    """Copy all that can be seen of something into a flat dict."""
    if isinstance(thing, tb.Tensor):
        grad = thing.grad if thing.is_leaf else None
        return {path: thing.detach().numpy().copy()} | snapshot(grad, f"{path}.grad")
    if isinstance(thing, nn.Module):
        return snapshot(dict([*thing.named_parameters(), *thing.named_buffers()]), path)
    if isinstance(thing, optim.Optimizer):
        return snapshot(thing.state_dict(), path)
    if isinstance(thing, dict | list | tuple):
        seen = {f"{path} type": type(thing).__name__}
        for key, item in thing.items() if isinstance(thing, dict) else enumerate(thing):
            seen |= snapshot(item, f"{path}[{key!r}]")
        return seen
    if isinstance(thing, Exception):
        return {path: repr(thing)}
    if isinstance(thing, tb.Scalar):
        return snapshot((thing.data, thing.grad), path)
    return {path: thing.copy() if isinstance(thing, np.ndarray) else thing}


def tell(story, twin):
    """Return the snapshots of one telling."""
    default = tb.get_default_dtype()
    tb.set_default_dtype(twin.dtype)
    tb.manual_seed(0)
    random.seed(0)
    np.random.seed(0)
    try:
        return [
            snapshot(seen) | {"the random stream": hash(tb.get_rng_state().numpy().tobytes())}
            for seen in story(twin)
        ]
    finally:
        tb.set_default_dtype(default)


def assert_close(found, expected, tolerance, floor, place):
    assert type(found) is type(expected), place
    if isinstance(expected, np.ndarray):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape), place
        tolerance = max(tolerance, TOLERANCE.get(expected.dtype.name, 0))
    if np.asarray(expected).dtype.kind != "f":
        np.testing.assert_array_equal(found, expected, place)
        return
    scale = np.max(np.abs(expected), where=np.isfinite(expected), initial=floor)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale, err_msg=place)


def agree(story, dtype=tb.float32, target="host", fullgraph=True, floor=0.0):
    """Compare the two tellings, and return the compiled twin and the warnings that it gave.

    `floor` is the size of the terms in sums that cancel, whose rounding errors outlast them.
    """
    expected = tell(story, Twin(False, dtype, fullgraph))
    twin = Twin(True, dtype, fullgraph)
    with (
        mock.patch("tinygrad_bp.compiler.program.host", lambda: TARGETS[target]),
        warnings.catch_warnings(record=True) as warned,
    ):
        warnings.simplefilter("always")
        found = tell(story, twin)
    assert expected and len(found) == len(expected)
    tolerance = TOLERANCE[dtype_name(dtype)]
    for number, (ours, eager) in enumerate(zip(found, expected, strict=True)):
        assert ours.keys() == eager.keys(), f"at yield {number}"
        for path in eager:
            assert_close(ours[path], eager[path], tolerance, floor, f"{path} at yield {number}")
    return twin, warned


def agree_natively(story, dtype=tb.float32, target="host", floor=0.0):
    """The story must agree, as machine code and without a word."""
    twin, warned = agree(story, dtype, target, floor=floor)
    assert [str(warning.message) for warning in warned] == []
    assert twin.count("native_calls") > 0


def native(story):
    """Make a test of a story that must stay native."""
    return lambda: agree_natively(story)


def either_way(story):
    """Make a test of a story that may run natively, or eagerly with one warning."""

    def test():
        _, warned = agree(story, fullgraph=False)
        assert len(warned) <= 1

    return test


def warns(reason):
    """Make a test of a story that must warn once, of the line marked `# blamed`, or raise."""

    def make_test(story):
        def test():
            _, warned = agree(story, fullgraph=False)
            assert len(warned) == 1
            assert_blames(story, reason, warned[0].message, warned[0].filename, warned[0].lineno)
            with pytest.raises(RuntimeError, match=reason):
                tell(story, Twin(True, tb.float32, fullgraph=True))

        return test

    return make_test


def assert_blames(story, reason, message, file, line):
    lines, first = inspect.getsourcelines(story)
    blamed = [first + number for number, text in enumerate(lines) if "# blamed" in text]
    assert re.search(reason, str(message)), message
    assert file == inspect.getsourcefile(story)
    assert line in blamed, f"{message}\nblames {linecache.getline(file, line)}"


def step_of(model, loss_fn, optimizer):
    """The usual training step."""

    def step(x, y):
        optimizer.zero_grad()
        loss = loss_fn(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return step


def in_turn(cases):
    """Run a test on each named case in both dtypes, with the targets taking turns.

    EVERY_TARGET=1 in the environment runs each on all targets, for three times as long.
    """
    rows = [
        pytest.param(case, dtype, target, id=f"{name}-{dtype_name(dtype)}-{target}")
        for number, (name, case) in enumerate(cases.items())
        for shift, dtype in enumerate((tb.float32, tb.float64))
        for turn, target in enumerate(TARGETS)
        if turn == (number + shift) % len(TARGETS) or os.environ.get("EVERY_TARGET")
    ]
    return pytest.mark.parametrize(("case", "dtype", "target"), rows)


def dtype_name(dtype):
    return str(dtype).rpartition(".")[2]
