"""Placing a mistake, and naming it by making it again.

placing.py    diagnose(), and where errors enter    graph.py    the recording, with names and lines
steps.py      where a backward pass can go wrong    spans.py    activations, known by their values
catalogue/    the known mistakes, by family         scalars.py  softmax and norms over lists
mistake.py    what one of them consists of
replay.py     a backward pass with a mistake        naming.py   the search of the catalogue
slopes.py     a slope that is wrong in a new way    wording.py  the sentence
"""

from tinygrad_bp.checking.diagnosis.placing import diagnose

__all__ = ["diagnose"]
