"""From a row of the table `runs` back to the scenario that it was flown with."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ...core import InputError
from ...topologies import Scenario, Topology, build_topology
from .reader import Dataset, swept_cell


def scenario_of(dataset: Dataset, run: Mapping[str, Any]) -> Scenario:
    """The dataset's scenario with the run's swept and drawn values filled in."""
    swept = {
        key: values[[swept_cell(value) for value in values].index(None if pd.isna(run[key]) else run[key])]
        for key, values in dataset.scenario.sweep.items()
    }
    scenario = dataset.scenario.changed({"sweep": {}} | swept) if swept else dataset.scenario
    return scenario.of_topology(int(run["topology"]))


def flights_of(dataset: Dataset, run: Any) -> tuple[Scenario, Topology] | None:
    """A run's scenario and flights, made anew; or None if that no longer gives the recorded fingerprint."""
    scenario = scenario_of(dataset, run)
    try:
        topology = build_topology(scenario, int(run["topology"]))
    except InputError:  # its file of flights is elsewhere
        return None
    return (scenario, topology) if topology.fingerprint == run["fingerprint"] else None
