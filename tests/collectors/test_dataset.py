import json
import shutil

import pandas as pd
import pytest
from support import SMALL, TINY

from fanetlab.collectors import FEATURE_NAMES, Dataset
from fanetlab.collectors.measuring.labels import PHASES, label_windows
from fanetlab.core import InputError
from fanetlab.core.tables.writing import write_table
from fanetlab.experiments import freeze, simulate
from fanetlab.topologies import AttackSpec, Scenario


def test_pandas_opens_every_table_unaided(small_dataset):
    windows = pd.read_parquet(small_dataset.folder / "windows")
    keys = ["run", "topology", "attack", "attacker_ratio", "node", "time"]
    assert list(windows) == [*keys, *FEATURE_NAMES, "under_attack", "is_attacker", "phase"]
    assert len(windows) == len(windows[["run", "node", "time"]].drop_duplicates()) == 25 * 17 * 24
    assert (windows.time.min(), windows.time.max()) == (5, SMALL["duration"])
    assert set(windows.attack) == {"none", "blackhole", "flooding"}
    assert windows.under_attack.equals(windows.attack != "none")
    assert len(pd.read_parquet(small_dataset.folder / "reach")) == 5 * 17 * 24
    assert pd.read_parquet(small_dataset.folder / "topologies").fingerprint.nunique() == 5
    pd.testing.assert_frame_equal(windows, small_dataset.windows)


def test_runs_agree_with_their_windows(small_dataset):
    runs, windows = small_dataset.runs.set_index("run"), small_dataset.windows
    assert (windows.groupby("run").data_received.sum() == runs.packets_delivered).all()
    assert runs.packets_sent.between(4 * 118, 4 * 119).all()
    assert (runs.delivery_ratio == runs.packets_delivered / runs.packets_sent).all()
    assert (runs.groupby("topology").fingerprint.nunique() == 1).all()
    marked = windows[windows.is_attacker].groupby("run").node.unique()
    assert all(sorted(nodes) == list(runs.attackers[run]) for run, nodes in marked.items())


def test_attackers_are_nested_and_the_same_for_every_attack(small_dataset):
    sets = small_dataset.runs.set_index(["topology", "attack", "attacker_ratio"]).attackers.map(set)
    for topology in range(5):
        assert sets[topology, "blackhole", 0.25] == sets[topology, "flooding", 0.25] > sets[topology, "flooding", 0.125]


@pytest.mark.parametrize(
    ("start", "stop", "under_attack", "phases"),
    [
        (20, 30, "..#.......", "wbarrrcccc"),
        (25, 31, "..##......", "wbaarrrccc"),
        (0, None, "##########", "waaaaaaaaa"),
    ],
)
def test_labels(start, stop, under_attack, phases):
    scenario = Scenario(duration=100, window=10, warmup=10)
    flags, found = label_windows(scenario, AttackSpec(type="flooding", start=start, stop=stop))
    assert "".join(".#"[flag] for flag in flags.tolist()) == under_attack
    assert "".join(PHASES[phase][0] for phase in found) == phases


def test_attacked_run_equals_its_twin_until_the_attack_starts(tmp_path):
    attacks = [{"type": "blackhole", "start": 10}, {"type": "flooding", "start": 10}]
    windows = simulate(TINY | {"attacks": attacks, "topologies": 1}, tmp_path, jobs=1).windows
    by_attack = {
        name: rows.set_index(["time", "node"])[list(FEATURE_NAMES)] for name, rows in windows.groupby("attack")
    }
    for name in ("blackhole", "flooding"):
        assert by_attack[name].loc[:10].equals(by_attack["none"].loc[:10])
        assert not by_attack[name].equals(by_attack["none"])


def test_only_whole_windows_are_reported(tmp_path):
    dataset = simulate(TINY | {"duration": 9, "window": 2.5, "attacks": [], "topologies": 1}, tmp_path)
    assert sorted(set(dataset.windows.time)) == [2.5, 5, 7.5]
    assert dataset.runs.packets_delivered[0] > dataset.windows.data_received.sum()


def test_damage_and_newer_formats_are_named(small_dataset, tmp_path):
    folder = shutil.copytree(small_dataset.folder, tmp_path / "copy")
    part = next((folder / "windows").iterdir())
    part.write_bytes(part.read_bytes()[:-200])
    with pytest.raises(InputError, match=f"{part.name} is missing, truncated or damaged"):
        Dataset(folder).windows  # noqa: B018
    next((folder / "runs").iterdir()).unlink()
    with pytest.raises(InputError, match="incomplete: it has 24 of its 25 runs"):
        Dataset(folder)
    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(small_dataset.manifest.as_json() | {"format_version": 99}))
    with pytest.raises(InputError, match="newer dataset format 99"):
        Dataset(folder)
    manifest.write_text(manifest.read_text()[:50])
    with pytest.raises(InputError, match="truncated or damaged"):
        Dataset(folder)


def test_text_cannot_become_a_formula(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", "+x", " @x", "-x", "plain", None], "number": [-1.5, 0, 1, 2, 3, 4]})
    write_table(tmp_path / "t.csv", [table, table])
    read = pd.read_csv(tmp_path / "t.csv")
    assert read["'=name"].tolist()[:5] == ["'=1+1", "'+x", "' @x", "'-x", "plain"]
    assert read.number.tolist() == table.number.tolist() * 2


def test_freezing_adds_the_table_of_flights(tmp_path):
    dataset = simulate(TINY, tmp_path, jobs=1)
    with pytest.raises(InputError, match="`fanetlab freeze` adds it"):
        dataset.table("flights")
    content_id = freeze(dataset)
    frozen = Dataset(tmp_path)
    assert "flights" in frozen.tables
    assert frozen.parts_of("flights") == ["t0000-clean", "t0001-clean"]
    pd.testing.assert_frame_equal(frozen.table("flights"), pd.read_parquet(tmp_path / "flights"))
    assert freeze(frozen) == content_id
