"""`compile`: a function on tensors as machine code."""
