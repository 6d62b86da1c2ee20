"""A dataset that is read a few runs at a time gives what one that is held in memory does."""

import pandas as pd
import pytest

from fanetlab.detectors.tasks import problem, values
from fanetlab.experiments import predict, run, runner

DETECTORS = [{"type": "sentinel", "trees": 10}, {"type": "local", "clients": 3, "shots": 10, "epochs": 1}]
DETECTORS += [{"type": "sentinel", "name": "history", "suspects": False, "trees": 5}]


@pytest.mark.parametrize("evaluation", [{"split": "holdout", "test_share": 0.4, "budget": 40}, {"split": "random"}])
def test_scores_audit_and_predictions_are_the_same(small_dataset, tmp_path, monkeypatch, evaluation):
    def found(folder):
        experiment = {"dataset": str(small_dataset.folder), "detectors": DETECTORS, "evaluation": evaluation}
        results = run(experiment, folder, jobs=1).query("level != 'model'")
        results = results.sort_values(["detector", "level", "attack", "attacker_ratio", "metric"], ignore_index=True)
        return results, pd.read_csv(folder / "audit.csv"), predict(folder / "models" / "sentinel", small_dataset)

    monkeypatch.setattr(runner, "report", lambda folder, plugins: None)
    held, asked, read = found(tmp_path / "held"), [], values._OnDisk.__getitem__
    monkeypatch.setattr(values, "MOST_HELD_BYTES", 0)
    monkeypatch.setattr(problem, "ROWS_AT_ONCE", 1300)  # three runs, so a topology's five are split
    monkeypatch.setattr(values._OnDisk, "__getitem__", lambda self, rows: asked.append(len(rows)) or read(self, rows))
    for whole, in_parts in zip(held, found(tmp_path / "read"), strict=True):
        pd.testing.assert_frame_equal(whole, in_parts, rtol=1e-5)
    assert sorted(asked)[len(asked) // 2] <= 1300
