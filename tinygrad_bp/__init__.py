"""Autograd on NumPy: import it like PyTorch, look at its graphs, check your backprop by hand."""

# ruff: noqa: F403

# A type checker sees a name as ours if it comes by `*`, or by `x as x`.
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi
from typing import TYPE_CHECKING

# First, since NumPy takes a quarter longer to load from deep inside a chain of imports.
import numpy as _numpy  # noqa: F401

from tinygrad_bp import accelerator as accelerator
from tinygrad_bp import backends as backends
from tinygrad_bp import cuda as cuda
from tinygrad_bp.backends.switches import *
from tinygrad_bp.engine.grad_mode import *
from tinygrad_bp.value import Scalar as Scalar
from tinygrad_bp.value import Tensor as Tensor
from tinygrad_bp.value import Value as Value
from tinygrad_bp.value import dtypes
from tinygrad_bp.value import random as random
from tinygrad_bp.value.creation import *
from tinygrad_bp.value.devices import *
from tinygrad_bp.value.dtypes import *
from tinygrad_bp.value.functions.arithmetic import *
from tinygrad_bp.value.functions.bitwise import *
from tinygrad_bp.value.functions.comparison import *
from tinygrad_bp.value.functions.conversion import *
from tinygrad_bp.value.functions.elementwise import *
from tinygrad_bp.value.functions.geometry import *
from tinygrad_bp.value.functions.indexing import *
from tinygrad_bp.value.functions.joining import *
from tinygrad_bp.value.functions.matrices import *
from tinygrad_bp.value.functions.products import *
from tinygrad_bp.value.functions.reductions import *
from tinygrad_bp.value.functions.shapes import *
from tinygrad_bp.value.functions.sorting import *
from tinygrad_bp.value.generator import Generator as Generator
from tinygrad_bp.value.generator import default_generator as default_generator
from tinygrad_bp.value.limits import *
from tinygrad_bp.value.memory_formats import *
from tinygrad_bp.value.missing import on_first_use
from tinygrad_bp.value.printing import set_printoptions as set_printoptions
from tinygrad_bp.value.random import bernoulli as bernoulli
from tinygrad_bp.value.random import get_rng_state as get_rng_state
from tinygrad_bp.value.random import initial_seed as initial_seed
from tinygrad_bp.value.random import manual_seed as manual_seed
from tinygrad_bp.value.random import multinomial as multinomial
from tinygrad_bp.value.random import normal as normal
from tinygrad_bp.value.random import rand as rand
from tinygrad_bp.value.random import rand_like as rand_like
from tinygrad_bp.value.random import randint as randint
from tinygrad_bp.value.random import randint_like as randint_like
from tinygrad_bp.value.random import randn as randn
from tinygrad_bp.value.random import randn_like as randn_like
from tinygrad_bp.value.random import randperm as randperm
from tinygrad_bp.value.random import seed as seed
from tinygrad_bp.value.random import set_rng_state as set_rng_state
from tinygrad_bp.value.ranges import *
from tinygrad_bp.value.size import Size as Size
from tinygrad_bp.value.tensor_types import *

__version__ = "0.1.0"

newaxis = None
half, float, double = dtypes.float16, dtypes.float32, dtypes.float64
short, int, long = dtypes.int16, dtypes.int32, dtypes.int64
sin_, relu_, tanh_, sigmoid_ = Tensor.sin_, Tensor.relu_, Tensor.tanh_, Tensor.sigmoid_

# The rest loads on first use. Editors and type checkers read the imports, and Python the table.
if TYPE_CHECKING:
    from tinygrad_bp import autograd as autograd
    from tinygrad_bp import linalg as linalg
    from tinygrad_bp import nn as nn
    from tinygrad_bp import optim as optim
    from tinygrad_bp import testing as testing
    from tinygrad_bp import utils as utils
    from tinygrad_bp.checking import *
    from tinygrad_bp.checking.steps import check_step as check_step
    from tinygrad_bp.checkpoint import *
    from tinygrad_bp.compiler import compile as compile
    from tinygrad_bp.drawing import draw as draw
    from tinygrad_bp.drawing.derivation import explain as explain
    from tinygrad_bp.drawing.network import draw_network as draw_network
    from tinygrad_bp.drawing.page import step_through as step_through
    from tinygrad_bp.nn.functional import cosine_similarity as cosine_similarity
    from tinygrad_bp.training import *
else:
    __getattr__, __dir__ = on_first_use(
        globals(),
        {
            "autograd": [],
            "linalg": [],
            "nn": [],
            "optim": [],
            "testing": [],
            "utils": [],
            "checking": ["check", "Report"],
            "checking.steps": ["check_step"],
            "checkpoint": ["save", "load", "CheckpointError"],
            "compiler": ["compile"],
            "drawing": ["draw"],
            "drawing.derivation": ["explain"],
            "drawing.network": ["draw_network"],
            "drawing.page": ["step_through"],
            "nn.functional": ["cosine_similarity"],
            "training": ["fit", "History", "DivergenceError"],
        },
    )
