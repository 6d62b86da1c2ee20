"""A dataset as rows, labels and trials for one task. Detectors never see this, only rows and a context."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...collectors import Dataset
from ...core import InputError, Plugin
from ..context import Context, Outages, Past, Rows, Values
from .run_truth import RunTruth

Mask = NDArray[np.bool_]
UNSCORED = -1
ROWS_AT_ONCE = 400_000
"""Whole runs are scored together up to this many rows."""


class Task(ABC):
    """A question for detectors: what a row is, what its label is, and which metrics it adds."""

    name: ClassVar[str]
    headline_metric: ClassVar[str] = "accuracy"
    needs_pooled_training: ClassVar[bool] = False
    """Whether one model must see every attack."""
    has_swarm_level: ClassVar[bool] = False
    takes_budget: ClassVar[bool] = False
    """Whether the swarm's answer is just an alarm, for which a threshold can be set."""
    trusts_attackers: ClassVar[bool] = False
    """Whether attackers report their true counters by the nature of the question."""

    @abstractmethod
    def on_flights(
        self,
        datasets: Sequence[Dataset],
        attackers_lie: bool = True,
        over_swarm: bool = False,
        plugins: tuple[Plugin, ...] = (),
    ) -> Problem:
        """The task on one or more simulated datasets. `plugins` hold the lies that are not built in."""

    def on_table(self, dataset: Dataset, keep_order_columns: bool = False) -> Problem:
        raise InputError(f"the task {self.name!r} needs simulated data; an imported table offers detect and classify")

    def further_metrics(self, confusion: NDArray[Any], false_alarms: Mask) -> dict[str, float]:
        """Of one trial, from its confusion matrix and from which rows of its clean run raised an alarm."""
        return {}


