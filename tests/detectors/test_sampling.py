from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fanetlab.detectors import Catalogue, Context
from fanetlab.detectors.sampling import even_out


@pytest.mark.parametrize("name", ["decision_tree", "random_forest", "sklearn.neighbors.KNeighborsClassifier", "svm"])
def test_fifteen_attacked_runs_to_one_clean_do_not_tilt_a_classifier(name):
    """The classes mirror each other and weigh the same, so false alarms must be as common as misses."""
    rng = np.random.default_rng(0)

    def rows(y):
        return pd.DataFrame(rng.normal(y[:, None], 1, (len(y), 2)), columns=["a", "b"])

    y, unseen = np.repeat([0, 1], [600, 9000]), np.repeat([0, 1], 2000)
    context = replace(Context.plain(len(y)), weight=np.where(y, 1 / 15, 1))
    detector = Catalogue().make(name).fit(rows(y), y, context)
    wrong = detector.predict_proba(rows(unseen), Context.plain(len(unseen))).argmax(1) != unseen
    assert wrong.mean() < 0.36  # the best possible is 0.24, and twice 0.24 * 0.76 bounds the nearest neighbour
    assert wrong[unseen == 0].mean() == pytest.approx(wrong[unseen == 1].mean(), abs=0.08)


@given(st.integers(0, 10_000), st.lists(st.integers(1, 200), min_size=2, max_size=5))
def test_evening_out_keeps_every_class_and_its_weight(seed, sizes):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(range(len(sizes)), sizes))
    weight = rng.uniform(0.01, 1, len(sizes))[y]
    rows, kept = even_out(y, weight, seed)
    assert np.all(np.diff(rows) > 0)
    assert set(y[rows]) == set(y)
    assert np.bincount(y[rows], kept) == pytest.approx(np.bincount(y, weight), abs=kept.max())
    assert even_out(y, np.ones(len(y)), seed)[0].tolist() == list(range(len(y)))
