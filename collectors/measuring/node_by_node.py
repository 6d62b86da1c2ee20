"""Running a user's collector: each node's own instance is shown that node's window, and its answer is checked."""

import reprlib
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from numbers import Real
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from ...core import InputError, unknown_name
from .meter import Meter, Snapshot, Swarm
from .observations import DATA, HELLO, NOBODY, RREP, RREQ, SECOND, VALID, has_signal
from .radio_totals import RadioTotals
from .window import Action, Kind, Packet, RadioReading, Route, Window

LARGEST: Any = float(np.finfo(np.float32).max)
_ACTIONS, _KINDS = (np.array(list(names), object) for names in (Action, Kind))


class Measures(Protocol):
    """What is needed of a `Collector`, whose module imports this one."""

    name: ClassVar[str]

    @property
    def columns(self) -> Mapping[str, str]: ...

    def measure(self, window: Window) -> Mapping[str, float]: ...


class NodeByNode(Meter):
    def __init__(self, prototype: Measures, swarm: Swarm) -> None:
        self._prototype, self._swarm, self._names = prototype, swarm, tuple(prototype.columns)
        self.values = np.zeros((len(swarm.window_ends), swarm.nodes), [(name, "f4") for name in self._names])
        self._logs: list[NDArray[Any]] = []
        self._radios = RadioTotals(swarm)
        self._instances: dict[int, Measures] = {}
        # The network numbers data packets across the swarm, so its ids would tell how much the others send.
        self._ids: list[dict[int, int]] = [{} for _ in range(swarm.nodes)]

    def observe(self, snapshot: Snapshot) -> None:
        self._logs.append(self._swarm.while_up(snapshot.log).copy())
        self._radios.add(snapshot)

    def close_window(self, window: int, snapshot: Snapshot) -> None:
        swarm, log, self._logs = self._swarm, np.concatenate(self._logs), []
        start, end = swarm.window_ends[window - 1] if window else 0.0, swarm.window_ends[window]
        radios = self._radios.close_window()
        log = log[np.argsort(log["node"], kind="stable")]
        for node, own in enumerate(np.split(log, np.searchsorted(log["node"], range(1, swarm.nodes)))):
            if swarm.is_down is not None and swarm.is_down[int(start) : int(end) + 1, node].any():
                self._instances.pop(node, None)
                self._ids[node].clear()
                if swarm.is_down[int(end), node]:
                    continue
            if node not in self._instances:
                with blaming(self._prototype.name):
                    self._instances[node] = deepcopy(self._prototype)
            radio = RadioReading(**{name: column.item(node) for name, column in radios.items()})
            shown = Window(node, start, end, _packets(own, self._ids[node]), *_tables(snapshot, node), radio)
            self.values[window, node] = measured(self._instances[node], shown, self._names)


def measured(collector: Measures, window: Window, names: tuple[str, ...]) -> tuple[float, ...]:
    """Its answer, in the order of `names`. No message names the node or the time, so that all runs fail as one."""
    with blaming(collector.name):
        answer = collector.measure(window)
    if problem := _problem(answer, names):
        raise InputError(f"the collector {collector.name!r} {problem}")
    return tuple(float(answer[name]) for name in names)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn an exception in a collector's own code into a message that says where."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        frames = [
            (frame.f_code.co_filename, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").partition(".")[0] != "fanetlab"
        ]
        where = [f" at line {line} of {file}" for file, line in frames if file == frames[0][0]][-1:]
        raise InputError(f"the collector {name!r} failed{''.join(where)}: {type(error).__name__}: {error}") from error


def _problem(answer: Any, names: tuple[str, ...]) -> str:
    if not isinstance(answer, Mapping):
        return f"must return a number for each of its columns, as a dict (got {reprlib.repr(answer)})"
    for name in answer:
        if name not in names:
            return f"returned the {unknown_name('column', name, names)}"
    for name in names:
        if name not in answer:
            return f"returned no value for its column {name!r}"
        value = answer[name]
        if not isinstance(value, Real | np.bool_):
            return f"returned {type(value).__name__} for {name!r}, which must be a number"
        if not -LARGEST <= value <= LARGEST:
            return f"returned {value!s:.30} for {name!r}; give a finite number, even if the node heard nothing"
    return ""


def _packets(log: NDArray[Any], ids: dict[int, int]) -> tuple[Packet, ...]:
    kind = log["kind"]
    is_data, is_routing = kind == DATA, (kind == RREQ) | (kind == RREP) | (kind == HELLO)
    has_ends = is_data | is_routing

    def only(field: str, where: NDArray[np.bool_]) -> list[Any]:
        return np.where(where, log[field], np.array(None)).tolist()

    fields = (
        (log["time"] / SECOND).tolist(),
        _ACTIONS[log["action"]].tolist(),
        _KINDS[kind].tolist(),
        only("peer", log["peer"] != NOBODY),
        only("origin", has_ends),
        only("destination", has_ends),
        only("sequence", is_routing),
        only("hops", is_routing),
        [number if number is None else ids.setdefault(number, len(ids) + 1) for number in only("sequence", is_data)],
        only("signal", has_signal(log)),
    )
    return tuple(map(Packet._make, zip(*fields, strict=True)))


def _tables(snapshot: Snapshot, node: int) -> tuple[dict[int, Route], frozenset[int]]:
    routes = snapshot.routes[node]
    valid = np.flatnonzero((routes["state"] == VALID) & (routes["expires"] >= snapshot.now_ns))
    found = zip(valid.tolist(), routes[valid][list(Route._fields)].tolist(), strict=True)
    return (
        {to: Route(next_hop, hops, sequence, expires / SECOND) for to, (next_hop, hops, sequence, expires) in found},
        frozenset(np.flatnonzero(snapshot.neighbours[node] >= snapshot.now_ns).tolist()),
    )
