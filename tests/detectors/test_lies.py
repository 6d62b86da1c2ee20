"""What attackers report."""

import numpy as np
import pandas as pd
import pytest
from support import SMALL, TINY, swarm_problem

from fanetlab.attacks import Lie
from fanetlab.collectors import FEATURES, LINK_FEATURE_NAMES
from fanetlab.core import InputError, read_plugins
from fanetlab.detectors.tasks.runs import Runs
from fanetlab.experiments import audit, evade, evaluate, run, simulate, train
from fanetlab.topologies import load_scenario

KEYS = ["time", "node", "neighbour"]
ATTACKS = {
    "blackhole": {"type": "blackhole", "start": 20},
    "flooding": {"type": "flooding", "start": 20, "on_for": 15, "off_for": 15},
}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Two attacks under each of the three lies, among UAVs that reboot."""
    attacks = [
        attack | {"name": f"{name}_{str(lie).lower()}", "reports": lie}
        for name, attack in ATTACKS.items()
        for lie in ("hide", True, "slander")
    ]
    changes = {"attacks": attacks, "attacker_ratios": 0.25, "attackers": "any", "faults": {"reboots_per_hour": 10}}
    return simulate(SMALL | changes | {"topologies": 4, "duration": 80}, tmp_path_factory.mktemp("lies"), jobs=1)


def keys_of(runs, attack):
    keys = [key for key, record in enumerate(runs.records) if record["attack"] == attack]
    assert keys
    return keys


def changed_rows(runs, key):
    """The attackers' rows of `links` that differ from the twin's, which must have the same keys."""
    told, twin = runs.lies("links", key).set_index(KEYS), runs.links(runs.twins[key]).set_index(KEYS)
    twin = twin[twin.index.isin(runs.liars(key), level="node")]
    return told[(told != twin).any(axis=1)].reset_index()


def test_the_truth_is_what_was_recorded_and_self_believes_no_lie(dataset):
    told, recorded = swarm_problem([dataset], "detect"), swarm_problem([dataset], "detect", attackers_lie=False)
    for key, name in enumerate(told.run_names):
        rows, is_true = told.run == key, "_true" in name or "clean" in name
        assert np.array_equal(told.X[rows], recorded.X[rows]) == is_true
        assert told.links(key).equals(recorded.links(key)) == is_true
    np.testing.assert_array_equal(swarm_problem([dataset], "self").X, recorded.X)


@pytest.mark.parametrize("attack", ATTACKS)
def test_slanderers_agree_on_a_few_honest_uavs_and_lie_only_while_they_attack(dataset, attack):
    runs, again = Runs([dataset], True), Runs([dataset], True)
    times = set(range(25, 85, 5)) if attack == "blackhole" else {25, 30, 35, 55, 60, 65}
    for key in keys_of(runs, f"{attack}_slander"):
        changed, attackers = changed_rows(runs, key), set(runs.liars(key))
        accusations = changed[~changed.neighbour.isin(attackers)]
        assert set(changed.time) <= times
        assert 1 <= accusations.neighbour.nunique() <= 3
        assert accusations.neighbour.min() > 0
        assert accusations.groupby("neighbour").node.nunique().max() > 1
        assert (accusations.data_passed_on + accusations.data_failed <= accusations.data_given).all()
        of_accomplices = runs.lies("links", key).query("neighbour in @attackers and time in @times")
        assert (of_accomplices.data_passed_on + of_accomplices.data_failed >= of_accomplices.data_given).all()
        pd.testing.assert_frame_equal(runs.links(key), again.links(key))


@pytest.mark.parametrize("attack", ATTACKS)
def test_a_slanderers_tables_add_up_as_an_honest_nodes_do(dataset, attack):
    runs = Runs([dataset], True)
    for key in keys_of(runs, f"{attack}_slander"):
        windows, links = runs.lies("windows", key).set_index(["time", "node"]), runs.lies("links", key)
        assert min(windows.min().min(), links.min().min()) >= 0
        heard = links.groupby(["time", "node"])[list(LINK_FEATURE_NAMES)].sum().reindex(windows.index, fill_value=0)
        assert (
            windows.rreq_received + windows.rreq_to_forward == heard.requests_originated + heard.requests_relayed
        ).all()
        assert (windows.rrep_received + windows.rrep_to_forward == heard.replies).all()
        assert (windows.rerr_received == heard.errors).all()
        assert (windows.data_sent + windows.data_forwarded >= heard.data_given).all()
        assert (windows.data_dropped >= heard.data_failed).all()
        for total in (feature for feature in FEATURES if feature.at_least):
            excess = windows[total.name] - windows[list(total.at_least)].sum(axis=1)
            assert excess.min() >= 0 and not (total.exactly and excess.any())


@pytest.mark.parametrize(("attack", "evidence"), [("blackhole", "replies_direct"), ("flooding", "requests_originated")])
def test_slander_makes_a_detector_that_sums_reports_accuse_honest_uavs(dataset, attack, evidence):
    """It accuses whoever is worse than half of the typical attacker under `hide`."""
    problem = swarm_problem([dataset], "locate")
    suspicion = problem.X[:, problem.features.index(f"{evidence}_per_window")]
    hiding, slandering = (
        np.isin(problem.run, [key for key, name in enumerate(problem.run_names) if f"{attack}_{lie}" in name])
        for lie in ("hide", "slander")
    )
    is_framed = (suspicion > np.median(suspicion[hiding & (problem.y == 1)]) / 2) & (problem.y == 0)
    assert is_framed[slandering].sum() >= is_framed[hiding].sum() + 6  # half of the twelve victims


def test_an_attack_without_a_trace_is_slandered_too_and_its_placebo_is_the_twin(tmp_path):
    (tmp_path / "idle.py").write_text("from fanetlab.attacks import Attack\nclass Idle(Attack): ...")
    scenario = TINY | {"attacks": {"type": "idle", "reports": "slander"}, "duration": 40}
    dataset = simulate(scenario, tmp_path / "dataset", jobs=1, plugins=tmp_path / "idle.py")
    runs, placebo = Runs([dataset], True), swarm_problem([dataset], "detect").placebo()
    for key in keys_of(runs, "idle"):
        accused = set(changed_rows(runs, key).neighbour) - set(runs.liars(key))
        assert accused and accused.isdisjoint(runs.ineligible(key))
        pd.testing.assert_frame_equal(placebo.links(key), runs.links(runs.twins[key]))


def test_drawn_schedules_and_lies_are_those_that_are_read(tmp_path):
    drawn = {"start": {"between": [10, 25]}, "on_for": {"between": [3, 8]}, "off_for": {"between": [10, 20]}}
    drawn |= {"reports": {"one_of": ["hide", True, "slander"]}}
    attack = {"type": "flooding", "period": 0.5, "burst": 2, "on_for": 1, "off_for": 1}
    scenario = TINY | {"attacks": attack, "vary": {"attacks": {"flooding": drawn}}, "topologies": 12, "duration": 50}
    dataset = simulate(scenario, tmp_path, jobs=1)
    runs, recorded, seen = Runs([dataset], True), Runs([dataset], False), set()
    for key in keys_of(runs, "flooding"):
        start, on_for, off_for, lie = (runs.records[key][f"attacks.flooding.{name}"] for name in drawn)
        moments = np.arange(0, 50, 0.001).reshape(10, -1)
        is_on = ((moments >= start) & ((moments - start) % (on_for + off_for) < on_for)).any(axis=1)
        np.testing.assert_array_equal(runs.paused(key), (moments >= start).any(axis=1) & ~is_on)
        assert runs.links(key).equals(recorded.links(key)) == (lie == "true")
        if lie != "true":
            times = set(changed_rows(runs, key).time)
            assert bool(times) == (lie == "slander") and times <= set(5 + 5 * np.flatnonzero(is_on))
        seen.add(lie)
    assert seen == {"hide", "true", "slander"}


def test_a_mix_reports_as_a_whole_and_the_lie_can_be_swept(tmp_path):
    mixed = {"type": "mixed", "of": ["blackhole", "flooding"]}
    sweep = {"attacks.mixed.reports": ["hide", True, "slander"]}
    runs = Runs([simulate(TINY | {"attacks": mixed, "sweep": sweep, "topologies": 1}, tmp_path, jobs=1)], True)
    told = {runs.cell(key)["attacks.mixed.reports"]: runs.links(key) for key in keys_of(runs, "mixed")}
    assert told.keys() == {"hide", "true", "slander"}
    assert len({links.to_csv() for links in told.values()}) == 3


@pytest.mark.parametrize(
    ("attack", "words"),
    [
        ({"type": "blackhole", "reports": "slandr"}, "slander"),
        ({"type": "blackhole", "reports": False}, "reports"),
        ({"type": "mixed", "of": ["flooding", {"type": "blackhole", "reports": "slander"}]}, "report together"),
    ],
)
def test_a_mistake_is_refused_before_anything_flies(tmp_path, attack, words):
    with pytest.raises(InputError, match=words):
        simulate(TINY | {"attacks": attack}, tmp_path, jobs=1)
    assert not list(tmp_path.rglob("*.parquet"))


MUTE = """
from fanetlab.attacks import Lie

