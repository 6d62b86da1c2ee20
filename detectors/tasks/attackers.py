"""What follows from who attacks in a run: when the attack rests, and what the attackers report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...collectors.measuring.labels import label_windows, paused_windows
from .reports import checked_reports

Read = Callable[[str], pd.DataFrame]
"""Gives `windows` or `links` of a run, as recorded."""


def draws_of(seed: int, topology: int) -> str:
    """Names a topology's random draws. Flights that share them are near copies, whatever their speed or area."""
    return f"seed {seed}, topology {topology}"


@dataclass(frozen=True)
class Attackers:
    scenario: Any
    topology: int
    attack: Any
    """The run's entry of `attacks`."""
    nodes: list[int]
    faults: Iterable[Sequence[Any]]
    """The node, start and end of each."""

    def paused(self) -> NDArray[np.bool_]:
        """By window: whether the attack was in a pause throughout, or had all its attackers down."""
        scenario, attack, ends = self.scenario, self.attack, np.array(self.scenario.window_ends)
        starts, is_down = np.append(0, ends[:-1]), np.zeros((scenario.nodes, len(ends)), bool)
        for node, start, end in self.faults:
            is_down[node] |= (start <= np.maximum(starts, attack.start)) & (ends <= end)
        return paused_windows(scenario, attack) | (is_down[self.nodes].all(axis=0) & label_windows(scenario, attack)[0])

    def told(self, table: str, lie_class: Any, ineligible: list[int], true: Read, twin: Read) -> pd.DataFrame:
        """Their rows of `windows` or `links`, by time and node. The `ineligible` nodes could not have attacked."""
        scenario, is_on = self.scenario, label_windows(self.scenario, self.attack)[0] & ~self.paused()
        lie = lie_class(
            self.nodes,
            sorted(set(range(scenario.nodes)) - {*self.nodes, *ineligible}),
            np.array(scenario.window_ends)[is_on].tolist(),
            np.random.default_rng(list(f"lies, {draws_of(scenario.seed, self.topology)}".encode())),
            true,
            lambda table: twin(table).copy(deep=False),
        )
        columns, windows = list(twin(table).columns), twin("windows")
        up = windows.loc[windows["node"].isin(self.nodes), ["time", "node"]]  # the twin has the same faults
        told = lie.windows() if table == "windows" else lie.links()
        return checked_reports(told, table, columns, up, scenario.nodes, lie.name)
