"""How a Module finds, names, converts and calls its members."""

import copy
import pickle

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp import Value, nn


class Bag(nn.Module):
    def __init__(self, **attributes):
        super().__init__()
        for name, value in attributes.items():
            setattr(self, name, value)


def layer():
    return nn.Linear(2, 2, bias=False)


def names(module):
    return [name for name, _ in module.named_parameters()]


def test_members_in_nested_collections_are_found_even_when_added_later():
    net = Bag(stack=[], named={"a": (1, [layer()])}, scales=[nn.Parameter(tb.ones(1)), "text"])
    net.stack.append(layer())
    assert names(net) == ["scales.0", "stack.0.weight", "named.a.1.0.weight"]
    assert list(net.state_dict()) == names(net)
    net.eval()
    assert not net.stack[0].training
    assert "(stack.0): Linear" in repr(net)


def test_a_layer_listed_twice_counts_once():
    shared = layer()
    assert list(Bag(stack=[shared, shared], more=[shared]).state_dict()) == ["stack.0.weight"]


def test_an_alias_list_neither_adds_nor_renames_keys():
    inner = Bag(fc=layer())
    net = Bag(early=[inner.fc, inner.fc.weight], inner=inner, head=layer())
    net.late = {"head": net.head}
    inner.sibling = [net.head]
    assert list(net.state_dict()) == names(net) == ["inner.fc.weight", "head.weight"]
    assert [name for name, _ in net.named_children()] == ["inner", "head"]


def test_a_listed_block_names_its_own_members():
    block = Bag(fc=layer(), w=[Value(1.0)])
    net = Bag(flat=[block.fc, block.w[0]], blocks=[block])
    assert list(net.state_dict()) == ["blocks.0.w.0", "blocks.0.fc.weight"]


def test_dict_keys_that_would_share_a_name_are_refused():
    with pytest.raises(ValueError, match=r"both be named 'heads\.1'"):
        Bag(heads={1: layer(), "1": layer()}).state_dict()


class Overriding(Bag):
    def train(self, mode=True):
        return super().train(False)

    def parameters(self, recurse=True):
        return list(super().parameters(recurse))


@pytest.mark.parametrize("link", [lambda parent: parent, lambda parent: [parent]])
def test_cycles_are_safe(link):
    net = Bag(a=Overriding(fc=layer()), b=Overriding(fc=layer()), head=layer(), loop=[layer()])
    net.a.parent, net.b.parent = link(net), link(net)
    net.loop.append(net.loop)
    expected = ["a.fc.weight", "b.fc.weight", "head.weight", "loop.0.weight"]
    assert names(net) == list(net.state_dict()) == expected
    net.train()
    assert [m.training for m in (net, net.a, net.b.fc, net.head)] == [True, False, False, True]
    visited = []
    net.apply(visited.append)
    assert len(visited) == len(set(visited)) == 7
    assert repr(net).count("Linear") == 4


def test_long_plain_data_is_not_read_through():
    class Watched(list):
        reads = 0

        def __iter__(self):
            for item in super().__iter__():
                Watched.reads += 1
                yield item

    net = Bag(fc=layer(), history=Watched(range(50_000)))
    net.eval()
    Watched.reads = 0
    net.history += [0.5]
    net.train().zero_grad()
    assert Watched.reads < 100
    net.history.append(layer())
    assert names(net) == ["fc.weight", "history.50001.weight"]


def test_a_layer_amid_long_data_is_found_when_assigned():
    assert names(Bag(mixed=[0] * 2000 + [layer()] + [0] * 2000)) == ["mixed.2000.weight"]


def test_a_layer_put_amid_long_data_is_found():
    early = layer()
    net = Bag(mixed=[0] * 4000)
    net.mixed[2000] = early
    assert names(net) == ["mixed.2000.weight"]
    net.more = [0] * 4000
    net.zero_grad()
    net.more[1000] = layer()
    assert names(net) == list(net.state_dict()) == ["mixed.2000.weight", "more.1000.weight"]


class Neuron(nn.Module):
    def __init__(self):
        self.w = [Value(0.5), Value(-1.0)]
        self.b = Value(0.1)

    def __call__(self, x):
        self.out = sum((w * xi for w, xi in zip(self.w, x, strict=True)), self.b).tanh()
        return self.out

    def parameters(self):
        return [*self.w, self.b]


def test_a_micrograd_style_module():
    neuron = Neuron()
    neuron([1.0, 2.0]).backward()
    assert neuron.b.grad != 0
    neuron.zero_grad()
    assert neuron.b.grad == 0
    saved = neuron.eval().float().state_dict()
    assert list(saved) == ["w.0", "w.1", "b"]
    assert (saved["b"].shape, saved["b"].dtype) == ((), tb.float64)
    neuron.b.data = 7.0
    neuron.load_state_dict(saved)
    assert type(neuron.b.data) is float and neuron.b.data == 0.1


def test_keys_do_not_change_with_results_or_freezing():
    neuron = Neuron()
    with tb.no_grad():
        neuron([1.0, 2.0])
    assert list(neuron.state_dict()) == ["w.0", "w.1", "b"]
    assert list(neuron.requires_grad_(False).state_dict()) == ["w.0", "w.1", "b"]


