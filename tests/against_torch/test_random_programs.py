"""Random programs of broadcasting, views, indexing and in-place updates, run in both libraries.

A program is a list of lines of Python, so a failure prints a script that repeats it.
"""

import functools
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, note, seed, settings
from hypothesis import strategies as st

from tests.against_torch.comparing import Refused, compare, numbers, run_theirs

PROGRAMS = 600

# In templates, {x} and {y} are tensors that broadcast, {d} and {e} are dimensions of {x}.
VIEWS = """
    {x}[{slices}]; {x}[{slices}]; {x}[{slices}]; {x}.transpose({d}, {e}); {x}.permute({order});
    {x}.reshape({shape}); {x}.view({shape}); {x}.flatten(); {x}.unsqueeze({d}); {x}.squeeze();
    {x}.squeeze({d}); {x}.expand(2, *{x}.shape); {x}.narrow({d}, 0, 1); {x}.select({d}, -1);
    {x}.contiguous(); {x}.detach(); {x}.t()
"""
# Small whole numbers stay exact under these, so float32 may feed float64 at float64's tolerance.
EXACT = """
    {x} + {y}; {x} - {y}; {x} * {y}; {x} * {number}; {number} - {x}; {x} / 2; -{x}; {x}.clone();
    {x}.relu(); {x}.abs(); {x} > {y}; torch.maximum({x}, {y}); torch.where({x} > 0, {x}, {y});
    {x}.sum({d}); {x}.sum({d}, keepdim=True); {x}.cumsum({d}); {x}.flip({d}); {x}[{picks}];
    {x}[{picks}]; torch.cat([{x}, {x}], {d}); torch.stack([{x}, {x}], {d}); {x} @ {x}.mT;
    {x}.max({d}).values; {x}.unbind({d})[-1] * 2; {x}.chunk(2, {d})[0] * 2
"""
SMOOTH = "{x}.tanh(); {x}.sigmoid(); {x}.softmax({d}); {x}.mean({d}); {x} / ({y} * {y} + 1)"
CASTS = "{x}.float(); {x}.double(); {x}.long(); {x}.bool(); {x}.type_as({y})"
UPDATES = """
    {x} += {y}; {x} -= {y}; {x} *= {y}; {x} *= {number}; {x} /= 2; {x}.add_({y}, alpha=2);
    {x}.copy_({y}); {x}.zero_(); {x}.fill_({number}); {x}.relu_(); {x}.neg_(); {x}.clamp_(min=0);
    {x}.masked_fill_({y} > 0, {number}); {x}.unsqueeze_({d}); {x}.squeeze_()
"""
SMOOTH_UPDATES = "{x}.tanh_(); {x}.sigmoid_()"
ASSIGNMENTS = "{x} = {y}; {x} = {y}; {x} = {number}; {x} += {y}; {x} *= {y}; {x} *= {number}"


def templates(*texts):
    return [template.strip() for text in texts for template in text.split(";")]


class Writer:
    """Writes a program line by line. It runs each in PyTorch, to learn the shapes."""

    def __init__(self, random):
        self.random = random
        self.lines = []
        self.tensors = {}

    def evaluate(self, expression):
        return eval(expression, {"torch": torch}, self.tensors)

    def add(self, line, required="True"):
        """Keep the line if PyTorch accepts it, and what is required then holds."""
        tensors = {}  # start afresh, since a line that fails may have done half of its work
        try:
            exec("\n".join([*self.lines, line]), {"torch": torch}, tensors)
        except (RuntimeError, IndexError, TypeError):
            return
        if eval(required, {}, tensors):
            self.lines, self.tensors = [*self.lines, line], tensors

    def define(self, expression):
        name = f"v{len(self.tensors)}"
        # An empty view has no memory to share, so here it does not follow its source's history.
        self.add(f"{name} = {expression}", required=f"{name}.numel()")

    def add_leaf(self, full_shape, dtype):
        kept = full_shape[self.random.choice([0, 0, 0, 1, 2, 3]) :]
        shape = [self.random.choice([length, length, length, 1]) for length in kept]
        entries = np.random.default_rng(self.random.randrange(100)).integers(-3, 4, shape)
        tracked = dtype.startswith("float") and self.random.randrange(4) < 3
        self.define(f"torch.tensor({entries.tolist()}, dtype=torch.{dtype})")
        if tracked:
            self.add(f"v{len(self.tensors) - 1}.requires_grad_()")
            self.define(f"v{len(self.tensors) - 1}.clone()")  # which may be written to

    def any_tensor(self):
        names = list(self.tensors)
        return self.random.choice(names + names[-2:] * 2)  # recent ones make long chains

    def slices(self, shape):
        parts = []
        for length in shape[: self.random.randint(0, len(shape))]:
            parts += ["None"] * (self.random.randrange(8) == 7)
            position = self.random.randint(-length, max(length - 1, 0))
            parts.append(self.random.choice([":", "1:", ":-1", "::2", *[str(position)] * 2]))
        return ", ".join(parts) or "..."

    def picks(self, x, repeats):
        """An index of lists or masks. Writing twice to a place is a documented difference."""
        shape = self.tensors[x].shape
        if 0 in shape or not shape or self.random.randrange(4) == 3:
            return f"{x} > 0"
        first = self.random.randrange(len(shape))
        places = self.random.sample(list(range(shape[first])) * (1 + repeats), min(2, shape[first]))
        parts = [":"] * first + [self.random.choice([f"{places}", f"torch.tensor({places})"])]
        for length in shape[first + 1 :]:
            others = [self.random.randint(-length, length - 1) for _ in places]
            parts.append(self.random.choice([":", "1:", str(others), str(others[0])]))
        return ", ".join(parts)

    def fill(self, template, x, y):
        shape = self.evaluate(x).shape
        dims = range(-len(shape), len(shape)) or [0]
        makers = {
            "d": lambda: self.random.choice(dims),
            "e": lambda: self.random.choice(dims),
            "number": lambda: self.random.choice([2, -1, 0, 0.5]),
            "order": lambda: self.random.sample(range(len(shape)), len(shape)),
            "shape": lambda: self.random.choice([(-1,), (*shape[::-1],), (*shape[:1], -1)]),
            "slices": lambda: self.slices(shape),
            "picks": lambda: self.picks(x, repeats=True),
        }
        blanks = {key: make() for key, make in makers.items() if f"{{{key}}}" in template}
        return template.format(x=x, y=y, **blanks)

    def partner(self, fits):
        names = [name for name, tensor in self.tensors.items() if fits(tensor.shape)]
        return self.random.choice(names[::-1]) if names else "torch.tensor(2)"

    def add_expression(self, template):
        x = self.any_tensor()
        y = self.partner(lambda shape: broadcast(shape, self.tensors[x].shape) is not None)
        self.define(self.fill(template, x, y))

    def add_update(self, template, indexed):
        x = written = self.any_tensor()
        if indexed and self.random.randrange(2):
            x = f"{x}[{self.picks(x, repeats=False)}]"
        elif indexed:
            x = written = f"{x}[{self.slices(self.tensors[x].shape)}]"
        try:
            target = self.evaluate(x).shape
        except (IndexError, RuntimeError):
            return
        y = self.partner(lambda shape: broadcast(shape, target) == target)
        # PyTorch leaves the result open where a write changes what it has yet to read.
        if y != x and np.shares_memory(*(self.evaluate(v).detach().numpy() for v in (written, y))):
            y += ".clone()"
        self.add(self.fill(template, x, y))


