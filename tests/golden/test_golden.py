"""Pins what the engines and the detectors give today, through public names only.

A failure means that a result has changed. If that is intended, see "Golden tests" in docs/architecture.md.
"""

import hashlib
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import SMALL, TABLES, needs_ns3

from fanetlab.experiments import evaluate, import_table, run, simulate, train

HERE = Path(__file__).parent
SWARM = SMALL | {"topologies": 1, "duration": 40, "attacker_ratios": 0.25}
ATTACKS = ["sinkhole", "blackhole", "grayhole", "flooding", "forged_errors"]
PAUSING = {"type": "mixed", "of": ["grayhole", "flooding"], "start": 7, "stop": 33, "on_for": 6, "off_for": 4}
SCENARIOS = {
    "attacks": {"attacks": [*ATTACKS, PAUSING]},
    "further_attacks": {"attacks": ["dropper", "data_flood", "wormhole", "sybil", "jammer", "replay"], "duration": 8},
    "waypoints": {"attacks": [], "mobility": {"model": "random_waypoint", "pause": 3}, "window": 2.5},
    "formation": {"attacks": [], "mobility.model": "formation", "traffic.off_for": 4, "radio.rate_mbps": 2},
    "tracks": {"attacks": [], "mobility": {"model": "file", "scatter": True, "files": str(HERE / "flight.csv")}},
    "busy": {"attacks": [], "duration": 10, "traffic.packets_per_second": 150, "aodv.enable_hello": False},
    "radio": {
        "attacks": [],
        "collectors": ["radio"],
        "radio": {"model": "log_distance", "nakagami_m": 3},
        "duration": 15,
    },
    "mission": {
        "attacks": ["blackhole"],
        "attackers": "any",
        "radio": {"model": "log_distance", "range": 2500, "nakagami_m": 3},
        "traffic": [
            {"name": "up", "flows": "all"},
            {"name": "down", "direction": "from_ground", "flows": 2, "on_for": 4, "off_for": 4},
        ],
        "faults": {"reboots_per_hour": 60, "outage": 6, "losses_per_hour": 15},
        "vary": {"mobility.speed": {"between": [20, 60]}},
    },
}
DETECTORS = {
    "sentinel": {"trees": 15, "suspects": False},
    "sentinel with suspects": {"type": "sentinel", "trees": 15},
    "central": {"epochs": 3},
    "local": {"epochs": 2, "shots": 10},
    "fl": {"rounds": 3, "batch_size": 20, "model": "dnn", "strategy": "fedprox"},
    "fsfl": {"shots": 10, "rounds": 3, "head": "pairwise"},
    "difs_cnn": {"model": "dnn", "epochs": 3, "retrain_epochs": 2, "batch_size": 64, "epsilon": 0.2},
    "wv_cnn": {"epochs": 2},
    "cnn_lstm": {"model": {"filters": 4, "units": [8]}, "epochs": 2, "steps": 3},
    "logistic_regression": {"select": "f_test"},
    "decision_tree": {"max_depth": 6},
}


def assert_as_pinned(file, key, found, tolerance=0.0):
    pinned = json.loads((HERE / file).read_text())
    if os.environ.get("FANETLAB_PIN"):
        (HERE / file).write_text(json.dumps(pinned | {key: found}, indent=1, sort_keys=True) + "\n")
        return
    # A column or metric that is added later changes no earlier result.
    assert {name: found.get(name) for name in pinned[key]} == pytest.approx(pinned[key], abs=tolerance)


def digests(dataset):
    """Of each table's values, column by column."""
    found = {}
    for table in TABLES:
        for name, column in dataset.table(table).items():
            values = (column.round(6) if column.dtype.kind == "f" else column).astype(object).map(_plain).tolist()
            found[f"{table}.{name}"] = hashlib.sha256(json.dumps(values).encode()).hexdigest()[:8]
    return found


def _plain(cell):
    return cell.tolist() if isinstance(cell, np.ndarray) else cell


@pytest.mark.parametrize("name", SCENARIOS)
def test_simpy_tables(name, tmp_path):
    assert_as_pinned("simpy.json", name, digests(simulate(SWARM, tmp_path, jobs=1, changes=SCENARIOS[name])))


@needs_ns3
@pytest.mark.parametrize("name", ["attacks", "further_attacks", "mission"])
def test_ns3_tables(name, tmp_path, warm_ns3):
    changes = {"duration": 20} | SCENARIOS[name]
    assert_as_pinned("ns3.json", name, digests(simulate(SWARM, tmp_path, engine="ns3", jobs=1, changes=changes)))


@pytest.fixture(scope="module")
def other_flights(tmp_path_factory):
    return simulate(SMALL, tmp_path_factory.mktemp("other"), jobs=1, changes={"seed": 9, "topologies": 2})


def overall(results):
    rows = results.query("attack == 'all' and metric in ('accuracy', 'pr_auc', 'f1') and level != 'model'")
    return {f"{row.detector} {row.split} {row.level} {row.metric}": round(row.value, 5) for row in rows.itertuples()}


@pytest.mark.parametrize("name", DETECTORS)
def test_detectors_scores(small_dataset, other_flights, name):
    scores = overall(evaluate(train(small_dataset, {"type": name, **DETECTORS[name]}), other_flights))
    # Processors round differently, and those with bfloat16 train large models in it.
    assert_as_pinned("scores.json", name, scores, 0.03 if name == "cnn_lstm" else 0.003)


@pytest.mark.parametrize("task", ["classify", "self", "locate"])
def test_tasks_scores(small_dataset, other_flights, task):
    scores = overall(evaluate(train(small_dataset, "naive_bayes", task=task), other_flights))
    assert_as_pinned("scores.json", task, scores, 1e-4)


def test_splits_of_flights_and_of_a_table(small_dataset, tmp_path):
    rng = np.random.default_rng(0)
    kind = rng.choice(["normal", "dos", "probe"], 400)
    table = pd.DataFrame({"size": rng.normal(kind == "dos"), "port": rng.choice(["a", "b"], 400), "label": kind})
    table.to_csv(tmp_path / "t.csv", index=False)
    imported = import_table(tmp_path / "t.csv", tmp_path / "table", label="label")
    for name, dataset, splits in (("flights", small_dataset, ["topology", "time"]), ("table", imported, "kfold")):
        experiment = {"dataset": str(dataset.folder), "detectors": "naive_bayes", "evaluation": {"split": splits}}
        assert_as_pinned("scores.json", name, overall(run(experiment, tmp_path / f"on-{name}", jobs=1)), 1e-4)
