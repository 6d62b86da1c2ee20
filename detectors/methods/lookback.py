"""Gradient boosting on each node's recent history, and on what it saw of its neighbours."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..context import Context, Rows
from ..detector import Detector, Labels, Probabilities
from ..options import Positive, Seed, check_values
from ..sampling import rows_by

LINK_SUMS = ("hellos", "requests_originated", "replies_direct", "reply_hops", "data_given", "data_passed_on")
LINK_PEAKS = ("requests_originated", "replies", "replies_direct", "errors", "direct_sequence_lead", "sequence_lead")


@dataclass(eq=False, repr=False, kw_only=True)
class Lookback(Detector):
    """Gradient boosting on each node's last windows, and on what it saw of its neighbours in them."""

    steps: Positive = 6
    """Windows of history, the current one included. Evidence on suspects fades over half and three times as many."""
    links: bool = True
    """Whether to use `links` as well as the 31 features."""
    trees: Positive = 200
    """Rounds of boosting."""
    seed: Seed = 0

    def check_options(self, given: Collection[str] = ()) -> None:
        check_values(self)

    def fit(self, X: pd.DataFrame, y: Labels, context: Context) -> Self:
        from sklearn.ensemble import HistGradientBoostingClassifier

        self.check_options()
        self.classes_ = int(y.max()) + 1
        rows, blocks = zip(*self._evidence(X, context), strict=True)
        order = np.concatenate(rows)
        # A node's windows repeat one another, so a leaf needs many of them before it means anything.
        leaf = int(np.clip(len(y) // 1000, 5, 200))
        options: dict[str, Any] = {"min_samples_leaf": leaf, "max_features": 0.3, "early_stopping": False}
        self.model_: Any = HistGradientBoostingClassifier(
            max_iter=self.trees, l2_regularization=1, random_state=self.seed, **options
        )
        self.model_.fit(np.concatenate(blocks), y[order], context.weight[order])
        return self

    def predict_proba(self, X: pd.DataFrame, context: Context) -> Probabilities:
        answer = np.empty((len(X), self.classes_), np.float32)
        for rows, evidence in self._evidence(X, context):
            answer[rows] = self.model_.predict_proba(evidence)
        return answer

    def _evidence(self, X: pd.DataFrame, context: Context) -> Iterator[tuple[Rows, NDArray[np.float32]]]:
        """Run by run. Rows without a history, such as a table's or those of `locate`, are used as they are."""
        if not context.has_history:
            yield np.arange(len(X)), X.to_numpy(np.float32)
            return
        for rows in rows_by(context.run):
            own = context.take(rows)
            history = own.history(X.iloc[rows], self.steps)
            if self.links:
                history = np.concatenate([history, _link_history(own, self.steps)], axis=2)
            yield rows, np.hstack([history[:, -1], history.mean(axis=1), history.max(axis=1)])


def _link_history(context: Context, steps: int) -> NDArray[np.float32]:
    """For the rows of one run: sums and peaks over each node's neighbours, as (rows, steps, figures)."""
    links, times = next(context.links_by_run())[1], context.history_times(steps)
    figures = len(LINK_SUMS) + len(LINK_PEAKS) + 1
    if links.empty:
        return np.zeros((*times.shape, figures), np.float32)
    moments, nodes = np.union1d(links["time"].unique(), times), int(max(links["node"].max(), context.node.max())) + 1
    report = np.searchsorted(moments, links["time"]) * nodes + links["node"].to_numpy()
    firsts = np.flatnonzero(np.diff(report, prepend=-1))
    swallowed = links["data_given"] - links["data_failed"] - links["data_passed_on"]
    by_report = np.zeros((len(moments) * nodes, figures), np.float32)
    by_report[report[firsts]] = np.column_stack(
        [np.add.reduceat(links[name].to_numpy(), firsts) for name in LINK_SUMS]
        + [np.maximum.reduceat(column.to_numpy(), firsts) for column in (*(links[n] for n in LINK_PEAKS), swallowed)]
    )
    return by_report[np.searchsorted(moments, times) * nodes + context.node[:, None]]