def broadcast(*shapes):
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        return None


@st.composite
def programs(draw, dtypes, expressions, updates):
    random = draw(st.randoms(use_true_random=True))
    writer = Writer(random)
    full_shape = [random.randint(2, 3) for _ in range(3)]
    for _ in range(draw(st.integers(2, 3))):
        writer.add_leaf(full_shape, random.choice(dtypes))
    kinds = st.sampled_from(["view", "compute", "update", "assign"])
    for kind in draw(st.lists(kinds, min_size=6, max_size=20)):
        if kind in ("view", "compute"):
            writer.add_expression(
                random.choice(templates(VIEWS) if kind == "view" else expressions)
            )
        elif kind == "update":
            writer.add_update(random.choice(updates), indexed=False)
        else:
            writer.add_update(random.choice(templates(ASSIGNMENTS)), indexed=True)
    return "\n".join(writer.lines)


def run(program, library):
    """Every variable at the end, and the leaves' gradients of a weighted sum of them all."""
    tensors = {}
    exec(program, {"torch": library}, tensors)
    seen = {name: numbers(tensor) for name, tensor in tensors.items()}
    random, terms = np.random.default_rng(0), []
    for name, tensor in tensors.items():
        weights = library.tensor(random.integers(-3, 4, tuple(tensor.shape)))
        term = (tensor * weights).sum()
        seen[f"{name} is tracked"] = term.requires_grad
        terms.append(term)
    loss = sum(terms)
    if loss.requires_grad:
        loss.backward()
    leaves = [name for name in tensors if f"{name}.requires_grad_()" in program]
    return seen | {f"{name}.grad": numbers(tensors[name].grad) for name in leaves}


def outcome(source):
    program = functools.partial(run, source)
    try:
        expected, pytorch = run_theirs(program), "runs"
    except RuntimeError:
        # A value that backward needs was overwritten. If we go on, we must be right all the same.
        with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda saved: saved):
            try:
                expected, pytorch = run_theirs(program), "refuses"
            except RuntimeError:
                return "refuses", "not compared"
    try:
        compare(program, expected)
    except Refused:
        return pytorch, "refused"
    return pytorch, "equal"


KINDS = {
    "float64": (["float64"], templates(EXACT, SMOOTH), templates(UPDATES, SMOOTH_UPDATES)),
    "mixed": (
        ["float32", "float32", "float64", "float64", "int64", "int32", "bool"],
        templates(EXACT, CASTS),
        templates(UPDATES),
    ),
}


@pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch's, about odd lines that it accepts
@pytest.mark.parametrize("kind", KINDS)
def test_random_programs_equal_pytorch_or_are_refused(kind):
    outcomes = Counter()

    @seed(0)
    @settings(
        max_examples=PROGRAMS, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(programs(*KINDS[kind]))
    def check(source):
        note(source)
        outcomes[outcome(source)] += 1

    check()
    print(f"(PyTorch, we): {dict(outcomes)}")
    equal = outcomes["runs", "equal"]
    assert equal > outcomes.total() / 2
    assert outcomes["runs", "refused"] < equal / 10
