"""The `ns3` engine's network."""

import ctypes
import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ...attacks import Verdict
from ...attacks.packets import DataPacket, Packet
from ...collectors.measuring.observations import LOG_ENTRY, RADIO_STATE, ROUTE
from ...core import InputError
from ...topologies import Aodv, Scenario, Topology
from ...topologies.scenario.radio import DETECTION_DBM
from ..network import DEPARTURE, INSTEAD, JAM_BYTES, JAM_GAP, TRANSMIT_DBM, TUNNEL_DELAY, Network
from .loader import load_bridge
from .wire import decode, encode

SPELT_OTHERWISE = {"rreq_ratelimit": "RreqRateLimit", "rerr_ratelimit": "RerrRateLimit"}


class Ns3Network(Network):
    """ns-3's state is global: `close` one before making the next."""

    _is_open: ClassVar[bool] = False

    def __init__(
        self,
        scenario: Scenario,
        topology: Topology,
        rng: np.random.Generator,
        bridge: Callable[[], Any] = load_bridge,
    ) -> None:
        if Ns3Network._is_open:
            raise InputError("ns-3 flies one simulation at a time in a process; close the other one first")
        flights, radio = topology.flights, scenario.radio
        size = self.size = flights.shape[1]
        self._is_down = np.ascontiguousarray(topology.is_down)
        self._flights = np.ascontiguousarray(flights, np.float64).ravel()
        self._routes, self._neighbours = np.zeros((size, size), ROUTE), np.zeros((size, size), np.int64)
        self._aodv, self._hooked = scenario.aodv, b""
        self._until = self._stop = 0
        self.set_departures(np.zeros(0, DEPARTURE))
        self._failure: BaseException | None = None
        seed, run = rng.integers(1, 2**31, 2).tolist()
        swarm = self._swarm = bridge().Swarm(size, self._flights, self._is_down.ctypes.data, len(flights), seed, run)
        for name, value in scenario.aodv.resolved().items():
            is_time = Aodv.model_fields[name].annotation not in (int, bool)
            attribute = SPELT_OTHERWISE.get(name, name.title().replace("_", ""))
            swarm.SetAodvAttribute(attribute, f"{value}ns" if is_time else str(value))
        swarm.hook = self._judge = self._call_hook  # cppyy keeps no reference of its own
        mode = f"DsssRate{radio.rate_mbps:g}Mbps".replace(".", "_")
        if radio.model == "log_distance":
            loss_at_1_m = TRANSMIT_DBM - DETECTION_DBM - 10 * radio.exponent * math.log10(radio.range)
            swarm.UseLogDistance(radio.exponent, loss_at_1_m, radio.nakagami_m or 0.0)
        swarm.Build(radio.horizon, mode, radio.slot_us)
        # Nodes start up in ns-3's first events, and must have before anything is sent.
        self.advance(0)
        self.advance(0)
        Ns3Network._is_open = True

    @property
    def now(self) -> int:
        return self._swarm.Now()

    def advance(self, until: int) -> None:
        self._until = until
        while len(self._waiting):
            time, packet_id, size, source, destination, _ = self._waiting.item(0)
            if time <= self._until:
                self._run_to(time)
            if time > self._until:  # a hook may have brought that forward
                break
            self.send_data(source, destination, packet_id, size)
            self._waiting = self._waiting[1:]
        self._run_to(self._until)

    def _run_to(self, stop: int) -> None:
        self._stop = stop
        self._swarm.Advance(stop)
        if self._failure:
            raise self._failure

    def _call_hook(self, now: int, node: int, kind: int, sender: int, source: int, target: int, ttl: int) -> int:
        verdict, until = Verdict.PASS, now
        try:
            if not self._failure:
                self._hooked = ctypes.string_at(self._swarm.HookedBytes(), self._swarm.HookedSize())
                verdict, until = self.hook(now, node, decode(kind, sender, source, target, ttl, self._hooked))
        except BaseException as error:  # it must not unwind through ns-3; `advance` raises it
            self._failure = error
        self._until = min(self._until, until)
        if until < self._stop:
            self._stop = until
            self._swarm.StopAt(until)
        return int(verdict)

    def set_hooks(self, node: int, kinds: int) -> None:
        self._swarm.SetHooks(node, kinds)

    def set_departures(self, departures: NDArray[Any]) -> None:
        self._waiting = departures

    @property
    def waiting(self) -> NDArray[Any]:
        return self._waiting

    def send_data(self, node: int, destination: int, packet_id: int, size: int) -> None:
        self._swarm.SendData(node, destination, packet_id, size)

    def send_request(self, node: int, destination: int, ttl: int) -> None:
        self._swarm.SendRequest(node, destination, ttl)

    def transmit(self, node: int, packet: Packet, to: int) -> None:
        payload = np.frombuffer(encode(packet, self._aodv, self._hooked[1] if to == INSTEAD else 0), np.uint8)
        content = payload.ctypes.data, len(payload)
        if isinstance(packet, DataPacket):
            self._swarm.Relay(node, packet.origin, packet.destination, *content)
        elif to == INSTEAD:
            self._swarm.Substitute(node, packet.sender, getattr(packet, "ttl", 1), *content)
        else:
            self._swarm.Transmit(node, packet.sender, to, getattr(packet, "ttl", 1), *content)

    def jam(self, node: int, until: int) -> None:
        self._swarm.Jam(node, until, JAM_BYTES, JAM_GAP)

    def set_tunnel(self, node: int, other: int, is_open: bool) -> None:
        self._swarm.SetTunnel(node, other, is_open, TUNNEL_DELAY)

    def ignore(self, node: int, other: int, until: int) -> None:
        self._swarm.Ignore(node, other, until)

    def forget_routes(self, node: int) -> None:
        self._swarm.ForgetRoutes(node)

    def measure_radios(self) -> None:
        self._swarm.MeasureRadios()

    def radios(self) -> NDArray[Any]:
        radios = np.empty(self.size, RADIO_STATE)
        self._swarm.ReadRadios(radios.ctypes.data)
        return radios

    def take_log(self) -> NDArray[Any]:
        log = np.empty(self._swarm.Logged(), LOG_ENTRY)
        self._swarm.MoveLog(log.ctypes.data)
        return log

    def tables(self, node: int | None = None) -> tuple[NDArray[Any], NDArray[np.int64]]:
        first, end = (0, self.size) if node is None else (node, node + 1)
        self._swarm.ReadTables(first, end, self._routes.ctypes.data, self._neighbours.ctypes.data)
        return self._routes, self._neighbours

    def close(self) -> None:
        self._swarm.Close()
        Ns3Network._is_open = False
