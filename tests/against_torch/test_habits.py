"""Lines from teaching programs, which must print the same here as in PyTorch."""

import re
import warnings

import numpy as np
import pytest
import torch

import tinygrad_bp as tb

GRAD_FNS = """
x + 1; 1 - x; x - x; x * 2; 2 / x; x / x; x**2; x**x; 2**x; -x; x.square(); x.abs(); x.exp()
x.sum(); x.sum(0); x.mean(); x.mean(0); x.max(); x.max(0).values; x.std(); x.norm(); x.clamp(0, 1)
x @ x; x @ v; v @ v; v @ x; x[None] @ x; x.mm(x); v.dot(v); x.tanh(); x.sigmoid(); x.relu()
F.linear(x, x, v); F.linear(x, x); F.linear(v, x, v); F.linear(x[None], x, v)
x[0]; x[:1]; x[:, 0]; x[0, :1]; x[labels]; x[None]; x[x > 0.5]
x.view(4); x.T; x.t(); x.transpose(0, 1); x.flatten(); x.unsqueeze(0); x[None].squeeze()
x.expand(2, 2, 2); x.double(); x.clone(); lib.cat([x, x]); lib.stack([x, x])
x.softmax(0); F.log_softmax(x, dim=1); F.embedding(labels, x); F.gelu(x); F.layer_norm(x, (2,))
F.mse_loss(x, c); F.mse_loss(x, c, size_average=False); F.l1_loss(x, c); F.smooth_l1_loss(x, c)
F.cross_entropy(x, labels); F.cross_entropy(x, labels, reduction="none"); F.nll_loss(x, labels)
F.binary_cross_entropy(x, c); F.binary_cross_entropy_with_logits(x, c); F.huber_loss(x, c)
F.normalize(x); lib.where(x > 0.5, x, c); (x * 1).add_(1); x.grad_fn; (x * 2).grad_fn
lib.autograd.grad((x**2).sum(), x, create_graph=True); c.add_(-0.1, c * c); c.addcmul_(2, c, c)
lib.optim.SGD([x], lr=0.1).state_dict()
(x * 2).grad_fn.next_functions; (x * 2).grad_fn.next_functions[0][0].variable
"""

TYPES = """
lib.Tensor([2, 3]); lib.Tensor(2, 3).shape; lib.Tensor(); lib.LongTensor([[1, 2]]); lib.FloatTensor
lib.FloatTensor(np.arange(3)); lib.DoubleTensor(3).fill_(1); lib.ByteTensor([1]).type()
isinstance(labels, lib.LongTensor); isinstance(x, lib.LongTensor); labels.type(lib.FloatTensor)
labels.type("torch.DoubleTensor"); labels.type(lib.int32); labels.type_as(x); c.byte(); c.half()
x.new_zeros(2); labels.new_ones((1, 2)); labels.new_full((2,), 7.5); x.new_tensor([1]); x.new([1])
x.dtype; x.device; x.size(); x.nelement(); lib.numel(x); x.cpu(); x.T.stride(); x.element_size()
lib.finfo(lib.float32); lib.finfo(lib.float64).eps; lib.iinfo(lib.int8)
lib.pi; lib.logspace(0, 2, 3)
lib.device("cuda" if lib.cuda.is_available() else "cpu"); lib.backends.mps.is_available()
lib.accelerator.current_accelerator(); lib.autograd.Variable(c, requires_grad=True)
lib.autograd.Variable(x * 2); isinstance(x, lib.autograd.Variable); (x * 2).detach_()
f"{x.sum():.2f} {labels[1]} {labels}"; "%.3f" % c.sum(); [10, 20][labels[1]]
lib.nn.init.orthogonal_(lib.empty(2, 4)); lib.nn.init.orthogonal_(lib.empty(3, 1, 2), gain=2)
"""

