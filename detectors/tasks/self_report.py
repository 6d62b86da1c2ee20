"""The task `self`."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from .runs import Runs
from .windows import WindowTask


class SelfReport(WindowTask):
    """Is this node attacking, judged by its own counters?"""

    name = "self"
    trusts_attackers = True

    def classes(self, attacks: list[str]) -> list[str]:
        return ["honest", "attacker"]

    def labels(self, windows: Any, attack: str, classes: list[str]) -> NDArray[Any]:
        return windows["under_attack"].to_numpy() & windows["is_attacker"].to_numpy()

    def left_out(self, runs: Runs, key: int) -> Sequence[int]:
        return []

    def ineligible(self, runs: Runs, key: int) -> Sequence[int]:
        return runs.ineligible(key)
