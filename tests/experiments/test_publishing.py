import json
import shutil
import subprocess

import jsonschema
import pandas as pd
import pytest
import yaml
from support import ROOT, TINY, contents

from fanetlab.attacks import InputError
from fanetlab.collectors import Dataset
from fanetlab.collectors.dataset.card import COLUMNS, OPTIONAL_COLUMNS
from fanetlab.experiments import available, check, freeze, init, run, simulate


def test_data_card_describes_every_column_and_remakes_the_data(small_dataset, tmp_path):
    card = (small_dataset.folder / "README.md").read_text()
    for table, columns in COLUMNS.items():
        assert {column.name for column in columns} == set(small_dataset.table(table))
        assert all(f"`{column.name}`" in card for column in columns)
    assert f"| flooding | active | True | {10 * 17 * 22:,} |" in card
    remade = simulate(small_dataset.folder / "scenario.yaml", tmp_path / "remade", jobs=1)
    assert freeze(remade) == freeze(shutil.copytree(small_dataset.folder, tmp_path / "copy"))


def test_card_and_report_know_of_classes_and_faults(tmp_path):
    traffic = [{"name": "up", "flows": 2}, {"name": "down", "direction": "from_ground"}]
    mission = {"uavs": 8, "area": [1000, 1000, 100], "traffic": traffic, "faults": {"losses_per_hour": 90}}
    run({"scenario": TINY | mission, "detectors": "naive_bayes"}, tmp_path, jobs=1)
    dataset = Dataset(tmp_path)
    card = (dataset.folder / "README.md").read_text()
    for table, columns in OPTIONAL_COLUMNS.items():
        described = {c.name.replace("NAME", name) for c in COLUMNS[table] + columns for name in ("up", "down")}
        assert described == set(dataset.table(table))
        assert all(f"`{column.name}`" in card for column in columns)
    by_class = pd.read_csv(tmp_path / "tables" / "delivery-by-class.csv", index_col="attack")
    assert by_class.down["none"] == pytest.approx(dataset.runs.query("attack == 'none'").delivery_ratio_down.mean())


def test_frozen_dataset_is_cited_checked_and_closed(tmp_path):
    scenario = TINY | {"topologies": 3, "sweep": {"area": [[6000, 6000, 300], [5000, 5000, 100]]}}
    folder = simulate(scenario, tmp_path / "d", jobs=1).folder
    content_id = freeze(folder)
    assert content_id != freeze(simulate(scenario | {"stream": 1}, tmp_path / "other", jobs=1))
    subprocess.run(["sha256sum", "--quiet", "-c", "SHA256SUMS"], cwd=folder, check=True)
    assert len(pd.read_parquet(folder / "flights")) == 6 * 21 * 17
    assert set(run({"dataset": str(folder), "detectors": "naive_bayes"}, tmp_path / "out", jobs=1).dataset) == {
        content_id
    }
    tested = pd.read_csv(tmp_path / "out" / "scores.csv").dropna(subset="topology").groupby("topology").fold.first()
    splits = pd.read_csv(folder / "splits.csv").merge(Dataset(folder).runs)
    assert splits.groupby("topology").fold.first().tolist() == tested.tolist()

    before = contents(folder)
    simulate(scenario, folder, jobs=1)
    with pytest.raises(InputError, match="is frozen"):
        simulate(scenario | {"topologies": 4}, folder, jobs=1)
    assert contents(folder) == before
    first, second = sorted((folder / "windows").iterdir())[:2]
    shutil.copy(first, second)
    with pytest.raises(InputError, match="differs from when the dataset was frozen"):
        Dataset(folder).table("windows")


def test_starter_files_are_valid_and_never_overwrite(tmp_path):
    init(tmp_path)
    assert check(tmp_path / "experiment.yaml")["runs"] == "35 on 5 topologies"
    assert "extra_trees" in available(plugins=[tmp_path / "my_plugin.py"])["detectors"]
    with pytest.raises(InputError, match="would be overwritten"):
        init(tmp_path)
    for kind, presets in (("scenario", ROOT / "topologies"), ("experiment", ROOT / "experiments")):
        schema = json.loads((tmp_path / f"{kind}.schema.json").read_text())
        for file in (tmp_path / f"{kind}.yaml", *presets.glob("presets/*.yaml")):
            jsonschema.validate(yaml.safe_load(file.read_text()), schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"durration": 5}, schema)


@pytest.mark.parametrize("preset", available()["experiments"])
def test_shipped_experiments_pass_their_checks(preset):
    assert "detectors" in check(preset)
