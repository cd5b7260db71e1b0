from tests.op_samples.makers import on, positive, real
from tinygrad_bp.ops import binary_losses

SAMPLES = {
    binary_losses.from_probability: [on(positive(n) / 2, positive(n) / 2) for n in (3, 600)],
    binary_losses.from_logit: [on(real(n), positive(n) / 2) for n in (3, 600)],
}
