"""Compiled lanes against NumPy's rows."""

import numpy as np

from fanetlab.core.jit import lanes
from fanetlab.core.jit.runtime import Tables, bind, table


class Sums(Tables):
    rows = table(lanes.LANES_DTYPE)


def work_out(sums: Sums) -> float:
    one, other = sums.rows[0], sums.rows[1]
    sums.rows[2] = (one + 2) * other - 1 / lanes.sqrt(abs(one))
    sums.rows[3] = lanes.if_above(one, other, lanes.exp(one), 7)
    sums.rows[4] = lanes.with_lane(lanes.log(lanes.in_all_lanes(3)), 5, -1)
    return lanes.lane_sum(one)


def test_each_operation_gives_numpys_answer():
    compiled, plain = Sums(), Sums(rows=5)
    compiled.rows = lanes.zero_lanes(5)
    compiled.rows[:2] = plain.rows[:2] = np.random.default_rng(0).normal(size=(2, lanes.LANES))
    assert compiled.rows.ctypes.data % 64 == 0
    np.testing.assert_allclose(bind(work_out, compiled)(), work_out(plain), rtol=1e-5)
    np.testing.assert_allclose(compiled.rows, plain.rows, rtol=1e-5)
