from tests.op_samples.makers import on, real
from tinygrad_bp.ops import recurrent


def layer(gates, time=(3,), batch=(2,), bias=True, narrow=None):
    rows, size = 3 * gates, narrow or 3
    return on(
        real(*time, *batch, 2),
        real(*batch, size),
        real(*batch, 3) if gates == 4 else None,
        real(rows, 2) / 2,
        real(rows, size) / 2,
        real(rows) if bias else None,
        real(rows) if bias else None,
        real(narrow, 3) if narrow else None,
    )


SAMPLES = {
    recurrent.rnn_tanh: [layer(1, time=(2,), batch=())],
    recurrent.rnn_relu: [layer(1, time=(2,), bias=False)],
    recurrent.gru: [layer(3), layer(3, time=(), batch=(), bias=False)],
    recurrent.lstm: [layer(4, time=(2,), narrow=2), layer(4, time=(), bias=False)],
}
