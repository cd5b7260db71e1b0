"""There is no accelerator here. These answers let a program that asks for one choose the CPU."""

from tinygrad_bp.cuda import device_count, is_available

__all__ = ["current_accelerator", "device_count", "is_available"]


def current_accelerator(check_available: bool = False) -> None:
    """None."""
