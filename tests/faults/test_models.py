import copy
import pickle

import tinygrad_bp as tb
from tests.faults import const, leaf, refuses, right_or_error, same


def test_copy_and_pickle_model():
    """A used model cannot be pickled, or its copy trains the original."""
    net = tb.nn.Linear(2, 1)
    net(tb.ones(1, 2)).sum().backward()
    for twin in (copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        twin.zero_grad()
        twin(tb.ones(3, 2)).sum().backward()
        same(twin.weight.grad, [[3, 3]])
        same(net.weight.grad, [[1, 1]])


def test_batchnorm_single_sample():
    """One sample in training mode turns the running variance into NaN."""
    bn = tb.nn.BatchNorm1d(2)
    refuses(lambda: bn(tb.ones(1, 2)), "more than|at least|batch")
    same(bn.running_var, [1, 1])


def test_dropout_limits():
    """p=1 divides by zero; eval() must reach nested layers."""
    x = leaf([1.0, 2.0])
    net = tb.nn.Sequential(tb.nn.Sequential(tb.nn.Dropout(1.0)))
    same(net(x), [0, 0])
    net.eval()
    same(net(x), [1, 2])


def test_tied_weights_step_once():
    """A layer used under two names is updated twice."""
    layer = tb.nn.Linear(1, 1, bias=False)
    layer.weight = tb.nn.Parameter(const([[1.0]]))
    net = tb.nn.Sequential(layer, layer)
    opt = tb.optim.SGD(net.parameters(), lr=0.1)
    net(const([[1.0]])).sum().backward()
    opt.step()
    same(layer.weight, [[0.8]])


def test_weight_decay_leaves_grad():
    """step() adds the decay into the user's .grad."""
    for make in (tb.optim.Adam, tb.optim.SGD):
        w = tb.nn.Parameter(const([2.0]))
        w.sum().backward()
        make([w], lr=0.1, weight_decay=0.5).step()
        same(w.grad, [1])
    same(w, [1.8])  # SGD decays even with no momentum


def test_modules_in_plain_list():
    """Layers kept in a list or dict are never trained."""

    class Net(tb.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = tb.nn.Linear(2, 1)
            self.named = {"side": tb.nn.Linear(2, 2)}
            self.stack = []
            self.stack.append(tb.nn.Linear(2, 2))  # filled after assignment

    right_or_error(lambda: len(list(Net().parameters())), 6, "ModuleList|ModuleDict")


def test_deepcopy_keeps_grad():
    """deepcopy keeps a tensor's .grad but drops a Parameter's."""
    w = tb.nn.Parameter(const([1.0]))
    (w * 4).sum().backward()
    same(copy.deepcopy(w).grad, [4])


def test_duplicate_parameter():
    """A parameter listed twice steps twice (torch only warns)."""
    w = tb.nn.Parameter(const([1.0]))
    w.sum().backward()

    def act():
        tb.optim.SGD([w, w], lr=0.25).step()
        return w

    right_or_error(act, [0.75], "duplicate|twice|more than once")
