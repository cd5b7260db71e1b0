"""Seeded random programs. A program is a list of lines, so a failure prints its own repro."""

import random

import numpy as np

import tinygrad_bp as tb
from tests.compiler.twins import outcome

# In templates, {x} and {y} are tensors, {d} and {e} dimensions of {x}, and {i} indexes {d}.
MOVES = """
    {x}[{slices}]; {x}[{slices}]; {x}.transpose({d}, {e}); {x}.reshape(-1); {x}.flatten(1);
    {x}.reshape({x}.shape[::-1]); {x}.unsqueeze({d}); {x}.squeeze(); {x}.expand(2, *{x}.shape);
    {x}.contiguous(); {x}.clone(); {x}.detach(); {x}.flip({d}); {x}.roll(2, {d}); {x}.tril();
    {x}.diagonal(); tb.cat([{x}, {y}], {d}); tb.cat([{x}, {x} * 2], {d}); tb.stack([{x}, {y}], {d});
    {x}.chunk(2, {d})[-1] * 2; {x}.index_select({d}, {i}); {x}[{i}]; {x}[..., {i}]; {x}.repeat(2, 1)
"""
SUMS = """
    {x} + {y}; {x} - {y}; {x} * {y}; {x} * {number}; {number} - {x}; -{x}; {x} / 2; {x}.sum();
    {x}.sum({d}); {x}.sum({d}, keepdim=True); {x}.cumsum({d}); {x} @ {y}; {x} @ {x}.mT; {x}.mT @ {y}
"""
# Small whole numbers stay exact under these, so no rounding error can turn a comparison.
STEPS = """
    {x}.relu(); {x}.abs(); {x}.sign(); {x}.floor(); {x} > {y}; {x} == {y}; {x} <= 1; ~({x} > 0);
    ({x} > 0) & ({y} < 2); tb.maximum({x}, {y}); tb.minimum({x}, {y}); {x}.clamp(-1, 2); {x} % 3;
    tb.where({x} > 0, {x}, {y}); {x}.masked_fill({y} > 0, {number}); {x}.amax({d}); {x}.amin();
    {x}.max({d}).values; {x}.argmax({d}); {x}.argmin(); {x}.any({d}); {x}.all(); {x}.isnan();
    {x}.sort({d}).values; {x}.gather({d}, {x}.argmin({d}, keepdim=True)); {x} // 2; {x}.bool();
    {x}.double(); {x}.float(); ({x} > 0).long(); {x}.nan_to_num(0, 4, -4)
"""
CURVES = """
    {x}.tanh(); {x}.sigmoid(); {x}.tanh().exp(); ({x} * {x} + 1).log(); ({x} * {x} + 1).sqrt();
    {x}.erf(); {x}.tanh().sin(); {x} / ({y} * {y} + 1); {x}.softmax({d}); {x}.log_softmax({d});
    {x}.logsumexp({d}); {x}.mean({d}); {x}.mean(); {x}.var({d}, correction=0); {x}.tanh() ** 3
"""
WRITES = """
    {x} += {y}; {x} -= {y}; {x} *= {y}; {x} *= {number}; {x}.copy_({y}); {x}.zero_(); {x}.neg_();
    {x}.add_({y}, alpha=2); {x}[{slices}] = {y}; {x}[{slices}] = {number}; {x}[{slices}] += {y};
    {x}[{slices}] *= 2; {x}[{i}] = {number}; {x}[{i}] += 1; {x}.transpose({d}, {e}).add_({y})
"""
STEP_WRITES = "{x}.relu_(); {x}.clamp_(max=1); {x}.masked_fill_({y} > 0, 2); {x}[{x} < 0] = 1"

KINDS = {
    "whole": ([MOVES, SUMS, STEPS], [WRITES, STEP_WRITES]),
    "special": ([MOVES, SUMS, STEPS], [WRITES, STEP_WRITES]),  # with NaN and ∞ among the data
    "smooth": ([MOVES, SUMS, CURVES], [WRITES]),
}
LENGTHS = (0, 1, 1, 2, 2, 3, 3, 3, 4, 5, 5, 7, 8, 9, 16, 17, 33)
LARGEST = {"whole": 500, "special": 500, "smooth": 8}  # of any entry, to keep errors in bounds
MOST_ENTRIES = max(LENGTHS) ** 3  # so that any argument fits


