"""Who sends data to whom."""

import itertools
from typing import NamedTuple

import numpy as np

from .scenario.schema import Scenario
from .scenario.traffic import Traffic

FIRST_PACKET_S = 1.0


class Flow(NamedTuple):
    source: int
    destination: int
    start: float
    """Second of the first packet."""
    traffic_class: int = 0
    """Its position in `Scenario.traffic_classes`."""


def draw_flows(scenario: Scenario, shuffled: list[int], rng: np.random.Generator) -> tuple[Flow, ...]:
    """UAVs are taken in the order of `shuffled`, so that none serves two flows until all serve one."""
    unused, flows = shuffled[::-1], list[Flow]()

    def any_but(other: int) -> int:
        return int(rng.choice([uav for uav in shuffled if uav != other]))

    def following(other: int = 0) -> int:
        return unused.pop() if unused else any_but(other)

    def ends(direction: str, uav: int, is_one_of_all: bool = False) -> tuple[int, int]:
        if direction == "between_uavs":
            return uav, any_but(uav) if is_one_of_all else following(uav)
        return (uav, 0) if direction == "to_ground" else (0, uav)

    for number, own in enumerate(scenario.traffic_classes):
        if isinstance(own, Traffic):
            directions = ["to_ground" if n < own.ground_flows else "between_uavs" for n in range(own.connections)]
            pairs = [ends(direction, following()) for direction in directions]
        elif own.flows == "all":
            pairs = [ends(own.direction, uav, is_one_of_all=True) for uav in sorted(shuffled)]
        elif own.direction == "between_uavs":
            pairs = [ends(own.direction, following()) for _ in range(own.flows)]
        else:  # a class has no two flows with the same ends
            order = dict.fromkeys([*unused[::-1], *shuffled])
            pairs = [ends(own.direction, uav) for uav in itertools.islice(order, own.flows)]
            del unused[max(len(unused) - own.flows, 0) :]
        starts = FIRST_PACKET_S + rng.uniform(0, 1 / own.packets_per_second, len(pairs))
        flows += [Flow(*pair, start, number) for pair, start in zip(pairs, starts.tolist(), strict=True)]
    return tuple(flows)
