"""What attacks and defences share: settings, a process and hooks."""

from collections.abc import Generator
from enum import IntEnum
from typing import Any, ClassVar

import simpy

from ..core import checked_options, snake_case
from ..core.settings import settings_model
from .hook_names import check_hook_names
from .node import Node
from .packets import DataPacket, RouteError, RouteReply, RouteRequest

HOOKS = ("run", "on_route_request", "on_route_reply", "on_route_error", "on_data")


class Verdict(IntEnum):
    """What a hook wants done with a packet. Returning `None` means `PASS`.

    A hook for requests, replies or errors may also return `packet.changed(...)`, which AODV then gets in its place.
    """

    PASS = 0
    """Leave it to ordinary AODV."""
    DROP = 1
    """Discard it silently."""
    ADOPT = 2
    """Data only: relay it, and if there is no route, hold it and search for one as its source would."""


class Behaviour:
    """What a node does besides AODV. Every node gets its own instance, so `self` may hold state.

    Annotated class attributes are the settings that a scenario may change. A subclass defines any
    of `run` and the hooks `on_...`.
    """

    name: ClassVar[str]
    """What scenarios call it. The default is the class name in snake case."""

    def __init_subclass__(cls) -> None:
        cls.name = cls.__dict__.get("name", snake_case(cls.__name__)).lower()

    def __init__(self, **settings: Any) -> None:
        self.__dict__.update(self.resolve(settings))

    @classmethod
    def resolve(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Every setting's validated value, with defaults for those not given."""
        check_hook_names(cls, HOOKS)
        return checked_options(settings_model(cls, "name", "search_space", "least_attackers"), cls.name, settings)

    @classmethod
    def defines(cls, method: str) -> bool:
        """Whether the subclass overrides `method`. A network calls only the hooks that exist."""
        return getattr(cls, method) is not getattr(Behaviour, method)

    def run(self, node: Node) -> Generator[simpy.Event, Any]:
        """A SimPy process for what the node starts by itself. It begins anew after each pause."""
        yield from ()

    def on_route_request(self, node: Node, request: RouteRequest) -> Verdict | RouteRequest | None:
        """Called once for each request of another node, before AODV sees its first copy."""

    def on_route_reply(self, node: Node, reply: RouteReply) -> Verdict | RouteReply | None:
        """Called for each reply that is sent to this node, to keep or to pass on. HELLOs are not shown."""

    def on_route_error(self, node: Node, error: RouteError) -> Verdict | RouteError | None:
        """Called for each route error that this node receives."""

    def on_data(self, node: Node, packet: DataPacket) -> Verdict | None:
        """Called for each data packet that this node is asked to relay."""
