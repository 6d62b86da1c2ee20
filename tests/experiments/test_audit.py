"""The audit checks the experiment that ran, on all that a detector gets."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import SMALL, TINY, swarm_problem

from fanetlab.detectors.evaluation.splits import Split
from fanetlab.experiments import audit, import_table, run, simulate
from fanetlab.experiments.studies.audit.chance_checks import placebo_finding


def test_default_evaluation_is_clear_of_leaks(small_dataset):
    findings = audit(small_dataset).set_index("check")
    assert findings.value["placebo"] == pytest.approx(0.5)
    assert not findings.suspicious[["placebo", "chance level", "shared flights"]].any()


def test_a_flattering_evaluation_is_named_in_the_run_and_in_its_folder(small_dataset, tmp_path):
    evaluation = {"split": "random", "attackers_lie": False}
    run({"dataset": str(small_dataset.folder), "detectors": "naive_bayes", "evaluation": evaluation}, tmp_path, jobs=1)
    for findings in (pd.read_csv(tmp_path / "audit.csv"), audit(tmp_path)):
        assert {"shared flights", "true counters"} <= set(findings.query("suspicious").check)


def test_the_task_decides_which_columns_are_searched(tmp_path):
    floods = simulate(SMALL | {"attacks": "flooding", "duration": 40}, tmp_path, jobs=1)
    best = audit(floods, task="locate").iloc[0]
    assert (best.check, best.value) == ("single column", 1)
    assert best.subject.startswith("requests_originated")


def test_a_giveaway_in_links_is_found(small_dataset, tmp_path):
    copy = shutil.copytree(small_dataset.folder, tmp_path / "d")
    for file in (copy / "links").glob("*-0.*.parquet"):
        links = pd.read_parquet(file)
        links.assign(data_failed=links.data_failed + 100).to_parquet(file)
    worst = audit(copy).iloc[0]
    assert worst.suspicious
    assert worst.subject.endswith("links.data_failed")


def test_the_placebo_notices_an_unfair_comparison(small_dataset):
    problem = swarm_problem([small_dataset], "self")
    folds = [Split().sides(problem, fold) for fold in range(5)]
    assert not placebo_finding(problem, folds, "").suspicious
    with_senders = [
        replace(
            trial, node_rows=np.union1d(trial.node_rows, trial.ineligible_rows), ineligible_rows=trial.node_rows[:0]
        )
        for trial in problem.trials
    ]
    assert placebo_finding(replace(problem, trials=with_senders), folds, "").suspicious


def test_trained_columns_come_first(tmp_path):
    kind = np.repeat(["normal", "dos"], 100)
    noise = np.random.default_rng(0).normal(size=200)
    table = pd.DataFrame({"ts": range(200), "size": noise, "rate": noise + 50 * (kind == "dos"), "label": kind})
    table.to_csv(tmp_path / "t.csv", index=False)
    findings = audit(import_table(tmp_path / "t.csv", tmp_path / "d", label="label")).query("suspicious")
    assert findings.subject.tolist() == ["rate", "ts"]


def test_attackers_that_never_acted_are_named(tmp_path):
    changes = {"attacks": "blackhole", "radio.range": 1, "allow_disconnected": True, "duration": 40}
    findings = audit(simulate(TINY, tmp_path, jobs=1, changes=changes)).set_index("subject")
    assert findings.suspicious["t0001-blackhole-0.25"]
    assert findings.value["all runs"] == 1
