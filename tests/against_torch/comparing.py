"""Run one program in PyTorch and in tinygrad_bp, and judge the two outcomes.

A program ends as equal, or as refused by an error that we raise on purpose. Anything else fails.
"""

import copy
import dis
import re
import traceback
import warnings
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
import torch

import tinygrad_bp as tb
from tests.torch_names import NAMES, has

PACKAGE = Path(tb.__file__).parent

# (rtol, atol): the defaults of torch.testing.assert_close. Other dtypes must be exact.
TOLERANCES = {"float16": (1e-3, 1e-5), "float32": (1.3e-6, 1e-5), "float64": (1e-7, 1e-7)}

# We add these up in another order than PyTorch's CPU kernel. So do its kernels for other devices,
# and the tolerance that it grants them applies.
OTHER_KERNELS = {"nn.functional.conv2d"}


class Refused(Exception):
    """We declined the program, and said why."""


class Different(AssertionError):
    """We gave another result than PyTorch."""


def is_offered(path):
    """Whether PyTorch has this name, and we promise it or have it too."""
    return has(torch, path) and (path in NAMES or has(tb, path))


def is_deliberate(error):
    """Whether a `raise` of ours made the error, in words of our own."""
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    cause = error.__context__
    passes_on_an_accident = cause and str(cause) in str(error) and not is_deliberate(cause)
    return (
        isinstance(error, RuntimeError | TypeError | ValueError | IndexError)
        and Path(code.co_filename).is_relative_to(PACKAGE)
        and dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
        and bool(str(error))
        and not passes_on_an_accident
    )


def run_ours(program):
    """program(tinygrad_bp), with a deliberate error turned into Refused."""
    try:
        return program(tb)
    except Exception as error:
        if is_deliberate(error):
            raise Refused(str(error)) from error
        raise


def run_theirs(program, **options):
    with warnings.catch_warnings(action="ignore"):
        return program(torch, **options)


def seed(library):
    library.default_generator.manual_seed(0)


class Inputs:
    """Copies of a sample's arguments for one library. `tracked` has those that need a gradient.

    If `precise`, float32 tensors are copied as float64.
    """

    def __init__(self, library, precise=False):
        self.library = library
        self.precise = precise
        self.tracked = []
        self._copies = {}

    def copy(self, thing):
        if isinstance(thing, torch.Tensor):
            if id(thing) not in self._copies:
                self._copies[id(thing)] = self._copy_tensor(thing)
            return self._copies[id(thing)]
        if type(thing) in (list, tuple):
            return type(thing)(map(self.copy, thing))
        if isinstance(thing, dict):
            return {key: self.copy(value) for key, value in thing.items()}
        if isinstance(thing, torch.nn.utils.rnn.PackedSequence):
            if not has(self.library, "nn.utils.rnn.PackedSequence"):
                raise Refused("there is no PackedSequence")
            return self.library.nn.utils.rnn.PackedSequence(*map(self.copy, thing))
        if isinstance(thing, torch.Size):
            return self.library.Size(thing)
        if isinstance(thing, torch.device):
            return self.library.device(str(thing))
        if isinstance(thing, torch.dtype | torch.memory_format | torch.layout):
            return self._constant(thing)
        return thing

    def _constant(self, constant):
        name = str(constant).removeprefix("torch.")
        if not has(self.library, name):
            raise Refused(f"there is no {constant}")
        return getattr(self.library, name)

    def _copy_tensor(self, tensor):
        self._constant(tensor.dtype)
        if tensor.layout != torch.strided:
            raise Refused("there are no sparse tensors")
        if tensor.is_contiguous():
            result = self.library.tensor(tensor.detach().numpy())
        else:  # a deep copy keeps the strides
            result = self.library.from_numpy(copy.deepcopy(tensor.detach()).numpy())
        if self.precise and tensor.dtype == torch.float32:
            result = result.double()
        if tensor.requires_grad:
            self.tracked.append(result.requires_grad_())
        return result


def flatten(thing, name="result"):
    """The leaves of nested results, each with a name such as result[1][0]."""
    if isinstance(thing, list | tuple):
        yield f"len({name})", len(thing)
        for position, item in enumerate(thing):
            yield from flatten(item, f"{name}[{position}]")
    else:
        yield name, thing


def is_tensor(thing):
    return isinstance(thing, torch.Tensor | tb.Tensor)


def numbers(thing):
    return thing.detach().numpy().copy() if is_tensor(thing) else thing


def observe(library, result, sources):
    """What there is to compare: a result's numbers, then the gradients of the named sources."""
    seen, roots = {}, []
    for name, leaf in flatten(result):
        seen[name] = numbers(leaf)
        if is_tensor(leaf):
            seen[f"{name}.requires_grad"] = leaf.requires_grad
            if leaf.requires_grad:
                roots.append(leaf)
    if roots:
        random = np.random.default_rng(0)
        upstream = [np.float32(random.uniform(-1, 1, tuple(root.shape))) for root in roots]
        upstream = [library.tensor(g, dtype=r.dtype) for g, r in zip(upstream, roots, strict=True)]
        library.autograd.backward(roots, upstream)
    return seen | {f"{name}.grad": numbers(source.grad) for name, source in sources.items()}


def assert_same(ours, theirs, tolerances=TOLERANCES):
    """Compare two dicts from `observe`."""
    for name, expected in theirs.items():
        if name not in ours:
            raise Different(f"{name} is missing")
        actual = ours[name]
        if not _same(actual, expected, tolerances):
            raise Different(f"{name} differs{_gap(actual, expected)}\n" + _both(actual, expected))
    if ours.keys() != theirs.keys():
        raise Different(f"PyTorch has no {sorted(ours.keys() - theirs.keys())}")


