"""The ground station's side of a flight: the reports that reach it, and the orders that it gives."""

import numpy as np
from numpy.typing import NDArray

from ...collectors import Reports
from ...collectors.measuring.observations import SECOND
from ...sim import Simulation
from ...topologies.connectivity import Paths
from .lies import Lies

VALUE_BYTES = 4
ORDER_BYTES = 8
"""A node's id, and until when to ignore it."""


class GroundStation:
    """Reports and orders travel at once, wherever radio range gives a path that avoids the isolated nodes.

    They are not flown. Their bytes are counted, once for each hop.
    """

    def __init__(self, simulation: Simulation, lies: Lies) -> None:
        scenario, self._simulation, self._lies = simulation.scenario, simulation, lies
        self._paths = Paths(simulation.topology, scenario.radio.range, scenario.window_ends)
        self._window, self._now = -1, 0.0
        self._ordered_until = np.zeros((scenario.nodes, scenario.nodes))
        """By node and suspect."""
        self.isolated_until = np.zeros(scenario.nodes)
        self.report_bytes = self.order_bytes = 0

    def receive(self) -> Reports:
        """Fly a window, and return the reports that arrive."""
        reports = self._simulation.step()
        self._window, self._now = self._window + 1, reports.time
        if lie := self._lies[self._window]:
            reports = reports.overruled_by(lie)
        is_isolated = self.isolated_until >= self._now
        hops = self._paths.hops_to_ground(self._window, is_isolated)
        if hops.min() < 0:
            # Only attackers go on hearing an isolated UAV, so rows about one would give them away.
            reports = reports.sent_by(hops >= 0, not_about=is_isolated)
        values = hops[reports.reporters].sum() * len(reports.features)
        values += hops[reports.pairs[:, 0]].sum() * (reports.link_values.shape[1] + 1)
        self.report_bytes += VALUE_BYTES * int(values)
        return reports

    def order(self, suspects: NDArray[np.intp], seconds: float | NDArray[np.float64]) -> None:
        """Isolate these UAVs too. Every node that can be reached now is told all that it has not been told yet."""
        self.isolated_until[suspects] = np.round(self._now + seconds, 9)  # so that it can equal a window's end
        is_isolated = self.isolated_until > self._now
        if not is_isolated.any():
            return
        hops = self._paths.hops_to_ground(self._window, is_isolated)
        is_news = (self._ordered_until != self.isolated_until) & is_isolated & (hops >= 0)[:, None]
        obeys = np.ones(len(hops), bool)
        obeys[[node for node, attacker in self._simulation.attackers.items() if attacker.has_begun]] = False
        starts_afresh = (is_news & (self._ordered_until < self._now)).any(axis=1) & obeys
        np.copyto(self._ordered_until, self.isolated_until, where=is_news)
        self.order_bytes += ORDER_BYTES * int(hops @ is_news.sum(axis=1))
        network, (nodes, others) = self._simulation.network, np.nonzero(is_news & obeys[:, None])
        ends = np.rint(self.isolated_until[others] * SECOND).astype(np.int64)
        for node, other, until in zip(nodes.tolist(), others.tolist(), ends.tolist(), strict=True):
            network.ignore(node, other, until)
        # Forged sequence numbers have spread, and would keep the true routes out for minutes.
        for node in np.flatnonzero(starts_afresh).tolist():
            network.forget_routes(node)
