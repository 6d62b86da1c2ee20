"""Detectors that never see an attack in training."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import TINY, swarm_problem

from fanetlab.core import InputError
from fanetlab.detectors import Catalogue, Context, Detector, Model, OneClass, check_detector
from fanetlab.detectors.evaluation.fitting import TrainingBudget, fit_detector
from fanetlab.experiments import import_table, predict, run, simulate, train

FOREST, SVM = "sklearn.ensemble.IsolationForest", "sklearn.svm.OneClassSVM"
NEIGHBOURS, ENVELOPE = "sklearn.neighbors.LocalOutlierFactor", "sklearn.covariance.EllipticEnvelope"
OWN = Catalogue(
    [("forest", IsolationForest(n_estimators=20)), ("piped", make_pipeline(StandardScaler(), LocalOutlierFactor()))]
)


class Keeps(Detector):
    clean_only = True

    def fit(self, X, y, context):
        self.y_, self.context_ = y, context
        return self


def beliefs(name, clean, rows, **options):
    fitted = OWN.make(name, options).fit(pd.DataFrame(clean), np.zeros(len(clean), int), Context.plain(len(clean)))
    return fitted.predict_proba(pd.DataFrame(rows), Context.plain(len(rows)))[:, 1]


@pytest.mark.parametrize("name", [FOREST, SVM, NEIGHBOURS, ENVELOPE, "piped", "autoencoder"])
def test_they_keep_the_contract(name):
    check_detector(OWN.make(name))


class Sums(OneClass):
    sign = 1

    def fit_clean(self, X, context):
        pass

    def outlier_score(self, X, context):
        return self.sign * self.scaled(X).sum(axis=1)


class Backwards(Sums):
    sign = -1


def test_a_score_of_ones_own_passes_the_check_only_if_it_points_the_right_way():
    check_detector(Sums)
    with pytest.raises(AssertionError, match=r"scores only 0\.[45]"):
        check_detector(Backwards)


@pytest.mark.parametrize("name", ["forest", NEIGHBOURS, "autoencoder"])
def test_the_quantile_is_the_share_of_new_clean_rows_without_an_alarm(name):
    clean, new = np.random.default_rng(0).normal(size=(2, 3000, 10))
    assert np.mean(beliefs(name, clean, new, quantile=0.8) <= 0.5) == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("name", [NEIGHBOURS, ENVELOPE, "piped", "autoencoder"])
def test_the_answer_keeps_rising_however_far_out_a_row_lies(name):
    clean = np.random.default_rng(0).normal(size=(300, 3))
    answers = beliefs(name, clean, np.logspace(1, 12, 12)[:, None] * [1, 1, 1]).astype(np.float32)
    assert (np.diff([0.5, *answers, 1]) > 0).all()


@pytest.mark.parametrize("task", ["detect", "self", "locate"])
def test_fit_gets_the_clean_runs_and_no_others(small_dataset, task):
    problem = swarm_problem([small_dataset], task)
    budget = TrainingBudget(clients="all", attack_skew=0.5)
    kept = fit_detector(Keeps(), problem, problem.trials, problem.group > 0, budget)[0].detector_
    runs = small_dataset.runs.set_index("run").loc[np.array(problem.run_names)[np.unique(kept.context_.run)]]
    assert runs["attack"].tolist() == ["none"] * 4
    assert not kept.y_.any()


def test_they_train_on_flights_without_attacks(small_dataset, tmp_path):
    clean = simulate(TINY | {"attacks": [], "duration": 60, "seed": 7}, tmp_path / "clean", jobs=1)
    train(clean, "autoencoder", tmp_path / "model")
    scores = predict(tmp_path / "model", small_dataset).astype({"run": str}).query("time > 20")
    by_attack = scores.merge(small_dataset.runs[["run", "attack"]]).groupby("attack")["score"].median()
    assert by_attack["none"] < 0.5 < by_attack["flooding"]


def test_they_train_on_a_table_without_attacks_and_open_again(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=[*"abc"]).assign(label="normal")
    rows.loc[::7, "b"] = np.nan
    rows.to_csv(tmp_path / "clean.csv", index=False)
    pd.concat([rows[:50], rows[50:100].assign(a=40.5, label="dos")]).to_csv(tmp_path / "mixed.csv", index=False)
    clean, mixed = (import_table(tmp_path / f"{n}.csv", tmp_path / n, label="label") for n in ("clean", "mixed"))
    train(clean, NEIGHBOURS, tmp_path / "model")
    alarms = predict(Model.load(tmp_path / "model"), mixed)["prediction"] == "attack"
    assert alarms[:50].mean() < 0.2
    assert alarms[50:].all()
    with pytest.raises(InputError, match="which a table lacks"):
        train(clean, "watchdog")


def test_what_they_cannot_do_is_refused(small_dataset, tmp_path):
    with pytest.raises(InputError, match="cannot tell attacks apart"):
        run({"scenario": TINY, "task": "classify", "detectors": [FOREST]}, tmp_path / "results")
    assert not (tmp_path / "results").exists()
    with pytest.raises(InputError, match="cannot tell attacks apart"):
        train(small_dataset, IsolationForest(), task="classify")
    with pytest.raises(InputError, match="`select` compares classes"):
        train(small_dataset, {"type": FOREST, "select": "chi2"})


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        (FOREST, {"contamination": 0.1}, "`quantile` sets the threshold"),
        (NEIGHBOURS, {"novelty": False}, "always on"),
        (SVM, {"nu": 7}, "'nu' parameter"),
        (SVM, {"quantile": 95}, "quantile"),
        (SVM, {"fit_row": 5}, "fit_rows"),
        ("autoencoder", {"widths": []}, "widths"),
    ],
)
def test_wrong_options_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        OWN.make(name, options)
