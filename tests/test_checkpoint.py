"""save and load."""

import gzip
import io
import math
import os
import pickle
import subprocess
import sys
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import tinygrad_bp as tb
from tinygrad_bp import nn, optim
from tinygrad_bp.utils.data import DataLoader, TensorDataset

# Written by the first release from `everything()`. Never write it again.
VERSION_1 = Path(__file__).parent / "data" / "checkpoint-v1.safetensors"


def everything():
    weight = nn.Parameter(tb.tensor([[1.0, 2.0], [3.0, 4.0]]))
    return {
        "model": OrderedDict(z=weight, tied=weight, a=weight.detach().T, b=tb.tensor(True)),
        "model.z": tb.zeros(0, 3, dtype=tb.int8),
        "__metadata__": tb.ones(1, dtype=tb.float64, requires_grad=True),
        "state": {0: (None, -math.inf, math.nan, 0.1), (1, "b"): [2**70, True, "é\n"]},
        "numpy": [np.float32(0.1), np.int64(3), np.bool(True), np.arange(6, dtype="u4")[::-2]],
        "names": np.array([["cat"], ["dog"]]),
        "others": [Counter([3, 3]), {1}, frozenset([2]), range(1, 9, 2), b"\0\xff", {"float": 1}],
        "ours": [tb.Size([2]), tb.float16, tb.device("cpu"), tb.Value(2.5, label="w")],
        "generator": tb.Generator().manual_seed(5),
    }


def described(checkpoint):
    return repr(checkpoint | {"generator": tb.rand(3, generator=checkpoint["generator"])})


def saved(thing):
    stream = io.BytesIO()
    tb.save(thing, stream)
    return stream.getvalue()


@pytest.mark.parametrize("data", [lambda: saved(everything()), VERSION_1.read_bytes])
@pytest.mark.parametrize("by_path", [False, True])
def test_everything_comes_back(data, by_path, tmp_path):
    path = tmp_path / "checkpoint"
    path.write_bytes(data())
    loaded = tb.load(path if by_path else io.BytesIO(data()))
    assert described(loaded) == described(everything())
    assert loaded["model"]["z"] is loaded["model"]["tied"]
    assert loaded["model"]["a"].add_(1).tolist() == [[2, 4], [3, 5]]


def test_a_state_dict_is_an_ordinary_safetensors_file(tmp_path):
    tied, path = tb.ones(2), tmp_path / "weights"
    tb.save({"z": tied, "a": tied.detach(), "m": tb.tensor(3)}, path)
    assert list(tb.load(path)) == ["z", "a", "m"]
    arrays = safetensors.numpy.load_file(path)
    expected = {"z": [1, 1], "a": [1, 1], "m": 3}
    assert {key: array.tolist() for key, array in arrays.items()} == expected
    safetensors.numpy.save_file(arrays, path)
    assert {key: tensor.tolist() for key, tensor in tb.load(path).items()} == expected


def test_a_whole_model_needs_trust(tmp_path):
    model, path = nn.Sequential(nn.Linear(2, 1)), tmp_path / "model.pt"
    tb.save({"model": model, "optimizer": optim.Adam(model.parameters())}, path)
    with pytest.raises(tb.CheckpointError, match="Sequential.*weights_only=False"):
        tb.load(path)
    loaded = tb.load(path, map_location="cpu", weights_only=False)
    assert loaded["model"](tb.ones(2)) == model(tb.ones(2))
    assert loaded["optimizer"].param_groups[0]["params"][0] is loaded["model"][0].weight


class Announces:
    def __reduce__(self):
        return print, ("code ran",)


