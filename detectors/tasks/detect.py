"""The task `detect`."""

from typing import Any

from numpy.typing import NDArray

from ...collectors import Dataset
from .problem import Problem
from .table import table_problem
from .windows import WindowTask


class Detect(WindowTask):
    """Is the network under attack now?"""

    name = "detect"
    has_swarm_level = True
    takes_budget = True

    def classes(self, attacks: list[str]) -> list[str]:
        return ["none", "attack"]

    def labels(self, windows: Any, attack: str, classes: list[str]) -> NDArray[Any]:
        return windows["under_attack"].to_numpy()

    def on_table(self, dataset: Dataset, keep_order_columns: bool = False) -> Problem:
        return table_problem(dataset, self, keep_order_columns, name_classes=False)
