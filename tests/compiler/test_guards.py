"""The survey: what it lets through, what it refuses, and that no change escapes it."""

import argparse
import collections  # noqa: F401 (PROGRAM uses it)
import contextlib
import dataclasses
import enum
import functools
import gc
import itertools
import math
import os
import random
import sys
import threading
import time
import types
import typing
import weakref

import numpy as np
import pytest

import tinygrad_bp as tb
import tinygrad_bp.nn.functional as F
from tinygrad_bp import nn
from tinygrad_bp.compiler.guards import ABSENT, survey
from tinygrad_bp.compiler.native.watch import Guards
from tinygrad_bp.compiler.refusal import Untraceable

X = tb.ones(4, 2)

# Each case runs this afresh, so that it may change globals and classes.
PROGRAM = """
SCALE = 2.0
sizes, table, names, raw = [1, 2], {"a": 1, "b": 2}, {"a"}, np.ones(3)
ordered, recent = collections.OrderedDict(a=1, b=2), collections.deque([1], 3)
counts = collections.defaultdict(int)
settings = types.ModuleType("settings")
settings.gain = 1.0

@dataclasses.dataclass
class Config:
    width: int = 3
    log: object = sys.stdout

class Slotted:
    __slots__ = ("full", "empty")

class Base(nn.Module):
    gain = 1.0
    def forward(self, x):
        return x * self.gain

class Middle(Base):
    pass

class Net(Middle):
    def __init__(self):
        super().__init__()
        print(end="")
        self.first, self.norm = nn.Linear(2, 3), nn.BatchNorm1d(3)
        self.rest = nn.Sequential(nn.ReLU(), nn.Dropout(0.5), nn.Linear(3, 1))
        self.config, self.history, self.seen, self.spare = Config(), [], 0, None
    def forward(self, x):
        return self.rest(self.norm(super().forward(self.first(x)))) * self.config.width
    def report(self):
        print(self.history, self.seen, time.time())

def make():
    shift = 0.0
    def shifted(x, by=1, *, sign=1):
        return x + shift * by * sign * shifted.factor
    def move(to):
        nonlocal shift
        shift = to
    shifted.factor = 1
    return shifted, move

shifted, move = make()
partial = functools.partial(shifted, sign=-1)
slotted = Slotted()
slotted.full = 1
model = Net()
weight = model.first.weight
weight.factor = 1
optimizer = tb.optim.Adam(model.parameters(), lr=0.1)
group = optimizer.param_groups[0]
source = tb.zeros(4)
view = source[:2]

def step(x):
    optimizer.zero_grad()
    extra = sum(sizes) + table["a"] + len(names) + raw.sum() + settings.gain + view.sum()
    extra = extra + len(ordered) + len(recent) + len(counts) + slotted.full + weight.factor
    loss = F.relu(partial(model(x))).mean() * SCALE + extra + hasattr(slotted, "empty")
    loss.backward()
    optimizer.step()
    return loss
"""


def program(more=""):
    names = dict(globals(), __name__="program")
    exec(PROGRAM + more, names)
    names["step"](X)
    return types.SimpleNamespace(**names, run=lambda code: exec(code, names), names_=names)


