"""Seeded random networks, written out as a learner would write them, and mistakes to plant in them.

The checker reads variable names and source lines, so each network is the text of a NumPy program.
`python -m tests.planted_networks 7 "sign"` prints one with its mistake, and the checker's report.
"""

import linecache
import sys
from dataclasses import dataclass, field

import numpy as np

import tinygrad_bp as tb

# The words by which a reader knows each kind of mistake. A sentence is of the first kind it fits.
KINDS = {
    "early update": r"too early|already updated|updated (before|first)",
    "swapped": r"swapped",
    "softmax diagonal": r"diagonal",
    "constant statistics": r"(mean|variance|statistics).* constants?",
    "repeated indices": r"repeated",
    "transposed": r"transpos",
    "activation twice": r"applied twice",
    "z for a": r"slope.* (fed|given) ",
    "missing slope": r"slope.* (left out|missing)",
    "slope formula": r"slope.* wrong|wrong slope",
    "bias axes": r"\bax[ei]s\b",
    "missing sum": r"\bsum\b.*(next layer|missing|left out)|(first|last) (delta|unit)",
    "overwritten": r"overwrit",
    "dropped term": r"\bterm\b",
    "1/N": r"1/N|divided by N",
    "sign": r"\bsign\b|negated",
    "factor": r"factor|times too",
}

HELPERS = """\
def sigmoid(t):
    return 1.0 / (1.0 + np.exp(-t))

def softmax(t, axis):
    e = np.exp(t - t.max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)
"""

# Each activation's spellings, its slope, and the wrong slopes that learners write for it.
ACTIVATIONS = {
    "sigmoid": (
        [
            "sigmoid({z})",
            "1 / (1 + np.exp(-{z}))",
            "np.exp({z}) / (1 + np.exp({z}))",
            "0.5 * (1 + np.tanh({z} / 2))",
            "(1 + np.e ** -{z}) ** -1",
        ],
        "{a} * (1 - {a})",
        {
            "activation twice": "sigmoid({a}) * (1 - sigmoid({a}))",
            "z for a": "{z} * (1 - {z})",
            "slope formula": "sigmoid({z}) * sigmoid(1 - {z})",
        },
    ),
    "tanh": (
        ["np.tanh({z})", "(np.exp({z}) - np.exp(-{z})) / (np.exp({z}) + np.exp(-{z}))"],
        "(1 - {a} ** 2)",
        {
            "activation twice": "(1 - np.tanh({a}) ** 2)",
            "z for a": "(1 - {z} ** 2)",
            "slope formula": "(1 - {a})",
        },
    ),
    "relu": (["np.maximum(0, {z})", "{z} * ({z} > 0)"], "({z} > 0)", {}),
    "leaky": (
        ["np.where({z} > 0, {z}, 0.1 * {z})", "np.maximum({z}, 0.1 * {z})"],
        "np.where({z} > 0, 1, 0.1)",
        {"slope formula": "({z} > 0)"},
    ),
    "softplus": (
        ["np.log(1 + np.exp({z}))", "np.log1p(np.exp({z}))", "np.logaddexp(0, {z})"],
        "sigmoid({z})",
        {"activation twice": "sigmoid({a})"},
    ),
}


@dataclass
class Plant:
    """A mistake: what it makes of some gradients' formulas, and the names that say where it is."""

    kind: str
    formulas: dict
    place: set


