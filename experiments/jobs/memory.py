"""How much memory a job may have, and how much its flights need."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from ...core import InputError
from ...topologies import Scenario
from ...topologies.connectivity import expected_neighbours

ENGINE_BYTES, PAIR_BYTES, ROW_BYTES, LINK_BYTES = 280e6, 250, 300, 200
LINKS_PER_NEIGHBOUR = 1.1


def memory_limit() -> float:
    """In bytes: the machine's, or less under a container's limit or `ulimit -v`."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    with suppress(AttributeError):  # only Linux enforces it
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def processes_that_fit(wanted: int, needed: float, what: str, remedy: str) -> int:
    """How many processes of `needed` bytes to start. A job for which even one is too many is refused."""
    if needed > (limit := memory_limit()):
        raise InputError(f"{what} needs about {gigabytes(needed)} of memory, and there is {gigabytes(limit)}; {remedy}")
    return min(wanted, int(limit // needed))


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


def rows_of(scenario: Scenario) -> int:
    """Of one run."""
    return scenario.nodes * int(scenario.duration / scenario.window + 1e-9)


def links_per_row(scenario: Scenario) -> float:
    return min(LINKS_PER_NEIGHBOUR * expected_neighbours(scenario), scenario.uavs)


def flight_bytes(scenarios: Iterable[Scenario]) -> float:
    """What a process needs to fly the largest of these."""
    largest = max(scenarios, key=lambda own: own.nodes * rows_of(own))
    per_row = ROW_BYTES + LINK_BYTES * links_per_row(largest)
    return ENGINE_BYTES + PAIR_BYTES * largest.nodes**2 + per_row * rows_of(largest)


def flights_at_once(wanted: int, scenarios: Iterable[Scenario]) -> int:
    remedy = "lower `duration` or `uavs`, or raise `window`"
    return processes_that_fit(wanted, flight_bytes(scenarios), "flying one run", remedy)
