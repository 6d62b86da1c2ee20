"""Experiments with a budget of false incidents."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import SMALL

from fanetlab.core import InputError
from fanetlab.detectors import Model
from fanetlab.detectors.evaluation.splits import Split
from fanetlab.experiments import evaluate, predict, run, train
from fanetlab.experiments.cli.terminal_tables import show_results
from fanetlab.experiments.pipeline import fits
from fanetlab.experiments.pipeline.experiment import DetectorSpec, Evaluation

EVALUATION = {"split": "holdout", "test_share": 0.4, "budget": 40}


@pytest.fixture(scope="module")
def out(small_dataset, tmp_path_factory):
    folder, detector = tmp_path_factory.mktemp("budget"), {"type": "logistic_regression", "unseen_attacks": True}
    run({"dataset": str(small_dataset.folder), "detectors": [detector], "evaluation": EVALUATION}, folder, jobs=1)
    return folder


def at_swarm_level(results, split):
    rows = results[(results.detector == "logistic_regression") & (results.level == "swarm") & (results.split == split)]
    return rows.fillna({"attacker_ratio": 0}).set_index(["attack", "attacker_ratio", "metric"]).value.sort_index()


def test_a_saved_model_scores_as_it_did_in_its_run(out, small_dataset):
    ran = at_swarm_level(pd.read_csv(out / "results.csv"), "holdout")
    assert ran["all", 0, "harmful_runs"] + ran["all", 0, "harmless_runs"] == 8
    # It leaves out the topologies that set the threshold, too.
    again = evaluate(out / "models" / "logistic_regression", small_dataset)
    pd.testing.assert_series_equal(at_swarm_level(again, "unseen"), ran)


def test_terminal_and_report_lead_with_the_budget(out, capsys):
    show_results(pd.read_csv(out / "results.csv"))
    assert capsys.readouterr().out.startswith("At the budget, on held-out topologies")
    page = (out / "report.html").read_text()
    assert page.index("<th>caught in time") < page.index("<th>false pos.")


def test_each_unseen_attack_has_false_incidents_of_its_own(out):
    unseen = at_swarm_level(pd.read_csv(out / "results.csv"), "unseen_attack")
    false = unseen[:, 0, "false_incidents_per_hour"]
    assert false["all"] == pytest.approx(false[["blackhole", "flooding"]].mean())
    assert unseen["all", 0, "harmful_runs"] + unseen["all", 0, "harmless_runs"] == 8


def test_an_unseen_attack_is_not_trained_on(small_dataset, monkeypatch):
    taught, fit_detector = set(), fits.fit_detector

    def spy(detector, problem, trials, *rest):
        taught.update(trial.cell["attack"] for trial in trials)
        return fit_detector(detector, problem, trials, *rest)

    monkeypatch.setattr(fits, "fit_detector", spy)
    common = ((small_dataset.folder,), "", "detect", DetectorSpec(type="naive_bayes"), Evaluation(**EVALUATION), ())
    outcome, _ = fits.run_fit(fits.Fit(*common, "holdout", 0, 0, {"attack": "flooding"}, withheld=("flooding",)))
    assert (taught, {score["attack"] for score in outcome.scores}) == ({"blackhole"}, {"flooding"})


def test_predict_gives_the_smoothed_score_and_the_alarm(out, small_dataset):
    model = Model.load(out / "models" / "logistic_regression")
    table = predict(model, small_dataset)
    by_window = table.groupby(["run", "time"], observed=True)
    expected = by_window.score.mean().groupby("run", observed=True).rolling(3, min_periods=1).mean()
    np.testing.assert_allclose(by_window.swarm_score.first(), expected, atol=1e-12)
    assert (table.alarm == (table.swarm_score > model.card.alarm.threshold)).all()
    assert 0 < table.alarm.mean() < 1


def test_threshold_and_weights_depend_only_on_their_own_rows(small_dataset):
    evaluation = Evaluation(**EVALUATION)
    problem = fits.build_problem([small_dataset], "detect", evaluation)
    training, test = Split("holdout", test_share=0.4).sides(problem, 0)
    held = fits.held_for_calibration(problem, training, evaluation)
    is_clean = np.isin(problem.run, [trial.runs[0] for trial in problem.trials])

    def learnt(changed):
        own = replace(problem, X=np.where(changed[:, None], problem.X * 3 + 7, problem.X))
        spec, catalogue = DetectorSpec(type="logistic_regression"), fits.catalogue_of(())
        model = fits.train_model(small_dataset, own, own.trials, training, spec, evaluation, catalogue)[0]
        return model.card.alarm.threshold, model.files()["detector.safetensors"]

    threshold, weights = learnt(np.zeros_like(test))
    assert learnt(test | (held & ~is_clean)) == (threshold, weights)
    other_threshold, same_weights = learnt(held & is_clean)
    assert (other_threshold != threshold, same_weights) == (True, weights)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"evaluation.budget": 1}, r"evaluation\.budget: 1 an hour needs at least 1 h .* have 0\.0306 h"),
        ({"evaluation.split": "time"}, "whole runs"),
        ({"task": "locate"}, "needs the task `detect`"),
        ({"topologies": 1}, "at least 2 topologies"),
        (
            {
                "detectors": [{"type": "svm", "unseen_attacks": True}],
                "attacks": ["blackhole", {"type": "blackhole", "name": "late", "start": 50}],
            },
            "no attack left",
        ),
    ],
)
def test_what_has_no_meaning_is_refused_before_anything_flies(changes, words, tmp_path):
    with pytest.raises(InputError, match=words):
        run({"scenario": SMALL, "evaluation": EVALUATION}, tmp_path / "out", changes=changes)
    assert not (tmp_path / "out").exists()


def test_train_sets_a_threshold_only_with_a_budget(small_dataset):
    assert train(small_dataset, "naive_bayes").card.alarm is None
    assert train(small_dataset, "naive_bayes", evaluation={"budget": 40, "smoothing": 2}).card.alarm.smoothing == 2
