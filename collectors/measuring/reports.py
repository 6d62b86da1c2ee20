"""What a swarm reports of one window."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .features import LINK_FEATURE_NAMES, WITNESS_FEATURE_NAMES

LINK_COLUMNS = (*LINK_FEATURE_NAMES, *WITNESS_FEATURE_NAMES)
Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Reports:
    """One window's rows of `windows` and `links`, with no labels. A node that is down has none."""

    time: float
    """The window's end in seconds."""
    nodes: int
    """How many the swarm has, with the ground station."""
    features: tuple[str, ...]
    """The 31, and those of further collectors."""
    reporters: NDArray[Any]
    """The ids of the nodes that report, in order."""
    values: NDArray[np.float32]
    """By reporter and feature."""
    pairs: NDArray[Any]
    """The `node` and `neighbour` of each row of `links`."""
    link_values: NDArray[Any]
    """By pair and column of `links`."""

    @property
    def windows(self) -> pd.DataFrame:
        """`node`, `time` and the features."""
        return pd.DataFrame(self.window_columns)

    @property
    def links(self) -> pd.DataFrame:
        """`node`, `neighbour`, `time`, and what the one says of the other."""
        return pd.DataFrame(self.link_columns)

    @property
    def window_columns(self) -> Columns:
        keys = {"node": self.reporters, "time": np.full(len(self.reporters), self.time)}
        return keys | dict(zip(self.features, self.values.T, strict=True))

    @property
    def link_columns(self) -> Columns:
        keys = {"node": self.pairs[:, 0], "neighbour": self.pairs[:, 1], "time": np.full(len(self.pairs), self.time)}
        return keys | dict(zip(LINK_COLUMNS, self.link_values.T, strict=True))

    def sent_by(self, is_sender: NDArray[np.bool_], not_about: NDArray[np.bool_] | None = None) -> Self:
        """Only the rows of some nodes, and none of `links` about some others. Both are a flag for each id."""
        rows, links = is_sender[self.reporters], is_sender[self.pairs[:, 0]]
        if not_about is not None:
            links &= ~not_about[self.pairs[:, 1]]
        return self._with(self.reporters[rows], self.values[rows], self.pairs[links], self.link_values[links])

    def overruled_by(self, other: Self) -> Self:
        """With the rows of `other`, whose reporters must be among its own, in place of theirs."""
        values, is_kept = self.values.copy(), np.ones(self.nodes, bool)
        values[self.reporters.searchsorted(other.reporters)], is_kept[other.reporters] = other.values, False
        kept = is_kept[self.pairs[:, 0]]
        pairs = np.concatenate([self.pairs[kept], other.pairs])
        order = pairs[:, 0].argsort(kind="stable")
        link_values = np.concatenate([self.link_values[kept], other.link_values])
        return self._with(self.reporters, values, pairs[order], link_values[order])

    def with_rows(self, windows: pd.DataFrame, links: pd.DataFrame, times: list[float]) -> list[Self]:
        """For each of `times`, the same swarm's reports with the rows of these tables, which are in order of time."""
        parts = []
        for table, keys, names in ((windows, "node", self.features), (links, ["node", "neighbour"], LINK_COLUMNS)):
            cuts = np.searchsorted(table["time"], times[1:])
            parts += [np.split(table[keys].to_numpy(), cuts), np.split(table[list(names)].to_numpy(np.float32), cuts)]
        return [replace(self._with(*rows), time=time) for time, *rows in zip(times, *parts, strict=True)]

    def _with(self, *rows: NDArray[Any]) -> Self:
        return type(self)(self.time, self.nodes, self.features, *rows)


def joined(reports: list[Columns]) -> pd.DataFrame:
    """One table of several windows' columns."""
    return pd.DataFrame({name: np.concatenate([one[name] for one in reports]) for name in next(iter(reports), ())})
