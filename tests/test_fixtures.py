"""What a release has saved keeps opening. Never remake a fixture: add a folder for each new format version."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from fanetlab.collectors import Dataset
from fanetlab.experiments import freeze, predict

VERSIONS = sorted((ROOT / "tests" / "fixtures").iterdir())


@pytest.mark.parametrize(
    "folder", [version / name for version in VERSIONS for name in ("swarm", "table")], ids=lambda path: path.name
)
def test_saved_datasets_open_whole(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    # A frozen dataset's id is worked out afresh from every value in its tables.
    assert freeze(copy) == Dataset(folder).manifest.content_id
    assert Dataset(folder).is_imported or Dataset(folder).scenario.uavs == 8


@pytest.mark.parametrize(
    "model", [model for version in VERSIONS for model in sorted(version.glob("models/*"))], ids=lambda path: path.name
)
def test_saved_models_predict_what_they_did(model):
    version = model.parent.parent
    dataset = version / ("table" if model.name.startswith("table") else "swarm")
    expected = pd.read_csv(version / "scores.csv")[model.name].dropna()
    np.testing.assert_allclose(predict(model, dataset).score[: len(expected)], expected, atol=1e-4)
