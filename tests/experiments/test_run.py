import json
import shutil

import pandas as pd
import pytest
from support import TINY

from fanetlab.attacks import InputError
from fanetlab.experiments import evaluate, predict, run, simulate, train

PLUGIN = """
from sklearn.ensemble import ExtraTreesClassifier
from torch import nn

trees = ExtraTreesClassifier(10, min_samples_leaf=5)

class OneLayer(nn.Linear):
    pass
"""


@pytest.fixture
def go(small_dataset, tmp_path):
    def go(detectors, folder="out", jobs=1, task="detect", plugins=(), **evaluation):
        experiment = {"dataset": str(small_dataset.folder), "detectors": detectors, "task": task}
        return run(
            experiment | {"evaluation": {"folds": 2} | evaluation},
            tmp_path / folder,
            jobs=jobs,
            plugins=plugins,
        )

    return go


def accuracy(results):
    return results.query("metric == 'accuracy' and attack == 'all' and level == 'node'").set_index("detector").value


def test_same_seed_gives_the_same_scores_whatever_the_jobs(go):
    detectors = [{"type": "central", "epochs": 2}, {"type": "fsfl", "shots": 10, "rounds": 2}]
    timed = "metric not in ('training_seconds', 'microseconds_per_row')"
    first = go(detectors, "a").query(timed)
    pd.testing.assert_frame_equal(first, go(detectors, "b", jobs=2).query(timed))
    assert accuracy(first)["central"] != accuracy(go(detectors, "c", seed=1))["central"]


def test_experiment_resumes_and_keeps_scores_per_topology_and_seed(go, tmp_path):
    go(["decision_tree"], seeds=2)
    assert (tmp_path / "out" / "figures" / "accuracy-topology-node-blackhole.pdf").exists()
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / "out" / "fits").iterdir()}
    results = go(["decision_tree", "naive_bayes"], seeds=2)
    assert {path: path.stat().st_mtime_ns for path in before} == before
    scores = pd.read_csv(tmp_path / "out" / "scores.csv").query("metric == 'accuracy' and level == 'node'")
    assert len(scores) == 3 * 4 * 5 * 2  # detectors, cells, topologies, seeds
    assert scores.groupby("detector").value.mean().to_dict() == pytest.approx(accuracy(results).to_dict())
    pairs = pd.read_csv(tmp_path / "out" / "comparisons.csv").query(
        "attack == 'all' and metric == 'accuracy' and level == 'node'"
    )
    assert pairs.set_index(["detector", "versus"]).difference["decision_tree", "majority"] == pytest.approx(
        accuracy(results)["decision_tree"] - 0.5
    )
    go(["naive_bayes"], split="time")
    assert not (tmp_path / "out" / "figures" / "accuracy-topology-node-blackhole.pdf").exists()


@pytest.mark.parametrize(
    ("task", "evaluation", "levels", "models"),
    [
        ("classify", {}, {"node", "swarm"}, 1),
        ("self", {}, {"node"}, 1),
        ("detect", {"train_on": "per_cell", "split": ["random", "time"]}, {"node", "swarm"}, 4),
        ("detect", {"train_on": "per_attack", "max_rows": 500, "over_swarm": True}, {"node", "swarm"}, 2),
    ],
)
def test_tasks_splits_and_scopes(go, tmp_path, task, evaluation, levels, models):
    results = go([{"type": "random_forest", "n_estimators": 20}], task=task, **evaluation)
    assert set(results.level) == levels | {"model"}
    assert accuracy(results)[["majority"]].tolist() == pytest.approx([0.5] * len(set(results.split)))
    assert accuracy(results)[["random_forest"]].min() > 0.6
    assert len(list((tmp_path / "out" / "models").rglob("model.json"))) == models


def test_own_detectors_plug_in_and_their_models_never_import_them(go, small_dataset, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    detectors = [
        "trees",
        "one_layer",
        {"type": "fsfl", "model": "one_layer", "shots": 20},
        "sklearn.linear_model.RidgeClassifier",
    ]
    assert accuracy(go(detectors, jobs=2, plugins=[tmp_path / "mine.py"])).drop("majority").min() > 0.6
    model = tmp_path / "out" / "models" / "fsfl"
    with pytest.raises(InputError, match=r"names mine\.OneLayer.*--plugin"):
        evaluate(model, small_dataset)
    results = evaluate(model, small_dataset, plugins=[tmp_path / "mine.py"])
    first_fold = pd.read_csv(tmp_path / "out" / "scores.csv").query(
        "fold == 0 and metric == 'accuracy' and level == 'node'"
    )
    assert accuracy(results)["fsfl"] == pytest.approx(first_fold.query("detector == 'fsfl'").value.mean())


def test_entry_points_are_found(tmp_path, monkeypatch):
    from fanetlab.attacks import attack_classes
    from fanetlab.core.plugins import loading as plugins
    from fanetlab.experiments.pipeline.fits import catalogue_of

    (tmp_path / "shipped.py").write_text(f"{PLUGIN}\nfrom fanetlab.attacks import Attack\nclass Quiet(Attack): ...")
    (tmp_path / "shipped-1.dist-info").mkdir()
    (tmp_path / "shipped-1.dist-info" / "METADATA").write_text("Name: shipped\nVersion: 1\n")
    points = "[fanetlab.detectors]\nwoods = shipped:trees\n[fanetlab.attacks]\nquiet = shipped:Quiet\n"
    (tmp_path / "shipped-1.dist-info" / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(plugins, "_entry_points", plugins._entry_points.__wrapped__)
    assert catalogue_of([]).make("woods").estimator.n_estimators == 10
    assert "quiet" in attack_classes()


def test_clear_errors(go, small_dataset, tmp_path):
    clean = simulate(TINY | {"attacks": []}, tmp_path / "clean", jobs=1)
    with pytest.raises(InputError, match="only one class"):
        train(clean, "central")
    with pytest.raises(InputError, match="6 folds by topology need at least 6 topologies"):
        go(["central"], folds=6)
    with pytest.raises(InputError, match="shots is 500, but a client has only 22"):
        go([{"type": "fsfl", "shots": 500}])
    with pytest.raises(InputError, match="fsfl: unknown setting 'shot'; did you mean 'shots'"):
        go([{"type": "fsfl", "shot": 5}])
    fewer = shutil.copytree(clean.folder, tmp_path / "fewer")
    (fewer / "manifest.json").write_text(json.dumps(clean.manifest.as_json() | {"features": clean.features[1:]}))
    with pytest.raises(InputError, match="other columns than the model: it lacks neighbours"):
        predict(train(small_dataset, "naive_bayes"), fewer)
