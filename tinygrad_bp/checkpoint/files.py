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

_FROM_PYTORCH = (
    "a zip archive or a pickle, as PyTorch's own torch.save writes. To bring a state dict over, "
    "run this where PyTorch is installed, and load the new file: safetensors.torch.save_file("
    '{k: v.clone().contiguous() for k, v in torch.load("old.pt").items()}, "new.safetensors")'
)

# What else gets passed to `load`, by its first bytes.
_OTHER_FILES = {
    b"\x93NUMPY": "a NumPy array. Write tensor(numpy.load(path)).",
    b"\x89HDF": "an HDF5 file, as Keras writes. Read its arrays with h5py.",
    b"\x1f\x8b": "compressed. Write load(gzip.open(path)).",
    b"version h": "a Git LFS pointer. Fetch the real file with `git lfs pull`.",
    b"PK\x03\x04": f"{_FROM_PYTORCH}. NumPy's .npz is a zip too: read that with numpy.load.",
    b"\x80": _FROM_PYTORCH,
}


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
    if not isinstance(file, str | os.PathLike):
        return _read(file, None)
    with open(file, "rb") as stream:
        return _read(stream, os.fspath(file) if os.path.isfile(file) else None)


def _read(stream: IO[bytes], path: str | None) -> tuple[Arrays, dict[str, str]]:
    """With the `path` of an ordinary file, each array is read straight into its own memory."""
    from safetensors import SafetensorError, deserialize, safe_open

    name = name_of(stream)
    start = stream.read(_PREFIX + 1)
    start += stream.read(_header_length(name, start) - 1)
    try:
        if path is None:
            data = start + stream.read()
            entries = deserialize(data)  # type: ignore[no-untyped-call, unused-ignore]
        else:
            safe_open(path, "numpy")  # checks the header against the file's size
    except SafetensorError as error:
        raise CheckpointError(
            f"{name} is truncated or damaged: its bytes are not what its header describes "
            f"({error}). Copy or download it again, or use an earlier checkpoint."
        ) from None
    header = json.loads(start[_PREFIX:])
    metadata = header.pop("__metadata__", None) or {}
    if path is None:
        blocks = {key: entry["data"] for key, entry in entries}
    else:
        blocks = {key: _block(stream, len(start), entry) for key, entry in header.items()}
    return {key: _array(name, key, entry, blocks[key]) for key, entry in header.items()}, metadata


def _block(stream: Any, header_end: int, entry: dict[str, Any]) -> NDArray[np.uint8]:
    first, last = entry["data_offsets"]
    block = np.empty(last - first, np.uint8)
    stream.seek(header_end + first)
    if stream.readinto(block) != len(block):
        raise CheckpointError(f"{name_of(stream)} was truncated while it was read. Load it again.")
    return block


def _header_length(name: str, start: bytes) -> int:
    """Read the length off a file's first bytes, or say what the file is instead."""
    length = int.from_bytes(start[:_PREFIX], "little")
    if len(start) <= _PREFIX:
        raise CheckpointError(
            f"{name} is empty or truncated: it gave {len(start)} bytes. After saving to a file "
            "object, rewind it with .seek(0). Otherwise copy the file again, or use an earlier one."
        )
    if 0 < length <= _LARGEST_HEADER and start.endswith(b"{"):
        return length
    for mark, kind in _OTHER_FILES.items():
        if start.startswith(mark):
            raise CheckpointError(f"{name} is not a safetensors file, but {kind}")
    raise CheckpointError(
        f"{name} is not a safetensors file: it starts with {start!r}. Check the path, and load "
        "only what save() or the safetensors library wrote."
    )


def _array(name: str, key: str, entry: dict[str, Any], block: Any) -> NDArray[Any]:
    if entry["dtype"] == "BF16":  # the upper half of a float32, so nothing is lost
        halves = np.frombuffer(block, "<u2").astype(np.uint32)
        return (halves << 16).view(np.float32).reshape(entry["shape"])
    if entry["dtype"] not in _DTYPES:
        raise CheckpointError(
            f"{key!r} in {name} has the dtype {entry['dtype']}, which tinygrad_bp lacks. "
            "Convert it with .float() before saving it."
        )
    array: NDArray[Any] = np.frombuffer(block, _DTYPES[entry["dtype"]])
    return array.reshape(entry["shape"])
