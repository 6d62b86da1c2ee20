"""How `sentinel` weighs its witnesses, and what it says."""

import re

import numpy as np
import pandas as pd
import pytest
from support import ROOT, SMALL, swarm_problem

from fanetlab.attacks import InputError
from fanetlab.detectors import Sentinel
from fanetlab.detectors.evaluation.fitting import fit_detector
from fanetlab.detectors.methods import stretches
from fanetlab.detectors.methods.average import Average
from fanetlab.detectors.methods.charges import charges
from fanetlab.detectors.methods.novelty import clean_levels, novelty
from fanetlab.detectors.methods.testimony import hear_witnesses
from fanetlab.experiments import evaluate, predict, simulate, train


def heard_of_17(**reports):
    """One window, in which each column has a value for each of the reporters 1, 2 ..."""
    links = pd.DataFrame(reports).assign(time=5.0, neighbour=17)
    tables = pd.DataFrame({"node": range(18), "time": 5.0}), links.assign(node=links.index + 1)
    return hear_witnesses(*({name: table[name].to_numpy() for name in table} for table in tables), 18, Average(2))


@pytest.mark.parametrize("lie", [50, 10**6])
def test_minority_cannot_move_a_count_and_has_one_vote_each(lie):
    told = [lie, lie, 0, 0, 0, 0, 0, 0, 0]
    agreed = heard_of_17(claims=told, requests_originated=told, data_entrusted=told, data_given=told).agreed
    for name in ("claims", "requests_originated", "data_entrusted", "data_entrusted_upper", "unrelayed_upper"):
        assert agreed[name][0, 17] == 0
    assert agreed["withheld"][0, 17] == pytest.approx(2 / 9)


def test_charge_gives_the_witnesses_figures():
    testimony = heard_of_17(data_entrusted=[41, 41, 41, 0, 0], data_relayed=[3] * 5)
    assert charges(testimony.agreed, 0, [17]) == ["node 17 passed on 3 of 41 packets, say 5 neighbours"]


@pytest.fixture(scope="module")
def model(small_dataset):
    return train(small_dataset, {"type": "sentinel", "trees": 20})


def test_it_names_attackers_of_new_flights_and_says_why(model, tmp_path):
    flights = simulate(SMALL, tmp_path, jobs=1, changes={"seed": 5, "topologies": 1, "attacker_ratios": 0.125})
    last = predict(model, flights).query("time == 120 and accused")
    for run, why in (("blackhole", "passed on 0 of|short routes"), ("flooding", "route requests")):
        accused = last[last.run == f"t0000-{run}-0.125"]
        assert accused.node.tolist() == flights.runs.query("attack == @run").attackers.item().tolist()
        assert all(re.search(why, reason) for reason in accused.reason)
    assert "t0000-clean" not in set(last.run)


def test_answers_do_not_depend_on_how_many_windows_it_takes_at_once(model, small_dataset, monkeypatch):
    whole = predict(model, small_dataset)
    monkeypatch.setattr(stretches, "CASES_AT_ONCE", 1)
    assert whole.time.nunique() > stretches.RECENT_WINDOWS
    pd.testing.assert_frame_equal(predict(model, small_dataset), whole)
    again = train(small_dataset, {"type": "sentinel", "trees": 20})
    pd.testing.assert_frame_equal(predict(again, small_dataset), whole)


def test_it_remembers_and_never_looks_ahead(model, small_dataset):
    problem = swarm_problem([small_dataset], "detect")
    test = problem.group == 0
    rows = np.flatnonzero(test & (problem.time == 80))

    def answer(first, last):
        shown = problem.present(rows, test & (problem.time >= first) & (problem.time <= last))
        return np.append(model.detector.predict_proba(*shown), model.detector.suspicion(*shown))

    np.testing.assert_array_equal(answer(0, 120), answer(0, 80))
    assert not np.array_equal(answer(0, 80), answer(30, 80))


def test_dataset_of_the_first_release_can_be_trained_on_but_not_scored_by_a_newer_model(model):
    old = ROOT / "tests" / "fixtures" / "format-1" / "swarm"
    assert len(predict(train(old, {"type": "sentinel", "trees": 5}), old))
    with pytest.raises(InputError, match="columns of `links`"):
        evaluate(model, old, include_seen=True)


def test_one_topology_is_enough_to_train_on(small_dataset):
    problem = swarm_problem([small_dataset], "detect")
    fitted = fit_detector(Sentinel(trees=10), problem, problem.trials, problem.group == 0)[0]
    assert len(fitted.detector_.suspect_models_) == 1


def test_novelty_counts_steps_beyond_the_clean_flights_peaks():
    peaks = [np.array([peak, 0], np.float32) for peak in [0.95] * 80 + [9.95] * 20]  # 1 and 10, with the 0.05 added
    levels, step = clean_levels(peaks), np.log(10) + 0.1
    seen = np.array([[9.95, 0], [99.95, 0], [0, 0.05]], np.float32)
    np.testing.assert_allclose(novelty(seen, levels), [0, np.log(10) / step, np.log(2) / 0.1], atol=1e-5)
    assert clean_levels(peaks[:29]) is None


def test_it_alarms_at_an_attack_that_it_never_met(tmp_path):
    swarm = SMALL | {"topologies": 32, "duration": 60, "attacks": "dropper", "attacker_ratios": 0.125}
    model = train(simulate(swarm, tmp_path / "a", jobs=1), {"type": "sentinel", "trees": 10})
    flights = simulate(swarm | {"seed": 5, "topologies": 3, "attacks": "replay"}, tmp_path / "b", jobs=1)

    def scores():
        last = predict(model, flights).query("time == 60").groupby("run", observed=True).score.max()
        return last.filter(like="clean"), last.filter(like="replay")

    clean, attacked = scores()
    assert clean.max() < 0.999 < attacked.min()
    model.detector.detector_.clean_levels_ = None
    assert scores()[1].max() < 0.999
