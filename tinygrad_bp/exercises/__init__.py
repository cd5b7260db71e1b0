"""Exercises in backpropagation that mark themselves."""

from tinygrad_bp.exercises.exercise import Exercise

__all__ = ["Exercise"]