@dataclass(frozen=True, eq=False)
class Trial:
    """One topology's share of a cell: an attacked run and its clean twin.

    Its benign and malicious rows are matched: they come from the same windows, and from nodes that had the same
    chance of attacking. Nothing but the attack tells them apart, so an attack that does nothing scores at chance.
    """

    cell: dict[str, Any]
    """`attack`, `attacker_ratio` and the swept keys."""
    group: int
    node_rows: Rows
    swarm_rows: Rows | None = None
    """One row for each of those windows, if the task has a swarm level."""
    runs: tuple[int, ...] = ()
    """The clean run, then the attacked one."""
    start_s: float | None = None
    """When the attack began, unless that was during the warm-up."""
    window_s: float | None = None
    malicious_share: float | None = 0.5
    """What the malicious rows weigh together. With None, every row counts once."""
    clean_rows: Rows = field(default_factory=lambda: np.zeros(0, np.intp))
    """Where false alarms are counted: the whole clean run, matched or not."""
    ineligible_rows: Rows = field(default_factory=lambda: np.zeros(0, np.intp))
    """Of nodes that could not attack. They teach what honest senders look like, but clearing them earns nothing."""
    matches_windows: bool = False
    """Whether a window's benign rows weigh in step with its malicious ones. Where faults thin the two out at
    different times, the time of flight would otherwise tell them apart."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Rows are nodes' windows. Subclasses have other kinds of row."""

    can_split_by_time: ClassVar[bool] = True
    groups_are: ClassVar[str] = "flights"

    task: Task
    classes: list[str]
    """The benign class first."""
    features: list[str]
    X: Values
    y: NDArray[np.int16]
    run: NDArray[np.int32]
    node: NDArray[np.int32]
    time: NDArray[np.float64]
    group: NDArray[np.int32]
    """Topologies that share flights share a group."""
    client: NDArray[np.int32]
    previous: NDArray[np.int32] | None
    """The same node's row one window earlier, or the row itself. None if rows have no history."""
    moment: NDArray[np.int32]
    """The same for all nodes' rows of one run and window."""
    draw: NDArray[np.int32]
    """Rows with the same value stay on one side of a random split."""
    trials: list[Trial]
    run_names: list[str]
    topologies: list[Any]
    """Each group's name in the results."""
    fingerprints: list[set[str]]
    """By group: what identifies its flights and their random draws, or a table's rows."""
    clients: list[NDArray[np.int32]]
    """By group: those that may join a federation."""
    federation: int | None
    """How many do by default, or None for all rows."""
    reserved: Mask | None = None
    """The rows of a test file."""
    texts: dict[str, dict[float, str]] = field(default_factory=dict)
    """What the codes in a table's text columns stand for."""
    connected: Mask | None = None
    """Under `over_swarm`: whether a row's node had a path to the ground station."""
    links: Callable[[int], pd.DataFrame] = field(default=lambda run: pd.DataFrame(columns=["node", "time"]))
    outages: Outages = field(default_factory=dict)
    truths: list[RunTruth] = field(default_factory=list)
    """By run key, if rows are windows of flights."""
    is_attacker: Mask | None = None
    """Where rows are nodes' windows: whether the node attacks in that window."""

    @property
    def groups(self) -> int:
        """How many there are, a test file aside."""
        return len(self.topologies) - (self.reserved is not None)

    @property
    def trainable(self) -> Mask:
        return np.ones(len(self.y), bool) if self.reserved is None else ~self.reserved

    def weights(self, trial: Trial, rows: Rows) -> NDArray[np.float64]:
        """They sum to 1 over the trial's `rows`."""
        is_malicious = self.y[rows] > 0
        malicious = np.count_nonzero(is_malicious)
        if trial.malicious_share is None or malicious in (0, len(rows)):
            return np.full(len(rows), 1 / max(len(rows), 1))
        share, benign = trial.malicious_share, (~is_malicious).astype(float)
        if trial.matches_windows:
            window = np.unique(self.time[rows], return_inverse=True)[1]
            matched = benign * (np.bincount(window, is_malicious) / np.maximum(np.bincount(window, benign), 1))[window]
            benign = matched if matched.any() else benign  # shuffled labels may leave no window with both
        return np.where(is_malicious, share / malicious, (1 - share) * benign / benign.sum())

    def rows_of(self, trials: Sequence[Trial], side: Mask, to_train: bool = False) -> tuple[Rows, NDArray[np.float64]]:
        """The trials' node-level rows on one side of a split. A clean twin counts once for each trial."""
        weight = np.zeros(len(self.y))
        for trial in trials:
            rows, others = trial.node_rows[side[trial.node_rows]], trial.ineligible_rows[side[trial.ineligible_rows]]
            weight[rows] += self.weights(trial, rows)
            if to_train and len(others):
                weight[others] += self.weights(trial, np.append(others, rows))[: len(others)]
        rows = np.flatnonzero(weight)
        return rows, weight[rows]

    def present(self, rows: Rows, side: Mask, weight: NDArray[Any] | None = None) -> tuple[pd.DataFrame, Context]:
        """Rows as a detector gets them: for training if they have a `weight`. Only `side` is visible."""

        def visible_links(run: int) -> pd.DataFrame:
            links, span = self.links(run), self.span_of(run)
            return links if side[span].all() else links.loc[self._are_behind(links, np.r_[span][side[span]])]

        def received(run: int) -> tuple[Rows, pd.DataFrame]:
            links, span = visible_links(run), self.span_of(run)
            if self.connected is None:
                return np.r_[span][side[span]], links
            arrived = np.r_[span][side[span] & self.connected[span]]
            senders = pd.MultiIndex.from_arrays([self.time[arrived], self.node[arrived]])
            return arrived, links.loc[pd.MultiIndex.from_arrays([links["time"], links["node"]]).isin(senders)]

        past = Past(
            self.X, self.features, self.node, self.time, side, self.previous, visible_links, received, self.outages
        )
        context = Context(
            *(keys[rows] for keys in (self.run, self.group, self.client, self.node, self.time)),
            weight=np.ones(len(rows)) if weight is None else weight / weight.mean(),
            connected=None if weight is None or self.connected is None else self.connected[rows],
            _rows=rows,
            _past=past,
        )
        return pd.DataFrame(self.X[rows], columns=self.features, copy=False), context

    def span_of(self, run: int) -> slice:
        """The rows of one run."""
        # With keys of a wider type, NumPy would first convert every row's.
        return slice(*np.searchsorted(self.run, np.array([run, run + 1], self.run.dtype)).tolist())

    def rows_of_runs(self, runs: Iterable[int]) -> Rows:
        spans = map(self.span_of, sorted(set(runs)))
        return np.concatenate([np.zeros(0, np.intp), *(np.r_[span] for span in spans)])

    def batches(self, families: Iterable[Sequence[int]]) -> Iterator[set[int]]:
        """Run keys, a few at a time. Each family lies whole in some batch."""
        batch, size = set[int](), 0
        for family in families:
            sizes = {run: (span := self.span_of(run)).stop - span.start for run in family}
            if batch and size + sum(sizes[run] for run in sizes.keys() - batch) > ROWS_AT_ONCE:
                yield batch
                batch, size = set(), 0
            size += sum(sizes[run] for run in sizes.keys() - batch)
            batch |= sizes.keys()
        if batch:
            yield batch

    def _are_behind(self, links: pd.DataFrame, rows: Rows) -> pd.Series:
        """Which of a run's `links` belong to these rows of it."""
        return links["time"].isin(self.time[rows])

    def row_hashes(self, rows: Rows, columns: Sequence[str]) -> NDArray[np.integer]:
        """Equal for rows that are equal in these columns."""
        tables = (pd.DataFrame(values, columns=self.features, copy=False) for values in self.values_in_parts(rows))
        return np.concatenate([pd.util.hash_pandas_object(own[list(columns)], index=False) for own in tables])

    def values_in_parts(self, rows: Rows) -> Iterator[NDArray[np.float32]]:
        return (self.X[part] for part in np.array_split(rows, 1 + len(rows) // ROWS_AT_ONCE))

    def describe(self, rows: Rows) -> pd.DataFrame:
        """The columns by which the user knows these rows."""
        run = pd.Categorical.from_codes(self.run[rows], pd.Index(self.run_names))
        return pd.DataFrame({"run": run, "node": self.node[rows], "time": self.time[rows]})

    def class_recalls(self, rows: Rows, right: NDArray[Any]) -> dict[str, float]:
        """By name, for classes that no cell tells apart. `right` is the share of right answers on each of `rows`."""
        return {}

    def row_sketch(self, side: Mask) -> str:
        """What a model keeps of its training rows, besides their groups' fingerprints."""
        return ""

    def seen_groups(self, fingerprints: Set[str], row_sketch: str, columns: Sequence[str]) -> Mask:
        """By group: whether a model that kept these, of these columns, was trained on it."""
        return np.array([bool(own & fingerprints) for own in self.fingerprints])

    def subset(self, kept: Mask) -> Self:
        """Only the `kept` rows, with no history."""
        position = np.cumsum(kept) - 1

        def renumbered(trial: Trial) -> Trial:
            lists = {name: rows for name, rows in vars(trial).items() if isinstance(rows, np.ndarray)}
            return replace(trial, **{name: position[rows[kept[rows]]] for name, rows in lists.items()})

        columns = {name: column[kept] for name, column in vars(self).items() if isinstance(column, np.ndarray)}
        columns |= {"X": self.X[np.flatnonzero(kept)], "previous": None}
        return replace(self, **columns, trials=list(map(renumbered, self.trials)))

    def placebo(self) -> Self:
        """What attacks that do nothing would have given: each attacked run reports as its clean twin did."""
        rows, twins = np.arange(len(self.y)), {run: trial.runs[0] for trial in self.trials for run in trial.runs}
        for attacked, clean in twins.items():
            rows[self.span_of(attacked)] = np.r_[self.span_of(clean)]
        return replace(self, X=self.X[rows], links=lambda run: self.links(twins[run]))

    def with_shuffled_labels(self, seed: int) -> Self:
        """Labels that say nothing about the rows. Any score above chance on these is a leak."""
        rng, y = np.random.default_rng([seed, 1]), self.y.copy()  # not the stream of a random split
        scored = np.flatnonzero(y != UNSCORED)
        has_swarm_level = any(trial.swarm_rows is not None for trial in self.trials)
        units = self.moment[scored] if has_swarm_level else scored
        _, first, unit_of = np.unique(units, return_index=True, return_inverse=True)
        donor = rng.permutation(len(first))[unit_of]
        y[scored] = y[scored[first]][donor]
        if self.is_attacker is None:
            return replace(self, y=y)
        # As many attackers as came with the label, but any nodes, or they would give the true labels away.
        turn = pd.Series(rng.random(len(scored))).groupby(unit_of).rank(method="first").to_numpy()
        is_attacker = np.zeros(len(y), bool)
        is_attacker[scored] = turn <= np.bincount(unit_of, self.is_attacker[scored])[donor]
        return replace(self, y=y, is_attacker=is_attacker)