@pytest.mark.parametrize(
    "change",
    [
        "SCALE = 3.0",
        "SCALE = 2",
        "del SCALE",
        "sum = max",
        "sizes.append(3)",
        "sizes[1] = 5",
        "sizes.clear()",
        "table['a'] = True",
        "table['a'] = table.pop('a')",
        "names.add('b')",
        "raw[2] = 0",
        "raw.resize((3, 1), refcheck=False)",
        "ordered.move_to_end('a')",
        "recent.append(2)",
        "counts.default_factory = list",
        "settings.gain = 2.0",
        "slotted.full = 2",
        "del slotted.full",
        "slotted.empty = None",
        "move(-0.0)",
        "shifted.__defaults__ = (2,)",
        "shifted.__kwdefaults__['sign'] = 2",
        "shifted.factor = 2",
        "partial.keywords['sign'] = 1",
        "step.__code__ = (lambda x: x).__code__",
        "model.config.width = 4",
        "model.config.__dict__ = {'width': 4}",
        "model.gain = 2.0",
        "Base.gain = 2.0",
        "Middle.forward = lambda self, x: x",
        "Net.__call__ = lambda self, x: x",
        "Net.__bases__ = (Base,)",
        "model.first.forward = lambda x: x",
        "model.rest[0].__class__ = nn.Tanh",
        "model.rest[1].p = 0.1",
        "model.rest.append(nn.Tanh())",
        "model.eval()",
        "model.double()",
        "model.spare = nn.Linear(1, 1)",
        "model.history.append(nn.Linear(1, 1))",
        "model.norm.register_forward_hook(lambda *_: None)",
        "weight.register_hook(lambda g: g)",
        "weight.requires_grad_(False)",
        "weight.factor = 2",
        "model.first.weight = nn.Parameter(weight.detach().clone())",
        "source.add_(weight.sum())",
        "group['maximize'] = True",
        "group['lr'] = tb.tensor(0.1)",
        "group['betas'] = (0.9, 0)",
        "group['params'].pop()",
        "optimizer.state.clear()",
    ],
)
def test_a_change_fails_the_guards_and_alters_the_signature(change):
    p = program()
    world = survey(p.step, (X,))
    assert world.guards.hold()
    p.run(change)
    assert not world.guards.hold()
    assert survey(p.step, (X,)).signature != world.signature


@pytest.mark.parametrize(
    "change",
    [
        "step(X)",
        "unrelated = 1",
        "model.seen += 1; model.history.append(0.5)",
        "model.history = [0.5] * 2000",
        "group['lr'] = 0.5; group['betas'] = (0.5, 0.6)",
        "optimizer.zero_grad()",
        "model.load_state_dict(Net().state_dict())",
    ],
)
def test_a_harmless_change_passes(change):
    p = program()
    world = survey(p.step, (X,))
    p.run(change)
    assert world.guards.hold()
    assert survey(p.step, (X,)).signature == world.signature


@pytest.mark.parametrize(
    "change",
    [
        "weight.data = tb.ones(3, 2)",
        "model.rest[2].bias = group['params'][-1] = b = nn.Parameter(tb.ones(1))\n"
        "optimizer.state[b] = optimizer.state.popitem()[1]",
        "optimizer = tb.optim.Adam(model.parameters(), lr=0.7); step(X)",
        "SCALE = float('2')",
    ],
)
def test_a_like_replacement_keeps_the_signature(change):
    p = program()
    world = survey(p.step, (X,))
    p.run(change)
    assert survey(p.step, (X,)).signature == world.signature
    assert not world.guards.hold() or change.startswith("weight.data")


@pytest.mark.parametrize(
    ("owner", "name"),
    [(nn.Linear, "forward"), (nn.Module, "__call__"), (tb.Tensor, "mean"), (F, "relu")],
)
def test_a_patched_library_is_noticed_and_looked_into(monkeypatch, owner, name):
    p = program()
    world = survey(p.step, (X,))
    assert world.guards.hold()
    monkeypatch.setattr(owner, name, lambda *_: random.random())
    assert not world.guards.hold()
    with pytest.raises(Untraceable, match="random.random"):
        survey(p.step, (X,))


def test_a_patched_operator_is_looked_into(monkeypatch):
    monkeypatch.setattr(tb.Tensor, "__neg__", lambda _: time.time(), raising=False)
    with pytest.raises(Untraceable, match="time.time"):
        survey(lambda x: -x, (X,))


@contextlib.contextmanager
def doubles():
    tb.set_default_dtype(tb.float64)
    yield
    tb.set_default_dtype(tb.float32)


@pytest.mark.parametrize("switch", [tb.no_grad, doubles, tb.autograd.detect_anomaly])
def test_the_switches_count(switch):
    world = survey(tb.tanh, (X,))
    with switch():
        inside = world.guards.hold(), survey(tb.tanh, (X,)).signature
    assert not inside[0] and inside[1] != world.signature
    assert world.guards.hold()


