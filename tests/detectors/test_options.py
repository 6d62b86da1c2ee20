"""Any combination of a built-in detector's options learns a planted signal, or is refused."""

import inspect
import os
import random
import subprocess
import sys
from typing import get_args

import numpy as np
import pytest

from fanetlab.core import InputError
from fanetlab.detectors import Catalogue, Central, CnnLstm, Difs, Sentinel
from fanetlab.detectors.catalogue import BUILT_IN
from fanetlab.detectors.checker import planted_problem
from fanetlab.detectors.evaluation.fitting import TrainingBudget, fit_detector
from fanetlab.detectors.networks.registry import MODELS, model_class
from fanetlab.detectors.preprocessing.selection import Selector
from fanetlab.detectors.sampling import take_shots

DRAWS = int(os.environ.get("FANETLAB_DRAWS", "32"))  # raise it to search further
FUSION = {"type": "fusion", "filters": 4, "units": [8]}
NEURAL = {
    "model": ["cnn", "dnn", {"type": "ecn", "pool": 2}, {"type": "deep_cnn", "filters": [4], "dense": [16]}, FUSION],
    "head": ["plain", "pairwise"],
    "shots": [None, 20],
    "tune": [0, 0, 2],
    "batch_size": [16],
}
HARDEN = {"attribution": "integrated_gradients", "retrain_for": 1}
# What the named combinations have settled, and the others are free to choose.
COMBINED = {
    "model": [*NEURAL["model"], "wv_cnn", FUSION | {"type": "cnn_lstm", "selector": "f_test", "steps": 2}],
    "harden": [False, HARDEN, HARDEN | {"form": "counts", "epsilon": 0.5, "key_features": 3}],
}
CENTRAL = NEURAL | {"epochs": [8], "patience": [None, 3], "balance_classes": [False, True]}
FEDERATED = (
    NEURAL
    | COMBINED
    | {
        "rounds": [10],
        "local_epochs": [2],
        "strategy": ["fedavg", "fedprox", "fedadam", "median", "trimmed_mean", "krum", "best"],
        "client_dropout": [0, 0.2],
    }
)
CHOICES = {
    "central": CENTRAL | COMBINED,
    "local": NEURAL | COMBINED | {"epochs": [20]},
    "fl": FEDERATED,
    "fsfl": FEDERATED,
    "difs_cnn": CENTRAL
    | {
        "attribution": ["integrated_gradients", "lime"],
        "form": ["free", "band", "counts"],
        "key_features": [3, 100],
        "retrain_epochs": [0, 2, 2],
    },
    "cnn_lstm": CENTRAL
    | {
        "model": [FUSION, FUSION, {"filters": 4}, {"units": [8]}, "dnn"],
        "mapper": ["cnn_lstm", "cnn_lstm", "cnn", "lstm"],
        "selector": get_args(Selector),
        "key_features": [0.4, 3, 100],
        "steps": [1, 3],
    },
    "wv_cnn": {
        "members": [[{"hidden": 8}, {"type": "dnn"}, {"pool": 2}], [{}, {"kernel": 40}, {"filters": 2}]],
        "ablation": [None, "equal_weights", "no_convolution", "half_features", "less_data"],
        "epochs": [12],
        "batch_size": [16],
    },
    "sentinel": {"steps": [1, 3], "links": [False, True], "suspects": [False, True], "trees": [10]},
}
BASELINES = {
    "random_forest": {"n_estimators": [10, -1], "bootstrap": [False, True], "oob_score": [False, True]},
    "logistic_regression": {"solver": ["lbfgs", "liblinear", "quick"], "C": [1, 10]},
    "decision_tree": {"max_depth": [None, 4, 0], "class_weight": [None, "balanced"]},
    "naive_bayes": {"priors": [None, [0.5, 0.5]]},
    "mlp": {"solver": ["adam", "lbfgs"], "learning_rate_init": [0.02], "hidden_layer_sizes": [[8], [0]]},
    "svm": {"kernel": ["rbf", "linear", "precomputed"]},
    "gradient_boosting": {"max_iter": [10], "categorical_features": [None, ["absent"]]},
}


def drawn(seed):
    rng, names = random.Random(seed), [*CHOICES, *CHOICES, *CHOICES, *BASELINES]
    name = names[seed % len(names)]
    options = {option: rng.choice(values) for option, values in (CHOICES | BASELINES)[name].items()}
    return name, options, rng.choice([None, None, *get_args(Selector)]), rng.choice([2, 3])


def accuracy(detector, classes, select=None):
    problem = planted_problem(classes)
    test = problem.group == 0
    fitted = fit_detector(detector, problem, problem.trials, ~test, TrainingBudget(clients=6, select=select))[0]
    rows = np.flatnonzero(test)
    return np.mean(fitted.predict_proba(*problem.present(rows, test)).argmax(axis=1) == problem.y[rows])


def test_the_draws_cover_every_detector_that_learns_from_attacks():
    assert {drawn(seed)[0] for seed in range(DRAWS)} == set(BUILT_IN) - {"majority", "autoencoder", "watchdog"}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(DRAWS))
