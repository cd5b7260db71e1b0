"""Work on all of a model's parameters at once."""
