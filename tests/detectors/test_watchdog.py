"""The rule on forwarding, on reports that are written out."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import swarm_problem

from fanetlab.core import InputError
from fanetlab.detectors import Watchdog, check_detector
from fanetlab.detectors.checker import NODES, planted_problem
from fanetlab.experiments import train

REPORTS = pd.DataFrame(
    [
        (5.0, 1, 3, 20, 2, 3),
        (5.0, 2, 3, 50, 0, 50),  # no one's good word outweighs an accusation
        (5.0, 2, 4, 30, 30, 0),  # these never reached it
        (5.0, 4, 0, 90, 0, 0),  # the ground station is trusted
        (10.0, 1, 3, 23, 0, 0),
        (10.0, 1, 5, 4, 0, 0),
        (15.0, 1, 5, 0, 0, 4),  # heard a window later
    ],
    columns=["time", "node", "neighbour", "data_given", "data_failed", "data_passed_on"],
)


def rows_with(reports, **changes):
    problem = replace(planted_problem(), links=lambda run: reports, **changes)
    return problem.present(np.arange(4 * NODES), problem.trainable)


def test_the_worst_watch_of_the_period_decides():
    watchdog, expected = Watchdog(period=10), np.zeros((4, NODES))
    expected[:, 3] = 15 / (18 + 10), 38 / (41 + 10), 23 / (23 + 10), 0
    expected[1, 5] = 4 / (4 + 10)
    assert watchdog.suspicion(*rows_with(REPORTS)) == pytest.approx(expected.ravel())
    assert watchdog.predict_proba(*rows_with(REPORTS))[:, 1] == pytest.approx(expected.max(axis=1).repeat(NODES))
    assert watchdog.reasons(*rows_with(REPORTS), np.array([NODES + 3, 4])) == [
        "node 3 passed on 3 of 41 packets in 10 s, says node 1",
        "",
    ]


def test_with_no_share_it_is_a_plain_tally():
    assert Watchdog(share=0, tolerance=15).suspicion(*rows_with(REPORTS))[3] == 0.5


def test_it_accuses_nobody_without_reports_that_arrive():
    for rows in (rows_with(REPORTS[:0]), rows_with(REPORTS, connected=planted_problem().node != 1)):
        assert not Watchdog().suspicion(*rows).any()
        assert not Watchdog().predict_proba(*rows)[:, 1].any()


def test_it_keeps_the_contract():
    check_detector(Watchdog)


def test_in_flight_it_accuses_blackholes(small_dataset):
    problem = swarm_problem([small_dataset], "detect")
    rows = np.flatnonzero(problem.y >= 0)
    accused = train(small_dataset, "watchdog").detector.suspicion(*problem.present(rows, problem.trainable)) > 0.5
    attack = small_dataset.runs.set_index("run")["attack"][problem.run_names].to_numpy()[problem.run[rows]]
    guilty, honest = accused[problem.is_attacker[rows] & (attack == "blackhole")], accused[attack == "none"]
    assert guilty.mean() > 10 * honest.mean()


def test_other_tasks_are_refused(small_dataset):
    with pytest.raises(InputError, match="its task is `detect`, not `locate`"):
        train(small_dataset, "watchdog", task="locate")
