"""Running jobs in this process, in local worker processes, or on a Dask cluster."""

import itertools
import logging
import os
import signal
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ...core import InputError
from ...core.errors import OUT_OF_MEMORY

MOST_NAMED = 200
PATIENCE_S = 60
"""How long a cluster may have no worker, or give no answer."""
POLL_S = 0.1
KEPT = "the finished runs and trainings are kept, and the same command goes on from there"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
NO_LEAK_CHECK = {"LOKY_MAX_MEMORY_LEAK_SIZE": str(2**62)}  # loky would take a loaded dataset for a leak
RETURN_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**23), "MALLOC_TRIM_THRESHOLD_": str(2**26)}
"""glibc would keep the space of freed arrays of up to 32 MB, such as the columns of a large swarm's links."""


@dataclass(frozen=True)
class Failure:
    cause: str
    traceback: str = ""
    """Empty if the user's input was at fault, or the process died."""


class JobsFailed(InputError):
    """Some jobs failed. The others' results were kept."""

    def __init__(self, what: str, failures: dict[str, Failure]) -> None:
        names: dict[str, list[str]] = {}
        for name, failure in sorted(failures.items()):
            names.setdefault(failure.cause, []).append(name)
        lines = [f"{len(failures)} of the {what} failed; the finished ones are kept, and the same command retries"]
        lines += [
            f"  {', '.join(jobs[:MOST_NAMED])}{' ...' * (len(jobs) > MOST_NAMED)}: {cause}"
            for cause, jobs in names.items()
        ]
        first = next((failure.traceback for failure in failures.values() if failure.traceback), "")
        super().__init__("\n".join([*lines, first]).rstrip())
        self.failures = failures


def attempt[Job, Result](function: Callable[[Job], Result], job: Job) -> Result | Failure:
    try:
        return function(job)
    except InputError as error:
        return Failure(str(error))
    except MemoryError:
        return Failure(OUT_OF_MEMORY)
    except (Exception, SystemExit) as error:
        # SimPy re-raises a copy of a process's exception; the original has the user's frames.
        original = error.__cause__ if type(error.__cause__) is type(error) else error
        return Failure(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(original)))


