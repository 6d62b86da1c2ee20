"""Robustness, locating attackers, evasion and generalisation."""

import json

import numpy as np
import pytest
from support import QUICK_OPTIONS, SMALL, TINY, swarm_problem

from fanetlab.collectors import Dataset
from fanetlab.detectors import Sentinel
from fanetlab.detectors.evaluation.fitting import fit_detector
from fanetlab.experiments import evade, evaluate, predict, run, simulate, train


def test_robustness_of_networks_ensembles_and_by_transfer(small_dataset, tmp_path):
    names = ["difs_cnn", "wv_cnn", "cnn_lstm", "random_forest"]
    detectors = [{"type": name, **QUICK_OPTIONS[name]} for name in names]
    detectors[1] |= {"select": "f_test", "keep": 20, "epochs": 5}
    robustness = {
        "epsilons": [0.03, 1],
        "methods": "bim",
        "features": ["key", "all"],
        "forms": ["free", "counts"],
        "rows": 200,
    }
    evaluation = {"split": "random", "robustness": robustness}
    results = run(
        {"dataset": str(small_dataset.folder), "detectors": detectors, "evaluation": evaluation}, tmp_path, jobs=1
    )
    success = results.query("metric == 'attack_success_rate'").set_index(["detector", "adversary", "epsilon"]).value
    for name in names:
        assert success[name, "bim all free", 1] > success[name, "bim all free", 0.03] + 0.15
        assert success[name, "bim all free", 1] >= success[name, "bim key counts", 1]
    assert {"robustness-bim-all-free.pdf", "difs-highest.pdf"} <= {
        file.name for file in (tmp_path / "figures").iterdir()
    }


def test_sentinel_without_suspects_looks_back_30_seconds_and_never_ahead(small_dataset):
    problem = swarm_problem([small_dataset], "detect")
    test = problem.group == 0
    fitted = fit_detector(Sentinel(trees=30, suspects=False), problem, problem.trials, ~test)[0]
    rows = np.flatnonzero(test & (problem.time == 80))
    answers = {
        (first, last): fitted.predict_proba(
            *problem.present(rows, test & (problem.time >= first) & (problem.time <= last))
        )
        for first, last in ((0, 120), (55, 80), (60, 80))
    }
    np.testing.assert_array_equal(answers[0, 120], answers[55, 80])
    assert not np.array_equal(answers[0, 120], answers[60, 80])


def test_locate_names_the_attackers_on_unseen_topologies(small_dataset, tmp_path):
    results = run({"dataset": str(small_dataset.folder), "task": "locate", "detectors": "sentinel"}, tmp_path, jobs=1)
    overall = results.query("attack == 'all'").set_index(["detector", "metric"]).value
    assert overall["sentinel", "f1"] > 0.85
    assert overall["sentinel", "accused_in_clean_runs"] < 0.03
    assert overall["majority", "f1"] == 0
    verdicts = predict(tmp_path / "models" / "sentinel", small_dataset)
    worst = verdicts[verdicts.run == "t0000-flooding-0.25"].nlargest(4, "score").node
    assert sorted(worst) == list(small_dataset.runs.set_index("run").attackers["t0000-flooding-0.25"])


def test_over_the_swarm_a_client_without_a_path_misses_rounds(tmp_path):
    sparse = simulate(SMALL, tmp_path, jobs=1, changes={"radio.range": 1500, "topologies": 2})
    options = {"type": "fsfl", "shots": 10, "rounds": 20}
    sent = [train(sparse, options, evaluation={"over_swarm": on}).detector.costs()["bytes_up"] for on in (False, True)]
    assert sent[1] / sent[0] == pytest.approx(sparse.table("topologies").reachable_share.mean(), abs=0.12)
    assert sent[1] < 0.85 * sent[0]