@pytest.mark.parametrize("write", [saved, pickle.dumps])
def test_loading_runs_no_code(write, capsys):
    with pytest.raises(tb.CheckpointError, match="pickle"):
        tb.load(io.BytesIO(write(Announces())))
    assert capsys.readouterr().out == ""


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    path = tmp_path / "checkpoint"
    tb.save("old", path)
    with pytest.raises(TypeError, match=r"function at \['schedule'\].*state_dict"):
        tb.save({"schedule": lambda: 1}, path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        tb.save("new", path)
    assert (tb.load(path), list(tmp_path.iterdir())) == ("old", [path])


def test_permissions_and_links_are_those_of_an_ordinary_write(tmp_path):
    path, ordinary, link = tmp_path / "checkpoint", tmp_path / "ordinary", tmp_path / "link"
    ordinary.touch()
    tb.save(1, path)
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    tb.save(2, link)
    assert (tb.load(path), path.stat().st_mode & 0o777, link.is_symlink()) == (2, 0o600, True)


def test_every_truncation_is_named(tmp_path):
    data, path = saved({"w": tb.ones(3)}), tmp_path / "cut"
    for length in range(len(data)):
        path.write_bytes(data[:length])
        for file in io.BytesIO(data[:length]), path:
            with pytest.raises(tb.CheckpointError, match="truncated"):
                tb.load(file)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"<!DOCTYPE html>", "not a safetensors file.*DOCTYPE"),
        (b"PK\x03\x04" + bytes(20), "PyTorch's own.*save_file"),
        (safetensors.numpy.save({}, {"tinygrad_bp.version": "2"}), "Upgrade"),
        (safetensors.numpy.save({}, {"tinygrad_bp.tree": '{"Tensor":["w",false]}'}), "damaged"),
        (safetensors.numpy.save({"w": np.ones(1, "u4")}), "uint32"),
        (b"\x93NUMPY" + bytes(20), "numpy.load"),
        (b"\x89HDF" + bytes(20), "h5py"),
        (gzip.compress(saved(1)), "gzip.open"),
        (b"version https://git-lfs", "git lfs pull"),
    ],
    ids=["page", "zip", "newer", "damaged", "dtype", "npy", "keras", "gzip", "pointer"],
)
def test_foreign_files_are_named(data, words):
    with pytest.raises(tb.CheckpointError, match=words):
        tb.load(io.BytesIO(data))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda folder: tb.save("weights.pt", {}), r"save\(obj, path\)"),
        (lambda folder: tb.save(1, io.StringIO()), '"wb"'),
        (lambda folder: tb.save(1, folder / "absent" / "file"), "no folder"),
        (lambda folder: tb.load(VERSION_1, map_location="cuda"), "CPU only"),
    ],
)
def test_mistakes_are_named(call, words, tmp_path):
    with pytest.raises((TypeError, OSError, RuntimeError), match=words):
        call(tmp_path)


schedulers = optim.lr_scheduler
RECIPES = {
    "sgd": lambda p: schedulers.MultiStepLR(optim.SGD(p, 0.1, momentum=0.9), [1, 3]),
    "adam": lambda p: schedulers.OneCycleLR(optim.Adam(p, amsgrad=True), 0.1, total_steps=9),
    "adamw": lambda p: schedulers.CosineAnnealingLR(optim.AdamW(p), 3),
    "rmsprop": lambda p: schedulers.CosineAnnealingWarmRestarts(optim.RMSprop(p), 1, 2),
    "adagrad": lambda p: schedulers.LambdaLR(optim.Adagrad(p), lambda epoch: 0.9**epoch),
    "adadelta": lambda p: schedulers.ReduceLROnPlateau(optim.Adadelta(p), "max", patience=1),
}


def train(recipe, seed, epochs, checkpoint=None):
    """Train, from `checkpoint` if there is one, and return a new checkpoint."""
    tb.manual_seed(0)
    loader = DataLoader(TensorDataset(tb.randn(20, 3), tb.randn(20, 1)), 8, shuffle=True)
    tb.manual_seed(seed)
    model = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Dropout(0.3), nn.Linear(8, 1))
    scheduler = RECIPES[recipe](model.parameters())
    parts = {"model": model, "optimizer": scheduler.optimizer, "scheduler": scheduler}
    if checkpoint:
        for name, part in parts.items():
            part.load_state_dict(checkpoint[name])
        tb.set_rng_state(checkpoint["rng"])
    for _ in range(epochs):
        for inputs, targets in loader:
            scheduler.optimizer.zero_grad()
            loss = nn.functional.mse_loss(model(inputs), targets)
            loss.backward()
            scheduler.optimizer.step()
        scheduler.step(*[loss] * isinstance(scheduler, schedulers.ReduceLROnPlateau))
    return {name: part.state_dict() for name, part in parts.items()} | {"rng": tb.get_rng_state()}


def test_training_resumed_in_a_new_process_is_the_same_bit_for_bit(tmp_path):
    for recipe in RECIPES:
        tb.save(train(recipe, seed=1, epochs=2), tmp_path / recipe)
    subprocess.run([sys.executable, __file__, *tmp_path.iterdir()], check=True)
    for recipe in RECIPES:
        resumed, unbroken = tb.load(tmp_path / recipe), train(recipe, seed=1, epochs=5)
        np.testing.assert_equal(exact(resumed), exact(unbroken))


def exact(thing):
    if isinstance(thing, dict):
        return {key: exact(entry) for key, entry in thing.items()}
    return thing.numpy().tobytes() if isinstance(thing, tb.Tensor) else thing


if __name__ == "__main__":
    for file in map(Path, sys.argv[1:]):
        tb.save(train(file.name, seed=2, epochs=3, checkpoint=tb.load(file)), file)
