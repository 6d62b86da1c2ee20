"""What one run teaches `sentinel`: of the swarm by window, and of suspects by case."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..context import Context, Rows
from ..detector import Labels
from .stretches import ReportedRun


class Lesson(NamedTuple):
    windows: NDArray[np.intp]
    labels: Labels
    weights: NDArray[Any]
    cases: NDArray[np.intp]
    """A row for each, with its window, its node, and whether that attacks."""
    rows_per_case: float


def lesson_of(run: ReportedRun, rows: Rows, y: Labels, context: Context, settled: int) -> Lesson:
    """A clean run teaches all its windows from the number `settled` on, even those before any attack began.

    Swarms that are still finding their routes look much like attacked ones, and would raise most of the false alarms.
    """
    assert context.is_attacker is not None
    own, first, position = np.unique(run.window, return_index=True, return_inverse=True)
    weights = np.bincount(position, context.weight[rows])
    if y[rows].any():
        return Lesson(
            own, y[rows[first]], weights, np.column_stack([run.window, run.node, context.is_attacker[rows]]), 1
        )
    own = np.union1d(own, np.arange(settled, own[-1]))
    cases = np.zeros((len(own) * run.nodes, 3), np.intp)
    cases[:, 0], cases[:, 1] = np.repeat(own, run.nodes), np.tile(np.arange(run.nodes), len(own))
    labels, weights = np.zeros(len(own), y.dtype), np.full(len(own), weights.sum() / len(own))
    return Lesson(own, labels, weights, cases, len(rows) / len(cases))
