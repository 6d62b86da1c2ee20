"""A swarm as a Gymnasium environment."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from ...collectors import FEATURE_NAMES, Reports
from ...collectors.catalogue import choose
from ...collectors.measuring.reports import LINK_COLUMNS
from ...core import InputError, PluginsLike, unknown_name
from ...sim import Simulation
from ...sim.simulation import engine_in_process
from ...topologies import Plan, RunSpec, load_scenario
from ...topologies.scenario.schema import ScenarioLike
from .ground_station import GroundStation
from .lies import Lies, flown, lies_in, twin_of

try:
    import gymnasium
    from gymnasium import spaces
except ImportError:
    raise InputError('SwarmEnv needs Gymnasium; install it with: pip install ".[rl]"') from None

LARGEST = float(np.float32(1e30))
KEPT_LIE_BYTES = 2**29
Observation = dict[str, Any]


class SwarmEnv(gymnasium.Env[Observation, Any]):
    """The agent is the ground station. An episode is one of the scenario's runs, and a step is a window.

    It observes the reports that arrive, lies included, by node id: `windows`, `links` and who has `reported`. Its
    action has a flag for each node id, and isolates the flagged UAVs for the next window. The reward is the packets
    delivered in that window over those created in it. The arrays fit the scenario's largest swarm.
    """

    def __init__(
        self,
        scenario: ScenarioLike = "swarm50",
        *,
        engine: str | None = None,
        changes: Mapping[str, Any] | None = None,
        plugins: PluginsLike = (),
    ) -> None:
        plan = Plan(load_scenario(scenario, {**(changes or {}), **({"engine": engine} if engine else {})}), plugins)
        self._engine, self._runs = engine_in_process(plan.scenario), {spec.name: spec for spec in plan.runs()}
        if any(len(spec.scenario.window_ends) < 2 for spec in self._runs.values()):
            raise InputError("an episode needs at least two windows; raise duration")
        further = choose(plan.scenario.collectors, plan.plugins).columns
        self.features, self.link_columns = [*FEATURE_NAMES, *(column.name for column in further)], list(LINK_COLUMNS)
        nodes = self._nodes = max(spec.scenario.nodes for spec in self._runs.values())
        self.action_space = spaces.MultiBinary(nodes)
        self.observation_space = spaces.Dict(
            windows=spaces.Box(-LARGEST, LARGEST, (nodes, len(self.features))),
            links=spaces.Box(-LARGEST, LARGEST, (nodes, nodes, len(LINK_COLUMNS))),
            reported=spaces.MultiBinary(nodes),
        )
        self.simulation: Simulation | None = None
        """The episode's. It knows the `attackers`, so it is for scoring an agent, and not for the agent."""
        self._lies: dict[str, tuple[Lies, int]] = {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Draw a run, or take the one named as `options={"run": ...}`, and fly its first window."""
        super().reset(seed=seed)
        name = (options or {}).get("run") or list(self._runs)[self.np_random.integers(len(self._runs))]
        if name not in self._runs:
            raise InputError(unknown_name("run", name, self._runs))
        self.close()
        lies = self._lies_in(self._runs[name])
        self.simulation = Simulation.of_run(self._runs[name], self._engine)
        self._station = GroundStation(self.simulation, lies)
        return self._observed(self._station.receive())

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        simulation, flags = self.simulation, np.asarray(action)
        if not simulation or simulation.is_over:
            raise gymnasium.error.ResetNeeded("call reset before the first step, and after an episode's last")
        if flags.shape != (self._nodes,) or not ((flags == 0) | (flags == 1)).all():
            raise InputError(f"an action is {self._nodes} flags of 0 or 1, one for each node id")
        scenario, before = simulation.scenario, simulation.recorder.totals
        self._station.order(np.flatnonzero(flags[1 : scenario.nodes]) + 1, scenario.window)
        observation, info = self._observed(self._station.receive())
        created, delivered = (now - earlier for now, earlier in zip(simulation.recorder.totals, before, strict=True))
        return observation, delivered / max(created, 1), False, simulation.is_over, info

    def close(self) -> None:
        if self.simulation:
            self.simulation.close()

    def _observed(self, reports: Reports) -> tuple[Observation, dict[str, Any]]:
        windows = np.zeros((self._nodes, len(self.features)), np.float32)
        links = np.zeros((self._nodes, self._nodes, len(LINK_COLUMNS)), np.float32)
        reported = np.zeros(self._nodes, np.int8)
        # Only a lie, or a user's collector, can have gaps or go past the bounds.
        windows[reports.reporters] = np.where(np.isnan(reports.values), 0, reports.values.clip(-LARGEST, LARGEST))
        links[reports.pairs[:, 0], reports.pairs[:, 1]], reported[reports.reporters] = reports.link_values, 1
        return {"windows": windows, "links": links, "reported": reported}, {"time": reports.time}

    def _lies_in(self, spec: RunSpec) -> Lies:
        """They take a flight or two, so the latest are kept for later episodes."""
        if spec.name not in self._lies:
            lies = lies_in(spec, partial(flown, twin_of(spec), self._engine), cache(partial(flown, spec, self._engine)))
            self._lies[spec.name] = lies, sum(told.values.nbytes + told.link_values.nbytes for told in lies if told)
            while len(self._lies) > 1 and sum(size for _, size in self._lies.values()) > KEPT_LIE_BYTES:
                del self._lies[next(iter(self._lies))]
        return self._lies[spec.name][0]
