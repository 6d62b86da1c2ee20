"""An attack with other nodes' old messages."""

from typing import Annotated, ClassVar

from pydantic import Field

from .attack import Attack, Ranges
from .node import Node
from .packets import RouteRequest


class Replay(Attack):
    """Sends route requests again once the swarm has forgotten them. They flood it anew, and turn the routes to their
    origins towards the attacker."""

    delay: Annotated[float, Field(ge=0.01, le=3600)] = 8.0
    """Seconds for which a request is kept. Within `aodv.path_discovery_time`, nodes ignore it as a duplicate."""
    share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The chance that it keeps a request which no accomplice has kept."""
    search_space: ClassVar[Ranges] = {"delay": (6.0, 60.0), "share": (0.05, 1.0)}

    def on_route_request(self, node: Node, request: RouteRequest) -> None:
        kept = node.shared.setdefault("replayed", set())  # or they would replay each other's replays for ever
        if (request.origin, request.id) not in kept and node.rng.random() < self.share:
            kept.add((request.origin, request.id))
            node.after(self.delay, node.send, request)
