"""Datasets and the DataLoader."""

import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp.utils import data


def table():
    return data.TensorDataset(tb.arange(10.0).reshape(5, 2), tb.arange(5))


def test_batches_are_lists_of_copies():
    dataset = table()
    loader = data.DataLoader(dataset, batch_size=2)
    assert [labels.tolist() for _, labels in loader] == [[0, 1], [2, 3], [4]]
    assert (len(loader), len(data.DataLoader(dataset, 2, drop_last=True))) == (3, 2)
    batch = next(iter(loader))
    batch[0].zero_()
    assert type(batch) is list
    assert dataset[0][0].tolist() == [0, 1]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_seed_fixes_the_order_however_samples_are_fetched(workers):
    def order(dataset, **options):
        tb.manual_seed(0)
        loader = data.DataLoader(dataset, 2, shuffle=True, **options)
        return [labels.tolist() for _ in range(2) for _, labels in loader]

    subset = data.Subset(table(), [4, 3, 2, 1, 0])
    found = order(subset, num_workers=workers)
    assert found == order(list(subset))
    assert found[:3] != found[3:]


def test_a_subclass_keeps_its_own_getitem():
    class Doubled(data.TensorDataset):
        def __getitem__(self, index):
            return 2 * self.tensors[0][index]

    assert next(iter(data.DataLoader(Doubled(tb.arange(3)), 3))).tolist() == [0, 2, 4]


def test_gradients_flow_through_a_batch():
    inputs = tb.ones(3, requires_grad=True)
    for dataset in (data.TensorDataset(inputs), [(row,) for row in inputs]):
        next(iter(data.DataLoader(dataset, 2)))[0].sum().backward()
    assert inputs.grad.tolist() == [2, 2, 0]


def test_a_split_deals_every_sample_once():
    parts = data.random_split(range(11), [0.5, 0.3, 0.2])
    assert [len(part) for part in parts] == [6, 3, 2]
    assert sorted(sample for part in parts for sample in part) == list(range(11))


def test_collation_goes_field_by_field():
    batch = data.default_collate([{"x": np.ones(2), "y": (0.1, "a")}] * 3)
    assert (batch["x"].shape, batch["y"][0].dtype) == ((3, 2), tb.float64)
    assert batch["y"][1] == ("a", "a", "a")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: data.TensorDataset(tb.ones(3), tb.ones(2)), r"\(3,\), \(2,\)"),
        (lambda: data.TensorDataset(np.ones(3)), r"tensor\(inputs\)"),
        (lambda: data.DataLoader(table(), 0), "batch_size"),
        (lambda: data.DataLoader(table(), shuffle=True, sampler=[0]), "only one"),
        (lambda: data.DataLoader([], shuffle=True), "empty"),
        (lambda: data.DataLoader(zip([1], [2], strict=True)), r"list\(dataset\)"),
        (lambda: data.DataLoader(data.IterableDataset(), shuffle=True), "own order"),
        (lambda: data.random_split(table(), [2, 2]), "5 samples"),
        (lambda: data.random_split(table(), [6, -1]), "5 samples"),
        (lambda: data.default_collate([tb.ones(2), tb.ones(3)]), r"\(2,\) and \(3,\).*Pad"),
        (lambda: data.default_collate([{"a": 1}, {"b": 1}]), "different keys"),
        (lambda: data.default_collate([None]), "NoneType"),
    ],
)
def test_mistakes_are_named(make, words):
    with pytest.raises((ValueError, TypeError, RuntimeError), match=words):
        make()
