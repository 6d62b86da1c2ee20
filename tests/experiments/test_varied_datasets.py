"""Datasets in which every topology has drawn its own values."""

import re

import pandas as pd
import pyarrow.parquet as pq
import pytest
from support import TABLES, TINY

from fanetlab.collectors import Dataset
from fanetlab.collectors.dataset.variants import scenario_of
from fanetlab.core import InputError
from fanetlab.experiments import check, evade, evaluate, export, freeze, run, simulate

BOOST, BURST = "attacks.blackhole.boost", "attacks.flooding.burst"
SHARED = {
    "uavs": {"between": [12, 20]},
    "radio.range": {"between": [2000, 4000]},
    "mobility.model": {"one_of": ["gauss_markov", "random_waypoint"]},
}
VARIED = TINY | {"neighbours": 7, "attacks": ["blackhole"], "vary": SHARED | {BOOST: {"log_between": [1, 60]}}}
CLASSES = [{"name": "telemetry", "flows": 3}, {"name": "video", "packets_per_second": 5}]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("varied")
    experiment = {"scenario": VARIED | {"topologies": 5}, "detectors": "decision_tree", "evaluation": {"folds": 2}}
    experiment["evaluation"]["split"] = "topology"  # `test_on` alone would leave it out
    run(experiment | {"test_on": {"small": {"uavs": 11, "topologies": 2}}}, folder, jobs=1)
    return folder


def test_columns_say_what_was_flown_and_are_no_features(results):
    dataset = Dataset(results)
    flown = dataset.windows.groupby("topology").agg(last=("node", "max"), uavs=("uavs", "first"))
    assert list(flown["last"]) == list(flown["uavs"]) == list(dataset.table("topologies")["uavs"])
    assert flown["uavs"].nunique() > 1
    assert not set(dataset.features) & set(VARIED["vary"])
    for record in dataset.runs.to_dict("records"):
        own = scenario_of(dataset, record)
        assert (own.uavs, own.radio.range, own.mobility.model) == tuple(record[key] for key in SHARED)
        assert record["attack"] == "none" or own.attacks[0].settings["boost"] == record[BOOST]


def test_scores_carry_the_draws_and_results_are_not_split_by_them(results):
    scores, summary = pd.read_csv(results / "scores.csv"), pd.read_csv(results / "results.csv")
    assert not set(summary.columns) & set(VARIED["vary"])
    assert set(summary.query("split == 'topology' and metric == 'accuracy'")["topologies"]) == {5}
    for split, folder, keys in (
        ("topology", results, VARIED["vary"]),
        ("transfer", results / "tests" / "small-transfer", ["radio.range", BOOST]),
    ):
        rows = scores[(scores["split"] == split) & (scores["attack"] == "blackhole")]
        runs = Dataset(folder).runs.query("attack == 'blackhole'").set_index("topology")
        assert len(rows)
        for key in keys:
            assert list(rows[key]) == list(runs.loc[rows["topology"].astype(int), key])


def test_a_model_knows_its_varied_flights_and_meets_fresh_ones(results):
    model = results / "models" / "decision_tree"
    assert evaluate(model, results)["topologies"].max() == 3  # it is the first fold's, and trained on the other two
    assert evaluate(model, fresh=2, jobs=1)["topologies"].max() == 2


def test_evade_still_draws_what_it_does_not_search(results, tmp_path):
    scenario = VARIED | {"vary": VARIED["vary"] | {"attacks.blackhole.start": {"between": [1, 9]}}}
    evade(results / "models" / "decision_tree", scenario, tmp_path, trials=2, jobs=1)
    runs = next(Dataset(folder).runs for folder in (tmp_path / "trials").iterdir() if len(Dataset(folder).runs) == 6)
    assert runs.groupby("attack")["attack_start_s"].nunique().to_dict() == {
        "blackhole_0": 2,
        "blackhole_1": 2,
        "none": 0,
    }
    assert "attacks.blackhole_0.boost" in runs and "attacks.blackhole_1.boost" not in runs


