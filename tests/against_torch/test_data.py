"""From one seed, loaders give PyTorch's batches and leave the random stream where it does."""

import collections
import random

import numpy as np
import pytest
import safetensors.torch
import torch

import tinygrad_bp as tb

pytestmark = pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")

Point = collections.namedtuple("Point", "x y")


def plain(batch):
    if hasattr(batch, "tolist"):
        return str(batch.dtype), batch.tolist()
    if isinstance(batch, dict):
        return {key: plain(field) for key, field in batch.items()}
    if isinstance(batch, list | tuple):
        return type(batch).__name__, [plain(field) for field in batch]
    return batch


class Noisy:
    def __init__(self, lib):
        self.lib = lib

    def __len__(self):
        return 10

    def __getitem__(self, index):
        return index, self.lib.rand(2), random.random(), np.random.rand()


def table(lib):
    return lib.utils.data.TensorDataset(lib.rand(3, 10).T, lib.arange(10))


def stream(lib):
    class Stream(lib.utils.data.IterableDataset):
        def __iter__(self):
            return ((number, lib.rand(1)) for number in range(7))

    return Stream()


def own(lib):
    return lib.Generator().manual_seed(3)


def split(lib, data):
    return data.random_split(data.random_split(table(lib), [0.75, 0.25])[0], [5, 3], own(lib))[0]


LOADERS = {
    "in order": lambda lib, d: d.DataLoader(table(lib), 4),
    "shuffled": lambda lib, d: d.DataLoader(table(lib), 4, shuffle=True),
    "drop last": lambda lib, d: d.DataLoader(table(lib), 4, shuffle=True, drop_last=True),
    "generator": lambda lib, d: d.DataLoader(table(lib), 5, shuffle=True, generator=own(lib)),
    "unbatched": lambda lib, d: d.DataLoader([(np.ones(2), 1, "a")] * 3, None, shuffle=True),
    "split": lambda lib, d: d.DataLoader(split(lib, d), 2, shuffle=True),
    "joined": lambda lib, d: d.DataLoader(table(lib) + table(lib), 6, shuffle=True),
    "stream": lambda lib, d: d.DataLoader(stream(lib), 3),
    "stream, worker": lambda lib, d: d.DataLoader(stream(lib), 3, num_workers=1),
    "noisy": lambda lib, d: d.DataLoader(Noisy(lib), 3, shuffle=True),
    "workers": lambda lib, d: d.DataLoader(Noisy(lib), 3, shuffle=True, num_workers=2),
    "persistent": lambda lib, d: d.DataLoader(
        Noisy(lib), 3, shuffle=True, num_workers=2, persistent_workers=True
    ),
    "subset": lambda lib, d: d.DataLoader(table(lib), 2, sampler=d.SubsetRandomSampler([1, 5, 7])),
    "weighted": lambda lib, d: d.DataLoader(
        table(lib), 4, sampler=d.WeightedRandomSampler(list(range(10)), 9)
    ),
    "replacement": lambda lib, d: d.DataLoader(
        table(lib), 16, sampler=d.RandomSampler(range(10), True, 70)
    ),
    "rounds": lambda lib, d: d.DataLoader(
        table(lib), batch_sampler=d.BatchSampler(d.RandomSampler(range(10), False, 25), 4, False)
    ),
}


@pytest.mark.parametrize("name", LOADERS)
def test_loader(name):
    def seen(lib):
        lib.manual_seed(1)
        random.seed(1)
        np.random.seed(1)
        loader = LOADERS[name](lib, lib.utils.data)
        epochs = [[(plain(batch), lib.rand(1).item()) for batch in loader] for _ in range(2)]
        length = None if name.startswith("stream") else len(loader)
        return epochs, plain(next(iter(loader))), length, lib.rand(1).item(), random.random()

    assert seen(tb) == seen(torch)


@pytest.mark.parametrize(
    "sample",
    [1, 0.1, True, "a", np.float32(1), np.ones((2, 1), np.int32), (1, "a"), Point(1, [2.0, 3])],
)
def test_collation(sample):
    for batch in ([sample] * 3, [{"field": sample}] * 2):
        ours, theirs = (lib.utils.data.default_collate(batch) for lib in (tb, torch))
        assert plain(ours) == plain(theirs)


def test_state_dicts_cross_over_both_ways(tmp_path):
    def model(lib):
        tied = lib.nn.Linear(3, 3)
        return lib.nn.Sequential(lib.nn.Linear(2, 3), tied, tied)

    ours, theirs, path = model(tb), model(torch), tmp_path / "weights.safetensors"
    tb.save(ours.state_dict(), path)
    theirs.load_state_dict(safetensors.torch.load_file(path))
    assert plain(theirs.state_dict()) == plain(ours.state_dict())

    halved = {key: value.bfloat16() for key, value in model(torch).state_dict().items()}
    safetensors.torch.save_file(halved, path)
    ours.load_state_dict(tb.load(path))
    assert plain(ours.state_dict()) == plain({key: v.float() for key, v in halved.items()})


@pytest.mark.parametrize("zipped", [True, False])
def test_pytorchs_own_files_are_named(tmp_path, zipped):
    torch.save({"w": torch.ones(2)}, tmp_path / "w.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(tb.CheckpointError, match="PyTorch's own.*save_file"):
        tb.load(tmp_path / "w.pt", weights_only=False)
