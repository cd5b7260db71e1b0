"""Every op record and many random programs, compiled, against eager."""

from tests.compiler import stories
from tests.compiler.programs import Program
from tests.compiler.twins import agree_natively, in_turn
from tests.op_samples import SAMPLES


@in_turn({op.name: op for op in SAMPLES})
def test_ops(case, dtype, target):
    agree_natively(stories.of_op(case), dtype, target, floor=1)


@in_turn({seed: seed for seed in range(100, 160)})
def test_random_programs(case, dtype, target):
    agree_natively(Program(case, dtype).story, dtype, target, floor=1)
