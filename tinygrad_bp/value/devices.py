"""Everything runs on the CPU. This is here so that programs that name a device still run."""

from __future__ import annotations

__all__ = ["device", "get_default_device", "set_default_device"]


class device:
    """A device's name, such as "cpu". Any can be named, but only the CPU holds tensors."""

    def __init__(self, type: str | device, index: int | None = None) -> None:
        self.type, _, number = str(type).partition(":")
        self.index = int(number) if number else index

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


CPU = device("cpu")


def require_cpu(wanted: object) -> None:
    """Refuse any `device=` argument but None and the CPU."""
    if wanted is not None and str(wanted).partition(":")[0] != "cpu":
        raise RuntimeError(
            f"the device {str(wanted)!r} is not available: tinygrad_bp runs on the CPU only, "
            'without CUDA. Use device="cpu".'
        )


def set_default_device(device: object) -> None:
    """Accept the CPU, which is the default already, and refuse any other device."""
    require_cpu(device)


def get_default_device() -> device:
    """The CPU."""
    return CPU
