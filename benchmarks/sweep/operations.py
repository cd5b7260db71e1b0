"""Functions and methods of tensors, and random draws.

Each row is a function whose parameter names pick its arguments from `arrays`. `lib` is the
library, and `shape` the shape of x. A row of SMOOTH is also timed with its backward pass.
"""

import functools
import inspect
import math
import operator

import numpy as np


@functools.cache
def arrays(large: bool) -> dict:
    """The inputs, by name."""
    rows, columns = shape = (301, 1003) if large else (7, 13)
    side = 203 if large else 5
    rng = np.random.default_rng(0)

    def normal(*lengths):
        return rng.standard_normal(lengths, np.float32)

    return {
        "x": normal(*shape),
        "y": normal(*shape),
        "xt": normal(columns, rows).T,  # the shape of x, but not contiguous
        "p": rng.uniform(0.05, 0.95, shape).astype(np.float32),
        "double": rng.standard_normal(shape),
        "row": normal(columns),
        "column": normal(rows, 1),
        "long": normal(rows * columns),
        "narrow": normal(rows * columns // 3, 3),
        "images": normal(*((33, 7, 37, 35) if large else (2, 3, 5, 3))),
        "batch": normal(*((29, 101, 101) if large else (3, 5, 5))),
        "square": normal(side, side) / math.sqrt(side) + 2 * np.eye(side, dtype=np.float32),
        "n": rng.integers(0, columns, shape),  # also an index along dimension 1
        "k": rng.integers(1, 10, shape),
        "picks": rng.integers(0, rows, rows),
        "mask": rng.random(shape) < 0.5,
        "other_mask": rng.random(shape) < 0.5,
    }


def call(name, *args, **options):
    """x.name(...), as a row."""
    return lambda x: getattr(x, name)(*args, **options)


def call_on_positive(name):
    """p.name(), as a row."""
    return lambda p: getattr(p, name)()


def pairings(symbol, function):
    """Rows for an operator between two tensors, and between a tensor and a number."""
    return {
        f"x {symbol} y": lambda x, y: function(x, y),
        f"x {symbol} 1.7": lambda x: function(x, 1.7),
    }


def integer_pairings(symbol, function):
    """`pairings`, for integers."""
    return {
        f"int {symbol} int": lambda n, k: function(n, k),
        f"int {symbol} 3": lambda n: function(n, 3),
    }


def over_dimensions(name, **options):
    """Rows for a function along each dimension, in several layouts."""
    function = operator.methodcaller
    return {
        f"{name}(0)": call(name, dim=0, **options),
        f"{name}(1)": call(name, dim=1, **options),
        f"{name}(1), transposed": lambda xt: function(name, dim=1, **options)(xt),
        f"{name}(0), 3 columns": lambda narrow: function(name, dim=0, **options)(narrow),
        f"{name}(1), 3 columns": lambda narrow: function(name, dim=1, **options)(narrow),
    }


def written(x, index, values):
    """A copy of x after x[index] = values."""
    x = x.clone()
    x[index] = values
    return x


def merged(tables):
    """Several tables as one."""
    return functools.reduce(operator.or_, tables)


CURVES = "abs neg exp expm1 sin cos tan atan sinh cosh tanh sigmoid relu erf square reciprocal"
CURVES += " sign floor ceil trunc round nan_to_num clone"
NO_GRADIENT = "argmax isnan isinf isfinite detach long bool tolist"
ON_POSITIVE = "log log1p log2 log10 sqrt rsqrt asin acos"
FOLDS = "sum mean prod var std norm max min amax amin median"
ALONG = "logsumexp softmax log_softmax cumsum cumprod sort"
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
ARITHMETIC |= {"%": operator.mod}
COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}

