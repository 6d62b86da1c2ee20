"""What a release has saved keeps opening. Never remake a fixture: add a folder for each new format version."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from fanetlab.collectors import Dataset
from fanetlab.core.plugins.loading import read_plugins
from fanetlab.detectors import Model
from fanetlab.detectors.saving.model import write_model
from fanetlab.experiments import freeze, predict
from fanetlab.experiments.pipeline.fits import catalogue_of

FIXTURES = ROOT / "tests" / "fixtures"
DATASETS = sorted(manifest.parent for manifest in FIXTURES.glob("*/*/manifest.json"))
MODELS = sorted(FIXTURES.glob("*/models/*"))


def named(path):
    return path.relative_to(FIXTURES).as_posix()


@pytest.mark.parametrize("folder", DATASETS, ids=named)
def test_saved_datasets_open_whole(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    # A frozen dataset's id is worked out afresh from every value in its tables.
    assert freeze(copy) == Dataset(folder).manifest.content_id
    assert Dataset(folder).is_imported or Dataset(folder).scenario.uavs == 8


@pytest.mark.parametrize("model", MODELS, ids=named)
def test_saved_models_predict_what_they_did_and_again_once_saved_anew(model, tmp_path):
    dataset = FIXTURES / "format-1" / ("table" if model.name.startswith("table") else "swarm")
    expected = pd.read_csv(model.parent.parent / "scores.csv")[model.name].dropna()
    own = catalogue_of(read_plugins(FIXTURES / "own.py")).own_classes if model.name.startswith("own") else []
    opened = Model.load(model, own)
    write_model(tmp_path, opened.files(own))
    for one in (opened, Model.load(tmp_path, own)):
        np.testing.assert_allclose(predict(one, dataset).score[: len(expected)], expected, atol=1e-4)
