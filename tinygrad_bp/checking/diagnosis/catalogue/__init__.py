"""The known mistakes. Of two that give the same numbers, the earlier one is named.

To add one, put a `Mistake` in the list of its family. `mistake.py` says what that consists of, and
the entry for a mask in `choices.py` is a short one to copy. Its test is a row in
`tests/test_check_catalogue.py`.
"""

from tinygrad_bp.checking.diagnosis.catalogue import (
    activations,
    choices,
    factors,
    paths,
    places,
    weights,
)

CATALOGUE = [
    *factors.EVERYWHERE,
    *activations.MISTAKES,
    *weights.MISTAKES,
    *paths.MISTAKES,
    *places.MISTAKES,
    *factors.ON_THE_WAY,
    *choices.MISTAKES,
]
