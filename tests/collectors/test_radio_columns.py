"""The collector `radio`, against values worked out from a drawing, on both engines."""

import math

import numpy as np
import pytest
import torch
from collecting import collect
from drawn import FAR_AWAY, NO_HELLO, Beacon
from support import SMALL, swarm_problem

from fanetlab.collectors.measuring.features import RADIO_FEATURES
from fanetlab.collectors.measuring.radio import Radio
from fanetlab.detectors import Catalogue
from fanetlab.detectors.adversarial.perturbation import Constraints
from fanetlab.detectors.evaluation.fitting import TrainingBudget, fit_detector
from fanetlab.detectors.evaluation.scoring import score_detector
from fanetlab.experiments import check_collector, simulate

NAMES = [feature.name for feature in RADIO_FEATURES]


def test_signals_follow_the_path_loss(fly):
    """1 - 0 - 2, at 3 km of range: -82 dBm there, and 22 dB more for each tenth of the distance."""
    radio = {"model": "log_distance", "exponent": 2.2}
    found, shown = collect(fly, [(0, 0), (-0.3, 0), (2.8, 0), FAR_AWAY], Radio, radio=radio)
    near, far = -60, round(-82 + 22 * math.log10(3 / 2.8))
    assert found["signal_max"][0].tolist() == [near, near, far, -101]
    assert found["signal_min"][0].tolist() == [far, near, far, -101]
    heard = [packet for packet in shown[5, 0].packets if packet.action == "received"]
    assert {(packet.peer, packet.signal) for packet in heard} == {(1, near), (2, far)}
    assert found["signal_mean"][0, 0] == pytest.approx(np.mean([packet.signal for packet in heard]))
    assert {packet.signal for packet in shown[5, 0].packets if packet.action == "sent"} == {None}


def test_a_lost_neighbour_costs_seven_transmissions(fly):
    """0 - 1, until 1 flies off. The second packet is sent into the void."""
    options = {"packets": [(0.5, 0, 1), (2.5, 0, 1)], "moves": [(1, 1, FAR_AWAY)], "aodv": NO_HELLO}
    found, shown = collect(fly, [(0, 0), (2, 0), (0, 50)], Radio, duration=6, window=2, **options)
    assert found["retries"].tolist() == [[0, 0, 0], [7, 0, 0], [0, 0, 0]]
    assert shown[4, 0].radio.retries == 7


def test_busy_time_is_the_airtime_while_the_node_is_up(fly):
    """0 - 1. Node 1 broadcasts 100 requests a second, and is down for two seconds of the third window."""
    options = {"attackers": {1: Beacon()}, "faults": [(1, 11, 13)], "aodv": NO_HELLO, "duration": 15}
    found, _ = collect(fly, [(0, 0), (2, 0), FAR_AWAY], Radio, **options)
    airtime = 192e-6 + (24 + 8 + 20 + 8 + 28) * 8 / 11e6  # preamble; AODV, UDP, IP, LLC and MAC at 11 Mbit/s
    assert found["busy_share"][1] == pytest.approx([100 * airtime, 100 * airtime, 0], rel=0.02)
    assert found["busy_share"][2] == pytest.approx([60 * airtime, 60 * airtime, 0], rel=0.02)


def test_a_burst_waits_in_the_queue(fly):
    """0 - 1. Twenty packets come 0.1 ms before one of the window's five samples, and none is through by then."""
    packets = [(0.5, 0, 1), *[(1.9999, 0, 1)] * 20]
    found, _ = collect(fly, [(0, 0), (2, 0), FAR_AWAY], Radio, packets=packets, aodv=NO_HELLO)
    assert found["queue_max"].tolist() == [[20, 0, 0]]
    assert found["queue_mean"].tolist() == [[4, 0, 0]]


def test_radio_passes_the_checker():
    check_collector(Radio)


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    """An attack that does nothing, under fading and faults, with enough load to fill a queue now and then."""
    folder = tmp_path_factory.mktemp("idle_radio")
    (folder / "idle.py").write_text("from fanetlab.attacks import Attack\nclass Idle(Attack): ...")
    world = {"radio": {"model": "log_distance", "nakagami_m": 3}, "faults": {"reboots_per_hour": 30, "outage": 8}}
    world |= {"traffic": {"connections": 4, "packets_per_second": 7}, "topologies": 12, "duration": 50}
    attacks = {"attacks": {"type": "idle", "start": 20}, "attacker_ratios": 0.25, "collectors": "radio"}
    return simulate(SMALL | world | attacks, folder / "dataset", jobs=1, plugins=folder / "idle.py")


@pytest.mark.parametrize("task", ["detect", "classify", "self"])
def test_the_placebo_stays_at_chance(idle, task):
    problem = swarm_problem([idle], task)
    assert problem.features[31:] == NAMES and np.ptp(problem.X[:, 31:], axis=0).all()
    detector, training = Catalogue().make("sentinel", {"trees": 20}), problem.group % 2 == 0
    fitted = fit_detector(detector, problem, problem.trials, training, TrainingBudget("all"))[0]
    rates = score_detector(fitted, problem, problem.trials, ~training).table().groupby(["metric", "level"]).value.mean()
    balanced_accuracy = (1 + rates["detection_rate"] - rates["false_positive_rate"]) / 2
    assert balanced_accuracy.to_numpy() == pytest.approx(0.5, abs=0.04)


def test_an_adversary_keeps_the_mean_between_the_extremes(idle):
    rows = idle.windows[NAMES].to_numpy(np.float32)[:1000]
    y = np.arange(len(rows)) % 2
    region = Constraints(NAMES, rows, y, rows.std(axis=0), 0).region(rows, y, 1.0, NAMES, "counts")
    corner = torch.where(torch.tensor(np.random.default_rng(0).random(rows.shape) < 0.5), region.lower, region.upper)

    def is_ordered(values):
        mean, low, high, _, queue_mean, queue_max, _ = values.T
        return bool(((low <= mean) & (mean <= high) & (queue_mean <= queue_max)).all())

    assert is_ordered(rows) and not is_ordered(corner)
    assert is_ordered(reported := region.reportable(corner)) and (reported[:, :3] != region.clean[:, :3]).any()