BASICS = """
lib.tensor([c[0, :1], c[1, :1]]); lib.tensor([[c[:1, :1], 2]]); lib.tensor([c.double()[0, :1]])
lib.LongTensor([labels[:1], labels[1:]]); lib.linspace(-np.pi, np.pi, 2000).tolist()
lib.linspace(0, 2 * np.pi, 25).tolist(); lib.linspace(-1, 1, 100).tolist(); lib.linspace(3, 4, 1)
lib.linspace(4.3, 0, 9, dtype=lib.long); lib.arange(3.1, dtype=lib.long)
lib.arange(0, 1, 0.02); lib.logspace(-3, 0, 9).tolist()
lib.rand(2, 2, out=c) is c; lib.randn(3, out=c.double()); lib.zeros(2, out=lib.LongTensor())
lib.arange(3, out=c); reversed(labels); c.ndimension(); c.char(); c[1].storage_offset(); c.is_cpu
c.resize_(4); c.resize_((1, 3)); c.resize_(2, 3)[0]; c[lib.newaxis]; lib.sin_(c); x.retains_grad
lib.bitwise_xor(labels, labels + 2); lib.bitwise_not(labels); 3 & labels; labels.__ior__(2)
lib.cross(lib.rand(3), lib.rand(3)); c.matrix_power(3); c.matrix_power(-2)
lib.set_float32_matmul_precision("highest"); lib.use_deterministic_algorithms(False)
lib.nn.init.eye_(lib.empty(2, 3)); lib.nn.init.xavier_uniform(c); F.pairwise_distance(c, c.T)
lib.nn.CosineSimilarity(0)(c, c.T); F.binary_cross_entropy_with_logits(c, c, pos_weight=c.double())
lib.zeros_like(x, memory_format=lib.preserve_format)
c.T.clone(memory_format=lib.contiguous_format).stride()
(2 * x).grad_fn.next_functions; (1 + x).grad_fn.next_functions
F.linear(x.exp(), x, v).grad_fn.next_functions
F.linear(c, x, v).grad_fn.next_functions[2][0].next_functions[0][0].variable
"""

DERIVATIVES = """
A.jacobian(lambda a: a.exp().sum(0), c); A.jacobian(lambda a, b: (a * b, a.sum()), (v, v))
A.jacobian(lambda a, b: a * 2, (v, c))
A.jacobian(lambda a: a**3, v, create_graph=True).requires_grad
A.hessian(lambda a: (a**3).sum(), c); A.hessian(lambda a, b: (a * b * b).sum(), (v, v))
A.hessian(lambda a: a.sum(), v); A.vjp(lambda a: a.exp().sum(0), c, v); A.vjp(lambda a: a @ a, v)
A.jvp(lambda a: a.exp().sum(0), c, c); A.jvp(lambda a, b: (a * b, b), (v, v), (v, 2 * v))
A.hvp(lambda a: (a**3).sum(), c, c); A.hvp(lambda a, b: (a * b * b).sum(), (v, v), (v, v))
"""


def printed(lib, line):
    lib.manual_seed(0)
    names = {"lib": lib, "np": np, "F": lib.nn.functional, "A": lib.autograd.functional}
    names["x"], names["v"] = lib.rand(2, 2, requires_grad=True), lib.rand(2, requires_grad=True)
    names["c"], names["labels"] = lib.rand(2, 2), lib.tensor([0, 1])
    with warnings.catch_warnings(action="ignore"):
        return re.sub("0x[0-9a-f]+", "", repr(eval(line, names)))


LINES = re.split("; |\n+", (GRAD_FNS + TYPES + BASICS + DERIVATIVES).strip())


@pytest.mark.parametrize("line", LINES)
def test_it_prints_the_same(line):
    assert printed(tb, line) == printed(torch, line)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: tb.ones(2) + torch.ones(2),
        lambda: torch.ones(2) + tb.ones(2),
        lambda: torch.relu(tb.ones(2)),
        lambda: torch.cat([tb.ones(2)] * 2),
        lambda: torch.nn.Linear(2, 1)(tb.ones(2)),
        lambda: torch.nn.MSELoss()(tb.ones(2), tb.ones(2)),
        lambda: tb.nn.Linear(2, 1)(torch.ones(2)),
        lambda: tb.nn.MSELoss()(tb.ones(2), torch.ones(2)),
        lambda: tb.nn.Sequential(torch.nn.Linear(2, 1)),
        lambda: tb.optim.SGD(torch.nn.Linear(2, 1).parameters()),
        lambda: tb.ones(2)[torch.tensor([0])],
        lambda: tb.ones(2, dtype=torch.float64),
        lambda: tb.stack([torch.ones(2)]),
        lambda: tb.sum(torch.ones(2)),
        lambda: tb.tensor(torch.ones(2)),
    ],
)
def test_a_half_changed_import_is_named(mistake):
    with pytest.raises(TypeError, match="cannot be mixed"):
        mistake()


@pytest.mark.parametrize("lib", [tb, torch])
def test_a_function_in_the_older_style(lib):
    class Square(lib.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.set_materialize_grads(False)
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        @lib.autograd.function.once_differentiable
        def backward(ctx, gradient):
            with warnings.catch_warnings(action="ignore"):
                return 2 * gradient * ctx.saved_variables[0]

    x = lib.tensor(3.0, requires_grad=True)
    assert lib.autograd.grad(Square.apply(x), x)[0] == 6
    with pytest.raises(RuntimeError, match="once_differentiable"):
        lib.autograd.grad(Square.apply(x) * x, x, create_graph=True)[0].backward()
