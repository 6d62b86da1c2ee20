"""Datasets grow, resume and survive faults, locally and on a cluster."""

import errno
import logging
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest
import yaml
from distributed.client import AllExit
from support import COMMAND, TINY, assert_refused, assert_same_tables, contents, fanetlab, needs_ns3

from fanetlab.attacks import Attack, InputError
from fanetlab.collectors import Dataset
from fanetlab.collectors.dataset.writer import DatasetWriter
from fanetlab.core.files import sole_writer
from fanetlab.experiments import freeze, simulate
from fanetlab.experiments.jobs import generation, workers

# An attack that does nothing to the swarm, and to its process whatever the file beside it says.
SABOTEUR = """
import os, signal, time
from pathlib import Path
from fanetlab.attacks import Attack

class Saboteur(Attack):
    def run(self, node):
        orders = Path(__file__).with_name("orders")
        order = orders.read_text() if orders.exists() else ""
        if order == "die once":
            orders.unlink()
        if order.startswith("die"):
            os.kill(os.getpid(), signal.SIGKILL)
        if order == "raise":
            raise RuntimeError("sabotage")
        if order == "hang":
            orders.with_name(f"{os.getpid()}.hanging").touch()
            time.sleep(100)
        yield node.wait(1)
"""


@pytest.fixture
def job(tmp_path):
    """A scenario file with the saboteur among its attacks."""
    (tmp_path / "saboteur.py").write_text(SABOTEUR)
    scenario = TINY | {"topologies": 3, "attacks": ["blackhole", "saboteur"], "plugins": "saboteur.py"}
    (tmp_path / "job.yaml").write_text(yaml.dump(scenario))
    return tmp_path / "job.yaml"


def assert_finishes_as_if_undisturbed(job, folder):
    (job.parent / "orders").unlink(missing_ok=True)
    simulate(job, folder, jobs=1)
    assert_same_tables(folder, simulate(job, job.parent / "undisturbed", jobs=1).folder)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("engine", ["simpy", pytest.param("ns3", marks=needs_ns3)])
def test_same_tables_whatever_the_jobs(tmp_path, engine):
    for jobs in (1, 2):
        simulate(TINY, tmp_path / str(jobs), engine=engine, jobs=jobs)
    assert_same_tables(tmp_path / "1", tmp_path / "2")
    flights = simulate(TINY, tmp_path / "simpy", jobs=1).runs.fingerprint
    assert Dataset(tmp_path / "1").runs.fingerprint.equals(flights)


def test_growing_flies_only_what_is_missing(tmp_path):
    small = TINY | {"attacks": "flooding", "sweep": {"mobility.speed": [20]}}
    large = TINY | {"topologies": 3, "attacker_ratios": [0.125, 0.25], "sweep": {"mobility.speed": [20, 60]}}
    simulate(small, tmp_path / "grown", jobs=1)
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / "grown").rglob("*.parquet")}
    grown = simulate(large, tmp_path / "grown", jobs=1)
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert grown.windows.groupby("mobility.speed").run.nunique().to_dict() == {20: 15, 60: 15}
    assert_same_tables(grown.folder, simulate(large, tmp_path / "whole", jobs=1).folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"radio.range": 2900}, "radio.range is 3000.0 there and 2900.0 here"),
        ({"topologies": 1}, "topologies is 2 there"),
        ({"attacker_ratios": 0.125}, "attacker_ratios has 0.25 there"),
        ({"attacks.flooding.burst": 3}, "attacks has"),
        ({"sweep.seed": [1, 2]}, "swept keys"),
    ],
)
def test_another_scenario_is_refused_and_changes_nothing(tmp_path, changes, message):
    simulate(TINY, tmp_path, jobs=1)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        simulate(TINY, tmp_path, jobs=1, changes=changes)
    assert contents(tmp_path) == before


def test_changed_code_is_never_mixed_in(job, tmp_path, monkeypatch):
    simulate(job, tmp_path / "d", jobs=1)
    with monkeypatch.context() as patch:
        patch.setattr(generation, "simulator_digest", lambda engine: "edited")
        with pytest.raises(InputError, match="other code"):
            simulate(job, tmp_path / "d", jobs=1, changes={"topologies": 4})
    (tmp_path / "saboteur.py").write_text(SABOTEUR.replace("wait(1)", "wait(2)"))
    with pytest.raises(InputError, match="the attack 'saboteur' changed"):
        simulate(job, tmp_path / "d", jobs=1, changes={"topologies": 4})
    freeze(tmp_path / "d")
    with pytest.raises(InputError, match="the attack 'saboteur' changed"):
        simulate(job, tmp_path / "d", jobs=1)
    assert str(tmp_path) not in (tmp_path / "d" / "manifest.json").read_text()


