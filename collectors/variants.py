"""From a row of the table `runs` back to the scenario that it was flown with."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..topologies import Scenario
from .dataset import Dataset, swept_cell


def scenario_of(dataset: Dataset, run: Mapping[str, Any]) -> Scenario:
    """The dataset's scenario with the run's swept values filled in."""
    swept = {
        key: values[[swept_cell(value) for value in values].index(None if pd.isna(run[key]) else run[key])]
        for key, values in dataset.scenario.sweep.items()
    }
    return dataset.scenario.changed({"sweep": {}} | swept) if swept else dataset.scenario
