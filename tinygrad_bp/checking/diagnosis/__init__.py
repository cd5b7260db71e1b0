"""Placing a mistake, and naming it by making it again.

graph.py      the recording, with names and lines     spans.py    activations, known by their values
steps.py      where a backward pass can go wrong      catalogue.py  the known mistakes
replay.py     a backward pass with a mistake in it    naming.py   the search of the catalogue
slopes.py     a slope that is wrong in a new way      wording.py  the sentence
placing.py    diagnose(), and where each error enters
"""

from tinygrad_bp.checking.diagnosis.placing import diagnose

__all__ = ["diagnose"]
