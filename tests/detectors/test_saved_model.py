import hashlib
import json
import os

import numpy as np
import pytest
import skops.io
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from support import QUICK_OPTIONS

from fanetlab.core import InputError
from fanetlab.detectors import Catalogue, Detector, Model, check_detector
from fanetlab.detectors.catalogue import BUILT_IN
from fanetlab.detectors.tasks.swarm_problem import swarm_problem
from fanetlab.experiments import predict, train


@pytest.mark.parametrize("name", BUILT_IN)
def test_saved_model_predicts_the_same(small_dataset, tmp_path, name):
    model = train(small_dataset, {"type": name, **QUICK_OPTIONS.get(name, {})}, tmp_path, evaluation={"clients": 3})
    problem = swarm_problem([small_dataset], "detect")
    rows = problem.present(np.arange(800), np.ones(len(problem.y), bool))
    np.testing.assert_array_equal(
        model.detector.predict_proba(*rows), Model.load(tmp_path).detector.predict_proba(*rows)
    )


def overwrite(folder, detector):
    weights = skops.io.dumps(detector)
    (folder / "detector.skops").write_bytes(weights)
    card = json.loads((folder / "model.json").read_text()) | {"sha256": hashlib.sha256(weights).hexdigest()}
    (folder / "model.json").write_text(json.dumps(card))


def test_opening_a_model_runs_no_code_and_follows_no_wild_index(small_dataset, tmp_path):
    detector = train(small_dataset, {"type": "gradient_boosting", "max_iter": 2}, tmp_path).detector
    detector.detector_.estimator_._predictors[0][0].nodes["left"][0] = 10**6
    overwrite(tmp_path, detector)
    with pytest.raises(InputError, match="points outside itself"):
        Model.load(tmp_path)
    detector.detector_ = os.getcwd
    overwrite(tmp_path, detector)
    with pytest.raises(InputError, match=r"names posix\.getcwd"):
        Model.load(tmp_path)


def test_damaged_and_newer_models_are_named(small_dataset, tmp_path):
    train(small_dataset, "naive_bayes", tmp_path)
    (tmp_path / "detector.skops").write_bytes((tmp_path / "detector.skops").read_bytes()[:-9])
    with pytest.raises(InputError, match="truncated or damaged"):
        predict(tmp_path, small_dataset)
    (tmp_path / "model.json").write_text('{"format_version": 9}')
    with pytest.raises(InputError, match="newer model format 9"):
        predict(tmp_path, small_dataset)


@pytest.mark.parametrize(
    "detector", [Catalogue().make("central", {"epochs": 20}), LinearSVC, KNeighborsClassifier()], ids=repr
)
def test_check_detector_passes_sound_detectors(detector):
    check_detector(detector)


class Nearest(Detector):
    def fit(self, X, y, context):
        self.centres_ = np.array([X[y == label].mean() for label in range(y.max() + 1)])
        return self

    def distances(self, X):
        return np.linalg.norm(X.to_numpy()[:, None] - self.centres_, axis=2)

    def predict_proba(self, X, context):
        closeness = 1 / self.distances(X)
        return closeness / closeness.sum(axis=1, keepdims=True)


class Clairvoyant(Nearest):
    def distances(self, X):
        return super().distances(X) + X.iloc[-1].mean() / 10


class Unseeded(Nearest):
    def fit(self, X, y, context):
        super().fit(X, y, context).centres_ += np.random.default_rng().normal(0, 0.1)
        return self


class Clueless(Nearest):
    def distances(self, X):
        return np.ones((len(X), len(self.centres_)))


class Unnormalised(Nearest):
    def predict_proba(self, X, context):
        return 1 / self.distances(X)


@pytest.mark.parametrize(
    ("detector", "message"),
    [(Clairvoyant, "later rows"), (Unseeded, "twice"), (Clueless, "easy task"), (Unnormalised, "sum to 1")],
)
def test_check_detector_finds_faults(detector, message):
    check_detector(Nearest)
    with pytest.raises((AssertionError, InputError), match=message):
        check_detector(detector)
