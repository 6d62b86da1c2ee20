"""What the checkers of attacks and collectors share."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import cloudpickle

from ...core.plugins.loading import FILE_MODULE_PREFIX
from ..jobs.workers import Failure, LocalProcesses, ThisProcess


def check_on_engines(
    cls: Any, settings: dict[str, Any], engines: Iterable[str], find_fault: Callable[[Any, dict[str, Any], str], str]
) -> None:
    """Raise `AssertionError` if `find_fault(cls, settings, engine)` fails or says anything."""
    cls(**settings)
    if cls.__module__.startswith(FILE_MODULE_PREFIX):  # no worker could import it by that name
        cloudpickle.register_pickle_by_value(sys.modules[cls.__module__])
    for engine in engines:
        with LocalProcesses(1) if engine == "ns3" else ThisProcess() as worker:
            fault = worker.call(partial(find_fault, cls, settings), engine)
        if fault:
            reason = fault.traceback or fault.cause if isinstance(fault, Failure) else fault
            raise AssertionError(f"{cls.name} fails its check on {engine}: {reason}")
