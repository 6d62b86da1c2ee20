"""The data behind the report's replay of the swarm."""

from typing import Any

import numpy as np

from ...collectors import Dataset
from ...collectors.dataset.variants import flights_of

MOST_POSITIONS = 40_000


def replay_data(dataset: Dataset) -> dict[str, Any] | None:
    """The first topology, with the attackers of each of its runs."""
    runs = dataset.runs[dataset.runs["clean_run"] == dataset.runs["clean_run"].min()]
    if not (found := flights_of(dataset, runs.iloc[0])):
        return None
    scenario, topology = found
    step = max(1, -(-int(scenario.duration) * scenario.nodes // MOST_POSITIONS))
    flights = topology.flights[: int(scenario.duration) + 1 : step]
    corner = flights.min(axis=(0, 1))
    attacked = runs.sort_values(["attacker_ratio", "attack"], ascending=[False, True])
    return {
        "step": step,
        "range": scenario.radio.range,
        "size": np.maximum(np.ptp(flights, axis=(0, 1)), 1).round().tolist(),
        "frames": np.rint(flights - corner).astype(int).reshape(len(flights), -1).tolist(),
        "ends": sorted({node for flow in topology.flows for node in flow[:2]}),
        "faults": [[node, start, min(end, scenario.duration + 1)] for node, start, end in topology.faults],
        "runs": [
            {
                "name": f"{run['attack']}, {run['attacker_ratio']:.0%} attackers" if len(run["attackers"]) else "clean",
                "attackers": run["attackers"].tolist(),
                "start": float(np.nan_to_num(run["attack_start_s"])),
                "stop": float(np.nan_to_num(run["attack_stop_s"], nan=scenario.duration + 1)),
            }
            for run in attacked.to_dict("records")
        ],
    }
