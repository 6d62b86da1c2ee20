"""The task `classify`."""

from typing import Any

from numpy.typing import NDArray

from ...collectors import Dataset
from ..metrics import macro_f1
from .problem import Mask, Problem
from .table import table_problem
from .windows import WindowTask


class Classify(WindowTask):
    """Which attack is it?"""

    name = "classify"
    has_swarm_level = True
    needs_pooled_training = True

    def classes(self, attacks: list[str]) -> list[str]:
        return ["none", *attacks]

    def labels(self, windows: Any, attack: str, classes: list[str]) -> NDArray[Any]:
        return windows["under_attack"].to_numpy() * classes.index(attack)

    def on_table(self, dataset: Dataset, keep_order_columns: bool = False) -> Problem:
        return table_problem(dataset, self, keep_order_columns, name_classes=True)

    def further_metrics(self, confusion: NDArray[Any], false_alarms: Mask) -> dict[str, float]:
        return {"macro_f1": macro_f1(confusion)} if confusion[0].any() and confusion[1:].any() else {}