def test_each_thread_tests_its_own_mode():
    guards, held = survey(tb.tanh, (X,)).guards, []
    thread = threading.Thread(target=lambda: held.append(guards.hold()))
    with tb.no_grad():
        thread.start()
        thread.join()
        assert held == [True] and not guards.hold()


@pytest.mark.parametrize(
    ("statement", "description"),
    [
        ("global SCALE; SCALE += 1", "`SCALE`"),
        ("global fresh; fresh = 1", "`fresh`"),
        ("global SCALE; del SCALE", "`SCALE`"),
        ("sizes.append(1)", "`sizes`"),
        ("append(1)", "`append`"),
        ("table['c'] = 1", "`table['c']`"),
        ("table['a'] = table.pop('a')", "`table`"),
        ("names.clear()", "`names`"),
        ("ordered.move_to_end('a')", "`ordered`"),
        ("recent.append(1)", "`recent`"),
        ("counts['new']", "`counts['new']`"),
        ("raw[0] = 7", "`raw`"),
        ("settings.gain = 3", "`settings.gain`"),
        ("slotted.empty = 1", "`slotted.empty`"),
        ("slotted.full += 1", "`slotted.full`"),
        ("move(1.0)", "`shift`"),
        ("shifted.factor += 1", "`shifted.factor`"),
        ("partial.calls = 1", "`partial.calls`"),
        ("quiet.calls = 1", "`quiet.calls`"),
        ("weight.factor += 1", "`weight.factor`"),
        ("Base.gain += 1", "`Base.gain`"),
        ("model.seen += 1", "`model.seen`"),
        ("model.history.append(1)", "`model.history`"),
        ("model.rest[0].eval()", "`model.rest.0.training`"),
        ("model.add_module('late', nn.ReLU())", "`model.late`"),
        ("model.add_module('first', nn.ReLU())", "`model.first`"),
        ("del model.first", "`model.first`"),
        ("model.register_forward_hook(max)", "`model._hooks`"),
        ("tb.set_grad_enabled(False)", "`grad mode`"),
    ],
)
def test_a_write_is_found_and_undone(statement, description):
    p = program(f"append, quiet = sizes.append, tb.no_grad()(move)\ndef write(): {statement}")
    world, whole = survey(p.write), survey(p.step, (X,))
    p.write()
    changes = world.changes()
    world.restore()
    assert [change.description for change in changes] == [description]
    assert world.changes() == []
    assert world.guards.hold() and whole.guards.hold()


def test_a_change_tells_what_and_where():
    class Counter:
        def step(self, log):
            self.count = 1
            log.append(2)

    counter, log = Counter(), []
    world = survey(counter.step, (log,))
    counter.step(log)
    count, appended = world.changes()
    line = Counter.step.__code__.co_firstlineno + 1
    assert count == (vars(counter), "count", ABSENT, 1, "`self.count`", (__file__, line))
    assert appended[:5] == (log, None, [], [2], "`args[0]`")
    world.restore()
    assert log == [] and vars(counter) == {}


def test_restoring_leaves_alone_what_the_call_does_not_name():
    p = program()
    world = survey(p.step, (X,))
    p.run("unrelated = 1; model.seen = 5; model.note = 'new'; SCALE = 9.0")
    world.restore()
    assert (p.names_["unrelated"], p.model.seen, p.model.note) == (1, 5, "new")
    assert p.names_["SCALE"] == 2.0


