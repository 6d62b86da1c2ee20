"""What is in an output folder belongs to one finished experiment."""

import numpy as np
import pandas as pd
import pytest
from support import contents

from fanetlab.attacks import InputError
from fanetlab.experiments import import_table, predict, report, run, train

BROKEN = """
from fanetlab.detectors import Detector

class Broken(Detector):
    def fit(self, X, y, context):
        raise RuntimeError("not yet")
"""


@pytest.fixture
def table():
    size = np.random.default_rng(0).normal(size=300).round(3)
    return pd.DataFrame({"size": size, "label": np.where(size > 0, "dos", "normal")})


@pytest.fixture
def go(table, tmp_path):
    table.to_csv(tmp_path / "t.csv", index=False)
    import_table(tmp_path / "t.csv", tmp_path / "d", label="label")

    def go(*detectors, folder="out", dataset="d", **keys):
        return run({"dataset": str(tmp_path / dataset), "detectors": detectors, **keys}, tmp_path / folder, jobs=1)

    return go


def published(folder):
    return {path: content for path, content in contents(folder).items() if "fits" not in path.parts}


def test_a_rerun_leaves_its_own_models_and_the_users(go, tmp_path):
    go("naive_bayes", "decision_tree")
    train(tmp_path / "d", "majority", tmp_path / "out" / "models" / "mine")
    go("logistic_regression")
    assert {folder.name for folder in (tmp_path / "out" / "models").iterdir()} == {"logistic_regression", "mine"}
    with pytest.raises(InputError, match="not this experiment's"):
        go({"type": "naive_bayes", "name": "mine"})
    with pytest.raises(InputError, match="belongs to the results of an experiment"):
        train(tmp_path / "d", "majority", tmp_path / "out" / "models" / "logistic_regression")


def test_a_failed_rerun_changes_no_result(go, tmp_path):
    go("decision_tree")
    before = published(tmp_path / "out")
    (tmp_path / "broken.py").write_text(BROKEN)
    with pytest.raises(InputError, match="not yet"):
        go({"type": "decision_tree", "max_depth": 1}, "broken", plugins=str(tmp_path / "broken.py"), task="classify")
    assert published(tmp_path / "out") == before


def test_damaged_trainings_and_lost_models_are_named_and_made_again(go, tmp_path):
    first, model = go("decision_tree").query("level == 'node'"), tmp_path / "out" / "models" / "decision_tree"
    for file in (tmp_path / "out" / "fits").glob("*.json"):
        file.write_bytes(file.read_bytes()[:40])
    next(file for file in model.iterdir() if file.name != "model.json").unlink()
    with pytest.raises(InputError, match="missing or damaged; run the experiment again"):
        report(tmp_path / "out")
    with pytest.raises(InputError, match="has lost its"):
        predict(model, tmp_path / "d")
    pd.testing.assert_frame_equal(go("decision_tree").query("level == 'node'"), first)
    (model / "model.json").unlink()
    go("decision_tree")
    assert len(predict(model, tmp_path / "d")) == 300


def test_the_same_rows_in_another_order_are_trained_on_afresh(go, table, tmp_path):
    evaluation = {"split": "time", "keep_order_columns": True}
    first = go("naive_bayes", evaluation=evaluation)
    table.iloc[::-1].to_csv(tmp_path / "t.csv", index=False)
    import_table(tmp_path / "t.csv", tmp_path / "reversed", label="label")
    again, fresh = (go("naive_bayes", folder=f, dataset="reversed", evaluation=evaluation) for f in ("out", "fresh"))
    pd.testing.assert_frame_equal(again.query("level == 'node'"), fresh.query("level == 'node'"))
    assert again.dataset[0] != first.dataset[0]
