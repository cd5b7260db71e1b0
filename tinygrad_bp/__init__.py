"""Autograd on NumPy: import it like PyTorch, look at its graphs, check your backprop by hand."""

# ruff: noqa: F401, F403

from math import e, inf, nan, pi
from typing import TYPE_CHECKING

from tinygrad_bp import accelerator, autograd, backends, cuda, linalg, nn, optim, testing, utils
from tinygrad_bp.backends.switches import *
from tinygrad_bp.checking import Report, check
from tinygrad_bp.checking.steps import check_step
from tinygrad_bp.checkpoint import *
from tinygrad_bp.compiler import compile
from tinygrad_bp.drawing import draw
from tinygrad_bp.drawing.derivation import explain
from tinygrad_bp.drawing.network import draw_network
from tinygrad_bp.drawing.page import step_through
from tinygrad_bp.engine import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from tinygrad_bp.nn.functional import cosine_similarity
from tinygrad_bp.training import DivergenceError, History, fit
from tinygrad_bp.value import Scalar, Tensor, Value, random
from tinygrad_bp.value.creation import *
from tinygrad_bp.value.devices import device, get_default_device, set_default_device
from tinygrad_bp.value.dtypes import (
    bool,
    dtype,
    float16,
    float32,
    float64,
    get_default_dtype,
    int8,
    int16,
    int32,
    int64,
    set_default_dtype,
    uint8,
)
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
from tinygrad_bp.value.generator import Generator, default_generator
from tinygrad_bp.value.limits import finfo, iinfo
from tinygrad_bp.value.memory_formats import contiguous_format, preserve_format
from tinygrad_bp.value.missing import lacks
from tinygrad_bp.value.printing import set_printoptions
from tinygrad_bp.value.random import (
    bernoulli,
    get_rng_state,
    initial_seed,
    manual_seed,
    multinomial,
    normal,
    rand,
    rand_like,
    randint,
    randint_like,
    randn,
    randn_like,
    randperm,
    seed,
    set_rng_state,
)
from tinygrad_bp.value.ranges import *
from tinygrad_bp.value.size import Size
from tinygrad_bp.value.tensor_types import *

__version__ = "0.1.0"

half, float, double = float16, float32, float64
short, int, long = int16, int32, int64
newaxis = None
sin_, relu_, tanh_, sigmoid_ = Tensor.sin_, Tensor.relu_, Tensor.tanh_, Tensor.sigmoid_

if not TYPE_CHECKING:
    __getattr__ = lacks(__name__)
