"""Compiled code reads and writes tables as NumPy does, but for negative indices."""

import numpy as np
import pytest

from fanetlab.core.jit.runtime import Tables, bind, record_type, table


class State(Tables):
    rows = table(record_type(count="i8", share="f4", is_set="?"))
    grid = table(np.int16, 2)


def shuffle(state: State, one: int, other: int) -> int:
    """Each line changes what the next one reads, if the two indices are equal."""
    first, second, line = state.rows[one], state.rows[other], state.grid[one]
    first.count = 5
    second.count += 2
    state.rows[3] = first
    second.share, second.is_set = first.count / 2, not first.is_set
    line[1] = 9
    state.grid[other, 1] += state.rows[3].count
    state.grid[other, 2:][0] = line[1]
    state.grid[3, :2] = line[2]
    return first.count + 100 * int(line[1]) + 10_000 * int(first.is_set)


@pytest.mark.parametrize(("one", "other"), [(1, 1), (0, 2), (3, 3), (2, 3)])
def test_views_of_one_row_see_each_others_changes(one, other):
    compiled, plain = (State(rows=4, grid=(4, 3)) for _ in range(2))
    assert bind(shuffle, compiled)(one, other) == shuffle(plain, one, other)
    assert compiled.rows.tolist() == plain.rows.tolist()
    assert compiled.grid.tolist() == plain.grid.tolist()


def test_a_negative_index_is_out_of_bounds():
    with pytest.raises(IndexError):
        bind(shuffle, State(rows=4, grid=(4, 3)))(-1, 0)


def first_count(state: State) -> int:
    return state.rows[0].count


def test_a_table_that_was_replaced_is_read_anew():
    state = State(rows=1)
    read = bind(first_count, state)
    assert read() == 0
    state.grow("rows", 1000)
    state.rows["count"] = 7
    assert read() == 7
