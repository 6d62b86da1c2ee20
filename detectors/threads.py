"""Keeping the numerical libraries to one thread."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _pools(modules: int) -> ThreadpoolController:
    """Finding them is slow, and a new one comes only with a new module."""
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """OpenMP's threads spin while they wait, which multiplies the CPU time on busy cores. The caller's return after."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):  # it keeps a count of its own, and passes that on to its MKL
            stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(_pools(len(sys.modules)).limit(limits=1))
        yield
