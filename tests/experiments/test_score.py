"""A frozen dataset as a benchmark: its reported rows, and `score` on predictions made elsewhere."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support import ROOT, SMALL, TINY

from fanetlab.collectors import Dataset
from fanetlab.core import InputError
from fanetlab.detectors.tasks.runs import Runs
from fanetlab.experiments import evade, freeze, predict, run, score, simulate

EVALUATION = {"split": "holdout", "test_share": 0.4, "budget": 60}
SCENARIO = SMALL | {
    "duration": 100,
    "attacks": [{"type": "blackhole", "reports": "slander"}, {"type": "jammer", "on_for": 20, "off_for": 15}],
    "cells_per_topology": 2,
    "vary": {
        "faults": {"one_of": [None, None, None, {"reboots_per_hour": 10, "outage": 20}]},
        "uavs": {"between": [14, 18]},
        "attacks.blackhole.start": {"between": [15, 30]},
    },
}
DETECTOR = """
import numpy as np
from fanetlab.detectors import Detector

class Busy(Detector):
    def fit(self, X, y, context):
        return self

    def suspicion(self, X, context):
        return X.sum(axis=1).to_numpy(float) / (X.sum(axis=1).to_numpy(float) + 300)

    def predict_proba(self, X, context):
        return np.column_stack([1 - self.suspicion(X, context), self.suspicion(X, context)])

    def reasons(self, X, context, rows):
        return [f"node {node} is busy, they say" for node in context.node[rows]]
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("benchmark")
    (folder / "busy.py").write_text(DETECTOR)
    experiment = {"scenario": SCENARIO, "detectors": ["busy", "logistic_regression"], "evaluation": EVALUATION}
    run(experiment | {"freeze": True}, folder / "out", jobs=1, plugins=[folder / "busy.py"])
    return folder / "out"


@pytest.fixture(scope="module")
def predictions(out):
    return predict(out / "models" / "busy", out, plugins=[out.parent / "busy.py"])


def swarm_rows(results):
    rows = results[results.level == "swarm"].fillna({"attacker_ratio": 0})
    return rows.set_index(["attack", "attacker_ratio", "metric"])[
        ["value", "ci_low", "ci_high", "dataset"]
    ].sort_index()


def ran(out, detector):
    return swarm_rows(pd.read_csv(out / "results.csv", dtype={"dataset": str}).query("detector == @detector"))


@pytest.mark.parametrize(("detector", "file"), [("busy", "p.csv"), ("logistic_regression", "p.parquet")])
def test_score_on_our_own_predictions_equals_run(out, detector, file, tmp_path):
    predict(out / "models" / detector, out, tmp_path / file, plugins=[out.parent / "busy.py"])
    found = swarm_rows(score(out, tmp_path / file))
    pd.testing.assert_frame_equal(found, ran(out, detector), rtol=1e-12)
    assert (("all", 0, "naming_f1") in found.index) == (detector == "busy")
    assert set(found.dataset) == {freeze(out)}


def test_only_the_accused_have_a_reason(predictions):
    accused = predictions[predictions.accused]
    assert 0 < len(accused) < len(predictions)
    assert (accused.reason == "node " + accused.node.astype(str) + " is busy, they say").all()
    assert set(predictions.reason[~predictions.accused]) == {""}


def test_a_row_per_window_will_do_as_a_spreadsheet_saves_it(out, predictions, tmp_path):
    table = predictions.groupby(["run", "time"], observed=True).score.mean().mul(8).reset_index()
    table.sample(frac=1, random_state=0).rename(columns=str.title).to_csv(tmp_path / "p.csv", sep=";", decimal=",")
    found = swarm_rows(score(out, tmp_path / "p.csv"))
    pd.testing.assert_frame_equal(found, ran(out, "busy").loc[found.index])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda t: t[t.time > 10], r"lacks rows: run 't\d+-.*', node 0 at time 5, and [\d,]+ more"),
        (lambda t: pd.concat([t, t.head(1)]), "repeat an earlier one: run 't0000-"),
        (lambda t: t[["run", "time", "score"]], "add the column `node`"),
        (lambda t: t.assign(time=t.time - 5), "that the dataset does not have"),
        (lambda t: t.assign(node=t.node + 0.5), "that the dataset does not have"),
        (lambda t: t.assign(score=t.score.where(t.time != 50)), "`score` must be a finite number"),
        (lambda t: t.assign(score="high"), "`score` must be a finite number"),
        (lambda t: t.assign(suspicion=2), "`suspicion` must be a number from 0 to 1"),
        (lambda t: t.drop(columns="score"), "lacks the column `score`"),
        (lambda t: t.head(0), "lacks rows"),
    ],
)
def test_bad_predictions_are_refused(out, predictions, spoil, words):
    with pytest.raises(InputError, match=words):
        score(out, spoil(predictions))


