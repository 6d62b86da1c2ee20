"""`watchdog`: a node listens for its neighbour to pass each packet on (Marti, Giuli, Lai and Baker, 2000)."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from ...core import InputError
from ..context import Context, Rows
from ..detector import Detector, Labels, Probabilities
from ..options import check_values

GROUND_STATION = 0


class Tallies(NamedTuple):
    """Of one run. A watch is one reporter's of one suspect; the counts are by window and watch."""

    rows: Rows
    window: Rows
    """Of each of the `rows`."""
    reporter: NDArray[Any]
    suspect: NDArray[Any]
    passed_on: NDArray[np.float64]
    missing: NDArray[np.float64]


@dataclass(eq=False, repr=False, kw_only=True)
class Watchdog(Detector):
    """The classic rule, which learns nothing: alarm if any node hears a neighbour pass on too little of its data."""

    clean_only: ClassVar[bool] = True

    period: Annotated[float, Field(gt=0)] = 30.0
    """Seconds over which packets are counted."""
    share: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """Of the packets that reached a neighbour, the share that may go missing. With 0, only their number counts."""
    tolerance: Annotated[float, Field(gt=0)] = 10.0
    """Packets that may go missing on top of those that `share` allows for the ones passed on."""

    def check_options(self, given: Collection[str] = ()) -> None:
        check_values(self)

    def check_task(self, task: str) -> None:
        if task != "detect":
            raise InputError(f"watchdog says whether a swarm is under attack, so its task is `detect`, not `{task}`")

    def fit(self, X: pd.DataFrame, y: Labels, context: Context) -> Self:
        self.check_options()
        if not context.has_history:
            raise InputError("watchdog reads what nodes report of their neighbours, which a table lacks")
        return self

    def predict_proba(self, X: pd.DataFrame, context: Context) -> Probabilities:
        worst = np.zeros(len(X))
        for run in self._tallies(X, context):
            worst[run.rows] = self._belief(run).max(axis=1, initial=0)[run.window]
        return np.column_stack([1 - worst, worst])

    def suspicion(self, X: pd.DataFrame, context: Context) -> NDArray[Any]:
        answer = np.zeros(len(X))
        for run in self._tallies(X, context):
            belief, nodes = self._belief(run), context.node[run.rows]
            by_suspect = np.zeros((max(nodes.max(), run.suspect.max(initial=0)) + 1, len(belief)))
            np.maximum.at(by_suspect, run.suspect, belief.T)
            answer[run.rows] = by_suspect[nodes, run.window]
        return answer

    def reasons(self, X: pd.DataFrame, context: Context, rows: Rows) -> list[str]:
        lines, asked = [""] * len(rows), context.take(rows)
        for run in self._tallies(X.iloc[rows], asked):
            belief = self._belief(run)
            for row, window in zip(run.rows, run.window, strict=True):
                against = belief[window] * (run.suspect == asked.node[row])
                if against.any():
                    watch = against.argmax()
                    passed_on, missing = run.passed_on[window, watch], run.missing[window, watch]
                    lines[row] = (
                        f"node {asked.node[row]} passed on {passed_on:.0f} of {passed_on + missing:.0f} packets "
                        f"in {self.period:g} s, says node {run.reporter[watch]}"
                    )
        return lines

    def _belief(self, run: Tallies) -> NDArray[np.float64]:
        """Above a half where more is missing than is allowed."""
        allowed = self.tolerance + run.passed_on * self.share / (1 - self.share)
        return run.missing / (run.missing + allowed)

    def _tallies(self, X: pd.DataFrame, context: Context) -> Iterator[Tallies]:
        for rows, _, links in context.swarms(X.iloc[:, :0]):
            counts = links[["data_given", "data_failed", "data_passed_on"]].to_numpy(float)
            is_watch = counts.any(axis=1) & (links["neighbour"].to_numpy() != GROUND_STATION)
            pairs, watch = np.unique(links[["node", "neighbour"]].to_numpy(int)[is_watch], axis=0, return_inverse=True)
            times, when = np.unique(links["time"].to_numpy()[is_watch], return_inverse=True)
            so_far = np.zeros((len(times) + 1, len(pairs), 3))
            so_far[when + 1, watch.ravel()] = counts[is_watch]
            so_far = so_far.cumsum(axis=0)
            ends, window = np.unique(context.time[rows], return_inverse=True)
            first, last = np.searchsorted(times, [(ends - self.period).round(9), ends], side="right")
            given, failed, passed_on = np.moveaxis(so_far[last] - so_far[first], -1, 0)
            # What became of a packet may be told a window after it was given.
            missing = np.maximum(given - failed - passed_on, 0)
            yield Tallies(rows, window, pairs[:, 0], pairs[:, 1], np.maximum(passed_on, 0), missing)