ITERATOR, RNG, SCALAR = itertools.count(), np.random.default_rng(0), tb.Value(2.0)
HALF, BIG, LONG = tb.ones(1, dtype=tb.float16), np.zeros(10**6), [0] * 10**5
SHARED = np.ones(2)
ON_SHARED = tb.from_numpy(SHARED)
SCHEDULER = tb.optim.lr_scheduler.StepLR(tb.optim.SGD([tb.ones(1).requires_grad_()]), 1)
CACHED, LOCAL, STREAM = functools.cache(abs), threading.local(), tb.Generator()
VECTORIZED = np.frompyfunc(print, 1, 1)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda: print(1), "`print`"),
        (lambda: id(X), "`id`"),
        (lambda: vars(X), "`vars`"),
        (lambda: type(X), "`type`"),
        (lambda: eval("1"), "`eval`"),
        (lambda: __import__("os"), "`__import__`"),
        (lambda: [random.random() for _ in "a"], "`random.random`"),
        (lambda: random.randint(0, 1), "`random.randint`"),
        (lambda: np.random.rand(), "`np.random.rand`"),
        (lambda: np.load("file"), "`np.load`"),
        (lambda: RNG.random(), "`RNG`"),
        (lambda: time.time(), "`time.time`"),
        (lambda: os.environ["A"], "`os.environ`"),
        (lambda: sys.stdout.write(""), "`sys.stdout`"),
        (lambda: (np, 1), "module numpy"),
        (lambda: next(ITERATOR), "`ITERATOR`"),
        (lambda: CACHED(1), "`CACHED`"),
        (lambda: LOCAL.x, "`LOCAL`"),
        (lambda: VECTORIZED(1), "`VECTORIZED`"),
        (lambda: SCALAR * 2, "Use tensors"),
        (lambda: HALF * 2, "float16"),
        (lambda: BIG[0], "Make it a tensor"),
        (lambda: LONG[0], "over 10,000 items"),
        (lambda: ON_SHARED + SHARED, "`SHARED` is a NumPy array on the memory of a tensor"),
        (lambda: SCHEDULER.step(), "StepLR"),
        (lambda: STREAM.initial_seed(), "`STREAM.initial_seed`"),
        (lambda: tb.manual_seed(0), "`tb.manual_seed`"),
        (lambda: tb.save(X, "file"), "`tb.save`"),
        (lambda: tb.set_default_dtype(tb.float64), "`tb.set_default_dtype`"),
        (lambda: X.register_hook(abs), "register_hook"),
        (lambda: SHARED.tofile("file"), "tofile"),
        (lambda: program.__globals__, "__globals__"),
        (lambda: X.__dict__, "__dict__"),
        (lambda name: getattr(X, name), "computed name"),
        (lambda name: getattr(X, "a" + name), "computed name"),
        (lambda: map(getattr, [X], "T"), "computed name"),
        (lambda: getattr(X, "__class__", None), "__class__"),
    ],
)
def test_refusals_give_the_reason_and_the_line(function, reason):
    with pytest.raises(Untraceable, match=reason) as refusal:
        survey(function)
    assert refusal.value.place == (__file__, function.__code__.co_firstlineno)


@pytest.mark.parametrize(
    "body",
    [
        "def forward(self, x):\n  import math",
        "def forward(self, x): return self.noise\n noise = property(lambda _: random.random())",
        "def __getattr__(self, name): return random.random()",
        "def __call__(self, x): print(x)",
        "def forward(self, x): return dict(self)\n def keys(self): print()",
        "@tb.no_grad()\n def forward(self, x): print(x)",
        "@contextlib.contextmanager\n def forward(self, x): yield print(x)",
        "def forward(self, x): return getattr(self, 'log', None)\n def log(self): print()",
        "def forward(self, x): return f'{self}'\n def __repr__(self): print()",
        "def forward(self, x): return Odd()\n def __init__(self, show=print): pass",
        "@classmethod\n def forward(cls, x): return cls()\n def __init__(self, show=print): pass",
        "def forward(self, x): self.zero_grad()\n def parameters(self): print()",
    ],
)
def test_code_is_found_wherever_it_hides(body):
    names = dict(globals())
    exec(f"class Odd(nn.Module):\n {body}", names)
    with pytest.raises(Untraceable, match="import|random|print|__defaults__"):
        survey(nn.Sequential(names["Odd"]()), (X,))