def test_drawn_options_learn_or_are_refused(seed):
    name, options, select, classes = drawn(seed)
    detector = None
    try:
        detector = Catalogue().make(name, options, seed)
        assert accuracy(detector, classes, select) > 0.8, (name, options, select, classes)
    except InputError:
        # Of our own detectors' choices, only these can contradict each other, and that is seen at once.
        may_clash = name == "cnn_lstm" or (options.get("model"), options.get("head")) == ("wv_cnn", "pairwise")
        assert name in BASELINES or (may_clash and detector is None), (name, options, select, classes)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cnn_lstm", {"model": "dnn"}, "always fusion"),
        ("cnn_lstm", {"model": {"steps": 2}}, "steps is set by"),
        ("cnn_lstm", {"model": {"units": [8]}, "mapper": "cnn"}, "units has no effect"),
        ("cnn_lstm", {"key_features": 2.5}, "whole number"),
        ("dnn", {"model": "cnn"}, "itself a model"),
        ("central", {"model": {"filterz": 3}}, "did you mean 'filters'"),
        ("central", {"MODEL": "cnnn"}, "did you mean 'cnn'"),
        ("central", {"model": {"dropout": 1}}, "dropout"),
        ("central", {"model": {"type": "deep_cnn", "filters": 8}}, "filters"),
        ("central", {"model": {"type": "ecn", "dropout": 0.5}}, "dropout has no effect"),
        ("central", {"head": "pairwise", "batch_size": 1}, "batch_size"),
        ("central", {"tune": 2, "learning_rate": 0.005}, "learning_rate has no effect"),
        ("central", {"seed": -1}, "seed"),
        ("fl", {"harden": {"epsilom": 1}}, "did you mean 'epsilon'"),
        ("local", {"harden": {"epsilon": 0}}, "epsilon"),
        ("central", {"harden": 0.1}, "harden"),
        ("difs_cnn", {"harden": True}, "always hardened"),
        ("fl", {"model": "wv_cnn", "head": "pairwise"}, "pairwise head"),
        ("fl", {"model": {"type": "wv_cnn", "weights": [1]}}, "3 members but 1 weights"),
        ("fl", {"model": {"type": "cnn_lstm", "mapper": "cnn", "units": [4]}}, "units has no effect"),
        ("fl", {"proximal_mu": 1}, "unless strategy is fedprox"),
        ("fl", {"strategy": "median", "tolerated": 0.1}, "tolerated has no effect"),
        ("fl", {"poison_scale": 2}, "without `poisoned`"),
        ("fl", {"client_dropout": 1}, "client_dropout"),
        ("wv_cnn", {"members": [{}]}, "1 members but 3 weights"),
        ("wv_cnn", {"members": [{"type": "dnn"}], "weights": [1], "ablation": "no_convolution"}, "filters"),
        ("wv_cnn", {"weights": [1, 2, 3], "ablation": "equal_weights"}, "weights has no effect"),
    ],
)
def test_what_cannot_work_or_would_be_ignored_is_refused_at_once(name, options, message):
    with pytest.raises(InputError, match=message):
        Catalogue().make(name, options)


@pytest.mark.parametrize("detector", [CnnLstm(model="dnn"), Central(head="pairs"), Sentinel(steps=0)], ids=repr)
def test_detectors_built_in_python_are_checked_too(detector):
    with pytest.raises(InputError):
        accuracy(detector, 2)


def test_checking_options_imports_no_torch():
    code = "import sys; from fanetlab.detectors import Catalogue as C; [C().make(n) for n in C().detectors]; "
    code += "C().make('fl', dict(model='wv_cnn', harden=True)); "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)


@pytest.mark.parametrize("name", sorted(set(MODELS) - {"cnn_lstm"}))  # whose sizes choose those of fusion
def test_the_listed_sizes_are_the_models_arguments(name):
    assert list(MODELS[name].sizes) == list(inspect.signature(model_class(name)).parameters)[2:]


def test_sizes_alone_belong_to_the_model_that_is_meant():
    assert Catalogue().make("dnn", {"model": {"width": 3}}).model == {"type": "dnn", "width": 3}
    assert Difs(model={"dropout": 0.1}).model == {"type": "deep_cnn", "dropout": 0.1}


def test_cnn_lstm_can_be_tuned():
    assert accuracy(CnnLstm(model=FUSION, steps=2, epochs=4, batch_size=16, tune=2), 2) > 0.8


def test_retraining_keeps_what_a_pairwise_head_learnt():
    options = {"model": "dnn", "head": "pairwise", "batch_size": 32, "epochs": 10, "patience": None}
    options |= {"attribution": "integrated_gradients", "learning_rate": 0.005, "retrain_epochs": 10}
    problem = planted_problem(3)
    detector = fit_detector(Difs(**options), problem, problem.trials, problem.group > 0, TrainingBudget(clients=6))[0]
    first, second = np.split(np.array(detector.findings()["loss_curve"]), 2)
    assert second[0] < 2 * first[-1]  # the same loss goes on from where it was
    rows = np.flatnonzero(problem.group == 0)
    assert (
        np.mean(detector.predict_proba(*problem.present(rows, problem.group == 0)).argmax(1) == problem.y[rows]) > 0.95
    )


def test_difs_retrains_on_its_shots_alone():
    problem = planted_problem()
    X, context = problem.present(np.arange(len(problem.y)), problem.group >= 0)
    y = problem.y.astype(np.intp)
    others = X.copy()
    others.iloc[np.setdiff1d(np.arange(len(y)), take_shots(y, context, 5, 0)[0])] = 0
    options = {"model": "dnn", "shots": 5, "epochs": 1, "retrain_epochs": 1, "attribution": "integrated_gradients"}
    np.testing.assert_equal(*(Difs(**options).fit(rows, y, context).weights_ for rows in (X, others)))
