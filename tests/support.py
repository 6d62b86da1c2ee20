"""Shared by the tests."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-c", "from fanetlab.experiments.cli import main; main()"]
TABLES = ("windows", "links", "runs", "topologies", "reach")

# In CI a missing ns-3 must fail, not skip.
needs_ns3 = pytest.mark.skipif(not importlib.util.find_spec("ns3") and not os.environ.get("CI"), reason="no ns-3")

SMALL = {
    "engine": "simpy",
    "uavs": 16,
    "area": [6000, 6000, 300],
    "traffic": {"connections": 4, "to_ground": 1},
    "topologies": 5,
    "duration": 120,
    "warmup": 10,
    "attacks": ["blackhole", "flooding"],
    "attacker_ratios": [0.125, 0.25],
}
TINY = SMALL | {"topologies": 2, "duration": 20, "attacker_ratios": [0.25]}

# Every built-in detector, made quick.
QUICK_OPTIONS = {
    "sentinel": {"trees": 10},
    "central": {"epochs": 2},
    "local": {"epochs": 1, "shots": 10},
    "fl": {"rounds": 2, "batch_size": 20},
    "fsfl": {"shots": 10, "rounds": 3},
    "difs_cnn": {
        "model": {"filters": [8], "dense": [16]},
        "epochs": 2,
        "retrain_epochs": 1,
        "batch_size": 128,
        "attribution": "integrated_gradients",
    },
    "wv_cnn": {"epochs": 1},
    "cnn_lstm": {"model": {"filters": 4, "units": [8]}, "epochs": 1, "steps": 3},
    "autoencoder": {"epochs": 2},
    "random_forest": {"n_estimators": 10},
    "gradient_boosting": {"max_iter": 20},
    "mlp": {"max_iter": 10},
}


def swarm_problem(datasets, task, **options):
    from fanetlab.detectors.tasks.catalogue import task_named

    return task_named(task).on_flights(datasets, **options)


def fanetlab(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options)


def assert_refused(result, *words):
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    for word in words:
        assert word in result.stderr


def assert_same_tables(folder, other):
    for name in TABLES:
        pd.testing.assert_frame_equal(pd.read_parquet(folder / name), pd.read_parquet(other / name))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
