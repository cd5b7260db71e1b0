"""Answers as JSON, so that reading them runs none of a submission's code."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

MOST_NUMBERS = 100_000  # in one array
MOST_BYTES = 32 * 2**20  # in all the answers to one exercise


def encode(answer: object) -> Any:
    """What `backward` returned, as plain data."""
    if isinstance(answer, Mapping):
        return {"dict": {str(name): _encode_value(value) for name, value in answer.items()}}
    return None if answer is None else {"type": type(answer).__name__}


def _encode_value(value: object) -> Any:
    if value is None:
        return None
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError):  # as for rows of unequal lengths
        return {"repr": reprlib.repr(value)}
    if array.size > MOST_NUMBERS:
        raise ValueError(
            f"backward returned an array of shape {array.shape}; "
            f"an answer may hold at most {MOST_NUMBERS:,} numbers"
        )
    if array.dtype.kind not in "biuf":
        return {"repr": reprlib.repr(value)}
    return {"numbers": array.astype(float).ravel().tolist(), "shape": array.shape}


class _Shown:
    """In place of a value that is not numbers, how it prints."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return str(self.text)


def decode(data: Any) -> object:
    """The answer again. What was not numbers comes back as its type's name or its repr."""
    if data is None:
        return None
    if "dict" in data:
        return {name: decode(value) for name, value in data["dict"].items()}
    if "numbers" in data:
        return np.array(data["numbers"], float).reshape(data["shape"])
    return _Shown(data["repr"]) if "repr" in data else type(data["type"], (), {})()
