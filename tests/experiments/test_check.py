"""What `check` learns from its trial flights, and what it expects of the trainings."""

import math

import pytest
from support import SMALL

from fanetlab.core import InputError
from fanetlab.detectors import Detector
from fanetlab.experiments import check, run, simulate
from fanetlab.experiments.jobs import estimate, memory
from fanetlab.experiments.pipeline.experiment import load_experiment
from fanetlab.experiments.pipeline.forecast import data_of, forecast
from fanetlab.experiments.pipeline.preparation import Preparation


def test_check_says_where_aodv_drowns_in_route_errors(monkeypatch):
    monkeypatch.setattr(estimate, "BUDGET_CPU_S", math.inf)
    facts = check("swarm50", changes={"attacks": [], "topologies": 1, "sweep": {"uavs": [50, 200]}})
    assert "drowns in route errors" in facts["warning"]
    assert facts["clean delivery"].endswith("uavs = 200")
    assert facts["time on simpy"].startswith("about")


def test_check_blames_aodv_neither_in_swarm50_nor_for_a_scattered_swarm():
    assert "warning" not in check("swarm50", changes={"attacks": []})
    scattered = check("swarm50", changes={"attacks": [], "radio.range": 1200, "allow_disconnected": True})
    assert float(scattered["clean delivery"].partition("%")[0]) < 50
    assert "warning" not in scattered


def test_trials_of_a_huge_swarm_are_cut_short(monkeypatch):
    monkeypatch.setattr(estimate, "BUDGET_CPU_S", 0.5)
    assert check("swarm50", changes={"uavs": 2000, "duration": 40})["time on simpy"].startswith("at least")


def test_the_forecast_knows_the_size_of_the_data_and_the_trainings(small_dataset, tmp_path):
    keys = {"detectors": "naive_bayes", "evaluation": {"split": ["topology", "time"], "train_on": "per_attack"}}
    planned, flown = (
        Preparation(load_experiment(keys | data))
        for data in ({"scenario": SMALL}, {"dataset": str(small_dataset.folder)})
    )
    assert (data := data_of(planned.source)) == data_of(flown.source)
    assert data.rows == len(small_dataset.windows)
    assert data.rows * data.links_per_row == pytest.approx(len(small_dataset.links), rel=0.3)
    assert forecast(planned).trainings == len(flown.fits(small_dataset, {}, tmp_path)) == 2 * 6 * 2


class Mine(Detector):
    pass


def test_more_cores_do_not_shorten_a_single_training(small_dataset):
    def expected(**evaluation):
        keys = {"dataset": str(small_dataset.folder), "detectors": ["sentinel"], "evaluation": evaluation}
        return forecast(Preparation(load_experiment(keys), ()))

    once, often = expected(split="holdout"), expected(split="holdout", seeds=8)
    assert once.seconds_on(64) == once.seconds_on(2) > once.serial_s
    assert often.seconds_on(64) == once.seconds_on(64) < often.seconds_on(2)


def test_check_says_whose_training_it_cannot_foresee(small_dataset):
    facts = check({"dataset": str(small_dataset.folder), "detectors": [Mine, "central"]})
    assert facts["time to train and score"].startswith("at least")
    assert facts["time to train and score"].endswith("without the work of mine")


def test_a_job_that_cannot_fit_is_refused_before_it_flies(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 4e9)
    greedy = {"scenario": {"topologies": 40}, "evaluation": {"clients": "all"}}
    with pytest.raises(InputError, match=r"there is 4\.0 GB; lower `max_rows` or `clients` for central"):
        run(greedy, tmp_path / "out")
    with pytest.raises(InputError, match="lower `topologies`"):
        check({"scenario": {"topologies": 400}})
    with pytest.raises(InputError, match=r"flying one run needs .* lower `duration`"):
        simulate({"uavs": 200, "duration": 20_000, "attacks": []}, tmp_path / "out")
    assert not any(tmp_path.iterdir())


def test_fewer_processes_start_where_not_all_would_fit(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 5e9)
    assert [memory.processes_that_fit(4, needed, "", "") for needed in (1e9, 2e9, 5e9)] == [4, 2, 1]
