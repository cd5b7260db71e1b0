"""Switches that programs set for cuDNN. On the CPU they change nothing, in PyTorch too."""

enabled = True
benchmark = False
deterministic = False
