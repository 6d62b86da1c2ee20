import os
import socket
import subprocess
import sys
from contextlib import nullcontext
from unittest import mock

# Before Numba is imported, here or in a worker: the kernel checks no bounds otherwise.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings
from support import SMALL, needs_ns3

from fanetlab.core.files import write_atomically
from fanetlab.experiments import simulate
from fanetlab.experiments.jobs import generation
from fanetlab.experiments.jobs.workers import LocalProcesses

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def with_figures():
    """Rendering figures takes longer than most tests' experiments. So they are built, but rendered only in this."""
    from fanetlab.experiments.reporting import page

    real, patch = {name: getattr(page, name) for name in ("rendered", "save_figure")}, pytest.MonkeyPatch()
    patch.setattr(page, "rendered", lambda *_: b"")
    patch.setattr(page, "save_figure", lambda _, stem: write_atomically(stem.with_suffix(".pdf"), b""))
    yield lambda: mock.patch.multiple(page, **real)
    patch.undo()


@pytest.fixture(scope="session")
def ns3_worker():
    with LocalProcesses(1) as worker:
        yield worker


@pytest.fixture
def warm_ns3(ns3_worker, monkeypatch):
    """Datasets on ns-3 are flown by the worker that has loaded it already. A new one takes seconds to."""
    usual = generation.workers_for

    def workers_for(engine, *sizes):
        return nullcontext(ns3_worker) if engine == "ns3" else usual(engine, *sizes)

    monkeypatch.setattr(generation, "workers_for", workers_for)


@pytest.fixture(scope="session", params=["simpy", pytest.param("ns3", marks=needs_ns3)])
def fly(request, ns3_worker):
    """`drawn.fly` on each engine. ns-3 stays in a process of its own, away from torch."""
    import drawn

    return drawn.Pilot(request.param, ns3_worker)


@pytest.fixture(scope="session")
def small_dataset(tmp_path_factory):
    return simulate(SMALL, tmp_path_factory.mktemp("small") / "dataset", jobs=1)


@pytest.fixture
def start_cluster(tmp_path):
    """Starts a scheduler and some workers on this machine, and gives the address and their processes."""
    processes = []

    def start(workers):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = str(probe.getsockname()[1])
        address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        worker = [*dask, "worker", address, "--nthreads", "2", "--no-nanny", "--local-directory", ".", *local]
        (tmp_path / "elsewhere").mkdir()
        for command in ([*dask, "scheduler", "--port", port, *local], *[worker] * workers):
            processes.append(subprocess.Popen(command, cwd=tmp_path / "elsewhere", stderr=subprocess.DEVNULL))
        return address, processes

    yield start
    for process in processes:
        process.kill()
        process.wait()
