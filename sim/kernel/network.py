"""The `simpy` engine's network: owns the kernel's tables, and gives them room to grow."""

from collections.abc import Callable
from itertools import pairwise
from struct import Struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...attacks.packets import HeardData, Packet, RouteError, RouteReply, RouteRequest
from ...collectors.measuring.observations import DATA, NOBODY, RADIO_STATE, RERR, RREP, RREQ, SECOND, nanoseconds
from ...core.jit.runtime import bind
from ...topologies import Radio, Scenario, Topology
from ..network import DEPARTURE, Network
from . import commands, loop
from .core.events import VACANT
from .core.pools import CELL_RESERVE
from .core.state import MICROSECOND, NONE, PACKET, STATUS, Net
from .wifi.bit_errors import hazards, sinr_hazards
from .wifi.fading import CLEAR_SINR, LANES, mean_powers
from .wifi.mac import QUEUE_LIMIT

FADES = 2**15
"""Drawn once per run; each frame takes a stretch of them."""
SENSED_TOGETHER = 4
"""A frame is looked for where this many like it would add up to a busy medium."""
FRAMES_PER_NODE = 16
"""Enough to remember all that overlap the longest frame."""
_NOW, _NODE, _PACKET, _KIND, _LOGGED = map(
    list(STATUS.names or ()).index, ("now", "hooked_node", "hooked_packet", "hooked_kind", "logged")
)


def _reader(*fields: str) -> Callable[[memoryview, int], tuple[int, ...]]:
    """For these integers of the packet at an offset. NumPy would take several times as long."""
    words = list(map(list(PACKET.names or ()).index, fields))
    return Struct("".join(f"{8 * (word - before - 1)}xq" for before, word in pairwise([-1, *words]))).unpack_from


_SHOWN_TO_HOOKS = {
    DATA: _reader("sender", "origin", "destination", "payload", "sequence"),
    RREQ: _reader("sender", "origin", "destination", "sequence", "hops", "ttl", "request_id", "origin_sequence"),
    RREP: _reader("sender", "origin", "destination", "sequence", "hops", "ttl", "lifetime"),
    RERR: _reader("sender", "unreachable"),
}
_PACKET_BYTES = PACKET.itemsize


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
        shapes: dict[str, Any] = dict.fromkeys(("legs", "radios", "routers", "metres", "in_range"), size)
        by_pair = ("nearby", "audiences", "routes", "neighbours", "ignored_until", "retry_at", "tunnels")
        shapes |= dict.fromkeys(by_pair, (size, size))
        net = self._net = Net(packets=1, cells=1, floods=64, flood_seen=(64, size), **shapes)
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
        self.set_departures(np.zeros(0, DEPARTURE))
        self._advance = bind(loop.advance, net)
        self._send_data = bind(commands.send_data, net)
        self._send_request = bind(commands.send_request, net)
        self._transmit_reply = bind(commands.transmit_reply, net)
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
                packet = self._packet(status[_KIND], status[_PACKET])
                verdict, until = self.hook(status[_NOW], status[_NODE], packet)

    def _packet(self, kind: int, row: int) -> Packet:
        fields = _SHOWN_TO_HOOKS[kind](self._packets, row * _PACKET_BYTES)
        if kind <= RREQ:
            return tuple.__new__(RouteRequest if kind else HeardData, fields)  # quicker than their own constructors
        if kind == RREP:
            return RouteReply._make((*fields[:-1], max(fields[-1], 0) / SECOND))
        destinations, cell = [], fields[1]
        while cell != NONE:
            destination, cell = self._net.cells.item(cell)
            destinations.append(destination)
        return RouteError(fields[0], tuple(sorted(destinations)))

    def set_hooks(self, node: int, kinds: int) -> None:
        self._net.routers[node].hooks = kinds

    def set_departures(self, departures: NDArray[Any]) -> None:
        self._net.departures, self._net.status.departed = departures, 0
        self._net.grow("departures", 1)
        self._net.departures["time"][-1] = VACANT

    @property
    def waiting(self) -> NDArray[Any]:
        return self._net.departures[self._net.status.departed : -1]

    def send_data(self, node: int, destination: int, packet_id: int, size: int) -> None:
        if self._send_data(node, destination, packet_id, size):
            self._make_room()

    def send_request(self, node: int, destination: int, ttl: int) -> None:
        if self._send_request(node, destination, ttl):
            self._make_room()

    def transmit(self, node: int, packet: Packet, to: int) -> None:
        if isinstance(packet, RouteReply):
            is_short = self._transmit_reply(node, to, *packet[:-1], nanoseconds(packet.lifetime))
        elif isinstance(packet, RouteRequest):
            is_short = bind(commands.transmit_request, self._net)(node, to, *packet)
        elif isinstance(packet, RouteError):
            self._net.argument = np.array(packet.destinations, np.int64)
            is_short = bind(commands.transmit_error, self._net)(node, to, packet.sender)
        else:
            is_short = bind(commands.transmit_data, self._net)(node, *packet[1:])
        if is_short:
            self._make_room()

    def jam(self, node: int, until: int) -> None:
        if bind(commands.jam, self._net)(node, until):
            self._make_room()

    def set_tunnel(self, node: int, other: int, is_open: bool) -> None:
        net, ends = self._net, [node, other]
        net.tunnels[ends, ends[::-1]] = is_open
        net.radios["tunnels"][ends] = net.tunnels[ends].sum(axis=1)

    def ignore(self, node: int, other: int, until: int) -> None:
        if bind(commands.ignore, self._net)(node, other, until):
            self._make_room()

    def forget_routes(self, node: int) -> None:
        bind(commands.forget_routes, self._net)(node)

    def measure_radios(self) -> None:
        self._net.phy.is_measured = True

    def radios(self) -> NDArray[Any]:
        return self._net.radios[list(RADIO_STATE.names or ())].astype(RADIO_STATE)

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
            self._packets = memoryview(net.packets.view(np.uint8))
        if status.free_cells < CELL_RESERVE * ample:
            status.free_cell, added = self._extend_free_list("cells", status.free_cell, CELL_RESERVE * ample)
            status.free_cells += added
        if len(net.draws) - status.drawn < ample:
            net.draws = np.concatenate([net.draws[status.drawn :], self._rng.random(8 * ample)])
            status.drawn = 0
        if net.floods["in_use_until"][status.next_flood] >= max(status.now, 1):
            status.next_flood = floods = len(net.floods)
            net.grow("floods", floods)
            net.grow("flood_seen", floods)
        status.short_of_room = False

    def _extend_free_list(self, name: str, head: int, least: int) -> tuple[int, int]:
        """Grow a pool and chain the new rows in front of `head`. Return the new head, and their number."""
        first = len(getattr(self._net, name))
        added = first + least
        self._net.grow(name, added)
        getattr(self._net, name)["next"][first:] = np.append(np.arange(first + 1, first + added), head)
        return first, added
