import pandas as pd
from support import TINY

from fanetlab.experiments import run


def test_a_swept_seed_is_kept_apart_from_the_training_seed(tmp_path):
    scenario = TINY | {"attacks": "flooding", "sweep": {"seed": [3, 4]}}
    results = run({"scenario": scenario, "detectors": "naive_bayes", "evaluation": {"seed": 7}}, tmp_path, jobs=1)
    scores = pd.read_csv(tmp_path / "scores.csv").query("attack == 'flooding'")
    assert set(scores["seed"]) == {7}
    assert set(scores["scenario.seed"]) == set(results["scenario.seed"].dropna()) == {3, 4}
