"""What a detector may know about its rows, besides their features. It holds no truth but training labels."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..core import InputError

Rows = NDArray[np.signedinteger]
"""Positions of rows."""
Outages = Mapping[tuple[int, int], NDArray[np.float64]]
"""By run key and node: the start and end of each window that it did not report, as it was down."""


class Values(Protocol):
    """The features of all rows. They need not be in memory."""

    def __getitem__(self, rows: Rows, /) -> NDArray[np.float32]: ...


class Swarm(NamedTuple):
    """All that one run reported on this side of the split. Under `over_swarm`, all that reached the ground station."""

    rows: Rows
    """The positions in X of the run's rows."""
    windows: pd.DataFrame
    """`node`, `time` and X's columns, by time and node. It includes the warm-up, pauses and other windows not in X."""
    links: pd.DataFrame


@dataclass(frozen=True)
class Past:
    """All reports, whether or not they are trained on or scored. Only those on one `side` of a split may be shown."""

    values: Values
    features: list[str]
    node: NDArray[np.int32]
    time: NDArray[np.float64]
    side: NDArray[np.bool_]
    previous: NDArray[np.int32] | None
    """The same node's row one window earlier, or the row itself where there is none."""
    links: Callable[[int], pd.DataFrame]
    """By run key."""
    received: Callable[[int], tuple[Rows, pd.DataFrame]]
    """By run key: the rows and the links that the ground station has."""
    outages: Outages


@dataclass(frozen=True)
class Context:
    """One entry per row of X. Keys are opaque: they tell things apart and say nothing else."""

    run: NDArray[Any]
    group: NDArray[Any]
    """Rows of one topology share a group. Hold out whole groups for validation."""
    client: NDArray[Any]
    """One UAV of one topology."""
    node: NDArray[Any]
    time: NDArray[Any]
    """The window's end in seconds."""
    weight: NDArray[Any]
    """In `fit`, makes attacked and clean runs count equally. In `predict_proba`, all ones."""
    connected: NDArray[Any] | None = None
    """In `fit` under `over_swarm`: whether the node had a path to the ground station."""
    is_attacker: NDArray[Any] | None = None
    """In `fit`, for a detector that wants whole swarms: whether the row's node attacks in that window."""
    _rows: NDArray[Any] | None = field(default=None, repr=False)
    _past: Past | None = field(default=None, repr=False)

    @classmethod
    def plain(cls, rows: int) -> Self:
        """For rows that are just a table: one group, one client, no history."""
        same = np.zeros(rows, np.int32)
        return cls(same, same, same, same, np.arange(rows, dtype=np.float64), np.ones(rows))

    def __len__(self) -> int:
        return len(self.run)

    def take(self, rows: Rows | slice) -> Self:
        """The context of `X.iloc[rows]`."""
        arrays = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **arrays)

    @property
    def has_history(self) -> bool:
        """False for an imported table and for `locate`, whose rows follow no node through time."""
        return self._past is not None and self._past.previous is not None

    def history(self, X: pd.DataFrame, steps: int) -> NDArray[np.float32]:
        """Each row after its node's `steps - 1` previous windows, as (rows, steps, features).

        History never crosses a run, a split or an outage. Where it runs out, the oldest window is repeated.
        """
        sequences = np.repeat(X.to_numpy(np.float32)[:, None], steps, axis=1)
        if self._past is not None and self.has_history:
            columns, earlier = [self._past.features.index(name) for name in X.columns], self._earlier_rows(steps)
            is_earlier = earlier != earlier[:, -1:]
            sequences[is_earlier] = self._past.values[earlier[is_earlier]][:, columns]
        return sequences

    def history_times(self, steps: int) -> NDArray[np.float64]:
        """The `time` of each window in `history`, as (rows, steps)."""
        if self._past is None or not self.has_history:
            return np.repeat(self.time[:, None], steps, axis=1)
        return self._past.time[self._earlier_rows(steps)]

    def _earlier_rows(self, steps: int) -> NDArray[np.intp]:
        assert self._past is not None and self._past.previous is not None and self._rows is not None
        rows = [self._rows]
        while len(rows) < steps:
            earlier = self._past.previous[rows[-1]]
            rows.append(np.where(self._past.side[earlier], earlier, rows[-1]))
        return np.column_stack(rows[::-1])

    def outages(self, row: int) -> NDArray[np.float64]:
        """The start and end of each window of the row's run that its node did not report, as (windows, 2)."""
        known = self._past.outages if self._past else {}
        return known.get((int(self.run[row]), int(self.node[row])), np.zeros((0, 2)))

    def swarms(self, X: pd.DataFrame) -> Iterator[Swarm]:
        """Each run among the rows. A row of X has its values from X. Using later rows for earlier ones is cheating."""
        if (past := self._past) is None or self._rows is None or not self.has_history:
            raise InputError("this detector needs the windows of a swarm, which a table and the task `locate` lack")
        columns, given = [past.features.index(name) for name in X.columns], X.to_numpy(np.float32)
        by_run: dict[Any, Any] = pd.Series(self.run).groupby(self.run).indices
        for run, rows in by_run.items():
            reports, links = past.received(int(run))
            source, place = np.full(len(reports), -1), pd.Index(reports).get_indexer(pd.Index(self._rows[rows]))
            source[place[place >= 0]] = rows[place >= 0]
            values, is_other = given[source], source < 0
            if columns and is_other.any():
                values[is_other] = past.values[reports[is_other]][:, columns]
            keys = pd.DataFrame({"node": past.node[reports], "time": past.time[reports]})
            yield Swarm(rows, pd.concat([keys, pd.DataFrame(values, columns=X.columns, copy=False)], axis=1), links)
            del links  # before the next run's are read

    def links_by_run(self) -> Iterator[tuple[int, pd.DataFrame]]:
        """Each run's key with its part of `links`, which is far smaller than the whole."""
        if self._past is not None:
            for run in np.unique(self.run).tolist():
                yield run, self._past.links(run)

    @cached_property
    def links(self) -> pd.DataFrame:
        """What the nodes of these runs reported of their neighbours. Using later rows for earlier ones is cheating."""
        parts = [links.assign(run=run) for run, links in self.links_by_run()]
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()

    def hold_out(self, share: float, seed: int) -> tuple[Rows, Rows]:
        """Training and validation rows: whole groups if there are three or more, else rows at random."""
        rng, groups = np.random.default_rng(seed), np.unique(self.group)
        if len(groups) >= 3:
            held = np.isin(self.group, rng.choice(groups, max(1, round(share * len(groups))), replace=False))
        else:
            held = rng.permutation(len(self)) < max(1, round(share * len(self)))
        return np.flatnonzero(~held), np.flatnonzero(held)
