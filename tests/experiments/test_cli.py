import json
import os
import subprocess
import sys

import pandas as pd
import pytest
import yaml
from support import SMALL, TINY, assert_refused, fanetlab, needs_ns3

WITHOUT_NS3 = "import sys; sys.modules['ns3'] = None"


@pytest.fixture
def without_ns3(tmp_path):
    """An environment in which no process finds ns-3."""
    (tmp_path / "hide").mkdir()
    (tmp_path / "hide" / "sitecustomize.py").write_text(WITHOUT_NS3)
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "hide"), os.environ.get("PYTHONPATH", "")])}


def write(path, content):
    path.write_text(yaml.dump(content))
    return path


@pytest.mark.parametrize(
    ("command", "content", "message"),
    [
        ("simulate", {"durration": 60}, "did you mean 'duration'"),
        ("simulate", {"attacker_ratios": [1.5]}, "(got 1.5)"),
        ("run", {"scenario": {"attacker_ratios": [0.9]}}, "only 32 are eligible"),
        ("run", {"scenario": {"radio": {"range": 250}}}, "would connect"),
        ("run", {"scenario": TINY, "detectors": ["centrl"]}, "did you mean 'central'"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, command, content, message):
    result = fanetlab(command, write(tmp_path / "in.yaml", content), "-o", tmp_path / "out")
    assert_refused(result, message)
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_without_ns3_auto_falls_back_and_ns3_says_how_to_install(tmp_path, without_ns3):
    scenario = write(tmp_path / "s.yaml", TINY | {"engine": "auto", "topologies": 1})
    refused = fanetlab("simulate", scenario, "-o", tmp_path / "d", "--engine", "ns3", env=without_ns3)
    assert_refused(refused, 'pip install ".[ns3]"', "fanetlab install-ns3", "x86-64 Linux")
    assert not (tmp_path / "d").exists()
    result = fanetlab("simulate", scenario, "-o", tmp_path / "d", env=without_ns3)
    assert "fell back to simpy, because ns-3 is not installed" in result.stderr
    assert json.loads((tmp_path / "d" / "manifest.json").read_text())["engine"] == "simpy"
    assert "not installed" in fanetlab("doctor", env=without_ns3).stdout


@needs_ns3
def test_ns3_that_loads_but_cannot_fly_is_noticed(tmp_path):
    """A header for AMD's Piledriver, whose XOP instructions no later processor has."""
    environment = os.environ | {"CLING_STANDARD_PCH": str(tmp_path / "other.pch")}
    build = [sys.executable, "-c", "import cppyy_backend.loader as loader; loader.ensure_precompiled_header()"]
    subprocess.run(build, env=environment | {"EXTRA_CLING_ARGS": "-O2 -march=bdver2"}, check=True)
    report = fanetlab("doctor", env=environment).stdout
    assert "does not work" in report
    assert "CLING_REBUILD_PCH=1" in report
    assert "takes simpy" in report


@needs_ns3
def test_auto_takes_ns3_where_it_loads(tmp_path):
    scenario = write(tmp_path / "s.yaml", TINY | {"engine": "auto", "topologies": 1, "attacks": []})
    assert "1 runs on ns3" in fanetlab("simulate", scenario, "-o", tmp_path / "d").stdout


@pytest.mark.parametrize("arguments", [["--help"], ["check", "quickstart"], ["check", "swarm50"]])
def test_help_and_check_import_neither_torch_nor_ns3(arguments):
    program = (
        "import atexit, sys; atexit.register(lambda: print('loaded:', {'torch', 'cppyy'} & set(sys.modules)));"
        "from fanetlab.experiments.cli import main; main()"
    )
    result = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=True)
    assert "loaded: set()" in result.stdout
    assert "--help" in arguments or "time on simpy" in result.stdout


def test_run_then_train_evaluate_and_predict(tmp_path):
    experiment = write(tmp_path / "e.yaml", {"scenario": SMALL, "detectors": [{"type": "central", "epochs": 3}]})
    result = fanetlab("run", experiment, "-o", tmp_path / "out", "--set", "evaluation.folds=2", "--set", "seed=4")
    assert result.returncode == 0, result.stderr
    assert "on unseen topologies" in result.stdout
    results = pd.read_csv(tmp_path / "out" / "results.csv")
    tidy = "detector task level split attack attacker_ratio metric value ci_low ci_high"
    assert list(results)[:10] == tidy.split()
    accuracy = results.query("metric == 'accuracy'").set_index(["detector", "attack"]).value
    assert accuracy["majority"].tolist() == pytest.approx([0.5] * 10)
    assert accuracy["central"]["flooding"].min() > 0.7

    dataset, model = tmp_path / "out" / "dataset", tmp_path / "model"
    assert fanetlab("train", dataset, "-d", "decision_tree", "--set", "max_depth=5", "-o", model).returncode == 0
    assert_refused(fanetlab("evaluate", model, dataset), "trained on every flight")
    metrics = json.loads(fanetlab("evaluate", model, "--fresh", 2, "--json").stdout)
    assert metrics["swarm_accuracy"] > metrics["majority_accuracy"] + 0.15
    assert fanetlab("predict", model, dataset, "-o", tmp_path / "p.csv").returncode == 0
    predicted, windows = pd.read_csv(tmp_path / "p.csv"), pd.read_parquet(dataset / "windows")
    assert (predicted[["run", "node", "time"]] == windows[["run", "node", "time"]]).all(axis=None)
    assert predicted.score[windows.attack == "flooding"].mean() > predicted.score[windows.attack == "none"].mean() + 0.3