SMOOTH = {
    **{name: call(name) for name in f"{CURVES} {FOLDS}".split()},
    **{name: call_on_positive(name) for name in ON_POSITIVE.split()},
    **merged(pairings(*pair) for pair in ARITHMETIC.items()),
    **merged(over_dimensions(name) for name in f"{FOLDS} {ALONG}".split()),
    **over_dimensions("topk", k=2),
    **{f"x ** {power}": lambda p, *, n=power: p**n for power in (2, 3, 0.5, -1, 1.7)},
    "x ** y": lambda p, y: p**y,
    "2 ** x": lambda x: 2**x,
    "x + row": lambda x, row: x + row,
    "x * column": lambda x, column: x * column,
    "x * transposed": lambda x, xt: x * xt,
    "x * double": lambda x, double: x * double,
    "x * int": lambda x, n: x * n,
    "x * mask": lambda x, mask: x * mask,
    "3 columns - their mean": lambda narrow: narrow - narrow.mean(0),
    "exp, strided": lambda x: x[:, ::2].exp(),
    "tanh, double": lambda double: double.tanh(),
    "exp, double": lambda double: double.exp(),
    "add(alpha)": lambda x, y: x.add(y, alpha=0.3),
    "fmod": lambda x, y: x.fmod(y),
    "div(trunc)": lambda x, y: x.div(y, rounding_mode="trunc"),
    "atan2": lambda x, y: x.atan2(y),
    "lerp": lambda x, y: x.lerp(y, 0.3),
    "lerp(tensor)": lambda x, y, p: x.lerp(y, p),
    "addcmul": lambda x, y, p: x.addcmul(y, p, value=0.3),
    "addcdiv": lambda x, y, p: x.addcdiv(y, p, value=0.3),
    "maximum": lambda x, y: x.maximum(y),
    "minimum": lambda x, y: x.minimum(y),
    "clamp": call("clamp", -0.5, 0.5),
    "clamp(min)": call("clamp", min=0.1),
    "clamp(max)": call("clamp", max=0.1),
    "where": lambda lib, mask, x, y: lib.where(mask, x, y),
    "where(number)": lambda lib, mask, x: lib.where(mask, x, 0.0),
    "masked_fill": lambda x, mask: x.masked_fill(mask, -1.0),
    "double()": call("double"),
    "half()": call("half"),
    # More reductions
    "sum, images": lambda images: images.sum((0, 2, 3)),
    "mean, images": lambda images: images.mean((2, 3)),
    "var, images": lambda images: images.var((0, 2, 3)),
    "std_mean": lambda lib, x: lib.std_mean(x, 1),
    "var_mean": lambda lib, x: lib.var_mean(x, 1),
    "cosine_similarity": lambda lib, x, y: lib.cosine_similarity(x, y),
    "dist": lambda x, y: x.dist(y),
    **{f"norm(p={p})": call("norm", p, 1) for p in (1, 3, math.inf)},
    "topk(5), double": lambda double: double.topk(5),
    "sort, double": lambda double: double.sort(),
    "topk(50), long": lambda long: long.topk(50),
    "sort, long": lambda long: long.sort(),
    "cumsum, long": lambda long: long.cumsum(0),
    # Indexing
    "x[3]": lambda x: x[3],
    "x[3, 4]": lambda x: x[3, 4],
    "x[:, 3]": lambda x: x[:, 3],
    "x[1:-1, ::2]": lambda x: x[1:-1, ::2],
    "x[..., None]": lambda x: x[..., None],
    "x[list]": lambda x: x[[0, 2, 5]],
    "x[indices]": lambda x, picks: x[picks],
    "x[:, indices]": lambda x, picks: x[:, picks],
    "x[indices, indices]": lambda x, picks: x[picks, picks],
    "long[indices]": lambda long, n: long[n],
    "x[mask]": lambda x, mask: x[mask],
    "x[row mask]": lambda x, mask: x[mask[:, 0]],
    "x[3] = row": lambda x, row: written(x, 3, row),
    "x[:, 3] = 0": lambda x: written(x, (slice(None), 3), 0),
    "x[indices] = y": lambda x, picks, y: written(x, picks, y),
    "x[mask] = 0": lambda x, mask: written(x, mask, 0),
    "select": call("select", 1, 3),
    "narrow": call("narrow", 1, 2, 5),
    "index_select(0)": lambda x, picks: x.index_select(0, picks),
    "index_select(1)": lambda x, picks: x.index_select(1, picks),
    "masked_select": lambda x, mask: x.masked_select(mask),
    "take": lambda x, n: x.take(n),
    "take_along_dim": lambda x, n: x.take_along_dim(n, 1),
    "gather": lambda x, n: x.gather(1, n),
    "gather, transposed": lambda xt, n: xt.gather(1, n),
    "gather, one a row": lambda x, picks: x.gather(1, picks[:, None]),
    "scatter": lambda x, n, y: x.scatter(1, n, y),
    "scatter, one a row": lambda x, picks: x.scatter(1, picks[:, None], 1.0),
    "scatter_add": lambda x, n, y: x.scatter_add(1, n, y),
    # Shapes
    "view": call("view", -1),
    "reshape, transposed": lambda xt: xt.reshape(-1),
    "contiguous": lambda xt: xt.contiguous(),
    "flatten": lambda images: images.flatten(1),
    "unflatten": call("unflatten", 1, (1, -1)),
    "squeeze": lambda column: column.squeeze(1),
    "unsqueeze": call("unsqueeze", 1),
    "T": lambda x: x.T,
    "t": call("t"),
    "transpose": call("transpose", 0, 1),
    "permute": lambda images: images.permute(0, 2, 3, 1),
    "permute, contiguous": lambda images: images.permute(0, 2, 3, 1).contiguous(),
    "movedim": lambda images: images.movedim(1, -1),
    "expand": lambda column, shape: column.expand(shape),
    "flip": call("flip", 1),
    "roll": call("roll", 2, 1),
    "repeat": call("repeat", 2, 3),
    "tile": call("tile", (2,)),
    "repeat_interleave": call("repeat_interleave", 3, 1),
    "repeat_interleave(counts)": lambda x, k: x.repeat_interleave(k[:, 0], 0),
    "cat(0)": lambda lib, x, y: lib.cat([x, y]),
    "cat(1)": lambda lib, x, y: lib.cat([x, y], 1),
    "cat, 50 rows": lambda lib, row: lib.cat([row] * 50),
    "stack(0)": lambda lib, x, y: lib.stack([x, y]),
    "stack(-1)": lambda lib, x, y: lib.stack([x, y], -1),
    "stack, 50 rows": lambda lib, row: lib.stack([row] * 50),
    "hstack": lambda lib, x, y: lib.hstack([x, y]),
    "vstack": lambda lib, x, row: lib.vstack([x, row]),
    "column_stack": lambda lib, row: lib.column_stack([row, row]),
    "split": call("split", 5),
    "chunk": call("chunk", 3, 1),
    "unbind": call("unbind"),
    "iterate": lambda x: tuple(x),
    "meshgrid": lambda lib, row: lib.meshgrid(row, row, indexing="ij"),
    "broadcast_tensors": lambda lib, row, column: lib.broadcast_tensors(row, column),
    # Matrices
    "matmul": lambda x, y: x @ y.T,
    "mm": lambda square: square.mm(square),
    "mv": lambda x, row: x.mv(row),
    "vector @ matrix": lambda x, row: row @ x.T,
    "dot": lambda long: long.dot(long),
    "outer": lambda row: row.outer(row),
    "bmm": lambda batch: batch.bmm(batch),
    "bmm, transposed": lambda batch: batch @ batch.mT,
    "addmm": lambda square: square.addmm(square, square),
    "baddbmm": lambda batch: batch.baddbmm(batch, batch),
    "einsum(ij,kj->ik)": lambda lib, x, y: lib.einsum("ij,kj->ik", x, y),
    "einsum(ij,ij->i)": lambda lib, x, y: lib.einsum("ij,ij->i", x, y),
    "einsum(bij,bjk->bik)": lambda lib, batch: lib.einsum("bij,bjk->bik", batch, batch),
    "cross": lambda narrow: narrow.cross(narrow, 1),
    **{name: call(name) for name in ("tril", "triu", "diagonal", "diag", "trace")},
    "diag(vector)": lambda row: row.diag(),
    "matrix_power": lambda square: square.matrix_power(5),
    "linalg.inv": lambda lib, square: lib.linalg.inv(square),
    "linalg.det": lambda lib, square: lib.linalg.det(square / 2),
    "linalg.svdvals": lambda lib, square: lib.linalg.svdvals(square),
    "linalg.norm": lambda lib, x: lib.linalg.norm(x),
    "linalg.vector_norm": lambda lib, x: lib.linalg.vector_norm(x, dim=1),
    "linalg.matrix_norm(1)": lambda lib, x: lib.linalg.matrix_norm(x, 1),
    "linalg.matrix_norm(2)": lambda lib, square: lib.linalg.matrix_norm(square, 2),
}

