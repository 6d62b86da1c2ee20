"""The ground truth of each window. Features are computed without it."""

import numpy as np
from numpy.typing import NDArray

from ...topologies import AttackSpec, Scenario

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


def paused_windows(scenario: Scenario, attack: AttackSpec) -> NDArray[np.bool_]:
    """Whether each window is labelled as attacked, yet lies wholly within one of the attack's pauses."""
    under_attack = label_windows(scenario, attack)[0]
    if attack.on_for is None or attack.off_for is None:
        return np.zeros_like(under_attack)
    ends, period = np.array(scenario.window_ends), attack.on_for + attack.off_for
    # The first burst that is not over when the window starts. Rounding keeps 0.1 + 0.2 from outlasting 0.3.
    bursts_over = np.floor(np.round((np.append(0, ends[:-1]) - attack.start - attack.on_for) / period, 9)) + 1
    begins = np.round(attack.start + np.maximum(bursts_over, 0) * period, 9)
    return under_attack & (begins >= np.minimum(ends, attack.stop or np.inf))
