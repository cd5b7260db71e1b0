"""Saving and loading, as safetensors files. docs/saving.md describes the format."""

from __future__ import annotations

import json
import pickle
from typing import Any

import numpy as np

from tinygrad_bp.checkpoint import files
from tinygrad_bp.checkpoint.files import Arrays, CheckpointError, File
from tinygrad_bp.checkpoint.tree import Decoder, Encoder, NeedsPickle
from tinygrad_bp.value.devices import require_cpu

__all__ = ["save", "load", "CheckpointError"]

# The keys of the file's metadata.
_VERSION, _TREE, _PICKLE = "tinygrad_bp.version", "tinygrad_bp.tree", "tinygrad_bp.pickle"
_THIS_VERSION = "1"


def save(
    obj: Any,
    f: File,
    pickle_module: Any = pickle,
    pickle_protocol: int = pickle.DEFAULT_PROTOCOL,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write a tensor, a state dict or a nested checkpoint to a path or a binary file object.

    A state dict becomes an ordinary safetensors file. If `obj` holds anything but plain data, such
    as a whole model, it is pickled, and `load` then needs `weights_only=False`. If saving to a
    path fails, the file that was there stays as it was.
    """
    files.require_file(f, "write", "save(obj, path)")
    encoder = Encoder()
    try:
        contents = {_TREE: json.dumps(encoder.encode(obj), separators=(",", ":"))}
        arrays = encoder.arrays
    except (NeedsPickle, RecursionError) as cause:
        # All of it goes in one pickle, so that a model and its optimizer still share parameters.
        held = str(cause) if isinstance(cause, NeedsPickle) else "data that contains itself"
        contents, arrays = {_PICKLE: held}, _pickled(obj, held, pickle_module, pickle_protocol)
    # PyTorch's tools look for "format".
    files.write(f, arrays, {"format": "pt", _VERSION: _THIS_VERSION, **contents})


def load(
    f: File,
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
) -> Any:
    """Read what `save` wrote, or any safetensors file as a dict of tensors.

    No code from the file runs unless `weights_only=False`, which only a file that you trust
    should get. Tensors are on the CPU, and `map_location` may name no other device.
    """
    files.require_file(f, "read", "load(path)")
    if not callable(map_location):
        require_cpu(map_location.get("cpu") if isinstance(map_location, dict) else map_location)
    arrays, metadata = files.read(f)
    name = files.name_of(f)
    if metadata.get(_VERSION, _THIS_VERSION) != _THIS_VERSION:
        raise CheckpointError(
            f"{name} has format version {metadata[_VERSION]!r}, and this tinygrad_bp reads "
            f"version {_THIS_VERSION}. Upgrade tinygrad_bp."
        )
    if _PICKLE in metadata:
        if weights_only is not False:
            raise CheckpointError(
                f"{name} holds {metadata[_PICKLE]!r}, so it is a pickle, and loading it can run "
                "code. If you trust the file, write load(path, weights_only=False). A saved "
                "model.state_dict() needs no such trust."
            )
        return (pickle_module or pickle).loads(arrays["pickle"].tobytes())
    try:
        plain = {"dict": [[key, {"Tensor": [key, False]}] for key in arrays]}
        return Decoder(arrays).decode(json.loads(metadata[_TREE]) if _TREE in metadata else plain)
    except (ValueError, TypeError, KeyError, RuntimeError, OverflowError) as error:
        raise CheckpointError(
            f"{name} is damaged, or holds something that tinygrad_bp lacks: {error!r}. "
            "safetensors.numpy.load_file(path) still reads its arrays."
        ) from None


def _pickled(obj: Any, held: str, pickle_module: Any, protocol: int) -> Arrays:
    try:
        return {"pickle": np.frombuffer(pickle_module.dumps(obj, protocol), np.uint8)}
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise TypeError(
            f"cannot save {held}: it is not plain data, and pickling failed ({error}). "
            "Save its state_dict() instead."
        ) from error
