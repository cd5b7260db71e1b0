"""`python -m tinygrad_bp` is the `tinygrad-bp` command."""

from tinygrad_bp.cli import main

main()
