"""The built-in course: from one central difference to the faults of a whole backward pass."""

from tinygrad_bp.exercises.ladder import batches, classifiers, layers, neurons, rules

EXERCISES = [
    *rules.EXERCISES,
    *neurons.EXERCISES,
    *batches.EXERCISES,
    *classifiers.EXERCISES,
    *layers.EXERCISES,
]