def test_hooks_activations_and_backward_rules_are_looked_into():
    class Loud(tb.autograd.Function):
        @staticmethod
        def backward(ctx, gradient):
            print(gradient)

    hooked, weight = nn.ReLU(), tb.ones(1).requires_grad_()
    hooked.register_forward_pre_hook(lambda *given: print(given))
    weight.register_hook(lambda gradient: print(gradient))
    activation = nn.Activation(np.sin, lambda z: print(z))
    for function, argument in [(Loud.apply, X), (hooked, X), (activation, X), (tb.sin, weight)]:
        with pytest.raises(Untraceable, match="print"):
            survey(function, (argument,))


class Kind(enum.Enum):
    SOFT, HARD = 1, 2


class Level(enum.IntEnum):
    LOW = 1


class Shape(typing.NamedTuple):
    rows: int
    columns: int = 2


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    rate: float = 0.5


@dataclasses.dataclass
class Output:
    loss: object
    notes: tuple = ()


class Dotted(dict):
    __getattr__ = dict.__getitem__


class Square(tb.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, gradient):
        return 2 * gradient * ctx.saved_tensors[0]


class Sign(tb.optim.Optimizer):
    def __init__(self, params):
        super().__init__(params, {"lr": 0.1})

    @tb.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in group["params"]:
                p.add_(p.grad.sign(), alpha=-group["lr"])


class Trainer:
    def __init__(self):
        self.model = nn.Sequential(nn.Linear(2, 2), nn.Activation(np.sin, lambda z: np.cos(z)))
        self.model.register_forward_hook(lambda module, args, output: output * 2)
        self.optimizer, self.kind, self.level = Sign(self.model.parameters()), Kind.SOFT, Level.LOW
        self.shape, self.frozen, self.dotted = Shape(4), Frozen(), Dotted(gain=2)
        self.options = argparse.Namespace(clip=1.0, device="cpu", log=sys.stdout)
        self.state = types.SimpleNamespace(gain=1.0, global_step=0)
        self.loader, self.stream = iter([]), tb.Generator()

    @property
    def rate(self):
        return self.frozen.rate * self.dotted.gain * self.state.gain / math.sqrt(self.shape.rows)

    def step(self, x):
        assert isinstance(x, tb.Tensor), f"{x} is no tensor"
        self.model.zero_grad()
        with contextlib.nullcontext():
            y = Square.apply(self.model(x.to(self.options.device))) * (self.kind.value + self.level)
        if self.kind is Kind.SOFT and getattr(self, "soften", True):
            y = nn.Softmax(dim=1)(y + tb.randn(Shape(*self.shape), generator=self.stream))
        loss = functools.reduce(tb.add, [y.sum() * self.rate, np.float32(np.pi)])
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), self.options.clip)
        self.optimizer.step()
        return Output(loss)

    def fit(self):
        for batch in self.loader:
            print(self.step(batch), self.state.global_step)


def test_an_ordinary_trainer_passes():
    trainer = Trainer()
    world = survey(trainer.step, (X,))
    trainer.step(X)
    trainer.state.global_step += 1
    assert world.changes() == [] and world.guards.hold()
    assert world.optimizers == [trainer.optimizer]
    assert world.numbers == [(trainer.optimizer.param_groups[0], "lr")]
    assert list(map(id, world.tensors)) == list(map(id, [X, *trainer.model.parameters()]))
    for name, value in [("kind", Kind.HARD), ("shape", Shape(5)), ("stream", tb.Generator())]:
        before = survey(trainer.step, (X,)).signature
        setattr(trainer, name, value)
        assert survey(trainer.step, (X,)).signature != before


def test_records_that_may_be_compared_count_in_full():
    a, b = types.SimpleNamespace(n=1), types.SimpleNamespace(n=1)
    world = survey(lambda: a == b)
    b.n = 2
    assert not world.guards.hold()


def test_a_compiled_function_counts_as_the_one_inside():
    class Compiled:
        _is_compiled = True

    inner = Compiled()
    inner.lock, inner.__wrapped__ = threading.Lock(), nn.Linear(2, 2)
    inner.gain = 1
    world = survey(lambda x: inner(x) * inner.gain, (X,))
    assert len(world.tensors) == 3 and world.guards.hold()
    inner.gain = 2
    assert not world.guards.hold()