FORWARD_ONLY = {
    **merged(pairings(*pair) for pair in COMPARISONS.items()),
    **pairings("//", operator.floordiv),
    **merged(integer_pairings(*pair) for pair in (ARITHMETIC | COMPARISONS).items()),
    **integer_pairings("//", operator.floordiv),
    **integer_pairings("**", operator.pow),
    **integer_pairings("&", operator.and_),
    **merged(over_dimensions(name) for name in ("argmax", "argmin", "argsort")),
    **{name: call(name) for name in NO_GRADIENT.split()},
    "mask & mask": lambda mask, other_mask: mask & other_mask,
    "~mask": lambda mask: ~mask,
    "logical_or": lambda mask, other_mask: mask.logical_or(other_mask),
    "logical_not": lambda mask: mask.logical_not(),
    "isclose": lambda x, y: x.isclose(y),
    "allclose": lambda x: x.allclose(x),
    "equal": lambda x: x.equal(x),
    "all": lambda mask: mask.all(),
    "any(1)": lambda mask: mask.any(1),
    "sum, mask": lambda mask: mask.sum(),
    "sum(1), int": lambda n: n.sum(1),
    "max(1), int": lambda n: n.max(1),
    "cumsum(1), int": lambda n: n.cumsum(1),
    "sort(1), int": lambda n: n.sort(1),
    "clamp, int": lambda n: n.clamp(2, 5),
    "where, int": lambda mask, n, k: n.where(mask, k),
    "masked_fill, int": lambda mask, n: n.masked_fill(mask, -100),
    "matmul, int": lambda k: k[:50] @ k[:50].T,
    "float(), mask": lambda mask: mask.float(),
    "float(), int": lambda n: n.float(),
    "nonzero": lambda mask: mask.nonzero(),
    "where(mask)": lambda lib, mask: lib.where(mask),
    "count_nonzero": call("count_nonzero"),
    "unique": lambda n: n.unique(),
    "unique(counts)": lambda n: n.unique(return_counts=True),
    "unique(inverse)": lambda n: n.unique(return_inverse=True),
    "bincount": lambda n: n.view(-1).bincount(),
    "item": lambda x: x[0, 0].item(),
    "numpy": call("numpy"),
    "size": call("size", 0),
    "shape[0]": lambda x: x.shape[0],
    "to(cpu)": call("to", "cpu"),
    "float(), unchanged": call("float"),
    # In place
    "add_": lambda x, y: x.add_(y),
    "add_(alpha)": lambda x, y: x.add_(y, alpha=-0.1),
    "mul_": call("mul_", -1.0),
    "div_": call("div_", -1.0),
    "tril_": call("tril_"),
    "tanh_": call("tanh_"),
    "addcdiv_": lambda x, y, p: x.addcdiv_(y, p, value=0.1),
    "addcmul_": lambda x, y, p: x.addcmul_(y, p, value=0.1),
    "lerp_": lambda x, y: x.lerp_(y, 0.1),
    "clamp_": call("clamp_", -0.5, 0.5),
    "relu_": call("relu_"),
    "masked_fill_": lambda x, mask: x.masked_fill_(mask, 0.0),
    "scatter_": lambda x, picks: x.scatter_(1, picks[:, None], 1.0),
    "scatter_add_": lambda x, picks, column: x.scatter_add_(1, picks[:, None], column),
    "copy_": lambda x, y: x.copy_(y),
    "fill_": call("fill_", 1.5),
    "zero_": call("zero_"),
    "x[3, 4] = 1": lambda x: operator.setitem(x, (3, 4), 1.0),
    # Creation
    **{
        name: lambda lib, shape, *, name=name: getattr(lib, name)(shape)
        for name in ("zeros", "ones", "empty", "rand", "randn")
    },
    **{
        name: lambda lib, x, *, name=name: getattr(lib, name)(x)
        for name in ("zeros_like", "ones_like", "empty_like", "rand_like", "randn_like")
    },
    "full": lambda lib, shape: lib.full(shape, 1.5),
    "new_zeros": lambda x, shape: x.new_zeros(shape),
    "eye": lambda lib, shape: lib.eye(shape[0]),
    "arange": lambda lib, shape: lib.arange(math.prod(shape)),
    "arange(floats)": lambda lib, shape: lib.arange(0, math.prod(shape) / 10, 0.1),
    "linspace": lambda lib, shape: lib.linspace(-1, 1, math.prod(shape)),
    "logspace": lambda lib, shape: lib.logspace(-1, 1, math.prod(shape)),
    "tensor(number)": lambda lib: lib.tensor(1.5),
    "tensor(list)": lambda lib, shape: lib.tensor([[0.5] * shape[1]] * shape[0]),
    "tensor(array)": lambda lib, x: lib.tensor(x.numpy()),
    "from_numpy": lambda lib, x: lib.from_numpy(x.numpy()),
    # Random draws
    "randint": lambda lib, shape: lib.randint(10, shape),
    "randperm": lambda lib, shape: lib.randperm(math.prod(shape)),
    "normal": lambda lib, x, p: lib.normal(x, p),
    "bernoulli": lambda p: p.bernoulli(),
    "multinomial(1)": lambda p: p.multinomial(1),
    "multinomial(5)": lambda p: p.multinomial(5),
    "multinomial(replacement)": lambda p: p.multinomial(20, replacement=True),
    "uniform_": call("uniform_", -0.3, 0.3),
    "normal_": call("normal_", 0, 0.02),
    "normal_, transposed": lambda xt: xt.normal_(),
    "bernoulli_": call("bernoulli_", 0.3),
    "random_": lambda n: n.random_(10),
    "manual_seed": lambda lib: lib.default_generator.manual_seed(3),
    "get_rng_state": lambda lib: lib.get_rng_state(),
    "new Generator": lambda lib: lib.rand(1, generator=lib.Generator()),
}