def test_pandas_reads_the_lies_that_were_told_before_freezing(out, tmp_path):
    fresh = simulate(SCENARIO, tmp_path, jobs=1)
    assert 0 < fresh.runs.faults.isna().mean() < 1
    told, kept = (Runs([dataset], attackers_lie=True) for dataset in (fresh, Dataset(out)))
    windows, links = (pd.read_parquet(out / "dataset" / f"reported_{name}") for name in ("windows", "links"))
    assert not np.array_equal(windows[fresh.features], fresh.windows[fresh.features])
    for key, name in enumerate(told.names):
        for own in (links[links.run == name].drop(columns=["run", "topology"]), kept.links(key)):
            np.testing.assert_array_equal(own, told.links(key))
        if len(told.liars(key)):
            own = windows[(windows.run == name) & windows.is_attacker]
            np.testing.assert_array_equal(own[fresh.features], told.lies("windows", key)[fresh.features])
    # The id covers the rules.
    assert freeze(fresh, evaluation=EVALUATION | {"smoothing": 2}) != freeze(out)


def test_the_rules_cannot_change_once_frozen(out, predictions, tmp_path):
    with pytest.raises(InputError, match="frozen with another evaluation"):
        freeze(out, evaluation={"budget": 70})
    for name, old, new in (("evaluation.json", "60", "70"), ("splits.csv", "train", "test")):
        folder = shutil.copytree(out / "dataset", tmp_path / name)
        (folder / name).write_text((folder / name).read_text().replace(old, new))
        with pytest.raises(InputError, match=f"{name} is damaged"):
            score(folder, predictions)


def test_without_a_budget_the_swarm_alarms_above_one_half(tmp_path):
    dataset = simulate(TINY, tmp_path, jobs=1)
    truth = dataset.windows.assign(score=lambda rows: 0.4 + 0.2 * rows.under_attack)
    with pytest.raises(InputError, match="`fanetlab freeze` adds them"):
        score(dataset, truth)
    freeze(dataset)
    assert swarm_rows(score(tmp_path, truth)).value["all", 0, "accuracy"] == 1


def test_a_dataset_that_the_first_release_froze_keeps_its_id(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "fixtures" / "format-1" / "swarm", tmp_path / "swarm")
    content_id = Dataset(folder).manifest.content_id
    assert content_id
    assert freeze(folder) == content_id


def test_evade_searches_at_the_threshold(out, tmp_path):
    from fanetlab.experiments.pipeline.validation import open_model

    model, scenario = open_model(out / "models" / "logistic_regression"), SCENARIO | {"topologies": 2, "duration": 90}
    scenario |= {
        "attacker_ratios": [0.06, 0.25],
        "cells_per_topology": 1,
        "attacks": [*SCENARIO["attacks"], "wormhole"],
    }

    def search(threshold):
        card = model.card.model_copy(update={"alarm": model.card.alarm.model_copy(update={"threshold": threshold})})
        return evade(type(model)(model.detector, card), scenario, tmp_path, trials=2, jobs=1)

    awake = search(-1.0)
    assert (len(awake), awake.uncaught.max(), awake.most_uncaught_damage.max()) == (6, 0, 0)
    assert (awake.caught_in_time.min(), awake.slipped.any()) == (1, False)
    (flown,) = (Dataset(folder).runs.set_index("run") for folder in (tmp_path / "trials").iterdir())
    assert len(flown) == 2 * (1 + 2 * 5)  # a wormhole needs two attackers
    damage = 1 - flown.delivery_ratio / flown.delivery_ratio[flown.clean_run].to_numpy()
    most = damage.groupby(flown.attack.str.split("_").str[0]).max().drop("none").clip(lower=0)
    blind = search(1.0)
    assert blind.groupby("attack").most_uncaught_damage.first().to_dict() == pytest.approx(most.to_dict())
    assert (blind.uncaught.min(), blind.caught_in_time.max()) == (1, 0)
    assert "most_uncaught_damage" in pd.read_csv(tmp_path / "evasion.csv")
