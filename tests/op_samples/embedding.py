import numpy as np

from tests.op_samples.makers import on, real
from tinygrad_bp.ops import embedding

ROWS = np.array([[2, 0], [2, 1]])

SAMPLES = {
    embedding.embedding: [
        on(real(3, 2), rows=ROWS),
        on(real(100, 3), rows=ROWS),
        on(real(3, 2), rows=np.array(1)),
    ],
    embedding.add_rows: [on(real(2, 2, 4), rows=ROWS, length=5)],
}
