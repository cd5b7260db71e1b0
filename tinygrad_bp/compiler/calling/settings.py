"""Assignments to a Module's mode or an optimizer's numbers, which the launch makes after the run.

Their values travel with the function's result. A setting is known by its number in the survey.
"""

from collections.abc import Sequence
from typing import Any

from tinygrad_bp.compiler.guards import ABSENT


class Settings:
    """The settings as they are just before the call in a dry run."""

    def __init__(self, settings: Sequence[tuple[dict[str, Any], str, Any]]) -> None:
        self._settings = settings
        self._before = [holder.get(key, ABSENT) for holder, key, _ in settings]

    def take_back(self) -> dict[int, Any]:
        """Undo the call's assignments, and return the values that it gave."""
        assigned = {}
        for number, (holder, key, surveyed) in enumerate(self._settings):
            before, now = self._before[number], holder.get(key, ABSENT)
            if now is before or not _is_setting(now):
                continue
            if before is ABSENT:  # a Module that had its mode from its class
                del holder[key]
                before = surveyed
            else:
                holder[key] = before
            if now is not before:
                assigned[number] = now
        return assigned


def _is_setting(value: Any) -> bool:
    """Whether it could be a mode, a learning rate or a pair of betas."""
    parts = value if type(value) is tuple else (value,)
    return all(isinstance(part, bool | float) for part in parts)
