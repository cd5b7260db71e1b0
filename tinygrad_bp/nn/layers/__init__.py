"""The modules that `nn` offers, one file to a family."""
