"""When the flows' packets depart. No flow heeds the network, so that is known ahead."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..collectors.measuring.observations import SECOND
from ..topologies import Scenario, Topology
from ..topologies.topology import Draw, random_stream
from .network import DEPARTURE

PACKETS_AT_ONCE = 10_000


class Timetable:
    def __init__(self, scenario: Scenario, topology: Topology) -> None:
        self._scenario, self._topology = scenario, topology
        classes = [scenario.traffic_classes[flow.traffic_class] for flow in topology.flows]
        self.seconds_at_once = PACKETS_AT_ONCE / sum(own.packets_per_second for own in classes)
        self._of_flow = np.zeros(len(classes), DEPARTURE)
        self._of_flow["payload"] = [own.packet_size for own in classes]
        for name in ("source", "destination", "traffic_class"):
            self._of_flow[name] = [getattr(flow, name) for flow in topology.flows]
        self._ticks = [self._ticks_of(number) for number in range(len(classes))]
        self._next = [next(ticks) for ticks in self._ticks]

    def take(self, end: float, first_id: int) -> NDArray[Any]:
        """The `DEPARTURE` records before the second `end` that have not been taken, in order of time."""
        ticks, counts = list[float](), list[int]()
        for number, following in enumerate(self._ticks):
            tick, before = self._next[number], len(ticks)
            while tick < end:
                ticks.append(tick)
                tick = next(following)
            self._next[number] = tick
            counts.append(len(ticks) - before)
        seconds, departures, is_down = np.array(ticks), self._of_flow.repeat(counts), self._topology.is_down
        departures["time"] = np.rint(seconds * SECOND)
        is_up = ~is_down[seconds.astype(int), departures["source"]]
        order = seconds.argsort(kind="stable")
        departures = departures.take(order[is_up[order]])
        departures["id"] = first_id + np.arange(len(departures))
        return departures

    def _ticks_of(self, number: int) -> Iterator[float]:
        flow = self._topology.flows[number]
        traffic = self._scenario.traffic_classes[flow.traffic_class]
        now, interval = flow.start, 1 / traffic.packets_per_second
        if not traffic.off_for:
            yield from itertools.count(now, interval)
        rng = random_stream(self._scenario, self._topology.number, Draw.PAUSES, number)
        resumes = 0.0  # in intervals. The packet clock ticks on through pauses, so short bursts are not rounded up.
        while True:
            pauses = resumes + rng.exponential(traffic.on_for) / interval
            for _ in range(math.ceil(resumes), math.ceil(pauses)):
                yield now
                now += interval
            resumes = pauses + rng.exponential(traffic.off_for) / interval
            now += (math.ceil(resumes) - math.ceil(pauses)) * interval
