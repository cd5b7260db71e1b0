"""From a call of a compiled function to its machine code, and back to a result.

function.py    the callable: it tries the code it has, makes more, or runs eagerly
module.py      the same for a Module
fallback.py    the warning for running eagerly, and how long to leave it at that
dry_run.py     calls the function on Tracers, and puts everything back
stand_ins.py   what tensors are made of meanwhile
effects.py     what the call changed: gradients, weights and the state of optimizers
settings.py    what it assigned: modes and learning rates
results.py     what it returned
backward.py    results that backward() can go through later
variant.py     one dry run, compiled
arguments.py   whether a later call's arguments are like those it was made for
wiring.py      which array of a call goes into which slot of the program
renewals.py    writing in place where eager code makes a new array
launch.py      a variant tied to real tensors, which is all that most calls run
repeat.py      many steps in one native call
layout.py      how an array lies in memory
"""
