"""Autograd on NumPy: import it like PyTorch, look at its graphs, check your backprop by hand."""

# ruff: noqa: F401

from tinygrad_bp import autograd, nn, optim
from tinygrad_bp.checking import Report, check
from tinygrad_bp.drawing import draw
from tinygrad_bp.engine import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from tinygrad_bp.training import DivergenceError, History, fit
from tinygrad_bp.value import Scalar, Tensor, Value
from tinygrad_bp.value.creation import (
    arange,
    as_tensor,
    empty,
    empty_like,
    eye,
    from_numpy,
    full,
    full_like,
    is_tensor,
    linspace,
    ones,
    ones_like,
    tensor,
    zeros,
    zeros_like,
)
from tinygrad_bp.value.devices import device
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
from tinygrad_bp.value.functions.arithmetic import (
    add,
    div,
    maximum,
    minimum,
    mul,
    neg,
    pow,
    sub,
    where,
)
from tinygrad_bp.value.functions.conversion import clone, detach
from tinygrad_bp.value.functions.elementwise import (
    abs,
    cos,
    exp,
    log,
    relu,
    sigmoid,
    sign,
    sin,
    sqrt,
    square,
    tanh,
)
from tinygrad_bp.value.functions.products import matmul
from tinygrad_bp.value.functions.reductions import (
    all,
    amax,
    amin,
    any,
    argmax,
    argmin,
    log_softmax,
    max,
    mean,
    min,
    softmax,
    sum,
)
from tinygrad_bp.value.functions.shapes import (
    broadcast_to,
    cat,
    flatten,
    permute,
    reshape,
    squeeze,
    stack,
    t,
    transpose,
    unsqueeze,
)
from tinygrad_bp.value.generator import Generator, default_generator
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
from tinygrad_bp.value.size import Size

__version__ = "0.1.0"

half, float, double = float16, float32, float64
short, int, long = int16, int32, int64
