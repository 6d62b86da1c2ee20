"""The `simpy` engine's network: owns the kernel's tables, and gives them room to grow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...collectors.measuring.observations import NOBODY, nanoseconds
from ...core.jit.runtime import bind
from ...topologies import Radio, Scenario, Topology
from ..network import HookCall, Network
from . import commands, loop
from .core.events import VACANT
from .core.pools import CELL_RESERVE
from .core.state import MICROSECOND, STATUS, Net
from .wifi.bit_errors import hazards, sinr_hazards
from .wifi.fading import CLEAR_SINR, LANES, mean_powers
from .wifi.mac import QUEUE_LIMIT

FADES = 2**15
"""Drawn once per run; each frame takes a stretch of them."""
SENSED_TOGETHER = 4
"""A frame is looked for where this many like it would add up to a busy medium."""
FRAMES_PER_NODE = 16
"""Enough to remember all that overlap the longest frame."""
_NOW, _NODE, _PACKET, _LOGGED = map(list(STATUS.names or ()).index, ("now", "hooked_node", "hooked_packet", "logged"))
_SHOWN_TO_HOOKS = [name for name in HookCall._fields if name not in ("now", "node")]


def _add_fading(net: Net, radio: Radio, rng: np.random.Generator) -> None:
    size, phy = len(net.radios), net.phy
    gains = rng.gamma(m, 1 / m, FADES + size) if (m := radio.nakagami_m) else np.ones(1 + size)
    net.fades = np.minimum(gains, radio.largest_gain).astype(np.float32)
    phy.range = max(radio.reach, radio.range * SENSED_TOGETHER ** (1 / radio.exponent))
    phy.horizon, phy.exponent = radio.horizon, radio.exponent
    net.powers = mean_powers(radio.range, radio.exponent)
    net.sinr_hazards = sinr_hazards(radio.rate_mbps, CLEAR_SINR)
    frames = 2 ** (FRAMES_PER_NODE * size).bit_length()
    for name in ("frames", "overlapping", "signals"):
        net.grow(name, frames)
    for name in ("listeners", "steps", "most_heard"):
        net.grow(name, LANES)
    net.places, net.heard = np.zeros((3, LANES), np.float32), np.zeros((frames, LANES), np.float32)
    net.delays = np.zeros((frames, LANES), np.int32)


class SimpyNetwork(Network):
    def __init__(self, scenario: Scenario, topology: Topology, rng: np.random.Generator) -> None:
        flights = topology.flights
        size = self.size = flights.shape[1]
        shapes: dict[str, Any] = dict.fromkeys(("legs", "radios", "routers", "in_range"), size)
        shapes |= dict.fromkeys(("nearby", "audiences", "routes", "neighbours", "retry_at"), (size, size))
        net = self._net = Net(packets=1, cells=1, flood_expiry=64, flood_seen=(64, size), **shapes)
        net.flights = np.ascontiguousarray(flights, np.float64).reshape(len(flights), -1)
        net.routes["next_hop"] = NOBODY
        net.hazards = hazards(scenario.radio.rate_mbps)
        net.phy.range, net.phy.rate_mbps = scenario.radio.range, scenario.radio.rate_mbps
        net.phy.slot, net.is_down = scenario.radio.slot_us * MICROSECOND, topology.is_down
        if scenario.radio.model == "log_distance":
            _add_fading(net, scenario.radio, rng)
        for name, value in scenario.aodv.resolved().items():
            net.aodv[name] = value
        net.status.reserve = 8 * size + 2 * (QUEUE_LIMIT + scenario.aodv.max_queue_len)
        # Reading a NumPy record's field costs more than a whole hook, so hooks read plain words.
        self._status = memoryview(net.status.base.reshape(1).view(np.int64))
        self._rng = rng
        self._advance = bind(loop.advance, net)
        self._send_data = bind(commands.send_data, net)
        self._send_request = bind(commands.send_request, net)
        self._send_reply = bind(commands.send_reply, net)
        self._make_room()
        if bind(commands.start, net)():
            self._make_room()

    @property
    def now(self) -> int:
        return self._status[_NOW]

    def advance(self, until: int) -> None:
        verdict, status = loop.PASS, self._status
        while (outcome := self._advance(until, verdict)) != loop.DONE:
            if outcome == loop.NEEDS_ROOM:
                self._make_room()
            else:
                fields = (status[_NOW], status[_NODE], *self._shown.item(status[_PACKET]))
                verdict, until = self.hook(tuple.__new__(HookCall, fields))  # quicker than its own constructor

    def set_hooks(self, node: int, requests: bool, data: bool) -> None:
        self._net.routers[node].hooks = requests * loop.REQUEST_HOOK + data * loop.DATA_HOOK

    def send_data(self, node: int, destination: int, packet_id: int, size: int) -> None:
        if self._send_data(node, destination, packet_id, size):
            self._make_room()

    def send_request(self, node: int, destination: int, ttl: int) -> None:
        if self._send_request(node, destination, ttl):
            self._make_room()

    def send_reply(
        self, node: int, to: int, origin: int, destination: int, sequence: int, hops: int, lifetime: float
    ) -> None:
        if self._send_reply(node, to, origin, destination, sequence, hops, nanoseconds(lifetime)):
            self._make_room()

    def send_error(self, node: int, destinations: Sequence[int]) -> None:
        self._net.argument = np.array(destinations, np.int64)
        if bind(commands.send_error, self._net)(node):
            self._make_room()

    def take_log(self) -> NDArray[Any]:
        logged, self._status[_LOGGED] = self._status[_LOGGED], 0
        return self._net.log[:logged]

    def tables(self, node: int | None = None) -> tuple[NDArray[Any], NDArray[np.int64]]:
        return self._net.routes, self._net.neighbours

    def _make_room(self) -> None:
        net, status = self._net, self._net.status
        ample = 2 * int(status.reserve)
        if len(net.events) - status.events < ample:
            net.grow("events", status.events + 2 * ample)
            net.events["key"][status.events :] = VACANT
        if len(net.log) - status.logged < ample:
            net.grow("log", status.logged + 2 * ample)
        if status.free_packets < ample:
            status.free_packet, added = self._extend_free_list("packets", status.free_packet, ample)
            status.free_packets += added
            self._shown = net.packets[_SHOWN_TO_HOOKS]
        if status.free_cells < CELL_RESERVE * ample:
            status.free_cell, added = self._extend_free_list("cells", status.free_cell, CELL_RESERVE * ample)
            status.free_cells += added
        if len(net.draws) - status.drawn < ample:
            net.draws = np.concatenate([net.draws[status.drawn :], self._rng.random(8 * ample)])
            status.drawn = 0
        if net.flood_expiry[status.next_flood] >= max(status.now, 1):
            status.next_flood = floods = len(net.flood_expiry)
            net.grow("flood_expiry", floods)
            net.grow("flood_seen", floods)
        status.short_of_room = False

    def _extend_free_list(self, name: str, head: int, least: int) -> tuple[int, int]:
        """Grow a pool and chain the new rows in front of `head`. Return the new head, and their number."""
        first = len(getattr(self._net, name))
        added = first + least
        self._net.grow(name, added)
        getattr(self._net, name)["next"][first:] = np.append(np.arange(first + 1, first + added), head)
        return first, added
