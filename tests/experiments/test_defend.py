"""A detector in the loop."""

import numpy as np
import pandas as pd
import pytest
from support import SMALL, assert_refused, fanetlab, needs_ns3

from fanetlab.attacks import InputError
from fanetlab.collectors.measuring.reports import joined
from fanetlab.detectors import Judgement, Model
from fanetlab.detectors.tasks.runs import Runs
from fanetlab.experiments import defend, predict, simulate, train
from fanetlab.experiments.defending.flights import fly_defended
from fanetlab.experiments.defending.ground_station import GroundStation
from fanetlab.experiments.defending.lies import flown, lies_in, twin_of
from fanetlab.experiments.defending.policy import Policy, Prosecutor
from fanetlab.experiments.defending.tables import pooled, seconds_to_recover
from fanetlab.sim import Simulation
from fanetlab.topologies import Plan, Scenario, Topology

FRESH = SMALL | {"seed": 5, "topologies": 2, "duration": 150, "attacker_ratios": 0.125}
FRESH |= {"attacks": {"type": "blackhole", "start": 20}}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, changes = tmp_path_factory.mktemp("model"), {"seed": 1, "topologies": 8, "duration": 70}
    flights = simulate(FRESH, tmp_path_factory.mktemp("flights"), jobs=1, changes=changes)
    train(flights, {"type": "sentinel", "trees": 20}, folder, evaluation={"over_swarm": True, "budget": 30})
    return folder


@pytest.mark.parametrize("lie", ["hide", "true", "slander"])
def test_defence_that_never_acts_changes_nothing_and_scores_as_offline(saved, lie, tmp_path):
    sparse = {"topologies": 1, "duration": 62, "area": [9000, 9000, 300], "faults": {"reboots_per_hour": 20}}
    scenario = Scenario.parse(FRESH | sparse).changed({"attacks.blackhole.reports": lie})
    dataset, model, spec = simulate(scenario, tmp_path, jobs=1), Model.load(saved), list(Plan(scenario).runs())[1]
    assert dataset.table("reach").hops.isna().mean() > 0.1, "some reports do not arrive"
    lies = lies_in(spec, lambda: flown(twin_of(spec), "simpy"), lambda: flown(spec, "simpy"))
    defended = fly_defended(spec, "simpy", model, Policy(suspicion=1), lies)

    offline = predict(model, dataset, reported=True).query("run == @spec.name").groupby("time").swarm_score.first()
    np.testing.assert_allclose(defended.scores, offline, atol=1e-9)
    runs = Runs([dataset], attackers_lie=True)
    for name, told in (("windows", "window_columns"), ("links", "link_columns")):
        table = getattr(defended.simulation, name)
        pd.testing.assert_frame_equal(table, dataset.part(name, spec.name, list(table)).to_pandas(), check_dtype=False)
        if lie != "true":
            expected = runs.lies(name, runs.names.index(spec.name)).query("time > 20").reset_index(drop=True)
            pd.testing.assert_frame_equal(joined([getattr(one, told) for one in lies[4:]]), expected, check_dtype=False)


def test_reports_and_orders_go_only_where_there_is_a_path():
    """0 - 1 - 2 - 3, and 4 far away."""
    flights = np.zeros((31, 5, 3))
    flights[:, :, 0] = [0, 2000, 4000, 6000, 50_000]
    with Simulation(Scenario(uavs=4, duration=30), Topology(flights)) as simulation:
        station = GroundStation(simulation, [None] * 6)
        assert station.receive().reporters.tolist() == [0, 1, 2, 3]
        # 31 values from 1, 2 and 3 hops away, and 22 for each of their 2, 2 and 1 neighbours.
        assert station.report_bytes == 4 * (31 * (1 + 2 + 3) + 22 * (2 * 1 + 2 * 2 + 1 * 3))
        station.order(np.array([2]), 10.0)
        assert station.order_bytes == 8
        assert station.receive().reporters.tolist() == [0, 1]
        station.order(np.array([], int), 10.0)
        assert station.order_bytes == 8, "nobody is told twice"
        assert simulation.links.query("time == 10 and neighbour == 2").node.tolist() == [3]
        assert [len(station.receive().reporters) for _ in range(2)] == [2, 4]


def test_isolation_needs_evidence_and_an_alarm_and_doubles():
    """The odds of 0.9 are 9, and two windows of those pass e⁴ = 55."""
    prosecutor, free = Prosecutor(Policy(suspicion=0.5, evidence=4, seconds=10), 3), np.ones(3, bool)

    def terms(suspicion, alarm=True, is_free=free):
        guilty, seconds = prosecutor.sentences(Judgement(None, 1, alarm, np.array([1, 0.5, suspicion])), is_free)
        return dict(zip(guilty.tolist(), seconds.tolist(), strict=True))

    assert [terms(0.9), terms(0.1), terms(0.9), terms(0.9, alarm=False), terms(0.9)] == [{}, {}, {}, {}, {2: 10}]
    assert [terms(0.9, is_free=~free), terms(0.4), terms(0.6)] == [{}, {}, {2: 20}]