@pytest.mark.parametrize("library", [F, nn, nn.utils, tb.linalg, tb.Tensor])
def test_all_that_computes_passes(library):
    refused = set()
    for name in dir(library):
        thing = getattr(library, name)
        if not name.startswith("_") and type(thing) in (types.FunctionType, type):
            try:
                survey(thing)
            except Untraceable:
                refused.add(name)
    assert refused <= {"Scalar", "register_hook"}


def signature(*args, live_floats=False, **kwargs):
    return survey(tb.add, args, kwargs, live_floats).signature


def test_arguments_differ_by_all_but_their_numbers():
    a, b, line, items = tb.ones(2, 2), tb.ones(2, 2), tb.ones(8), [1]
    leaf = tb.ones(2, 2).requires_grad_()
    calls = [
        *[(a, x) for x in (1, 1.0, True, 0.0, -0.0, math.nan, "1", None, np.float32(1), Kind.SOFT)],
        *[(a, x) for x in (a, b, b.T, b.double(), b[0], a.detach(), leaf, leaf * 2)],
        *[(a, x) for x in (nn.Parameter(b), np.ones((2, 2)), np.ones((2, 2)).T, a.numpy())],
        *[(line[:4], line[start : start + 4]) for start in (0, 1, 4)],
        *[([a, b],), ((a, b),), ([a], b), (Shape(a, b),), ({"a": a},), ({"b": a},)],
        *[(items, items), (items, [1])],
    ]
    assert len({signature(*call) for call in calls}) == len(calls)
    assert signature(a, [b], k=float("nan")) == signature(b, [tb.zeros(2, 2)], k=math.nan)
    assert signature(a, k=1) != signature(a, j=1)
    assert signature(0.5, live_floats=True) == signature(1.5, live_floats=True)


def test_arguments_say_how_to_test_them():
    layer, array = nn.Linear(2, 2), np.ones(2)
    world = survey(max, (layer, [X, array], layer.bias), {"k": 0.5, "n": 1}, live_floats=True)
    assert {argument.path: argument.kind for argument in world.arguments} == {
        (0,): "object",
        (1,): "container",
        (1, 0): "tensor",
        (1, 1): "array",
        (2,): "object",
        ("k",): "float",
        ("n",): "constant",
    }
    assert list(map(id, world.tensors)) == list(map(id, [layer.bias, X, layer.weight]))
    assert world.argument_count == 2 and world.arrays == [array]
    layer.eval()
    assert not world.guards.hold()


def test_deep_and_cyclic_structures_do_not_crash():
    deep, cycle = (), []
    for _ in range(5000):
        deep = (deep,)
    cycle.append(cycle)
    assert survey(lambda: (deep, cycle)).guards.hold()
    for argument in deep, cycle:
        with pytest.raises(Untraceable, match="deep"):
            survey(len, (argument,))
    wide = [[0] * 5000 for _ in range(100)]
    with pytest.raises(Untraceable, match="in reach"):
        survey(lambda: wide)


def test_a_signature_keeps_no_tensor_alive():
    p = program()
    kept, weight = survey(p.step, (X,)).signature, weakref.ref(p.weight)
    hash(kept)
    del p
    gc.collect()
    assert weight() is None and kept in {kept}


def test_guards_leak_no_reference():
    value = [1]
    guards = survey(lambda: value).guards
    assert guards.hold()
    before = sys.getrefcount(value)
    assert all(guards.hold() for _ in range(10))
    assert sys.getrefcount(value) == before


def test_an_error_fails_a_guard_but_an_interrupt_is_kept():
    def interrupted():
        raise KeyboardInterrupt

    failing, stopped = Guards(ABSENT), Guards(ABSENT)
    failing.result(lambda: 1 / 0)
    stopped.result(interrupted)
    assert not failing.hold()
    with pytest.raises(KeyboardInterrupt):
        stopped.hold()
        time.sleep(0)
