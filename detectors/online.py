"""Running a model in flight, on one window's reports after another."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..collectors import Reports
from ..collectors.measuring.reports import Columns, joined
from ..core import InputError
from .alarms import AlarmRule, smoothed
from .context import Context, Past
from .evaluation.over_time import ACCUSED_ABOVE
from .evaluation.swarm_scores import mean_answer
from .saving.model import Model
from .tasks.locate import FEATURES as SUSPECT_FEATURES
from .tasks.locate import testimony

WITHOUT_BUDGET = AlarmRule(threshold=0.5, smoothing=1)
Answer = tuple[NDArray[Any], NDArray[Any] | None]


class Judgement(NamedTuple):
    """What a model makes of a swarm at the end of a window."""

    beliefs: NDArray[np.float64]
    """Each reporter's belief in an attack: the `score` of `predict`."""
    swarm_score: float
    """Their mean, smoothed if the model has a threshold. For `self` and `locate`, the highest."""
    alarm: bool
    """Whether that is above the threshold, or else above 0.5."""
    suspicion: NDArray[np.float64] | None
    """By node id, from 0 to 1. None if the model names nobody."""

    @property
    def accused(self) -> list[int]:
        """The UAVs whose suspicion is above 0.5."""
        return [] if self.suspicion is None else (np.flatnonzero(self.suspicion[1:] > ACCUSED_ABOVE) + 1).tolist()


class Online:
    """A model that follows one run. It is given nothing but the reports so far."""

    def __init__(self, model: Model, explains: bool = False) -> None:
        """With `explains`, it keeps all reports, so that it can give `reasons`."""
        self._model, self._rule, self._explains = model, model.card.alarm or WITHOUT_BUDGET, explains
        self._means: deque[float] = deque(maxlen=self._rule.smoothing)
        self._history: _History | None = None
        self._follow = None

    def judge(self, reports: Reports) -> Judgement:
        """Call it once for each window, in order."""
        detector, task = self._model.detector, self._model.card.task
        if self._history is None:
            needed = [] if task == "locate" else detector.columns_
            if missing := [name for name in needed if name not in reports.features]:
                raise InputError(f"the model needs the column {missing[0]!r}, which this swarm does not report")
            self._history, self._follow = _History(reports), detector.follower(reports.nodes)
        self._history.advance_to(reports.time)
        if self._explains or not self._follow:
            self._history.add(reports)
        if self._follow:
            beliefs, suspicion = self._follow(reports.window_columns, reports.link_columns)
        else:
            beliefs, suspicion = (self._of_suspects if task == "locate" else self._of_rows)(reports, self._history)
        if task in ("self", "locate"):
            suspicion = _by_node(reports, beliefs)
            self._means.append(suspicion[1:].max())
        else:
            self._means.append(np.clip(beliefs.mean(), beliefs.min(), beliefs.max()))
        score = float(smoothed(np.array(self._means), np.zeros(len(self._means)), self._rule.smoothing)[-1])
        return Judgement(beliefs, score, score > self._rule.threshold, suspicion)

    def reasons(self, reports: Reports, nodes: list[int]) -> list[str]:
        """Why it suspects each of `nodes`, in the window that it has just judged. A line may be empty."""
        rows, lines = np.flatnonzero(np.isin(reports.reporters, nodes)), {}
        if self._explains and self._history and len(rows) and self._model.card.task != "locate":
            X = pd.DataFrame(reports.values, columns=list(reports.features))
            found = self._model.detector.reasons(X, self._history.context(), rows)
            lines = dict(zip(reports.reporters[rows].tolist(), found, strict=True))
        return [lines.get(node, "") for node in nodes]

    def _of_rows(self, reports: Reports, history: _History) -> Answer:
        X, context = pd.DataFrame(reports.values, columns=list(reports.features)), history.context()
        beliefs = 1 - mean_answer(self._model.detector.predict_members(X, context))[:, 0]
        suspicion = self._model.detector.suspicion(X, context)
        return beliefs, None if suspicion is None else _by_node(reports, suspicion)

    def _of_suspects(self, reports: Reports, history: _History) -> Answer:
        """As if the run ended now. The warm-up counts only while there is nothing else."""
        first = min((self._model.card.scenario or {}).get("warmup", 0) + history.window_s, reports.time)
        links, flying = history.links(), history.reporters_since(first)
        figures = testimony(links.loc[links["time"] >= first], flying)[flying.searchsorted(reports.reporters)]
        X = pd.DataFrame(figures, columns=SUSPECT_FEATURES)
        return 1 - mean_answer(self._model.detector.predict_members(X, Context.plain(len(X))))[:, 0], None


def _by_node(reports: Reports, of_reporters: NDArray[Any]) -> NDArray[np.float64]:
    by_node = np.zeros(reports.nodes)
    by_node[reports.reporters] = of_reporters
    return by_node


class _History:
    """One run's reports, as a `Context` shows them. A node's history starts afresh after a report is missing."""

    def __init__(self, first: Reports) -> None:
        self.window_s, self._features, self._times = first.time, list(first.features), [0.0]
        self._rows = {"values": first.values[:0], "node": np.zeros(0, np.int32), "time": np.zeros(0)}
        self._rows |= {"side": np.zeros(0, bool), "previous": np.zeros(0, np.int32)}
        self._newest, self._row_of = np.zeros(0, np.intp), np.full(first.nodes, -1)
        self._count, self._outages = 0, {}
        self._links: list[Columns] = []
        self._joined_links: pd.DataFrame | None = None

    def advance_to(self, time: float) -> None:
        if time <= self._times[-1]:
            raise InputError(f"it has judged the window up to {self._times[-1]:g} s; each run needs its own Online")
        self._times.append(time)

    def add(self, reports: Reports) -> None:
        nodes, rows = reports.reporters, np.arange(len(reports.reporters)) + self._count
        self._newest, self._count = rows, self._count + len(rows)
        previous = np.where(self._row_of[nodes] < 0, rows, self._row_of[nodes])
        added = {"values": reports.values, "node": nodes, "time": reports.time, "side": True, "previous": previous}
        for name, column in self._rows.items():
            if len(column) < self._count:
                column = self._rows[name] = np.resize(column, (2 * self._count, *column.shape[1:]))
            column[rows] = added[name]
        self._row_of.fill(-1)
        self._row_of[nodes] = rows
        for node in np.flatnonzero(self._row_of < 0).tolist():
            self._outages[0, node] = np.vstack([*self._outages.get((0, node), ()), self._times[-2:]])
        self._links.append(reports.link_columns)
        self._joined_links = None

    def reporters_since(self, time: float) -> NDArray[Any]:
        return np.unique(self._rows["node"][: self._count][self._rows["time"][: self._count] >= time])

    def links(self, _run: int = 0) -> pd.DataFrame:
        if self._joined_links is None:
            self._joined_links = joined(self._links)
        return self._joined_links

    def context(self) -> Context:
        """Of the newest window's rows."""
        past = Past(
            **{name: column[: self._count] for name, column in self._rows.items()},
            features=self._features,
            links=self.links,
            received=lambda run: (np.arange(self._count), self.links()),
            outages=self._outages,
        )
        rows, same = self._newest, np.zeros(len(self._newest), np.int32)
        node = past.node[rows]
        return Context(same, same, node, node, past.time[rows], np.ones(len(rows)), _rows=rows, _past=past)