def _same(actual, expected, tolerances):
    if type(actual) is not type(expected):
        return False
    if not isinstance(expected, np.ndarray):
        return actual == expected
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    if np.array_equal(actual, expected):
        return True
    if expected.dtype.name not in tolerances:
        return False
    rtol, atol = tolerances[expected.dtype.name]
    with np.errstate(all="ignore"):
        return np.allclose(actual, expected, rtol, atol, equal_nan=True)


def _gap(actual, expected):
    if not all(isinstance(side, np.ndarray) for side in (actual, expected)):
        return ""
    if actual.shape != expected.shape or actual.size == 0:
        return ""
    with np.errstate(all="ignore"):
        return f" by up to {np.abs(actual.astype(float) - expected).max():.3g}"


def _both(actual, expected):
    return f"    ours:    {describe(actual)}\n    PyTorch: {describe(expected)}"


def describe(thing):
    """A sample or a result in a line: small tensors in full, large ones by their ends."""
    if isinstance(thing, torch.Tensor):
        notes = " tracked" * thing.requires_grad
        if thing.layout != torch.strided or thing.dtype == torch.bfloat16:
            return repr(thing)
        if not thing.is_contiguous():
            notes += f" strides={thing.stride()}"
        return describe(numbers(thing)) + notes
    if isinstance(thing, np.ndarray):
        entries = np.array2string(thing.ravel(), 10**6, threshold=12, separator=", ")
        return f"{thing.dtype}{thing.shape}{entries}"
    if isinstance(thing, list | tuple):
        return f"({', '.join(map(describe, thing))})"
    if isinstance(thing, dict):
        return f"{{{', '.join(f'{key}={describe(value)}' for key, value in thing.items())}}}"
    return repr(thing)


def compare(program, expected, tolerances=TOLERANCES):
    """Raise Refused or Different unless program(tinygrad_bp) sees what PyTorch saw."""
    try:
        actual = run_ours(program)
    except Refused as refusal:
        arrays = [value for value in expected.values() if isinstance(value, np.ndarray)]
        if "gradient is NaN" in str(refusal) and all(np.isfinite(a).all() for a in arrays):
            raise Different(f"PyTorch's gradient is finite, but: {refusal}") from None
        raise
    assert_same(actual, expected, tolerances)


def compare_sample(program, expected, tolerances):
    """As `compare`, but a float32 entry may match what PyTorch gets for it in float64 instead.

    The tolerance is the same. Where terms cancel, PyTorch's float32 result can itself be further
    than that from the true value, and being right is no fault.
    """
    try:
        compare(program, expected, tolerances)
    except Different as difference:
        if isinstance(difference.__context__, Refused):
            raise
        actual, precise = run_ours(program), run_theirs(program, precise=True)
        nearer = {
            name: _nearer(actual.get(name), expected[name], precise[name]) for name in expected
        }
        assert_same(actual, nearer, tolerances)


def _nearer(actual, single, double):
    if not all(isinstance(side, np.ndarray) for side in (actual, single, double)):
        return single
    if single.dtype != np.float32 or not actual.shape == single.shape == double.shape:
        return single
    with np.errstate(all="ignore"):
        return np.where(abs(actual - double) < abs(actual - single), np.float32(double), single)


@dataclass
class Tally:
    """How the samples of one op or module, or of many, have ended."""

    equal: int = 0
    refusals: Counter = field(default_factory=Counter)
    failures: list = field(default_factory=list)

    def judge(self, name, label, sample, check, *args):
        """Count how check(*args) ends."""
        try:
            check(*args)
        except Refused as refusal:
            reason = re.sub(r"\([\d, ]*\)|-?\b\d+\b", "_", str(refusal))
            self.refusals[f"{name}: {reason[:110]}"] += 1
        except Exception as error:
            self.failures.append(f"{label}: {describe(sample)}\n  {_explain(error)}")
        else:
            self.equal += 1

    def __add__(self, other):
        return Tally(
            self.equal + other.equal, self.refusals + other.refusals, self.failures + other.failures
        )

    @property
    def total(self):
        return self.equal + self.refusals.total() + len(self.failures)

    def __str__(self):
        counts = (
            f"{self.total} runs: {self.equal} equal, {self.refusals.total()} refused, "
            f"{len(self.failures)} failed"
        )
        return "\n".join([counts, *(f"{n:6} {why}" for why, n in self.refusals.most_common())])

    def assert_no_failure(self):
        print(self)
        assert self.total, "PyTorch ran no sample"
        if self.failures:
            some = self.failures[:: -(-len(self.failures) // 5)]
            heading = f"{len(self.failures)} of {self.total} runs failed, such as:"
            pytest.fail("\n".join([heading, *some]), pytrace=False)


def _explain(error):
    if isinstance(error, Different):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"accidental {error!r} at {Path(place.filename).name}:{place.lineno}"


def allowed_tolerances(info, dtype):
    """The default tolerances, widened only as PyTorch widens them for this entry."""
    tolerances = dict(TOLERANCES)
    for entry in info.decorators or ():
        applies = (
            (getattr(entry, "device_type", None) in (None, "cpu") or info.name in OTHER_KERNELS)
            and dtype in (getattr(entry, "dtypes", None) or [dtype])
            and getattr(entry, "active_if", True)
        )
        for decorator in getattr(entry, "decorators", [entry]) if applies else ():
            override = getattr(decorator, "d", {}).get(dtype)
            name = str(dtype).removeprefix("torch.")
            if override is not None and name in tolerances:
                atol, rtol = override if isinstance(override, tuple) else (override, 0)
                tolerances[name] = tuple(map(max, tolerances[name], (rtol, atol)))
    return tolerances
