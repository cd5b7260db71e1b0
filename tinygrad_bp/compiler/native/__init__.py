"""Machine code. This folder alone imports llvmlite, and nothing imports it before it is needed.

target.py       the CPU to compile for
code.py         LLVM's instruction builder, with loops and strided vectors
jit.py          from kernels to their addresses
loops.py        the kernel of fused elementwise work, sums, gathers and scatters
operations.py   each elementwise operation on vectors
curves.py       exp, log, tanh and erf on vectors
contraction/    the kernel of matrix products and convolutions
driver.py       calls a program's kernels in turn
threads.py      the workers that share a kernel's parts
watch.py        tests that Python objects are as they were
launch.py       a whole call: guards, arguments, kernels and effects
shortcut.py     finds the arrays of the usual training step
repeat.py       many steps in one call
python.py       machine code as a built-in function, with CPython's API
"""

from tinygrad_bp.extras import require

require("llvmlite", "compile")
