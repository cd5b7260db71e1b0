"""Running NumPy code on stand-ins for arrays, to find the graph of what it computes.

trace.py       one dry run: its inputs, its checks, and what the library asks of it
tracer.py      the stand-in: an array's methods and operators
memory.py      the block of memory that a tracer and its views share
dispatch.py    one NumPy call: as a view, as primitives, or left to NumPy
functions.py   NumPy's functions as primitives
indexing.py    reading and writing by index
kernels.py     the ops whose own forward function is too full of NumPy tricks to trace
windows.py     convolution and pooling
primitives.py  making the nodes of a graph
"""

from tinygrad_bp.compiler.tracing import tracer  # noqa: F401  (first, since the rest refer back to it)
