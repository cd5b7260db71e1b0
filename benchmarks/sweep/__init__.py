"""Every feature beside PyTorch's, on a small and a large input.

A case is a function of `lib` and `large` that returns the work to time. To add one, put it in the
CASES of a module that `__main__.py` lists.
"""
