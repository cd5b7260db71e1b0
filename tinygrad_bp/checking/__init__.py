"""The gradient checker.

checker.py      check(), which puts the rest together
inputs.py       the numbers that are varied     program.py    running the user's function
state.py        undoing what a run changes      tracing.py    its variables, and nudging one
recorder.py     recording NumPy code            recording.py  the automatic gradients
claims.py       the hand-derived gradients      differences.py  slopes with error bounds
judging.py      the verdict on one gradient     report.py     what was found
compositions.py more NumPy for the recorder     stand_in.py   np.array and np.zeros, recorded
diagnosis/      placing and naming a mistake    table.py      the report's table
steps.py        check_step()
"""

from tinygrad_bp.checking.checker import check
from tinygrad_bp.checking.report import Report

__all__ = ["Report", "check"]
