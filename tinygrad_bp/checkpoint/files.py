"""Safetensors files: writing one atomically, and saying what is wrong with one that won't open."""

from __future__ import annotations

import io
import json
import os
import shutil
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
File = str | os.PathLike[str] | IO[bytes]

_PREFIX = 8  # a file starts with the length of its JSON header, in this many bytes
_LARGEST_HEADER = 100_000_000  # the safetensors library reads no more
_DTYPES = {
    f"{letter}{bits}": np.dtype(f"<{letter.lower()}{bits // 8}")
    for letter, widths in {"F": (16, 32, 64), "I": (8, 16, 32, 64), "U": (8, 16, 32, 64)}.items()
    for bits in widths
} | {"BOOL": np.dtype(bool)}

_CONVERT = (
    "To bring weights over, run this where PyTorch is installed, and load the new file: "
    'safetensors.torch.save_file(torch.load("old.pt"), "new.safetensors")'
)


class CheckpointError(RuntimeError):
    """A file cannot be loaded. The message gives the cause and the way out."""


def can_hold(dtype: np.dtype[Any]) -> bool:
    """Whether a file can hold arrays of this dtype."""
    return dtype in _DTYPES.values()


def name_of(file: File) -> str:
    """The file, as an error names it."""
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return repr(os.fspath(name)) if isinstance(name, str | os.PathLike) else "this file object"


def require_file(file: object, method: str, usage: str) -> None:
    """Refuse anything but a path, or a binary file object that has `method`."""
    if isinstance(file, io.TextIOBase):
        raise TypeError(f'the file is open as text. Open it with "{method[0]}b", or pass its path.')
    if not isinstance(file, str | os.PathLike) and not hasattr(file, method):
        raise TypeError(
            f"expected a path or a file object, not {type(file).__name__}. Write {usage}, with "
            "io.BytesIO for bytes in memory."
        )


def write(file: File, arrays: Arrays, metadata: dict[str, str]) -> None:
    """Write the arrays. A path ends up with the whole new file, or else keeps the old one."""
    from safetensors.numpy import save

    if sum(map(len, metadata.values())) > _LARGEST_HEADER // 2:  # quoting may double it
        raise ValueError(
            "this checkpoint has over 50 MB of Python lists, numbers and text. Put long lists of "
            "numbers in tensors or arrays, which have no limit."
        )
    data = save({name: np.asarray(array, order="C") for name, array in arrays.items()}, metadata)
    if not isinstance(file, str | os.PathLike):
        file.write(data)
    elif os.path.exists(file) and not os.path.isfile(file):
        Path(file).write_bytes(data)  # a pipe or a device must not be replaced
    else:
        _replace(Path(os.path.realpath(file)), data)


def _replace(path: Path, data: bytes) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(
            f"cannot save {path.name!r}: there is no folder {str(path.parent)!r}. Make it first."
        )
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(f"cannot save to {str(path)!r}: the file is read-only.")
    draft = path.with_name(f".saving-{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read(file: File) -> tuple[Arrays, dict[str, str]]:
    """The arrays, in the order of the header, and the metadata."""
    if isinstance(file, str | os.PathLike):
        with open(file, "rb") as stream:
            return read(stream)
    from safetensors import SafetensorError, deserialize

    name = name_of(file)
    data = file.read(_PREFIX + 1)
    header_end = _PREFIX + _header_length(name, data)
    data += file.read()
    try:
        entries = dict(deserialize(data))  # type: ignore[no-untyped-call, unused-ignore]
    except SafetensorError as error:
        raise CheckpointError(
            f"{name} is truncated or damaged: its {len(data):,} bytes are not what its header "
            f"describes ({error}). Copy or download it again, or use an earlier checkpoint."
        ) from None
    header = json.loads(data[_PREFIX:header_end])
    metadata = header.pop("__metadata__", None) or {}
    return {key: _array(name, key, entries[key]) for key in header}, metadata


def _header_length(name: str, start: bytes) -> int:
    """Read the length off a file's first bytes, or say what the file is instead."""
    length = int.from_bytes(start[:_PREFIX], "little")
    if len(start) <= _PREFIX:
        raise CheckpointError(
            f"{name} is empty or truncated: it gave {len(start)} bytes. After saving to a file "
            "object, rewind it with .seek(0). Otherwise copy the file again, or use an earlier one."
        )
    if length <= _LARGEST_HEADER and start.endswith(b"{"):
        return length
    if start.startswith((b"PK\x03\x04", b"\x80")):
        raise CheckpointError(
            f"{name} is a zip archive or a pickle, as PyTorch's own torch.save writes, and "
            f"tinygrad_bp reads safetensors files only. {_CONVERT}"
        )
    raise CheckpointError(
        f"{name} is not a safetensors file: it starts with {start!r}. Check the path, and load "
        "only what save() or the safetensors library wrote."
    )


def _array(name: str, key: str, entry: dict[str, Any]) -> NDArray[Any]:
    if entry["dtype"] == "BF16":  # the upper half of a float32, so nothing is lost
        halves = np.frombuffer(entry["data"], "<u2").astype(np.uint32)
        return (halves << 16).view(np.float32).reshape(entry["shape"])
    if entry["dtype"] not in _DTYPES:
        raise CheckpointError(
            f"{key!r} in {name} has the dtype {entry['dtype']}, which tinygrad_bp lacks. "
            "Convert it with .float() before saving it."
        )
    array: NDArray[Any] = np.frombuffer(entry["data"], _DTYPES[entry["dtype"]])
    return array.reshape(entry["shape"])
