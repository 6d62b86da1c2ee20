"""What attackers report during a flight. A lie needs whole runs, so it is worked out before take-off."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import pandas as pd

from ...attacks.lies.lie import Hide, Truth
from ...attacks.lies.slander import Slander
from ...collectors import Reports
from ...detectors.tasks.attackers import Attackers
from ...sim import Simulation
from ...topologies import RunSpec

Lies = list[Reports | None]
"""By window. None is the truth."""
Flown = Callable[[], Simulation]
"""Gives a run that has ended, and may have to fly it first."""


def flown(spec: RunSpec, engine: str) -> Simulation:
    with Simulation.of_run(spec, engine) as simulation:
        return simulation.run()


def twin_of(spec: RunSpec) -> RunSpec:
    return replace(spec, attack=None, attacker_ratio=0.0)


def lies_in(spec: RunSpec, twin: Flown, undefended: Flown) -> Lies:
    """The attackers' rows in each window, as in a dataset of these runs."""
    if not spec.attack or (lie := spec.attack.lie_among(spec.plugins)) is Truth:
        return [None] * len(spec.scenario.window_ends)
    clean, scenario = twin(), spec.scenario
    topology = clean.topology
    nodes = sorted(topology.eligible[: scenario.attacker_count(spec.attacker_ratio)])
    senders = [end for flow in topology.flows for end in flow[:2]] if scenario.attackers == "relays" else []

    @cache
    def of_twin(table: str) -> pd.DataFrame:
        return getattr(clean, table)

    @cache
    def true(table: str) -> pd.DataFrame:
        return getattr(undefended(), table)

    attackers = Attackers(scenario, spec.topology, spec.attack, nodes, topology.faults)
    told = [
        attackers.told(table, lie, [0, *senders], lambda name: true(name).copy(), of_twin)
        for table in ("windows", "links")
    ]
    by_window = clean.recorder.reports(0).with_rows(told[0], told[1], scenario.window_ends)
    # Until the attack the twin's rows are the truth, unless the ground station has acted. Then they would stand out.
    return [None if lie in (Hide, Slander) and rows.time <= spec.attack.start else rows for rows in by_window]
