"""From a graph to kernels on planned memory, in this order.

splitting.py  cuts a graph in two, if its backward pass is to run later
buffers.py    gives each node a buffer, and works in place where that is safe
fusion.py     groups the assignments that can share their loops
kernels.py    describes each group as a kernel
tiling.py     reorders the loops of a transpose, to suit the cache
arena.py      lays the buffers out in one block of memory
"""
