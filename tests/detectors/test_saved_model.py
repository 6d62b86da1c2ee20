import hashlib
import json
import os
import shutil

import numpy as np
import pytest
import sklearn
import skops.io
import torch
from safetensors import safe_open
from safetensors.numpy import save
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import ExtraTreeClassifier
from support import QUICK_OPTIONS, ROOT, swarm_problem
from torch import nn

from fanetlab.core import InputError
from fanetlab.detectors import Catalogue, Detector, Model, check_detector
from fanetlab.detectors.catalogue import BUILT_IN
from fanetlab.detectors.saving.model import WEIGHTS, write_model
from fanetlab.experiments import predict, train

SWARM = ROOT / "tests" / "fixtures" / "format-1" / "swarm"


@pytest.mark.parametrize("name", BUILT_IN)
def test_saved_model_predicts_the_same(small_dataset, tmp_path, name):
    model = train(small_dataset, {"type": name, **QUICK_OPTIONS.get(name, {})}, tmp_path, evaluation={"clients": 3})
    problem = swarm_problem([small_dataset], "detect")
    rows = problem.present(np.arange(800), np.ones(len(problem.y), bool))
    np.testing.assert_allclose(
        model.detector.predict_proba(*rows), Model.load(tmp_path).detector.predict_proba(*rows), atol=1e-5
    )
    header = (tmp_path / WEIGHTS).read_bytes()
    assert not any(word in header for word in (b"sklearn", b"skops", b"fanetlab"))


def overwrite(folder, weights, name=WEIGHTS):
    (folder / name).write_bytes(weights)
    card = json.loads((folder / "model.json").read_text()) | {"sha256": hashlib.sha256(weights).hexdigest()}
    (folder / "model.json").write_text(json.dumps(card))


def tamper(folder, change):
    """`change` edits the arrays in place, and may return another tree."""
    with safe_open(folder / WEIGHTS, "numpy") as file:
        arrays, tree = {name: file.get_tensor(name) for name in file.keys()}, file.metadata()["detector"]  # noqa: SIM118
    tree = change(arrays, tree) or tree
    overwrite(folder, save(arrays, {"detector": tree}))


@pytest.mark.parametrize(
    ("part", "index"), [("children", 10**6), ("children", 0), ("roots", -(10**6)), ("feature", 31), ("columns", 1)]
)
def test_opening_a_model_follows_no_wild_index(tmp_path, part, index):
    train(SWARM, {"type": "gradient_boosting", "max_iter": 2, "min_samples_leaf": 2}, tmp_path)
    tamper(tmp_path, lambda arrays, _: arrays[f"detector.detector_.estimator_.{part}"].put(0, index))
    with pytest.raises(InputError, match="points outside itself"):
        Model.load(tmp_path)


@pytest.mark.parametrize(
    "tree", [{"class": "torch.load"}, {"instance": "os.system", "state": None}, {"array": "none", "order": "C"}, {}, 3]
)
def test_a_model_can_name_nothing_but_detectors_and_layers(tmp_path, tree):
    train(SWARM, "majority", tmp_path)
    tamper(tmp_path, lambda *_: json.dumps(tree))
    with pytest.raises(InputError, match=r"damaged|names os\.system"):
        Model.load(tmp_path)


def with_estimator(folder, estimator, version=sklearn.__version__):
    def change(arrays, tree):
        arrays["detector.detector_.estimator_"] = np.frombuffer(skops.io.dumps(estimator), np.uint8)
        return tree.replace(sklearn.__version__, version)

    tamper(folder, change)


def test_an_estimator_of_the_users_runs_no_code_and_names_its_version(tmp_path):
    fitted = train(SWARM, ExtraTreeClassifier(), tmp_path).detector.detector_.estimator_
    fitted.tree_.children_left[0] = 10**6
    with_estimator(tmp_path, fitted)
    with pytest.raises(InputError, match="points outside itself"):
        Model.load(tmp_path)
    with_estimator(tmp_path, os.getcwd)
    with pytest.raises(InputError, match=r"names posix\.getcwd, which may not be loaded$"):
        Model.load(tmp_path)
    with_estimator(tmp_path, type("Gone", (), {"__module__": "sklearn.tree"})(), "1.2.0")
    with pytest.raises(InputError, match=rf"under scikit-learn 1\.2\.0 .* under {sklearn.__version__}") as refusal:
        Model.load(tmp_path)
    assert "--plugin" not in str(refusal.value)


def test_an_estimator_that_loads_but_cannot_predict_names_its_version(tmp_path):
    fitted = train(SWARM, ExtraTreeClassifier(), tmp_path).detector.detector_.estimator_
    del fitted.n_outputs_
    with_estimator(tmp_path, fitted, "1.2.0")
    with pytest.raises(InputError, match=r"under scikit-learn 1\.2\.0 .*n_outputs_"):
        Model.load(tmp_path)


def test_a_format_1_model_is_replaced_whole_and_runs_no_code(tmp_path):
    folder = shutil.copytree(SWARM.parent / "models" / "sentinel", tmp_path / "model")
    overwrite(folder, skops.io.dumps([os.getcwd]), "detector.skops")
    with pytest.raises(InputError, match=r"names posix\.getcwd"):
        Model.load(folder)
    train(SWARM, "majority", folder)
    assert {file.name for file in folder.iterdir()} == {"model.json", WEIGHTS}


class Block(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.norm, self.memory = nn.BatchNorm1d(features), nn.LSTM(features, 4)
        self.attention = nn.TransformerEncoderLayer(4, 2, 4)

    def forward(self, rows):
        return self.attention(self.memory(self.norm(rows)[None])[0])[0]


class Torched(Detector):
    def fit(self, X, y, context):
        self.network_ = nn.Sequential(Block(X.shape[1]), nn.Linear(4, 2)).eval()
        self.state_, self.gain_ = nn.Linear(2, 2).state_dict(), torch.tensor(3, dtype=torch.bfloat16)
        return self

    def predict_proba(self, X, context):
        logits = self.network_(torch.tensor(X.to_numpy(np.float32))) @ self.state_["weight"] * self.gain_
        return logits.softmax(1).detach().numpy()


def test_a_users_detector_may_hold_torch_weights_and_opens_only_with_its_classes(tmp_path):
    model = train(SWARM, Torched())
    with pytest.raises(InputError, match=r"cannot be saved: it holds .*Block"):
        model.files([Torched])
    write_model(tmp_path, model.files([Torched, Block]))
    with pytest.raises(InputError, match=r"names \w+\.Block; .*--plugin"):
        Model.load(tmp_path, [Torched])
    loaded = Model.load(tmp_path, [Torched, Block])
    np.testing.assert_array_equal(predict(loaded, SWARM).score, predict(model, SWARM).score)


def test_damaged_and_newer_models_are_named(small_dataset, tmp_path):
    train(small_dataset, "naive_bayes", tmp_path)
    (tmp_path / WEIGHTS).write_bytes((tmp_path / WEIGHTS).read_bytes()[:-9])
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
