"""Placing a mistake, and naming it by making it again.

placing.py    diagnose(), and where errors enter    graph.py    the recording, with names and lines
steps.py      where a backward pass can go wrong    spans.py    activations, known by their values
catalogue.py  the known mistakes                    scalars.py  softmax and norms over lists
replay.py     a backward pass with a mistake        naming.py   the search of the catalogue
slopes.py     a slope that is wrong in a new way    wording.py  the sentence
"""

from tinygrad_bp.checking.diagnosis.placing import diagnose

__all__ = ["diagnose"]
