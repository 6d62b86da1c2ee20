"""What `evaluate` calls unseen is unseen."""

import numpy as np
import pandas as pd
import pytest
from support import ROOT, SMALL, TINY, swarm_problem

from fanetlab.attacks import InputError
from fanetlab.collectors import Dataset
from fanetlab.experiments import evaluate, import_table, simulate, train


@pytest.fixture(scope="module")
def model(small_dataset):
    return train(small_dataset, "naive_bayes")


@pytest.mark.parametrize(
    "changes", [{"radio.range": 2800}, {"mobility.speed": 103}, {"area": [6000, 6000, 310]}, {"uavs": 17}], ids=str
)
def test_flights_from_the_same_draws_are_seen(model, tmp_path, changes):
    near_copies = simulate(TINY, tmp_path, jobs=1, changes=changes)
    with pytest.raises(InputError, match="trained on every flight"):
        evaluate(model, near_copies)
    assert set(evaluate(model, near_copies, include_seen=True).split) == {"seen"}


def test_further_topologies_of_the_same_seed_are_new(model, tmp_path):
    results = evaluate(model, simulate(TINY, tmp_path, jobs=1, changes={"topologies": 7, "mobility.speed": 103}))
    assert results.topologies.max() == 7 - SMALL["topologies"]


def test_a_model_of_the_first_release_knows_its_draws_too(tmp_path):
    released = ROOT / "tests" / "fixtures" / "format-1"
    near_copy = simulate(Dataset(released / "swarm").scenario, tmp_path, jobs=1, changes={"mobility.speed": 103})
    with pytest.raises(InputError, match="trained on every flight"):
        evaluate(released / "models" / "sentinel", near_copy)


def test_near_copies_in_two_datasets_are_one_group(tmp_path):
    datasets = [simulate(TINY, tmp_path / str(v), jobs=1, changes={"mobility.speed": v}) for v in (100, 103)]
    assert swarm_problem(datasets, "detect").groups == 2


def test_the_data_card_advises_a_split_that_keeps_a_sweep_together(tmp_path):
    dataset = simulate(TINY | {"attacks": [], "sweep": {"mobility.speed": [10, 20]}}, tmp_path, jobs=1)
    assert dataset.runs.groupby("topology").fingerprint.nunique().min() == 2
    assert "Split by `topology`" in (tmp_path / "README.md").read_text()


@pytest.fixture
def table(tmp_path):
    def table(seed, attacks=0.3, rows=slice(None)):
        rng, name = np.random.default_rng(seed), str(len(list(tmp_path.iterdir())))
        label = np.where(rng.random(5000) < attacks, "dos", "normal")
        frame = pd.DataFrame({"size": rng.normal(label == "dos"), "rate": rng.random(5000), "label": label})
        frame[rows].to_csv(tmp_path / f"{name}.csv", index=False)
        return import_table(tmp_path / f"{name}.csv", tmp_path / name, label="label")

    return table


def test_a_trimmed_or_extended_copy_of_a_table_is_seen(table):
    model = train(table(0, rows=slice(4000)), "naive_bayes")
    for rows in (slice(100, 300), slice(5000)):
        with pytest.raises(InputError, match="trained on most rows"):
            evaluate(model, table(0, rows=rows))
    assert set(evaluate(model, table(1)).split) == {"unseen"}


def test_majority_is_the_commonest_class_of_the_training_data(table):
    results = evaluate(train(table(0, attacks=0.2), "naive_bayes"), table(1, attacks=0.9))
    chance = results.query("detector == 'majority' and metric == 'accuracy'").value.item()
    assert chance == pytest.approx(0.1, abs=0.02)
