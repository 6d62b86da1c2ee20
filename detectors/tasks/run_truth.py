"""What really happened in a run, for scoring alarms over time."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...collectors.measuring.labels import PHASES, label_windows
from .runs import Runs

HARMFUL_DAMAGE = 0.1
HARMFUL_OVERHEAD = 1.5


class RunTruth(NamedTuple):
    warmup_s: float
    """The end of its last window of warm-up."""
    hours: float
    """From then to its end."""
    onset_s: float = 0.0
    """The attack's start, or the end of the warm-up if that is later."""
    end_s: float = 0.0
    """The end of the attack's last window."""
    attackers: tuple[int, ...] = ()
    damage: float = 0.0
    """The share of its twin's delivery that it lost."""
    is_harmful: bool = False


def clean_truth(scenario: Any) -> RunTruth:
    edges = [0.0, *scenario.window_ends]
    warmup_s = edges[int((label_windows(scenario, None)[1] == PHASES.index("warmup")).sum())]
    return RunTruth(warmup_s, (edges[-1] - warmup_s) / 3600)


def truth_of(runs: Runs, key: int) -> RunTruth:
    scenario, attack = runs.scenarios[key], runs.attack(key)
    truth = clean_truth(scenario)
    if not attack:
        return truth
    attacked = [
        end for end, is_on in zip(scenario.window_ends, label_windows(scenario, attack)[0], strict=True) if is_on
    ]
    damage, is_harmful = harm(runs.records[key], runs.records[runs.twins[key]])
    return truth._replace(
        onset_s=max(attack.start, truth.warmup_s),
        end_s=max(attacked, default=0.0),
        attackers=tuple(runs.records[key]["attackers"].tolist()),
        damage=damage,
        is_harmful=is_harmful,
    )


def harm(run: Mapping[str, Any], twin: Mapping[str, Any]) -> tuple[float, bool]:
    """Of a row of `runs`: its damage, and whether it is harmful, by that or by the control packets that it adds."""
    delivered, usual = (own["packets_delivered"] / max(own["packets_sent"], 1) for own in (run, twin))
    damage = round(1 - delivered / usual, 12) if usual else 0.0
    return damage, damage >= HARMFUL_DAMAGE or run["control_packets"] >= HARMFUL_OVERHEAD * max(
        twin["control_packets"], 1
    )
