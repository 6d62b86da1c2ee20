"""We replace only what we wrote."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from support import TINY, contents

from fanetlab.attacks import InputError
from fanetlab.experiments import evade, export, freeze, predict, run, train


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine.csv", "choose another name, or delete it"),
        ("t.xlsx", "ends in .csv or .parquet"),
        ("t.pcap", "ends in .csv or .parquet"),
        ("d/manifest.json", "ends in .csv or .parquet"),
        ("d/splits.csv", "for its folds"),
        ("d/windows/t0000-clean.parquet", "among the tables"),
        ("d/windows/more.parquet", "among the tables"),
    ],
)
def test_export_and_predict_spare_other_files(small_dataset, tmp_path, name, message):
    freeze(dataset := shutil.copytree(small_dataset.folder, tmp_path / "d"))
    (tmp_path / "mine.csv").write_text("a day's work")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        export(dataset, tmp_path / name, "runs")
    with pytest.raises(InputError, match=message):
        predict(train(dataset, "majority"), dataset, tmp_path / name)
    assert contents(tmp_path) == before


def test_an_export_is_replaced_until_the_user_edits_it(small_dataset, tmp_path):
    for table in ("runs", "topologies"):
        export(small_dataset, tmp_path / "t.csv", table)
    assert len(pd.read_csv(tmp_path / "t.csv")) == 5
    with (tmp_path / "t.csv").open("a") as file:
        file.write("my note")
    with pytest.raises(InputError, match="delete it"):
        export(small_dataset, tmp_path / "t.csv", "runs")


def test_two_writers_of_one_path_never_mix_their_rows(tmp_path):
    from fanetlab.core.tables.writing import write_table

    def parts(value):
        for part in range(3):
            if value == 1 and part == 2:
                ThreadPoolExecutor().submit(write_table, tmp_path / "t.csv", parts(22)).result()
            yield pd.DataFrame({"x": [value] * 50_000})

    write_table(tmp_path / "t.csv", parts(1))
    assert pd.read_csv(tmp_path / "t.csv").x.value_counts().to_dict() == {1: 150_000}


@pytest.mark.parametrize("name", ["model.json", "detector.skops"])
def test_train_spares_somebody_elses_model(small_dataset, tmp_path, name):
    (tmp_path / name).write_text(json.dumps({"format_version": 1, "layers": []}))
    before = contents(tmp_path)
    with pytest.raises(InputError, match="choose a new or empty folder"):
        train(small_dataset, "majority", tmp_path)
    assert contents(tmp_path) == before


def test_run_spares_an_input_called_experiment_json(tmp_path):
    (tmp_path / "experiment.json").write_text(json.dumps({"scenario": TINY, "detectors": "naive_bayes"}))
    (tmp_path / "results.csv").write_text("last year's")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="not the record of a fanetlab run"):
        run(tmp_path / "experiment.json", tmp_path, jobs=1)
    assert contents(tmp_path) == before


def test_evade_spares_somebody_elses_table(small_dataset, tmp_path):
    (tmp_path / "evasion.csv").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        evade(train(small_dataset, "naive_bayes"), TINY, tmp_path, trials=1, jobs=1)
    assert contents(tmp_path) == {tmp_path / "evasion.csv": b"mine"}
