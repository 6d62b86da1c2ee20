"""Faults that are no attacks: UAVs that reboot, and UAVs that are lost."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .scenario.schema import Faults


class Fault(NamedTuple):
    node: int
    start: int
    """The first second in which it is down."""
    end: float
    """The second in which it is back, with empty tables. Infinite if it is lost."""


def draw_faults(faults: Faults, node: int, seconds: int, rng: np.random.Generator) -> Iterator[Fault]:
    """One UAV's, at a steady rate while it is up. A longer flight begins as the shorter one does."""

    def after(second: float, per_hour: float) -> float:
        wait = rng.exponential()
        return second + math.ceil(wait * 3600 / per_hour) if per_hour > 1e-9 else math.inf

    lost_at, back_at = after(0, faults.losses_per_hour), 0.0
    while (start := after(back_at, faults.reboots_per_hour)) < min(lost_at, seconds):
        back_at = start + faults.outage
        if back_at >= lost_at:
            lost_at = start
            break
        yield Fault(node, int(start), back_at)
    if lost_at < seconds:
        yield Fault(node, int(lost_at), math.inf)