def test_second_writer_and_foreign_folder_are_refused(job, tmp_path):
    with sole_writer(tmp_path / "d"):
        assert_refused(fanetlab("simulate", job, "-o", tmp_path / "d"), "another fanetlab process")
    assert not list((tmp_path / "d").glob("[!.]*"))
    with pytest.raises(InputError, match="holds other files"):
        simulate(job, tmp_path)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopped_job_resumes(job, tmp_path, stop):
    (tmp_path / "orders").write_text("hang")
    command = [*COMMAND, "simulate", job, "-o", tmp_path / "d", "--jobs", "2"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        wait_until(lambda: len(list(tmp_path.glob("*.hanging"))) == 2)
        workers = [psutil.Process(int(file.stem)) for file in tmp_path.glob("*.hanging")]
        # Ctrl-C reaches the whole group; a kill reaches only the parent.
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode != 0
    wait_until(lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers), 10)
    finished = set(pd.read_parquet(tmp_path / "d" / "runs").run)
    assert 0 < len(finished) < 9
    assert finished <= set(pd.read_parquet(tmp_path / "d" / "windows").run)
    assert_finishes_as_if_undisturbed(job, tmp_path / "d")


def test_worker_that_crashes_once_costs_nothing(job, tmp_path):
    (tmp_path / "orders").write_text("die once")
    assert len(simulate(job, tmp_path / "d", jobs=2).runs) == 9
    assert not (tmp_path / "orders").exists()
    assert_finishes_as_if_undisturbed(job, tmp_path / "d")


@pytest.mark.parametrize(
    ("order", "causes"),
    [("die", ["died twice", "SIGKILL"]), ("raise", ["RuntimeError: sabotage", "saboteur.py"])],
)
def test_failed_run_is_named_with_its_cause(job, tmp_path, order, causes):
    (tmp_path / "orders").write_text(order)
    result = fanetlab("simulate", job, "-o", tmp_path / "d", "--jobs", "2", "--set", "topologies=1")
    assert result.returncode == 1
    assert all(word in result.stderr for word in ["t0000-saboteur-0.25", *causes])
    assert len(pd.read_parquet(tmp_path / "d" / "runs")) == 2
    assert_finishes_as_if_undisturbed(job, tmp_path / "d")


@pytest.mark.parametrize("files_that_fit", [0, 7, 8])
def test_full_disk_loses_no_finished_run(job, tmp_path, monkeypatch, files_that_fit):
    room = iter(range(files_that_fit))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(InputError, match="No space left"):
            simulate(job, tmp_path / "d", jobs=1)
    assert not list((tmp_path / "d").rglob("*.partial"))
    if files_that_fit:
        assert pd.read_parquet(tmp_path / "d" / "runs").run.tolist() == ["t0000-clean"]
    assert_finishes_as_if_undisturbed(job, tmp_path / "d")


def test_cluster_gives_the_local_tables_though_a_worker_is_killed(job, tmp_path, start_cluster):
    address, cluster = start_cluster(workers=2)
    (tmp_path / "orders").write_text("die once")
    simulate(job, tmp_path / "d", scheduler=address)
    wait_until(lambda: [process.poll() for process in cluster].count(-signal.SIGKILL) == 1, 10)
    assert_finishes_as_if_undisturbed(job, tmp_path / "d")

    class Local(Attack):  # no worker can import this
        def run(self, node):
            node.send_route_error([1])

    local = simulate(TINY | {"attacks": [Local]}, tmp_path / "local", scheduler=address)
    assert local.runs.forged_errors.tolist() == [0, 4, 0, 4]


@pytest.mark.parametrize(("victim", "message"), [(0, "lost the Dask scheduler"), (1, "has had no workers")])
def test_job_ends_when_its_cluster_is_gone(job, tmp_path, start_cluster, monkeypatch, caplog, victim, message):
    address, cluster = start_cluster(workers=1)
    add = DatasetWriter.add

    def add_and_kill(*given):
        add(*given)
        monkeypatch.setattr(workers, "PATIENCE_S", 1)
        cluster[victim].kill()

    with monkeypatch.context() as patch:
        patch.setattr(logging.getLogger("distributed.client"), "handlers", [caplog.handler])
        patch.setattr(DatasetWriter, "add", add_and_kill)
        with pytest.raises(InputError, match=f"{message}.*finished runs and trainings are kept"):
            simulate(job, tmp_path / "d", scheduler=address)
    logging.getLogger("asyncio").error("only now and then does Dask leave this behind", exc_info=AllExit())
    assert "Traceback" not in caplog.text
    assert len(pd.read_parquet(tmp_path / "d" / "runs")) >= 1
    assert_finishes_as_if_undisturbed(job, tmp_path / "d")


def test_local_worker_that_is_killed_while_idle_is_replaced():
    with workers.LocalProcesses(1) as worker:
        first = worker.call(lambda _: os.getpid(), None)
        os.kill(first, signal.SIGKILL)
        wait_until(lambda: not psutil.pid_exists(first))
        assert worker.call(abs, -3) == 3


def test_local_worker_that_holds_much_memory_is_kept():
    def hold(size):
        sys.__dict__.setdefault("held", []).append(b"x" * size)
        time.sleep(1.1 if size else 0)  # loky looks at most once a second
        return os.getpid()

    with workers.LocalProcesses(1) as worker:
        assert len({worker.call(hold, size) for size in (0, 400_000_000, 0)}) == 1


def test_attack_that_never_acts_is_named(job, tmp_path, capsys):
    changes = {"attacks": ["flooding", "saboteur"]}
    for _ in ("flown", "already there"):
        simulate(job, tmp_path / "d", jobs=1, changes=changes)
        said = capsys.readouterr().err
        assert "no attacker acted in 3 of the 3 runs of the attack 'saboteur'" in said
        assert "flooding" not in said
