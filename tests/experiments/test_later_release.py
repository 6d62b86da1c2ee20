"""What a later release does with a dataset: it grows it if it behaves the same, and never mixes otherwise."""

import hashlib
import json
import shutil

import pytest
from support import ROOT, TINY, assert_same_tables, contents

from fanetlab.attacks import InputError, behaviour, catalogue
from fanetlab.attacks.blackhole import Blackhole
from fanetlab.collectors import Dataset
from fanetlab.experiments import freeze, simulate
from fanetlab.experiments.jobs import generation, workers
from fanetlab.topologies import Plan, load_scenario

FIRST = TINY | {"topologies": 1, "attacks": ["blackhole", {"type": "mixed", "of": ["grayhole", "flooding"]}]}
MORE = FIRST | {"topologies": 2}


def edit_manifest(folder, edit):
    manifest = json.loads((folder / "manifest.json").read_text())
    edit(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def remove_keys(manifest):
    scenario = manifest["scenario"]
    blackhole, mixed = scenario["attacks"]
    del scenario["stream"], scenario["aodv"], scenario["radio"]["rate_mbps"], scenario["sweep"]
    del blackhole["boost"], blackhole["on_for"], mixed["of"][0]["drop_rate"]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return simulate(FIRST, tmp_path_factory.mktemp("first"), jobs=1)


@pytest.fixture
def folder(first, tmp_path):
    return shutil.copytree(first.folder, tmp_path / "d")


def test_dataset_grows_though_keys_were_added_since(folder, tmp_path):
    edit_manifest(folder, remove_keys)
    before = contents(folder)
    simulate(FIRST, folder, jobs=1)
    assert contents(folder) == before
    assert_same_tables(simulate(MORE, folder, jobs=1).folder, simulate(MORE, tmp_path / "whole", jobs=1).folder)


@pytest.mark.parametrize("changes", [{"stream": 1}, {"radio.rate_mbps": 2}, {"attacks.blackhole.boost": 5}])
def test_added_key_with_another_value_is_another_scenario(folder, changes):
    edit_manifest(folder, remove_keys)
    with pytest.raises(InputError, match="another scenario"):
        simulate(MORE, folder, jobs=1, changes=changes)


def test_frozen_dataset_is_the_same_though_keys_were_added_since(folder):
    content_id = freeze(folder)
    edit_manifest(folder, remove_keys)
    assert simulate(FIRST, folder, jobs=1).identity == content_id
    with pytest.raises(InputError, match="is frozen"):
        simulate(MORE, folder, jobs=1)


def test_pending_runs_are_taken_though_keys_were_added_since(folder, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(generation.DatasetWriter, "finish", interrupt)
        simulate(MORE, folder, jobs=1)
    edit_manifest(folder, remove_keys)
    monkeypatch.setattr(Blackhole, "__annotations__", {"patience": int})
    monkeypatch.setattr(Blackhole, "patience", 3, raising=False)
    monkeypatch.setattr(behaviour, "settings_model", behaviour.settings_model.__wrapped__)
    monkeypatch.setattr(generation, "_fly", lambda *_: pytest.fail("a pending run was flown again"))
    grown = simulate(MORE, folder, jobs=1)
    assert len(grown.runs) == 6
    assert grown.scenario.attacks[0].settings["patience"] == 3


@pytest.mark.parametrize("raised", ["blackhole", "sinkhole", "flooding"])
def test_attack_of_another_version_is_kept_but_never_mixed(folder, monkeypatch, raised):
    before = contents(folder)
    monkeypatch.setitem(catalogue.BUILT_IN, raised, catalogue.BUILT_IN[raised] + 1)
    simulate(FIRST, folder, jobs=1)
    with pytest.raises(InputError, match=r"the attack '\w+' changed"):
        simulate(MORE, folder, jobs=1)
    assert contents(folder) == before


def test_version_of_an_attack_that_it_lacks_does_not_matter(folder, monkeypatch):
    monkeypatch.setitem(catalogue.BUILT_IN, "forged_errors", 0)
    assert len(simulate(MORE, folder, jobs=1).runs) == 6


@pytest.mark.parametrize("is_frozen", [False, True])
def test_first_releases_dataset_is_kept_but_never_mixed(tmp_path, capsys, is_frozen):
    folder = shutil.copytree(ROOT / "tests" / "fixtures" / "format-1" / "swarm", tmp_path / "d")
    if not is_frozen:
        edit_manifest(folder, lambda manifest: manifest.pop("content_id"))
    old = Dataset(folder)
    assert simulate(old.scenario, folder, jobs=1).identity == old.identity
    assert "stays as another version" in capsys.readouterr().err
    with pytest.raises(InputError, match="is frozen" if is_frozen else "other code"):
        simulate(old.scenario, folder, jobs=1, changes={"topologies": 2})
    (folder / "windows" / "t0000-clean.parquet").unlink()
    with pytest.raises(InputError, match="other code"):
        simulate(old.scenario, folder, jobs=1)


def test_first_releases_dataset_is_kept_only_while_its_plugin_is_the_same(tmp_path):
    text = b"from fanetlab.attacks import Attack\n\nclass Idle(Attack): ...\n"
    (plugin := tmp_path / "idle.py").write_bytes(text)
    scenario = FIRST | {"attacks": ["idle"], "plugins": [str(plugin)]}
    folder = simulate(scenario, tmp_path / "d", jobs=1).folder
    digest = hashlib.sha256(text).hexdigest()[:16]
    code = {"simulator": "4862bd463df8d08b numpy 2.4", "attacks": {"idle": digest}, "tracks": ""}
    edit_manifest(folder, lambda manifest: manifest.update(code=code))
    assert simulate(scenario, folder, jobs=1).manifest.code.as_json() == code
    plugin.write_bytes(text + b"# edited\n")
    with pytest.raises(InputError, match="the attack 'idle' changed"):
        simulate(scenario, folder, jobs=1)


@pytest.mark.parametrize(
    ("engine", "clients"),
    [("simpy", {"simulator": "other"}), ("simpy", {"attack_versions": {"blackhole": {}}}), ("ns3", {"ns3": "3.1"})],
)
def test_worker_that_behaves_otherwise_flies_nothing(engine, clients):
    plan = Plan(load_scenario(FIRST))
    code = generation._code(plan, engine, workers.ThisProcess()).changed(**clients)
    with pytest.raises(InputError, match="its worker has another version"):
        generation._fly(engine, code, list(plan.runs())[1])