class Mute(Lie):
    def links(self):
        return super().links().iloc[:0]

    def windows(self):
        return super().windows().assign(data_dropped=7777)
"""


@pytest.fixture(scope="module")
def mute(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mute")
    (folder / "mute.py").write_text(MUTE)
    scenario = TINY | {"attacks": {"type": "blackhole", "reports": "mute"}, "plugins": [str(folder / "mute.py")]}
    return simulate(scenario, folder / "dataset", jobs=1), folder / "mute.py", scenario


def test_a_plugins_lie_is_told(mute):
    dataset, plugin, _ = mute
    problem = swarm_problem([dataset], "detect", plugins=read_plugins(plugin))
    for key, name in enumerate(problem.run_names):
        attackers, rows = dataset.runs.set_index("run").attackers[name], problem.run == key
        is_marked = problem.X[rows, problem.features.index("data_dropped")] == 7777
        np.testing.assert_array_equal(is_marked, np.isin(problem.node[rows], attackers))
        assert set(problem.links(key).node).isdisjoint(attackers)


def test_every_job_takes_the_plugin_and_none_loads_it_unasked(mute, tmp_path):
    dataset, plugin, scenario = mute
    model = train(dataset, "naive_bayes", plugins=plugin)
    experiment = {"dataset": str(dataset.folder), "detectors": "naive_bayes"}
    for job in (
        lambda **options: train(dataset, "naive_bayes", **options),
        lambda **options: evaluate(model, dataset, include_seen=True, **options),
        lambda **options: audit(dataset, **options),
        lambda **options: run(experiment, tmp_path / "run", jobs=1, **options),
    ):
        with pytest.raises(InputError, match=r"'mute'.*--plugin"):
            job()
        job(plugins=plugin)
    assert len(evade(model, scenario, tmp_path / "evade", trials=1, jobs=1)) == 1
    train(dataset, "naive_bayes", evaluation={"attackers_lie": False})


@pytest.mark.parametrize(
    ("table", "spoil", "words"),
    [
        ("windows", lambda rows: None, "DataFrame"),
        ("windows", lambda rows: rows.iloc[1:], "one row for each"),
        ("windows", lambda rows: rows.drop(columns="data_sent"), "lacks the column data_sent"),
        ("windows", lambda rows: rows.assign(data_sent="many"), "numbers"),
        ("links", lambda rows: rows.assign(errors=np.nan), "missing"),
        ("links", lambda rows: rows.assign(node=0), "no attacker"),
        ("links", lambda rows: rows.assign(time=rows.time + 1), "no window"),
        ("links", lambda rows: rows.assign(neighbour=99), "no other node"),
        ("links", lambda rows: pd.concat([rows, rows]), "two rows"),
    ],
)
def test_a_lie_speaks_only_for_attackers_and_in_the_tables_terms(mute, table, spoil, words):
    class Spoiler:
        def members(self):
            return [("", type("Mute", (Lie,), {table: lambda lie: spoil(getattr(Lie, table)(lie))}))]

    runs = Runs([mute[0]], True, (Spoiler(),))
    with pytest.raises(InputError, match=words):
        runs.lies(table, keys_of(runs, "blackhole")[0])


def test_a_class_can_stand_for_its_name():
    class Shy(Lie): ...

    scenario = load_scenario({"attacks": {"type": "blackhole", "reports": Shy}})
    assert (scenario.attacks[0].reports, scenario.plugins) == ("shy", (Shy,))