def arguments(row, lib, large):
    """What the row's parameters name. Each tensor has memory of its own, in the array's layout."""
    given = {"lib": lib, "shape": arrays(large)["x"].shape}
    names = inspect.getfullargspec(row).args
    return [
        given.get(name) or lib.from_numpy(arrays(large)[name].copy("K")).clone() for name in names
    ]


def forward(row, lib, large):
    """The work of one call."""
    return functools.partial(row, *arguments(row, lib, large))


def with_backward(row, lib, large):
    """The work of one call, and of the gradients of all its float inputs."""
    inputs = arguments(row, lib, large)
    leaves = [x.requires_grad_() for x in inputs if lib.is_tensor(x) and x.is_floating_point()]

    def outputs():
        result = row(*inputs)
        return [y for y in result if y.requires_grad] if isinstance(result, tuple) else [result]

    upstream = [lib.rand(y.shape, dtype=y.dtype) for y in outputs()]

    def work():
        for leaf in leaves:
            leaf.grad = None
        lib.autograd.backward(outputs(), upstream)

    return work


CASES = {name: functools.partial(forward, row) for name, row in (SMOOTH | FORWARD_ONLY).items()}
CASES |= {
    f"{name}, with backward": functools.partial(with_backward, row) for name, row in SMOOTH.items()
}
