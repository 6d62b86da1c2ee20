"""The base class of all collectors."""

from collections.abc import Mapping, MutableMapping, MutableSequence, MutableSet
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np

from ...core import InputError, checked_options, snake_case
from ...core.settings import settings_model
from .features import Feature
from .meter import Meter, Swarm
from .node_by_node import NodeByNode
from .window import Window


class Collector:
    """Adds columns to `windows`. Every node gets its own instance, so `self` may hold state until the node reboots.

    Annotated class attributes are the settings that a scenario may change.
    """

    name: ClassVar[str]
    """What scenarios call it. The default is the class name in snake case."""
    columns: Mapping[str, str] = {}
    """Each column's name and meaning. It may be a property that depends on the settings."""

    def __init_subclass__(cls) -> None:
        cls.name = cls.__dict__.get("name", snake_case(cls.__name__)).lower()

    def __init__(self, **settings: Any) -> None:
        # A list or dict on the class would carry one node's knowledge to the others, and into the next run.
        for name in dir(type(self)):
            value = getattr(type(self), name, None)
            if isinstance(value, MutableMapping | MutableSequence | MutableSet | np.ndarray) and name[:2] != "__":
                setattr(self, name, deepcopy(value))
        self.__dict__.update(self.resolve(settings))

    @classmethod
    def resolve(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Every setting's validated value, with defaults for those not given."""
        return checked_options(settings_model(cls, "name", "columns"), cls.name, settings)

    def measure(self, window: Window) -> Mapping[str, float]:
        """A finite number for each column. Called at the end of each window, unless the node is down then."""
        raise NotImplementedError

    def _described(self) -> tuple[Feature, ...]:
        columns = self.columns
        if not (columns and isinstance(columns, Mapping) and all(isinstance(t, str) for t in columns.values())):
            raise InputError(f'the collector {self.name!r} needs `columns = {{"name": "meaning"}}` (got {columns!r})')
        if type(self).measure is Collector.measure:
            raise InputError(f"the collector {self.name!r} needs a method `measure(self, window)`")
        return tuple(Feature(name, self.name, "", meaning, integer=False) for name, meaning in columns.items())

    def _for_swarm(self, swarm: Swarm) -> Meter:
        """The built-in groups override this and `_described`, to measure all nodes in one quick step."""
        return NodeByNode(self, swarm)
