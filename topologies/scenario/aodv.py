"""AODV's parameters, named as in RFC 3561 section 10."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ...core import InputError
from ...core.section import Section

Seconds = Annotated[float, Field(ge=0.001, le=3600)]
Count = Annotated[int, Field(ge=1, le=255)]
LEAST_DISCOVERY_S = 0.1


class Aodv(Section):
    """The defaults are ns-3's. Timers left unset follow from the others by the RFC's formulas."""

    active_route_timeout: Seconds = 3.0
    """Seconds that an unused route stays valid."""
    allowed_hello_loss: Count = 2
    """HELLOs that may be missed before a link counts as lost."""
    hello_interval: Seconds = 1.0
    """Seconds between HELLOs."""
    enable_hello: bool = True
    """Whether nodes send HELLOs."""
    net_diameter: Annotated[int, Field(ge=1, le=127)] = 35
    """The most hops that a request travels."""
    node_traversal_time: Seconds = 0.04
    """Seconds allowed for one hop."""
    rreq_retries: Annotated[int, Field(ge=1, le=10)] = 2
    """Network-wide requests before a search gives up."""
    rreq_ratelimit: Annotated[int, Field(ge=1, le=65535)] = 10
    """Requests that a node may originate per second."""
    rerr_ratelimit: Annotated[int, Field(ge=1, le=65535)] = 10
    """Route errors that a node may send per second."""
    timeout_buffer: Annotated[int, Field(ge=0, le=255)] = 2
    """Extra hops of waiting time in a ring search."""
    ttl_start: Count = 1
    """Radius of the first ring."""
    ttl_increment: Count = 2
    """Growth of the radius per ring."""
    ttl_threshold: Count = 7
    """The last ring before a network-wide request. No ring is wider than `net_diameter`."""
    gratuitous_reply: bool = True
    """Whether a relay that answers a request also informs the destination."""
    destination_only: bool = False
    """Whether only the destination may answer a request."""
    max_queue_len: Annotated[int, Field(ge=1, le=10_000)] = 64
    """Packets that a node holds while it searches."""
    max_queue_time: Seconds = 30.0
    """Seconds that it holds one."""
    net_traversal_time: Seconds | None = None
    """Default: 2 × node_traversal_time × net_diameter."""
    path_discovery_time: Seconds | None = None
    """Default: 2 × net_traversal_time. It must come to 0.1 or more."""
    my_route_timeout: Seconds | None = None
    """Default: 2 × max(path_discovery_time, active_route_timeout)."""
    delete_period: Seconds | None = None
    """Default: 5 × max(active_route_timeout, hello_interval)."""

    @model_validator(mode="after")
    def _rings_fit(self) -> Self:
        if self.ttl_start > self.net_diameter:
            raise ValueError(f"ttl_start ({self.ttl_start}) exceeds net_diameter ({self.net_diameter})")
        return self

    def check_flyable(self) -> None:
        """Apart from validation, which the scenario of a saved dataset must pass too."""
        if (seconds := self.resolved()["path_discovery_time"] / 1e9) < LEAST_DISCOVERY_S:
            raise InputError(
                f"aodv: path_discovery_time comes to {seconds:g} s, so nodes would forget a request while its copies "
                f"are still arriving, and flood it again; set it to {LEAST_DISCOVERY_S:g} or more"
            )

    def resolved(self) -> dict[str, int]:
        """Every parameter as an integer, times in nanoseconds."""
        traversal = self.net_traversal_time or 2 * self.node_traversal_time * self.net_diameter
        discovery = self.path_discovery_time or 2 * traversal
        values = self.model_dump() | {
            # ns-3 would let a ring grow past the diameter, and abort if none had hit it exactly.
            "ttl_threshold": min(self.ttl_threshold, self.net_diameter),
            "net_traversal_time": traversal,
            "path_discovery_time": discovery,
            "my_route_timeout": self.my_route_timeout or 2 * max(discovery, self.active_route_timeout),
            "delete_period": self.delete_period or 5 * max(self.active_route_timeout, self.hello_interval),
        }
        return {key: round(value * 1e9) if isinstance(value, float) else int(value) for key, value in values.items()}
