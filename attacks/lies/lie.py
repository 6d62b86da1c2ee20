"""The base class of all lies, and the two plain ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from ...core import snake_case

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd


@dataclass(eq=False)
class Lie:
    """What all attackers of one run report. It changes no flight: it is worked out whenever the run is read.

    A subclass defines `windows`, `links` or both. The tables that it is shown have the rows of all nodes, with `node`,
    `time`, the features, and in `links` also `neighbour`. They are its own copies.
    """

    name: ClassVar[str]
    """What `reports` calls it. The default is the class name in snake case."""
    attackers: list[int]
    bystanders: list[int]
    """The honest UAVs that could as well have been attackers."""
    attack_times: Sequence[float]
    """The `time` of each window in which the attack is on."""
    rng: np.random.Generator
    """The run's own stream. Each table is asked of a new instance, whose stream starts at the same place."""
    _read_true: Callable[[str], pd.DataFrame]
    _read_twin: Callable[[str], pd.DataFrame]

    def __init_subclass__(cls) -> None:
        cls.name = cls.__dict__.get("name", snake_case(cls.__name__)).lower()

    def windows(self) -> pd.DataFrame:
        """The attackers' rows of `windows`: one for each that they really have. By default those of the clean twin."""
        return self.of_attackers(self.twin_windows)

    def links(self) -> pd.DataFrame:
        """The attackers' rows of `links`, as many as they like. By default those of the clean twin."""
        return self.of_attackers(self.twin_links)

    def of_attackers(self, table: pd.DataFrame) -> pd.DataFrame:
        """A copy of the rows that attackers report."""
        return table.loc[table["node"].isin(self.attackers)].reset_index(drop=True)

    @cached_property
    def true_windows(self) -> pd.DataFrame:
        """`windows` as it was recorded."""
        return self._read_true("windows")

    @cached_property
    def true_links(self) -> pd.DataFrame:
        """`links` as it was recorded."""
        return self._read_true("links")

    @cached_property
    def twin_windows(self) -> pd.DataFrame:
        """`windows` of the same flight without the attack."""
        return self._read_twin("windows")

    @cached_property
    def twin_links(self) -> pd.DataFrame:
        """`links` of the same flight without the attack."""
        return self._read_twin("links")


class Hide(Lie):
    """Attackers report what they did and saw in the clean twin."""


class Truth(Lie):
    """Attackers report their true counters."""

    name = "true"

    def windows(self) -> pd.DataFrame:
        return self.of_attackers(self.true_windows)

    def links(self) -> pd.DataFrame:
        return self.of_attackers(self.true_links)
