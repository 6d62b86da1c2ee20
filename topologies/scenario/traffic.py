"""The scenario's `traffic`: one kind of flow, or a list of classes."""

from collections import Counter
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, TypeAdapter

from ...core.section import AnyCase, Section, plain_name

MAX_FLOWS, MAX_CLASSES = 2000, 20


class Sending(Section):
    """How a flow sends: UDP at a constant rate, perhaps with pauses."""

    packet_size: Annotated[int, Field(ge=4, le=2268)] = 512
    """Payload in bytes."""
    packets_per_second: Annotated[float, Field(ge=0.001, le=2000)] = 1.0
    """Rate of each flow while it sends."""
    on_for: Annotated[float, Field(ge=0.1)] = 10.0
    """With `off_for`: the mean seconds for which a flow sends."""
    off_for: Annotated[float, Field(ge=0)] = 0.0
    """The mean seconds of its pauses. Both are exponential; 0 means no pauses."""


class Traffic(Sending):
    """Flows that are all alike."""

    connections: Annotated[int, Field(ge=0, le=MAX_FLOWS)] = 10
    """Number of flows."""
    to_ground: Annotated[int, Field(ge=0)] = 2
    """How many of them end at the ground station; at most all of them."""

    @property
    def ground_flows(self) -> int:
        return min(self.to_ground, self.connections)

    def endpoints(self, uavs: int) -> int:
        """How many UAVs the flows take when none serves two."""
        return 2 * self.connections - self.ground_flows


def _count_or_all(flows: Any) -> Any:
    if plain_name(flows) != "all" and not (type(flows) is int and 0 <= flows <= MAX_FLOWS):
        raise ValueError(f"give a whole number from 0 to {MAX_FLOWS:,}, or all (got {flows!r})")
    return plain_name(flows)


class TrafficClass(Sending):
    """Flows with one purpose, such as telemetry."""

    name: Annotated[str, AnyCase, Field(pattern=r"^\w{1,40}$")]
    """Ends the names of its columns in `runs`."""
    direction: Annotated[Literal["to_ground", "from_ground", "between_uavs"], AnyCase] = "to_ground"
    """Who sends to whom."""
    flows: Annotated[int | Literal["all"], BeforeValidator(_count_or_all)] = 1
    """Their number, or `all` for one per UAV."""

    def count(self, uavs: int) -> int:
        return uavs if self.flows == "all" else self.flows

    def endpoints(self, uavs: int) -> int:
        return self.count(uavs) * (2 if self.direction == "between_uavs" else 1)


_CLASSES = TypeAdapter(tuple[TrafficClass, ...], config={"defer_build": True})


def _parsed(traffic: Any) -> Any:
    """By its shape, so that an error speaks only of the form that was meant."""
    if not isinstance(traffic, list | tuple):
        return Traffic.model_validate(traffic)
    if len(traffic) > MAX_CLASSES:
        raise ValueError(f"it has more classes than the limit of {MAX_CLASSES}")
    classes = _CLASSES.validate_python(traffic)
    for name, count in Counter(own.name for own in classes).items():
        if count > 1:
            raise ValueError(f"two classes are named {name!r}")
    return classes


AnyTraffic = Annotated[Traffic | tuple[TrafficClass, ...], BeforeValidator(_parsed)]
