import numpy as np
import pandas as pd
import pytest
import torch

from fanetlab.core import InputError
from fanetlab.detectors import Catalogue, Context
from fanetlab.detectors.checker import planted_problem
from fanetlab.detectors.evaluation.fitting import TrainingBudget, fit_detector
from fanetlab.detectors.preprocessing.preprocessed import Preprocessed

DETECTORS = {
    "cnn": ("central", {"epochs": 1}),
    "pairwise": ("fl", {"rounds": 1, "model": "dnn", "head": "pairwise", "batch_size": 50}),
    "local": ("local", {"epochs": 1, "model": "wv_cnn", "batch_size": 50}),
    "wv_cnn": ("wv_cnn", {"epochs": 1, "ablation": "half_features", "members": [{"pool": 2}, {}, {"type": "dnn"}]}),
    "deep_cnn": ("central", {"epochs": 1, "model": {"type": "deep_cnn", "filters": [4, 4], "dense": [8]}}),
    "cnn_lstm": ("cnn_lstm", {"epochs": 1, "steps": 3, "model": {"filters": 2, "units": [4]}}),
    "transformer": ("cnn_lstm", {"epochs": 1, "steps": 2, "mapper": "transformer"}),
}


@pytest.mark.parametrize("case", DETECTORS)
def test_the_module_answers_as_the_detector_does_for_any_batch_size(case):
    problem = planted_problem(3)
    budget, test = TrainingBudget(clients=2, select="f_test", keep=0.7), problem.group == 0
    fitted = fit_detector(Catalogue().make(*DETECTORS[case]), problem, problem.trials, ~test, budget)[0]
    X, context = problem.present(np.flatnonzero(test)[:9], test)
    expected, module = torch.tensor(fitted.predict_proba(X, context)).float(), fitted.torch_module()
    assert module.steps == DETECTORS[case][1].get("steps", 1)
    rows = torch.tensor(context.history(X, module.steps) if module.steps > 1 else X.to_numpy())
    exported = torch.export.export(module, (rows[:4],), dynamic_shapes=[{0: torch.export.Dim("rows", min=1)}]).module()
    for count in (1, 2, 9):
        torch.testing.assert_close(module(rows[:count]), expected[:count])
        torch.testing.assert_close(exported(rows[:count]), expected[:count])

    blank = fitted.torch_module()
    for value in (*blank.parameters(), *blank.buffers()):
        value.detach().zero_()
    blank.load_state_dict(module.state_dict())
    rows = rows.double().requires_grad_()
    answer = blank.to(torch.float64)(rows)
    torch.testing.assert_close(answer.float(), expected)
    assert torch.autograd.grad(answer[:, 0].sum(), rows)[0].abs().sum() > 0


def test_the_module_fills_gaps_encodes_texts_and_answers_for_absent_classes():
    rng, y = np.random.default_rng(0), np.arange(60) % 2 * 2
    X = pd.DataFrame({"port": rng.integers(0, 3, 60), "size": rng.normal(5 + y)}, dtype=np.float32)
    texts, context = {"port": {0.0: "a", 1.0: "b", 2.0: "c"}}, Context.plain(60)
    fitted = Preprocessed(Catalogue().make("dnn"), classes=3).fit(X, y, context, texts)
    X.iloc[:5, 1], X.iloc[3:8, 0], X.iloc[9, 0] = np.nan, np.nan, 7
    answer = fitted.torch_module()(torch.tensor(X.to_numpy()))
    torch.testing.assert_close(answer, torch.tensor(fitted.predict_proba(X, context)))


def test_other_detectors_have_none():
    y = np.arange(20) % 2
    fitted = Preprocessed(Catalogue().make("decision_tree")).fit(pd.DataFrame({"x": y}), y, Context.plain(20))
    with pytest.raises(InputError, match="DecisionTreeClassifier is not a neural detector"):
        fitted.torch_module()


def test_weights_are_kept_by_name_and_not_by_order():
    y = np.arange(20) % 2
    X, context = pd.DataFrame({"x": y}), Context.plain(20)
    detector = Catalogue().make("cnn", {"epochs": 1}).fit(X, y, context)
    (weights,), expected = detector.weights_, detector.predict_proba(X, context)
    assert weights.keys() == detector.members()[0].network.state_dict().keys()
    detector.weights_ = [dict(reversed(weights.items()))]
    np.testing.assert_array_equal(detector.predict_proba(X, context), expected)
    del detector.weights_[0]["hidden.bias"]
    with pytest.raises(InputError, match=r"differ in hidden\.bias"):
        detector.predict_proba(X, context)