def test_evade_finds_what_slips_through_and_retraining_catches_it(small_dataset, tmp_path):
    flood_only = simulate(SMALL, tmp_path / "floods", jobs=1, changes={"attacks": "flooding"})
    model = train(flood_only, {"type": "sentinel", "trees": 30})
    changes = {"attacks": "blackhole", "topologies": 2, "attacker_ratios": 0.25}
    trials = evade(model, SMALL, tmp_path / "out", trials=10, jobs=1, changes=changes)
    assert trials.settings.nunique() == len(trials) == 10
    searched = trials[(trials.settings != "{}") & trials.slipped].nlargest(1, "damage").iloc[0]
    assert searched.damage > 0.2
    assert (tmp_path / "out" / "evasion.pdf").exists()
    slipped = Dataset(tmp_path / "out" / "slipped")
    assert set(slipped.runs.attack) == {"none", *trials.trial[trials.slipped]}
    assert not set(slipped.runs.fingerprint) & set(flood_only.runs.fingerprint)
    # Flown by hand with the settings in its row, that trial does the damage in its row.
    by_hand = changes | {
        "seed": slipped.scenario.seed,
        "attacks": {"type": "blackhole"} | json.loads(searched.settings),
    }
    delivery = (
        simulate(SMALL, tmp_path / "by-hand", jobs=1, changes=by_hand).runs.groupby("attack").delivery_ratio.mean()
    )
    assert searched.damage == pytest.approx(1 - delivery["blackhole"] / delivery["none"])
    assert searched.damage != pytest.approx(trials.iloc[0].damage)

    elsewhere = simulate(SMALL, tmp_path / "elsewhere", jobs=1, changes=changes | {"seed": 77})
    retrained = train(flood_only, {"type": "sentinel", "trees": 30}, also=[slipped], evaluation={"clients": "all"})
    query = "metric == 'detection_rate' and level == 'swarm' and detector == 'sentinel' and attack == 'all'"
    before, after = (evaluate(one, elsewhere).query(query).value.item() for one in (model, retrained))
    assert before < 0.5 < 0.8 < after


LEAKY = """
from fanetlab.attacks import Attack, Verdict

class Leaky(Attack):
    share: float = 0.0
    search_space = {"share": (0, 0.5)}

    def on_data(self, node, packet):
        return Verdict.DROP if node.rng.random() < self.share else None
"""


def test_evade_searches_fractions_and_a_second_search_replaces_the_first(small_dataset, tmp_path):
    (tmp_path / "leaky.py").write_text(LEAKY)
    model, options = train(small_dataset, "majority"), {"jobs": 1, "plugins": [tmp_path / "leaky.py"]}
    first = evade(model, TINY | {"attacks": ["blackhole", "leaky"]}, tmp_path / "out", trials=4, **options)
    assert first.detection.max() == 0
    shares = {json.loads(settings).get("share") for settings in first.query("attack == 'leaky'").settings} - {None}
    assert len(shares) == 3
    assert 0 < min(shares) < max(shares) <= 0.5
    assert "blackhole_0" in set(Dataset(tmp_path / "out" / "slipped").runs.attack)
    assert not evade(model, TINY | {"attacks": "leaky"}, tmp_path / "out", trials=1, **options).slipped.any()
    assert not (tmp_path / "out" / "slipped").exists()


def test_testing_on_other_settings(tmp_path):
    test_on = {"fast": {"mobility.speed": 200}, "busy": {"attacks": [], "traffic.packets_per_second": 10}}
    experiment = {"scenario": TINY | {"duration": 60}, "detectors": "naive_bayes", "test_on": test_on, "retrain": True}
    results = run(experiment, tmp_path, jobs=1).query("level == 'swarm' and attack == 'all'")
    assert set(results.split) == {"transfer", "retrained"}
    assert "accuracy" in set(results.query("test == 'fast'").metric)
    assert set(results.query("test == 'busy'").metric) == {"false_positive_rate", "false_alarms_per_hour"}
    trained_on = json.loads((tmp_path / "models" / "naive_bayes" / "model.json").read_text())["trained_on"]
    flights = [set(Dataset(tmp_path / "tests" / f"busy-{use}").runs.fingerprint) for use in ("transfer", "retrained")]
    assert len({*flights[0], *flights[1]} - set(trained_on)) == 4
