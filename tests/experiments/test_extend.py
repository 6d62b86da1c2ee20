"""An extension that does not finish leaves the dataset as it was, and its finished runs for the next try."""

import errno
import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import TABLES, TINY, assert_same_tables, contents

from fanetlab.attacks import InputError
from fanetlab.collectors import Dataset
from fanetlab.experiments import freeze, simulate
from fanetlab.experiments.jobs import generation

FIRST = TINY | {"topologies": 1, "attacks": ["flooding"]}
MORE = FIRST | {"topologies": 2}
FAULTY = """
from fanetlab.attacks import Attack

class Faulty(Attack):
    def run(self, node):
        raise RuntimeError("a slip")
"""


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return [simulate(scenario, tmp_path_factory.mktemp("whole"), jobs=1) for scenario in (FIRST, MORE)]


@pytest.fixture
def folder(whole, tmp_path):
    return shutil.copytree(whole[0].folder, tmp_path / "d")


@pytest.fixture
def flown(monkeypatch):
    names, fly = [], generation._fly
    monkeypatch.setattr(generation, "_fly", lambda *given: names.append(given[-1].name) or fly(*given))
    return names


def assert_is(folder, dataset):
    assert Dataset(folder).manifest == dataset.manifest
    assert_same_tables(folder, dataset.folder)
    assert (folder / "README.md").read_text() == (dataset.folder / "README.md").read_text()


def test_plugin_that_raises_leaves_the_dataset_as_it_was(whole, folder, tmp_path, flown):
    (plugin := tmp_path / "faulty.py").write_text(FAULTY)
    with pytest.raises(InputError, match="a slip"):
        simulate(MORE | {"attacks": ["flooding", "blackhole", "faulty"]}, folder, jobs=1, plugins=[plugin])
    assert_is(folder, whole[0])
    flown.clear()
    assert_is(simulate(FIRST, folder, jobs=1).folder, whole[0])
    assert_is(simulate(MORE, folder, jobs=1).folder, whole[1])
    assert flown == []

    plugin.write_text(FAULTY.replace("raise ", ""))
    grown = simulate(MORE | {"attacks": ["flooding", "blackhole", "faulty"]}, folder, jobs=1, plugins=[plugin])
    assert flown == ["t0000-faulty-0.25", "t0001-faulty-0.25"]
    assert len(grown.runs) == 8
    assert not (folder / ".pending").exists()


def test_pending_run_is_not_taken_for_one_with_other_settings(folder, tmp_path, flown):
    (plugin := tmp_path / "faulty.py").write_text(FAULTY)
    with pytest.raises(InputError, match="a slip"):
        simulate(FIRST | {"attacks": ["flooding", "blackhole", "faulty"]}, folder, jobs=1, plugins=[plugin])
    later = simulate(FIRST | {"attacks": ["flooding", {"type": "blackhole", "start": 10}]}, folder, jobs=1)
    assert later.runs.set_index("attack").attack_start_s["blackhole"] == 10


def test_kill_at_any_moment_leaves_one_whole_dataset_or_the_other(whole, folder, tmp_path, monkeypatch, flown):
    moments, replace = [], Path.replace

    def remember(file, target):
        moments.append(shutil.copytree(folder, tmp_path / str(len(moments))))
        return replace(file, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", remember)
        assert_is(simulate(MORE, folder, jobs=1).folder, whole[1])
    assert len(moments) > 16  # eight files are written, and moved in
    for number, moment in enumerate(moments):
        assert Dataset(moment).manifest == whole[0].manifest
        pd.testing.assert_frame_equal(Dataset(moment).windows, whole[0].windows)
        described = json.loads((moment / "manifest.json").read_text())["scenario"]["topologies"]
        assert all(pd.read_parquet(moment / table).topology.max() < described for table in TABLES)
        flown.clear()
        if number % 2:
            assert_is(simulate(FIRST, moment, jobs=1).folder, whole[0])
        if number < len(moments) - 1:
            assert_is(simulate(MORE, moment, jobs=1).folder, whole[1])
            assert len(flown) == (number < 5) + (number < 8)
    assert freeze(moments[-1]) == freeze(shutil.copytree(whole[0].folder, tmp_path / "first"))
    assert_same_tables(moments[-1], whole[0].folder)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("files_that_fit", [6, 8, 9, 11])
def test_interrupt_or_full_disk_leaves_the_tables_as_they_were(whole, folder, monkeypatch, error, files_that_fit):
    room = iter(range(files_that_fit))

    def fsync(_):
        if next(room, None) is None:
            raise error

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises((InputError, KeyboardInterrupt)):
            simulate(MORE, folder, jobs=1)
    assert Dataset(folder).manifest == whole[0].manifest
    assert_same_tables(folder, whole[0].folder)
    assert_is(simulate(FIRST, folder, jobs=1).folder, whole[0])


@pytest.mark.parametrize("code_has_changed", [False, True])
def test_dataset_that_was_extended_in_place_is_recovered(whole, tmp_path, monkeypatch, flown, code_has_changed):
    folder = shutil.copytree(whole[1].folder, tmp_path / "d")
    (folder / "runs" / "t0001-flooding-0.25.parquet").unlink()
    with pytest.raises(InputError, match="incomplete"):
        Dataset(folder)
    with pytest.raises(InputError, match="another scenario"):
        simulate(FIRST | {"duration": 25}, folder, jobs=1)
    with monkeypatch.context() as patch:
        if code_has_changed:
            patch.setattr(generation, "simulator_digest", lambda engine: "a later release")
        simulate(FIRST, folder, jobs=1)
    assert_is(folder, whole[0])
    assert_is(simulate(MORE, folder, jobs=1).folder, whole[1])
    assert flown == ["t0001-flooding-0.25"]


@pytest.mark.parametrize("manifest", [{"format_version": 1}, {"format_version": 1, "engine": "unity", "runs": 3}, []])
def test_foreign_manifest_is_never_overwritten(tmp_path, manifest):
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"manifest\.json"):
        simulate(FIRST | {"engine": "simpy"}, tmp_path, jobs=1)
    assert contents(tmp_path) == before