def test_recovery_is_when_delivery_is_back_at_the_oracles():
    def seconds(defended):
        counts = {"defended": {"honest_delivered": [*defended, 0]}, "oracle": {"honest_delivered": [10] * 31}}
        return seconds_to_recover(counts, np.arange(0, 151, 5), 20)

    assert seconds([10] * 4 + [0] * 5 + [10] * 21) == 25
    assert seconds([10] * 30) == 0
    assert np.isnan(seconds([10] * 4 + [0] * 26))


def test_pooled_mean_has_students_interval():
    found = pooled(pd.Series(range(5)), pd.Series([1.0, 2, 3, 4, 5]), 1)
    assert (found["value"], found["ci_high"]) == pytest.approx((3, 3 + 2.776445 * np.sqrt(2.5 / 5)))


def test_command_wins_delivery_back_and_reuses_its_flights(saved, tmp_path):
    (tmp_path / "s.yaml").write_text(Scenario.parse(FRESH).model_dump_json())
    command = ("defend", saved, tmp_path / "s.yaml", "-o", tmp_path / "out", "-j", 1, "--set", "policy.seconds=200")
    result = fanetlab(*command)
    assert result.returncode == 0, result.stderr
    runs, undefended = pd.read_csv(tmp_path / "out" / "defence.csv"), simulate(FRESH, tmp_path / "d", jobs=1).runs
    undefended = undefended.set_index("run").loc[runs.run]
    np.testing.assert_allclose(runs.delivery_attacked, undefended.delivery_ratio)
    clean, attacked = runs.query("attack == 'none'"), runs.query("attack == 'blackhole'")
    assert (clean.delivery_defended == clean.delivery_clean).all()
    assert attacked.attackers_isolated.tolist() == [2, 2]
    assert not runs.honest_isolated.any()
    assert (attacked.late_delivery_defended > attacked.late_delivery_attacked + 0.2).all()

    summary = pd.read_csv(tmp_path / "out" / "summary.csv").query("attacker_ratio.isna() and runs == 'all'")
    late = attacked.filter(like="late_delivery").sum()
    gained, possible = late[["late_delivery_defended", "late_delivery_oracle"]] - late.late_delivery_attacked
    assert summary.query("metric == 'won_back'").value.item() == pytest.approx(gained / possible)
    isolations = pd.read_csv(tmp_path / "out" / "isolations.csv")
    assert set(isolations.seconds) == {200}
    assert isolations.groupby("run").node.agg(sorted).tolist() == [list(n) for n in undefended.attackers if len(n)]
    windows = pd.read_csv(tmp_path / "out" / "delivery.csv").groupby("run").sum().loc[runs.run]
    np.testing.assert_allclose(windows.delivered_defended / windows.sent_defended, runs.delivery_defended)
    assert (tmp_path / "out" / "defence.pdf").exists()
    assert "flying" not in fanetlab(*command).stderr
    assert_refused(fanetlab(*command, "--set", "policy.second=3"), "policy", "seconds")


@needs_ns3
@pytest.mark.parametrize("detector", ["sentinel", "central"])
def test_it_flies_on_ns3(saved, small_dataset, detector, tmp_path):
    model = saved if detector == "sentinel" else train(small_dataset, {"type": "central", "epochs": 1})
    runs = defend(model, FRESH, tmp_path, engine="ns3", jobs=1, changes={"topologies": 1, "duration": 60}).iloc[1]
    assert runs.delivery_oracle > runs.delivery_attacked + 0.1
    if detector == "sentinel":
        assert runs.delivery_defended > runs.delivery_attacked
    else:
        assert runs.delivery_defended == runs.delivery_attacked


def test_it_avoids_trained_flights_sweeps_and_says_if_the_model_names_nobody(small_dataset, tmp_path, capsys):
    changes = {"topologies": 1, "duration": 20, "attacks": "flooding", "sweep": {"mobility.speed": [20, 60]}}
    runs = defend(train(small_dataset, "naive_bayes"), SMALL, tmp_path, jobs=1, changes=changes)
    said = capsys.readouterr().err
    assert "names no attackers" in said
    assert "trained on flights of the seed 1" in said
    assert runs["mobility.speed"].tolist() == [20] * 3 + [60] * 3
    assert (runs.delivery_defended == runs.delivery_attacked).all()
    assert runs.late_delivery_clean.isna().all()


def test_other_windows_and_foreign_folders_are_refused(saved, tmp_path):
    with pytest.raises(InputError, match="windows of 5 s"):
        defend(saved, FRESH, tmp_path, changes={"window": 2})
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(InputError, match="other files"):
        defend(saved, FRESH, tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "mine"
