"""Keeping the numerical libraries to one thread."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def one_thread() -> Iterator[None]:
    """OpenMP's threads spin while they wait, which multiplies the CPU time on busy cores. The caller's return after."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):  # it keeps a count of its own, and passes that on to its MKL
            stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(threadpool_limits(1))
        yield
