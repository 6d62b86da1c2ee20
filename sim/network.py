"""The interface that both packet-level networks offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..attacks import Route
from ..attacks.packets import Packet
from ..collectors.measuring.observations import VALID
from ..core.jit.runtime import record_type

Hook = Callable[[int, int, Packet], tuple[int, int]]
"""Takes the time, a node, and what has arrived there. Returns the verdict, and the time at which the current
`advance` must end, which may have come forward."""
INSTEAD = -2
"""As a receiver: the node itself, in place of the packet that its hook is being shown."""
TUNNEL_DELAY = 100_000
JAM_BYTES = 1500
JAM_GAP = 1_000
"""Between two frames of noise: too short for anybody else to begin."""
TRANSMIT_DBM = 16.0206  # ns-3's default
DEPARTURE = record_type(time="i8", id="i8", payload="i8", source="i8", destination="i8", traffic_class="i8")
"""A packet that a flow hands to its source."""


class Network(ABC):
    """802.11b and AODV among `size` flying nodes. Times are integer nanoseconds unless named otherwise.

    In a second in which the topology says that a node is down, nobody hears it and it hears nobody. Its AODV runs on
    into the void, which the collector ignores. When it goes down and when it returns, it forgets all but its sequence
    number.
    """

    size: int
    hook: Hook

    @abstractmethod
    def advance(self, until: int) -> None:
        """Run all events up to and including `until`, or the earlier time that a hook returns."""

    @abstractmethod
    def set_hooks(self, node: int, kinds: int) -> None:
        """Choose which of a node's arrivals go to `hook`, with a bit for each of DATA, RREQ, RREP and RERR."""

    @abstractmethod
    def set_departures(self, departures: NDArray[Any]) -> None:
        """Have `advance` do `send_data` for each `DEPARTURE`, after the other events of its time. They are in order of
        time, and the earlier ones have all left."""

    @property
    @abstractmethod
    def waiting(self) -> NDArray[Any]:
        """Those that have not left."""

    @abstractmethod
    def send_data(self, node: int, destination: int, packet_id: int, size: int) -> None: ...

    @abstractmethod
    def send_request(self, node: int, destination: int, ttl: int) -> None: ...

    @abstractmethod
    def transmit(self, node: int, packet: Packet, to: int) -> None:
        """Hand a control packet to the radio under the id of its `sender`, for the neighbour `to` or for NOBODY,
        whatever the route table says. A reply for NOBODY is a HELLO. Data is routed, and not logged as CREATED."""

    @abstractmethod
    def jam(self, node: int, until: int) -> None:
        """Send frame after frame without sensing the medium. What it is sending or receiving, and the ACK
        for that, goes first."""

    @abstractmethod
    def set_tunnel(self, node: int, other: int, is_open: bool) -> None:
        """While it is open and both are up, each gets the other's broadcasts, and their unicasts skip the radio."""

    @abstractmethod
    def ignore(self, node: int, other: int, until: int) -> None:
        """Break the node's routes through `other`. Until then, what it hears under that id is neither logged nor
        handed to AODV, though its radio still acknowledges it."""

    @abstractmethod
    def forget_routes(self, node: int) -> None:
        """Delete the node's routes of more than one hop, and the sequence numbers that its searches ask for."""

    @abstractmethod
    def measure_radios(self) -> None:
        """From now on keep up `radios`, and the `signal` in the log."""

    @abstractmethod
    def radios(self) -> NDArray[Any]:
        """`RADIO_STATE` records, by node."""

    @abstractmethod
    def take_log(self) -> NDArray[Any]:
        """The `LOG_ENTRY` records since the last call. They are valid until the network next acts."""

    @abstractmethod
    def tables(self, node: int | None = None) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """`ROUTE` records, and until when each neighbour is alive, both by node and other node.

        With `node`, only its rows are sure to be current. Reading changes nothing in the network.
        """

    @property
    @abstractmethod
    def now(self) -> int: ...

    def close(self) -> None:  # noqa: B027
        """Release what the network holds outside Python."""

    def active_routes(self, node: int) -> dict[int, Route]:
        routes = self.tables(node)[0][node]
        active = np.flatnonzero((routes["state"] == VALID) & (routes["expires"] >= self.now))
        found = routes[active][list(Route._fields)].tolist()
        return {destination: Route(*route) for destination, route in zip(active.tolist(), found, strict=True)}
