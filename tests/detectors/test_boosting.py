import lightgbm
import numpy as np
import pytest

from fanetlab.detectors.trees.boosting import boosted_trees


@pytest.mark.parametrize("spread", [1, 0], ids=["trees", "only a leaf"])
def test_the_arrays_answer_as_lightgbm_does(monkeypatch, spread):
    rng, fitted, train = np.random.default_rng(0), [], lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *given: fitted.append(train(*given)) or fitted[0])
    X = (spread * rng.normal(size=(900, 6))).round(1).astype(np.float32)
    y = X[:, 0] * X[:, 1] + rng.normal(size=900) > 0.5
    trees = boosted_trees(X[:600], y[:600], rng.random(600), 20, {"num_leaves": 8})
    expected = fitted[0].predict(X[600:])
    assert (np.ptp(expected) > 0.3) == spread
    np.testing.assert_allclose(trees.predict_proba(X[600:])[:, 1], expected, rtol=1e-12)