class Program:
    """Grows line by line, and keeps the lines that run eagerly."""

    def __init__(self, seed, dtype):
        self.random = random.Random(seed)
        self.kind = list(KINDS)[seed % len(KINDS)]
        self.backward_inside = seed % 2 == 0
        full = [self.random.choice(LENGTHS) for _ in range(3)]
        others = [] if self.kind == "smooth" else [tb.int64, tb.int32, tb.bool]
        self.inputs = [(full[self.random.randrange(2) :], dtype, True)]
        for kind in self.random.choices([dtype] * 4 + others, k=2):
            shape = [self.random.choice([n, n, n, 1]) for n in full[self.random.randrange(4) :]]
            self.inputs.append((shape, kind, kind is dtype and self.random.random() < 0.5))
        self.lines = ["v0 = a.clone()"]
        self.tensors = self.run(self.lines)
        length = self.random.randint(5, 14)
        while len(self.lines) < length:
            self.try_a_line()

    def data(self, seed):
        """Arguments: three tensors, and three whole numbers to make indices from."""
        rng, tensors = np.random.default_rng(seed), []
        for shape, dtype, tracked in self.inputs:
            entries = (
                rng.normal(size=shape) if self.kind == "smooth" else rng.integers(-3, 4, shape)
            )
            if self.kind == "special" and dtype.is_floating_point:
                specials = rng.choice([np.nan, np.inf, -np.inf, -0.0], shape)
                entries = np.where(rng.random(shape) < 0.1, specials, entries)
            tensors.append(tb.tensor(entries, dtype=dtype, requires_grad=tracked))
        return [*tensors, tb.tensor(rng.integers(100, size=3))]

    def run(self, lines):
        tensors = dict(zip(["a", "b", "c", "picks"], self.data(0), strict=True))
        exec("\n".join(lines), {"tb": tb}, tensors)
        del tensors["picks"]
        backward(tensors.values())
        return tensors

    def try_a_line(self):
        writes = self.random.random() < 0.25
        family = self.random.choice(KINDS[self.kind][writes])
        line = self.fill(self.random.choice(family.split(";")).strip())
        lines = [*self.lines, line if writes else f"v{len(self.lines)} = {line}"]
        tensors = outcome(self.run, lines)
        if not isinstance(tensors, dict) or not all(map(self.is_modest, tensors.values())):
            return
        # A write that joins an argument to the graph is a reason to run eagerly.
        if all(tensors[name].is_leaf for name in "abc"):
            self.lines, self.tensors = lines, tensors

    def is_modest(self, tensor):
        entries = np.nan_to_num(tensor.detach().numpy().astype(float), posinf=0, neginf=0)
        return entries.size <= MOST_ENTRIES and (abs(entries) <= LARGEST[self.kind]).all()

    def fill(self, template):
        names = list(self.tensors)
        x, y = self.random.choices(names + names[-2:] * 2, k=2)  # recent ones make long chains
        shape = self.tensors[x].shape
        d, e = self.random.choices(range(-len(shape), len(shape)) or [0], k=2)
        cuts = [":", "1:", ":-1", "::2", "1::3", "0", "-1", "None"]
        slices = ", ".join(self.random.choices(cuts, k=self.random.randint(0, len(shape))))
        number = self.random.choice([2, -1, 0, 0.5])
        i = f"picks % {max(min(shape, default=1), 1)}"
        return template.format(x=x, y=y, d=d, e=e, i=i, slices=slices or "...", number=number)

    @property
    def source(self):
        """Only some values are returned, so that the rest can be fused away."""
        kept = [name for name in self.tensors if name.startswith("v")][::-3]
        ending = ["backward(results)", "results = [each.detach().clone() for each in results]"]
        lines = [*self.lines, f"results = [{', '.join(kept)}]", *ending * self.backward_inside]
        return "\n    ".join(["def program(a, b, c, picks):", *lines, "return results"])

    def story(self, twin):
        print(f"{self.kind} numbers in {self.inputs}\n{self.source}")
        names = {"tb": tb, "backward": backward, "__name__": "program"}
        exec(self.source, names)
        program = twin.compile(names["program"])
        for seed in range(3):
            arguments = self.data(seed)
            results = outcome(program, *arguments)
            error = outcome(backward, results) if isinstance(results, list) else None
            yield results, error, arguments


def backward(results):
    """Backpropagate a sum in which neighbouring entries have different weights."""
    tracked = [each.reshape(-1) for each in results if each.requires_grad]
    if tracked:
        sum((each * (tb.arange(len(each)) % 3 - 1)).sum() for each in tracked).backward()