def test_a_column_has_one_type_whatever_was_drawn(tmp_path):
    vary = {
        "faults": {"one_of": [None, {"reboots_per_hour": 60}]},
        "radio.nakagami_m": {"one_of": [None, 1, 2.5]},
        "traffic.telemetry.flows": {"one_of": [2, "all"]},
        "traffic.video.packets_per_second": {"between": [1, 5]},
    }
    keys = {"topologies": 16, "duration": 5, "attacks": [], "traffic": CLASSES, "radio": {"model": "log_distance"}}
    dataset = simulate(TINY | keys | {"vary": vary}, tmp_path, jobs=1)
    assert 0 < dataset.runs["faults"].count() < 16 and 0 < dataset.runs["radio.nakagami_m"].count() < 16
    for file in (file for table in ("windows", "runs", "topologies") for file in (tmp_path / table).iterdir()):
        assert [str(pq.read_schema(file).field(key).type) for key in vary] == ["string", "double", "string", "double"]


@pytest.mark.parametrize("keys", [{"vary": {"neighbours": {"one_of": [7]}}}, {"sweep": {"neighbours": [7]}}])
def test_the_key_neighbours_leaves_the_feature_of_that_name_alone(tmp_path, keys):
    brief = TINY | {"topologies": 1, "duration": 10, "attacks": []}
    fixed = simulate(brief | {"neighbours": 7}, tmp_path / "fixed", jobs=1)
    dataset = simulate(brief | keys, tmp_path / "open", jobs=1)
    pd.testing.assert_frame_equal(dataset.windows[dataset.features], fixed.windows[fixed.features])
    assert set(dataset.windows["scenario.neighbours"]) == set(dataset.runs["neighbours"]) == {7}


def test_a_grown_dataset_equals_one_made_at_once_from_its_stored_scenario(tmp_path):
    small = VARIED | {"duration": 10, "topologies": 1, "sweep": {"mobility.speed": [50]}}
    simulate(small, tmp_path / "grown", jobs=1)
    more = {"topologies": 2, "attacks": ["blackhole", "flooding"], "attacker_ratios": [0.1, 0.25]}
    more |= {"sweep.mobility.speed": [50, 80], f"vary.{BURST}": {"between": [2, 9]}}
    grown = simulate(small, tmp_path / "grown", changes=more, jobs=1)
    at_once = simulate(grown.stored_scenario, tmp_path / "at once", jobs=1)
    assert list(grown.runs[BURST].notna()) == list(grown.runs["attack"] == "flooding")
    for table in TABLES:
        pd.testing.assert_frame_equal(grown.table(table), at_once.table(table))
    assert freeze(grown) == freeze(at_once)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vary.uavs.between": [12, 21]}, "vary.uavs.between is [12, 20] there and [12, 21] here"),
        ({"vary.mobility.speed.between": [1, 2]}, "vary.mobility.speed is not set there"),
        ({f"vary.{BOOST}": None}, f"vary.{BOOST} is {{'log_between': [1, 60]}} there and not set here"),
        ({"faults.outage": 5}, "faults is not set there"),
        ({"traffic.video.packet_size": 100}, "traffic.video.packet_size is 512 there and 100 here"),
        ({"traffic": CLASSES[:1]}, "traffic is ['telemetry', 'video'] there and ['telemetry'] here"),
        ({"traffic": {"connections": 2}}, "traffic is ['telemetry', 'video'] there"),
        ({"neighbours": 6}, "neighbours is 7.0 there and 6.0 here"),
    ],
)
def test_a_dataset_does_not_grow_into_another_scenario(tmp_path, changes, message):
    scenario = VARIED | {"topologies": 1, "duration": 5, "traffic": CLASSES}
    simulate(scenario, tmp_path, jobs=1)
    with pytest.raises(InputError, match=re.escape(f"holds another scenario: {message}")):
        simulate(scenario, tmp_path, changes=changes | {"topologies": 2}, jobs=1)


def test_check_shows_how_far_the_topologies_differ():
    facts = check(TINY | {"uavs": 40, "topologies": 50, "attacks": [], "vary": {"neighbours": {"one_of": [4, 16]}}})
    fewest, most = map(float, re.findall(r"[\d.]+", facts["neighbours"])[:2])
    assert (fewest, most) == pytest.approx((4, 16), rel=0.35)
    assert " to " in facts["connected"] and " to " in facts["cost"]


@pytest.mark.parametrize(("suffix", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_export_has_an_attacks_draws_in_its_runs_only(results, tmp_path, suffix, read):
    export(results, tmp_path / f"runs.{suffix}", "runs")
    runs = read(tmp_path / f"runs.{suffix}")
    assert list(runs[BOOST].notna()) == list(runs["attack"] == "blackhole")
    assert runs[BOOST].sum() == Dataset(results).runs[BOOST].sum() > 0