class Workers(ABC):
    size = 1

    @abstractmethod
    def map[Job, Result](
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Iterator[tuple[Job, Result | Failure]]:
        """Results as they finish. Only a few jobs are under way at once, so memory stays flat."""

    def call[Job, Result](self, function: Callable[[Job], Result], job: Job) -> Result | Failure:
        return next(self.map(function, [job]))[1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027
        """Stop at once, whatever is under way."""


class ThisProcess(Workers):
    def map[Job, Result](
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Iterator[tuple[Job, Result | Failure]]:
        return ((job, attempt(function, job)) for job in jobs)


class LocalProcesses(Workers):
    """One executor per process, so that a crash takes only its own job, which is tried once more."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._executors: dict[int, Any] = {}

    def map[Job, Result](
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Iterator[tuple[Job, Result | Failure]]:
        waiting, running = iter(jobs), {}

        def start(slot: int, job: Job, is_retry: bool = False) -> None:
            try:
                future = self._executor(slot).submit(attempt, function, job)
            except BrokenExecutor:  # its process died while idle, which is no fault of this job's
                self._executors.pop(slot).shutdown(kill_workers=True)
                future = self._executor(slot).submit(attempt, function, job)
            running[future] = (slot, job, is_retry)

        for slot, job in zip(range(self.size), waiting, strict=False):
            start(slot, job)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, job, is_retry = running.pop(future)
                try:
                    result = future.result()
                except BrokenExecutor as error:
                    self._executors.pop(slot).shutdown(kill_workers=True)
                    if not is_retry:
                        start(slot, job, is_retry=True)
                        continue
                    codes = str(error).partition("{")[2].partition("}")[0]
                    result = Failure(f"its worker process died twice ({codes or 'no exit code'})")
                for following in itertools.islice(waiting, 1):
                    start(slot, following)
                yield job, result

    def _executor(self, slot: int) -> Any:
        from loky import ProcessPoolExecutor

        if slot not in self._executors:
            self._executors[slot] = ProcessPoolExecutor(
                1, initializer=_become_worker, initargs=(os.getpid(),), env=ONE_THREAD | NO_LEAK_CHECK | RETURN_MEMORY
            )
        return self._executors[slot]

    def __exit__(self, *_: object) -> None:
        while self._executors:
            self._executors.popitem()[1].shutdown(kill_workers=True)


def _become_worker(parent: int) -> None:
    def die_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=die_with_parent, daemon=True).start()


def _is_no_abandoned_fetch(record: logging.LogRecord) -> bool:
    """When we stop waiting for a result that was lost with its worker, Dask leaves behind a task that raises this."""
    return not (record.exc_info and type(record.exc_info[1]).__name__ == "AllExit")


class Cluster(Workers):
    """Results come back over Dask's connection, so the machines share no disk."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError('--scheduler needs Dask; install it with: pip install ".[cluster]"') from None
        logging.getLogger("asyncio").addFilter(_is_no_abandoned_fetch)
        try:
            self._client = Client(address, timeout="10s", set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._address, self._parcels = address, list[str]()
        try:
            self.size = self._wait_for_threads()
        except BaseException:
            self.__exit__()
            raise

    def share(self, folder: Path, files: Iterable[Path]) -> str:
        """Give each worker a copy of these files of `folder` until this is closed, and return its name."""
        from .worker_copies import new_copy_name, parcels

        copy = new_copy_name()
        for parcel in parcels(copy, folder, files):
            self._parcels.append(parcel.name)
            try:
                self._client.register_plugin(parcel)
            except Exception as error:
                self._wait_for_threads()  # names the cause, if that is a lost scheduler
                raise InputError(f"cannot give the workers a copy of {folder}: {error}") from None
        return copy

    def _lost(self) -> InputError:
        return InputError(f"lost the Dask scheduler at {self._address}; {KEPT}")

    def _wait_for_threads(self) -> int:
        """How many jobs the workers can run at once. If there are none, others get some time to join."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            if self._client.status != "running":
                raise self._lost()
            try:
                threads: Any = self._client.nthreads(callback_timeout=PATIENCE_S)
            except OSError, AttributeError:  # the client drops its scheduler as it closes
                raise self._lost() from None
            if threads:
                return sum(threads.values())
            if time.monotonic() > deadline:
                raise InputError(
                    f"the scheduler has had no workers for {PATIENCE_S} s; {KEPT}. "
                    f"Start some with: dask worker {self._address}"
                )
            time.sleep(POLL_S)

    def map[Job, Result](
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Iterator[tuple[Job, Result | Failure]]:
        waiting, running = deque(jobs), {}
        # Polled, because Dask itself waits without end for a job that no worker is left to run.
        while waiting or running:
            for _ in range(min(len(waiting), 2 * self._wait_for_threads() - len(running))):
                job = waiting.popleft()
                try:
                    running[self._client.submit(attempt, function, job, pure=False)] = job
                except Exception:
                    self._wait_for_threads()  # names the cause, if that is a lost scheduler
                    raise
            finished = [future for future in running if future.done()]
            for future in finished:
                try:
                    result = future.result(timeout=PATIENCE_S)
                except TimeoutError:  # its worker went with the result, so it runs again
                    break
                except Exception as error:  # `attempt` raises nothing, so this is the cluster's own trouble
                    self._wait_for_threads()
                    result = Failure(f"{type(error).__name__}: {error}")
                yield running.pop(future), result
            if not finished:
                time.sleep(POLL_S)

    def __exit__(self, *_: object) -> None:
        # A client that is closed while it looks for a lost scheduler logs a traceback.
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True
        try:
            for parcel in self._parcels if self._client.status == "running" else ():
                with suppress(Exception):  # it never arrived, or the cluster is gone
                    self._client.unregister_worker_plugin(parcel)
            with suppress(OSError):
                self._client.close()
        finally:
            log.disabled = was_disabled


def core_count(jobs: int | None) -> int:
    """`jobs`, or else the cores that this process may use."""
    from loky import cpu_count

    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    return jobs or cpu_count()
