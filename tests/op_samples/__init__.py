"""The one table of samples, with a file to a family. Every op record needs a row in it.

A float array is differentiated; any other input is passed as it is.
"""

import importlib
import pkgutil

SAMPLES = {}
for family in pkgutil.iter_modules(__path__, f"{__name__}."):
    SAMPLES |= getattr(importlib.import_module(family.name), "SAMPLES", {})
