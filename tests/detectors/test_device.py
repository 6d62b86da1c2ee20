import subprocess
import sys

import numpy as np
import pytest
import torch
from support import ROOT

from fanetlab.core import InputError
from fanetlab.detectors import Catalogue, Central, Model
from fanetlab.detectors.saving.model import write_model
from fanetlab.experiments import predict, train

NEURAL = ["central", "local", "fl", "fsfl", "difs_cnn", "wv_cnn", "cnn_lstm"]

BESIDE_A_GPU = """
import torch

def touched(*_):
    raise SystemExit("CUDA was touched")

torch.cuda.is_available = lambda: True
torch.cuda._lazy_init = torch.cuda.manual_seed = torch.cuda.manual_seed_all = touched

from fanetlab.detectors import CnnLstm
from fanetlab.detectors.checker import planted_problem
from fanetlab.detectors.evaluation.fitting import fit_detector
from fanetlab.detectors.evaluation.robustness import Adversary, score_robustness

problem = planted_problem()
training, detector = problem.group == 0, CnnLstm(model={"filters": 2, "units": [4]}, steps=1, epochs=1)
fitted = fit_detector(detector, problem, problem.trials, training)[0]
adversary = Adversary([0.1], ["fgsm"], ["all"], ["free"], 20)
assert score_robustness(fitted, problem, problem.trials, training, ~training, adversary)
"""


def test_a_gpu_is_left_alone_unless_asked_for():
    done = subprocess.run([sys.executable, "-c", BESIDE_A_GPU], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.mark.parametrize("name", NEURAL)
def test_cuda_is_refused_without_a_gpu(name, no_gpu):
    with pytest.raises(InputError, match="no GPU"):
        Catalogue().make(name, {"device": "cuda"})


def test_a_model_that_names_cuda_predicts_without_a_gpu(small_dataset, tmp_path, no_gpu):
    model = train(small_dataset, Central(epochs=1))
    expected = predict(model, small_dataset).score
    model.detector.detector.device = model.detector.detector_.device = "cuda"
    write_model(tmp_path, model.files())
    assert Model.load(tmp_path).detector.detector_.device == "cuda"
    np.testing.assert_array_equal(predict(tmp_path, small_dataset).score, expected)


@pytest.mark.parametrize("name", NEURAL)
def test_models_saved_without_the_option_are_on_the_cpu(name):
    model = Model.load(ROOT / "tests" / "fixtures" / "format-1" / "models" / name)
    assert model.detector.detector_.get_params()["device"] == "cpu"
