"""Flying a few of the runs of `defend` again, for its page."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...collectors import Reports
from ...detectors import Judgement, Model, Online
from ...detectors.online import WITHOUT_BUDGET
from ...sim import Simulation
from ...sim.trace import Trace
from ...topologies import RunSpec
from ..reporting.replay import Verdicts, as_replayed, replay_of, run_data, run_label, within_budget
from .flights import defend_flight
from .lies import flown, lies_in, twin_of
from .policy import Policy

MOST_ATTACKS = 4
NEW_REASON_S = 60


def replay(runs: Sequence[tuple[RunSpec, bool]], model: Model, policy: Policy, engine: str) -> dict[str, Any] | None:
    """`runs` says of each whether it was harmful."""
    first: dict[str, RunSpec] = {}
    for spec, _ in sorted(runs, key=lambda run: (not run[0].attack, not run[1])):
        first.setdefault(spec.attack_name, spec)
    chosen = [spec for spec in first.values() if spec.attack][:MOST_ATTACKS] or list(first.values())
    note = "" if engine == "simpy" else f" It is flown again on simpy, so it differs from the one on {engine}."
    chosen = within_budget((spec, spec.scenario) for spec in chosen)
    return replay_of(data for spec in chosen for data in _both_ways(spec, model, policy, f"The run {spec.name}.{note}"))


class _Explaining(Online):
    """Keeps its accusations. A reason is renewed only now and then, as each goes through all earlier windows."""

    def __init__(self, model: Model, window_s: float) -> None:
        super().__init__(model, explains=True)
        self.accusations, self._window_s, self._latest = [], window_s, dict[int, tuple[float, str]]()

    def judge(self, reports: Reports) -> Judgement:
        judgement, now = super().judge(reports), reports.time
        due = [node for node in judgement.accused if now >= self._latest.get(node, (-np.inf,))[0] + NEW_REASON_S]
        for node, reason in zip(due, self.reasons(reports, due), strict=True):
            self._latest[node] = now, reason and f"At {now:g} s: {reason}"
        for node in judgement.accused:
            assert judgement.suspicion is not None
            self.accusations.append((now, now + self._window_s, node, judgement.suspicion[node], self._latest[node][1]))
        return judgement


def _both_ways(spec: RunSpec, model: Model, policy: Policy, note: str) -> list[dict[str, Any]]:
    short = as_replayed(spec)
    with Simulation.of_run(short, "simpy") as attacked:
        undefended = Trace(attacked)
        attacked.run()
    lies, online = (
        lies_in(short, lambda: flown(twin_of(short), "simpy"), lambda: attacked),
        _Explaining(model, short.scenario.window),
    )
    with Simulation.of_run(short, "simpy") as simulation:
        trace = Trace(simulation)
        defended = defend_flight(simulation, online, policy, lies)
    isolations = [(one.time, one.time + one.seconds, one.node, round(one.suspicion, 3)) for one in defended.isolations]
    threshold, ends = (model.card.alarm or WITHOUT_BUDGET).threshold, short.scenario.window_ends
    verdicts = Verdicts(model.card.detector, ends, defended.scores, threshold, online.accusations, isolations)
    return [
        run_data(spec, trace, verdicts, f"defended: {run_label(spec)}", note),
        run_data(spec, undefended, None, f"undefended: {run_label(spec)}", note),
    ]