def test_values_that_only_a_hand_written_parameters_knows_are_trained_and_saved():
    class Plain:
        def __init__(self):
            self.w = Value(2.0)

    class Wrapper(Bag):
        def parameters(self):
            return [self.unit.w]

    wrapper = Wrapper(unit=Plain())
    for model in (wrapper, Bag(inner=wrapper)):
        assert list(model.parameters()) == [wrapper.unit.w]
        saved = model.state_dict()
        wrapper.unit.w.data = 0.0
        model.load_state_dict(saved)
        assert wrapper.unit.w.data == 2.0


def test_an_assignment_that_would_drop_a_member_is_refused():
    net = Bag(fc=layer())
    net.register_buffer("count", tb.zeros(1))
    weight = net.fc.weight
    for owner, name, value in [
        (net.fc, "weight", tb.ones(2, 2)),
        (net.fc, "bias", tb.ones(2)),
        (net, "fc", np.tanh),
        (net, "count", 3),
    ]:
        with pytest.raises(TypeError, match=f"cannot assign .* '{name}'"):
            setattr(owner, name, value)
    with tb.no_grad():
        net.fc.weight -= 1
    assert net.fc.weight is weight


def test_member_views_write_through():
    net = Bag(fc=layer())
    assert net._modules == {"fc": net.fc}
    net._modules["extra"] = extra = layer()
    assert list(net.children()) == [net.fc, extra]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_independent_and_keep_ties(duplicate):
    net = Bag(a=layer(), stack=[layer(), nn.Activation(np.sin, np.cos)])
    net.stack[0].weight = net.a.weight
    net.register_buffer("mask", tb.ones(2), persistent=False)
    twin = duplicate(net)
    nn.init.zeros_(twin.a.weight)
    assert type(twin.a.weight) is nn.Parameter and twin.stack[0].weight is twin.a.weight
    assert np.all(net.a.weight.tolist())
    assert list(twin.state_dict()) == list(net.state_dict())
    assert list(twin._buffers) == ["mask"]


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"b.weight": tb.ones(3, 2)}, r"size mismatch for b.weight.*\(3, 2\).*\(2, 2\)"),
        ({"b.weight": [[1.0]]}, "not a Tensor"),
        ({}, 'Missing key.*"b.weight"'),
        ({"b.weight": tb.ones(2, 2), "c": tb.ones(1)}, 'Unexpected key.*"c"'),
    ],
)
def test_a_failed_load_changes_nothing(fault, message, assign):
    net = Bag(a=layer(), b=layer())
    before = net.a.weight.tolist()
    with pytest.raises(RuntimeError, match=message):
        net.load_state_dict({"a.weight": tb.ones(2, 2), **fault}, assign=assign)
    assert net.a.weight.tolist() == before


def test_a_load_that_fails_while_writing_is_undone():
    locked = np.zeros(2, np.float32)
    locked.flags.writeable = False
    net = Bag(a=nn.Parameter(tb.zeros(2)), b=nn.Parameter(tb.from_numpy(locked)))
    with pytest.raises((ValueError, RuntimeError), match="read-only"):
        net.load_state_dict({"a": tb.ones(2), "b": tb.ones(2)})
    assert net.a.tolist() == [0, 0]


def test_ctrl_c_does_not_leave_a_load_half_done():
    presses = [KeyboardInterrupt]

    class Interrupted(nn.Parameter):
        def copy_(self, source):
            super().copy_(source)
            if presses:
                raise presses.pop()

    net = Bag(a=Interrupted(tb.zeros(2)), b=nn.Parameter(tb.zeros(2)))
    with pytest.raises(KeyboardInterrupt):
        net.load_state_dict({"a": tb.ones(2), "b": tb.ones(2)})
    assert net.a.tolist() == net.b.tolist() == [1, 1]


@pytest.mark.parametrize("assign", [False, True])
def test_loading_can_swap_the_models_own_tensors(assign):
    net = Bag(a=layer(), pair=(nn.Parameter(tb.ones(2, 2)),))
    a, b = net.a.weight.tolist(), net.pair[0].tolist()
    own = net.state_dict()
    net.load_state_dict({"a.weight": own["pair.0"], "pair.0": own["a.weight"]}, assign=assign)
    assert (net.a.weight.tolist(), net.pair[0].tolist()) == (b, a)


def test_loading_can_swap_tensors_that_went_through_numpy():
    net = Bag(a=layer(), b=layer())
    a, b = (tb.from_numpy(weight.numpy()) for weight in net.state_dict().values())
    swapped = b.tolist(), a.tolist()
    net.load_state_dict({"a.weight": b, "b.weight": a})
    assert (net.a.weight.tolist(), net.b.weight.tolist()) == swapped


def test_conversion_keeps_parameters_and_integer_buffers():
    net = Bag(stack=[layer()])
    net.register_buffer("mean", tb.zeros(2))
    net.register_buffer("count", tb.tensor(0))
    weight = net.stack[0].weight
    weight.sum().backward()
    assert net.double().cpu().to("cpu").stack[0].weight is weight
    assert weight.dtype == weight.grad.dtype == net.mean.dtype == tb.float64
    assert net.count.dtype == tb.int64
    with pytest.raises(TypeError, match="floating-point"):
        net.to(tb.int64)


def test_a_hook_may_remove_itself():
    net = nn.Sequential(nn.ReLU())
    handle = net.register_forward_hook(lambda module, args, out: handle.remove() or out * 2)
    assert [net(tb.ones(1)).item() for _ in range(2)] == [2, 1]


def test_a_missing_forward_is_named():
    with pytest.raises(NotImplementedError, match=r"Bag.*forward"):
        Bag()(1)
