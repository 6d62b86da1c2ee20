"""The ground truth of each window. Features are computed without it."""

import numpy as np
from numpy.typing import NDArray

from ..topologies import AttackSpec, Scenario

PHASES = ("warmup", "clean", "before", "active", "recovery")
UNSCORED_PHASES = ("warmup", "recovery")
RECOVERY_S = 30


def label_windows(scenario: Scenario, attack: AttackSpec | None) -> tuple[NDArray[np.bool_], NDArray[np.int8]]:
    """Whether each window overlaps the attack, and its position in `PHASES`."""
    ends = np.array(scenario.window_ends)
    starts = np.append(0, ends[:-1])
    under_attack = before = recovering = np.zeros(len(ends), bool)
    if attack:
        stop = np.inf if attack.stop is None else attack.stop
        before = ends <= attack.start
        under_attack = ~before & (starts < stop)
        recovering = starts < stop + RECOVERY_S
    phases = {
        "warmup": starts < scenario.warmup,
        "before": before,
        "active": under_attack,
        "recovery": recovering,
    }
    phase = np.select(list(phases.values()), [PHASES.index(name) for name in phases], PHASES.index("clean"))
    return under_attack, phase.astype(np.int8)