@dataclass
class Network:
    rng: np.random.Generator
    inputs: dict = field(default_factory=dict)
    data: dict = field(default_factory=dict)
    forward: list = field(default_factory=list)  # (variable, expression)
    stages: list = field(default_factory=list)  # {variable: its gradient's formula}, going forward
    plants: list = field(default_factory=list)
    given: list = field(default_factory=list)

    def __post_init__(self):
        self.n = self.pick([3, 4, 5, 6])
        self.columns = self.chance(0.4)  # Is each sample a column?
        self.batch_axis, self.unit_axis = (1, 0) if self.columns else (0, 1)
        self.factor = self.pick([2, 0.5, 10])
        self.rate = self.pick([0.1, 0.5, 0.03])
        self.decay = self.pick([0, 0, 0.1, 0.03])

        depth = self.pick([1, 2, 3, 4, 5])
        widths = [self.pick([3, 5, 7, self.n])]
        for _ in range(depth):
            widths.append(widths[-1] if self.chance(0.5) else self.pick([2, 3, 4, 5, 7]))
        head = self.pick(["squared", "squared", "softmax", "binary"])
        if head != "softmax" and self.chance(0.3):
            widths[-1] = 1

        a = self.add_input(widths[0])
        for i in range(1, depth):
            a = self.add_hidden_layer(i, a, widths[i - 1], widths[i])
        z = self.add_linear(depth, a, *widths[-2:])
        self.add_head(head, z, f"a{depth}", widths[-1])
        self.add_swaps()
        prefixes = self.pick([(), (), ("z",), ("z", "a", "n", "u", "h")])
        self.given = [v for v in self.formulas if v in self.inputs or v.startswith(prefixes)]

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def chance(self, probability):
        return self.rng.random() < probability

    def oriented(self, rows):
        return rows.T.copy() if self.columns else rows

    def plant(self, kind, variable, formula, *place):
        self.plants.append(Plant(kind, {variable: formula}, {variable, *place}))

    def add_stage(self, output, formulas):
        """Add the backward step through `output`, and the mistakes of scale that any step has."""
        self.stages.append(formulas)
        scales = [("sign", "-1"), ("factor", self.factor), ("1/N", "N"), ("1/N", "1 / N")]
        for kind, scale in scales:
            scaled = {v: f"{scale} * ({formula})" for v, formula in formulas.items()}
            for variable, formula in scaled.items():
                self.plant(kind, variable, formula, output)

    def add_input(self, width):
        if self.chance(0.75):
            self.data["x"] = self.oriented(self.rng.normal(size=(self.n, width)))
            return "x"
        self.inputs["E"] = self.rng.normal(size=(4, width))
        self.data["ids"] = self.rng.integers(3, size=self.n)
        turn = ".T" if self.columns else ""
        self.forward.append(("a0", f"E[ids]{turn}"))
        self.add_stage("a0", {"E": f"np.eye(4)[ids].T @ d_a0{turn}"})
        # What `d_E[ids] += d_a0` does: of each repeated index, only the last row counts.
        last = "np.array([[k not in ids[j + 1 :]] for j, k in enumerate(ids)])"
        self.plant("repeated indices", "E", f"np.eye(4)[ids].T @ ({last} * d_a0{turn})", "a0")
        return "a0"

    def add_hidden_layer(self, i, below, fan_in, width):
        skip = fan_in == width and below != "x" and self.chance(0.5)
        z = self.add_linear(i, below, fan_in, width, f"h{i}" if skip else None)
        if width > 2 and self.chance(0.25):
            z = self.add_normalisation(i, z, width)
        a = f"a{i}"
        self.add_activation(self.pick([*ACTIVATIONS, "sigmoid", "softmax"]), z, a)
        if not skip:
            return a
        self.forward.append((f"h{i}", f"{a} + {below}"))
        self.add_stage(f"h{i}", {a: f"d_h{i}"})
        return f"h{i}"

    def add_linear(self, i, a, fan_in, width, skip=None):
        w, b, z, dz = f"W{i}", f"b{i}", f"z{i}", f"d_z{i}"
        self.inputs[w] = self.oriented(self.rng.normal(size=(fan_in, width)) / fan_in**0.5)
        self.inputs[b] = self.rng.normal(size=(width, 1) if self.columns else width) / 2
        left, right = (w, a) if self.columns else (a, w)
        product = self.pick([f"{left} @ {right}", f"np.dot({left}, {right})"])
        self.forward.append((z, f"{product} + {b}"))

        if self.columns:
            dw, back = f"{dz} @ {a}.T", "{}.T @ " + dz
            sums = [f"{w}[:1].T @ {dz}[:1]", f"{w}[-1:].T @ {dz}[-1:]"]
            sums.append(f"{w}.sum(axis=0)[:, None] * {dz}[:1]")
        else:
            dw, back = f"{a}.T @ {dz}", dz + " @ {}.T"
            sums = [f"{dz}[:, :1] @ {w}[:, :1].T", f"{dz}[:, -1:] @ {w}[:, -1:].T"]
            sums.append(f"{dz}[:, :1] * {w}.sum(axis=1)")
        penalty = f" + {self.decay} * {w}" if self.decay else ""
        shortcut = f" + d_{skip}" if skip else ""
        formulas = {w: dw + penalty, b: f"{dz}.sum(axis={self.batch_axis}).reshape({b}.shape)"}

        self.plant("bias axes", b, f"np.full({b}.shape, {dz}.sum())", z)
        if width == self.n:
            self.plant("bias axes", b, f"{dz}.sum(axis={self.unit_axis}).reshape({b}.shape)", z)
        if fan_in == width:
            self.plant("transposed", w, f"({dw}).T{penalty}", z)
        if penalty:
            self.plant("dropped term", w, dw, "loss", "penalty")
            self.plant("overwritten", w, dw, "penalty")
        if a != "x":
            formulas[a] = back.format(w) + shortcut
            self.plant("early update", a, back.format(f"({w} - {self.rate} * d_{w})") + shortcut, w)
            for formula in sums:
                self.plant("missing sum", a, formula + shortcut, w, z)
            if fan_in == width:
                self.plant("transposed", a, back.format(f"{w}.T") + shortcut, w, z)
        if skip:
            self.plant("overwritten", a, back.format(w), skip)
            self.plant("overwritten", a, f"d_{skip}", z)
        self.add_stage(z, formulas)
        return z

    def add_normalisation(self, i, z, width):
        over = f"axis={self.pick([0, 1])}, keepdims=True"  # Layer norm or batch norm.
        n, mu, var = f"n{i}", f"mu{i}", f"var{i}"
        self.forward += [
            (mu, f"{z}.mean({over})"),
            (var, self.pick([f"{z}.var({over})", f"np.mean(({z} - {mu}) ** 2, {over})"])),
            (n, f"({z} - {mu}) / np.sqrt({var} + 1e-5)"),
        ]
        centred = f"d_{n} - d_{n}.mean({over}) - {n} * (d_{n} * {n}).mean({over})"
        self.add_stage(n, {z: f"({centred}) / np.sqrt({var} + 1e-5)"})
        self.plant("constant statistics", z, f"d_{n} / np.sqrt({var} + 1e-5)", n, mu, var)
        if self.chance(0.5):
            return n
        u, gamma, beta = f"u{i}", f"gamma{i}", f"beta{i}"
        self.inputs[gamma] = self.oriented(self.rng.uniform(0.5, 1.5, size=(1, width)))
        self.inputs[beta] = self.oriented(self.rng.normal(size=(1, width)) / 2)
        self.forward.append((u, f"{gamma} * {n} + {beta}"))
        total = f"sum(axis={self.batch_axis}, keepdims=True)"
        formulas = {gamma: f"(d_{u} * {n}).{total}", beta: f"d_{u}.{total}", n: f"d_{u} * {gamma}"}
        self.add_stage(u, formulas)
        return u

    def add_activation(self, name, z, a):
        if name == "softmax":
            over = f"axis={self.unit_axis}, keepdims=True"
            spellings = [
                f"softmax({z}, {self.unit_axis})",
                f"np.exp({z}) / np.exp({z}).sum({over})",
            ]
            self.forward.append((a, self.pick(spellings)))
            self.add_stage(a, {z: f"{a} * (d_{a} - (d_{a} * {a}).sum({over}))"})
            self.plant("softmax diagonal", z, f"d_{a} * {a} * (1 - {a})", a)
            return
        spellings, slope, wrong_slopes = ACTIVATIONS[name]
        self.forward.append((a, self.pick(spellings).format(z=z)))
        self.add_stage(a, {z: f"d_{a} * {slope.format(z=z, a=a)}"})
        self.plant("missing slope", z, f"d_{a}", a)
        for kind, wrong in wrong_slopes.items():
            self.plant(kind, z, f"d_{a} * {wrong.format(z=z, a=a)}", a)

    def add_head(self, head, z, a, width):
        if head == "softmax":
            y = np.eye(width)[self.rng.integers(width, size=self.n)]
            self.add_activation("softmax", z, a)
            loss, slope = f"-np.sum(y * np.log({a})) / N", f"-y / {a} / N"
        elif head == "binary":
            y = self.rng.integers(2, size=(self.n, width)).astype(float)
            self.add_activation("sigmoid", z, a)
            loss = f"-np.sum(y * np.log({a}) + (1 - y) * np.log(1 - {a})) / N"
            slope = f"({a} - y) / ({a} * (1 - {a})) / N"
        else:
            y = self.rng.normal(size=(self.n, width))
            if self.chance(0.5):
                self.add_activation(self.pick(["sigmoid", "tanh", "softplus"]), z, a)
            else:
                a = z
            loss, slope = self.pick(
                [
                    (f"np.sum(({a} - y) ** 2) / (2 * N)", f"({a} - y) / N"),
                    (f"np.mean(({a} - y) ** 2)", f"2 * ({a} - y) / y.size"),
                    (f"0.5 * np.sum((y - {a}) ** 2)", f"{a} - y"),
                ]
            )
        self.data["y"] = self.oriented(y)
        if self.decay:
            weights = [name for name in self.inputs if name.startswith("W")]
            squares = " + ".join(f"np.sum({w} ** 2)" for w in weights)
            self.forward.append(("penalty", f"{self.decay} / 2 * ({squares})"))
            loss += " + penalty"
            bare = {w: self.formulas[w].removesuffix(f" + {self.decay} * {w}") for w in weights}
            self.plants.append(Plant("dropped term", bare, {"loss", "penalty", *weights}))
        self.forward.append(("loss", loss))
        self.add_stage("loss", {a: slope})

    def add_swaps(self):
        for first, one in self.inputs.items():
            for second, other in self.inputs.items():
                if first < second and one.shape == other.shape:
                    swap = {f"returned {first}": second, f"returned {second}": first}
                    self.plants.append(Plant("swapped", swap, {first, second}))

    @property
    def formulas(self):
        """Every gradient's formula, in backward order."""
        return {v: formula for stage in self.stages[::-1] for v, formula in stage.items()}

    def source(self, plant=None):
        """The program: `f` is the forward pass, and `backward` returns the gradients by name."""
        changes = plant.formulas if plant else {}
        signature = ", ".join(self.inputs)
        forward = [f"    {variable} = {expression}" for variable, expression in self.forward]
        backward = [
            f"    d_{v} = {changes[v]}  # planted" if v in changes else f"    d_{v} = {formula}"
            for v, formula in self.formulas.items()
        ]
        returned = ", ".join(f"{v}=d_{changes.get(f'returned {v}', v)}" for v in self.given)
        lines = [f"def f({signature}):", *forward, "    return loss", "", HELPERS]
        lines += [f"def backward({signature}):", *forward, *backward]
        return "\n".join([*lines, f"    return dict({returned})", ""])

    def line_of(self, variable):
        """The line of `f` that makes a variable, or None for an input."""
        return {name: line for line, (name, _) in enumerate(self.forward, 2)}.get(variable)

    def load(self, plant=None):
        """Run the program as a notebook runs a cell, and return what it defines."""
        source = self.source(plant)
        filename = f"<network {hash(source)}>"
        linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
        names = {"np": np, "N": self.n, **self.data}
        exec(compile(source, filename, "exec"), names)
        return names

    def gradients(self, plant=None):
        return self.load(plant)["backward"](**self.inputs)

    def check(self, plant=None):
        return tb.check(self.load()["f"], tuple(self.inputs.values()), self.gradients(plant))


def differing(one, other, tolerance=1e-9):
    """The names whose gradients differ by more than rounding."""
    return [name for name in one if np.abs(one[name] - other[name]).max() > tolerance]


def planted(seed, kind):
    """Return a random network, and a mistake of this kind that changes its gradients."""
    rng = np.random.default_rng(seed)
    while True:
        network = Network(rng)
        plants = [plant for plant in network.plants if plant.kind == kind]
        if plants:
            plant = network.pick(plants)
            if differing(network.gradients(), network.gradients(plant)):
                return network, plant


if __name__ == "__main__":
    network, plant = planted(int(sys.argv[1]), sys.argv[2])
    print(network.source(plant), network.check(plant), sep="\n")
