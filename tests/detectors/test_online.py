"""Flying a window at a time, with a model that follows."""

import numpy as np
import pandas as pd
import pytest
from support import QUICK_OPTIONS, SMALL, needs_ns3

from fanetlab.attacks import InputError
from fanetlab.collectors import FEATURE_NAMES
from fanetlab.detectors import Model, Online, Sentinel
from fanetlab.experiments import predict, simulate, train
from fanetlab.experiments.jobs.workers import Failure, ThisProcess
from fanetlab.sim import Simulation

FRESH = SMALL | {"seed": 5, "topologies": 1, "duration": 62, "attacks": "blackhole", "attacker_ratios": 0.125}
FRESH |= {"faults": {"reboots_per_hour": 30, "outage": 11}}
RUN = "t0000-blackhole-0.125"


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return simulate(FRESH, tmp_path_factory.mktemp("fresh"), jobs=1)


def judgements(model):
    online = Online(model)
    with Simulation.of(FRESH, attack="blackhole") as simulation:
        return [(reports, online.judge(reports)) for reports in simulation]


@pytest.mark.parametrize("engine", ["simpy", pytest.param("ns3", marks=needs_ns3)])
def test_stepping_gives_the_rows_of_the_dataset(engine, ns3_worker, warm_ns3, tmp_path):
    scenario = FRESH | {"engine": engine, "duration": 22, "collectors": "radio"}

    def stepped(_):
        with Simulation.of(scenario, attack="blackhole") as simulation:
            first = simulation.step()
            assert first.windows.equals(simulation.windows)
            times = [reports.time for reports in simulation]
            return times, simulation.windows, simulation.links, simulation.run().delivery_ratio

    flown = (ns3_worker if engine == "ns3" else ThisProcess()).call(stepped, None)
    assert not isinstance(flown, Failure), flown
    times, windows, links, delivery = flown
    dataset = simulate(scenario, tmp_path, jobs=1)
    assert times == [10, 15, 20]
    assert list(windows) == ["node", "time", *dataset.features]
    assert len(windows) < 4 * 17, "somebody is down"
    for name, table in (("windows", windows), ("links", links)):
        pd.testing.assert_frame_equal(table, dataset.part(name, RUN, list(table)).to_pandas(), check_dtype=False)
    assert delivery == dataset.runs.set_index("run").delivery_ratio[RUN]


@pytest.mark.parametrize(
    "detector",
    [
        {"type": "sentinel", "trees": 10},
        {"type": "sentinel", "trees": 10, "suspects": False},
        {"type": "cnn_lstm", **QUICK_OPTIONS["cnn_lstm"]},
        {"type": "local", **QUICK_OPTIONS["local"]},
        {"type": "logistic_regression", "select": "f_test"},
        {"type": "watchdog"},
    ],
    ids=lambda detector: detector["type"],
)
def test_online_scores_equal_offline_ones(small_dataset, fresh, detector, tmp_path):
    train(small_dataset, detector, tmp_path, evaluation={"budget": 100})
    model = Model.load(tmp_path)
    offline, online = predict(model, fresh).query("run == @RUN"), judgements(model)
    by_window = offline.groupby("time").first()
    np.testing.assert_allclose(np.concatenate([judged.beliefs for _, judged in online]), offline.score, atol=1e-5)
    np.testing.assert_allclose([judged.swarm_score for _, judged in online], by_window.swarm_score, atol=1e-5)
    assert [judged.alarm for _, judged in online] == by_window.alarm.tolist()
    assert ("suspicion" in offline) == (online[0][1].suspicion is not None)
    if "suspicion" in offline:
        suspicion = np.concatenate([judged.suspicion[reports.reporters] for reports, judged in online])
        np.testing.assert_allclose(suspicion, offline.suspicion, atol=1e-9)


@pytest.mark.parametrize("task", ["classify", "self", "locate"])
def test_models_of_other_tasks_end_with_their_offline_scores(small_dataset, fresh, task):
    model = train(small_dataset, "logistic_regression", task=task)
    offline, (reports, judged) = predict(model, fresh).query("run == @RUN"), judgements(model)[-1]
    last = offline.drop_duplicates("node", keep="last").set_index("node").score
    uavs = reports.reporters[1:]
    np.testing.assert_allclose(judged.beliefs[1:], last[uavs], atol=1e-5)
    if task != "classify":
        assert judged.accused == [node for node in uavs if last[node] > 0.5]


def test_subclass_of_sentinel_keeps_its_own_answers(small_dataset):
    class Calm(Sentinel):
        def predict_proba(self, X, context):
            return np.tile([1.0, 0.0], (len(X), 1))

    assert {judged.swarm_score for _, judged in judgements(train(small_dataset, Calm(trees=3)))} == {0}


def test_isolating_the_attackers_brings_delivery_back():
    def delivery(isolate):
        with Simulation.of(SMALL, attack="blackhole", attacker_ratio=0.25) as simulation:
            simulation.isolate(simulation.attackers if isolate else [], 1000)
            return simulation.run().delivery_ratio

    assert delivery(isolate=True) > delivery(isolate=False) + 0.3


def test_mistakes_are_named(small_dataset):
    with pytest.raises(InputError, match=r"it has none at 0, blackhole at 0\.125"):
        Simulation.of(FRESH, attack="sybil")
    with pytest.raises(InputError, match="from 0 to 0"):
        Simulation.of(FRESH, topology=1)
    online = Online(train(small_dataset, "naive_bayes"))
    with Simulation.of(FRESH, changes={"duration": 5}) as simulation:
        reports = simulation.step()
        assert reports.features == FEATURE_NAMES
        with pytest.raises(InputError, match="is over"):
            simulation.step()
    online.judge(reports)
    with pytest.raises(InputError, match="its own Online"):
        online.judge(reports)
