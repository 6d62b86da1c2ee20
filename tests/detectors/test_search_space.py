from typing import ClassVar

import numpy as np
import optuna
import pandas as pd
import pytest
from torch import nn

from fanetlab.attacks.flooding import Flooding
from fanetlab.core import InputError
from fanetlab.detectors import Central, Context


def test_tuning_tries_fractions_unless_the_setting_is_whole():
    tried = []

    class Probe(nn.Linear):
        search_space: ClassVar = dict(share=(0, 0.5), gain=(1, 60), rate=(0, 1), width=(1.0, 9.0), depth=(1, 9))  # noqa: C408

        def __init__(self, features, classes, share=0, gain: float = 1, rate=0.5, width: int | None = 2, depth=2):
            super().__init__(features, classes)
            tried.append((share, gain, rate, width, depth))

    y = np.arange(40) % 2
    Central(model=Probe, tune=4, epochs=1).fit(pd.DataFrame({"x": y}), y, Context.plain(40))
    assert len(set(tried)) == 4
    for share, gain, rate, width, depth in tried:
        assert 0 < share < 0.5
        assert gain % 1 and rate % 1
        assert type(width) is type(depth) is int


def test_an_attacks_annotations_say_what_is_whole():
    from fanetlab.core.search_space import is_integer_setting

    assert [is_integer_setting(Flooding, name) for name in ("burst", "period")] == [True, False]


@pytest.mark.parametrize("bounds", [(2, 1), (1,), 3, ("a", "b"), (0.2, 0.8), (0, float("inf"))])
def test_a_range_with_nothing_in_it_is_refused(bounds):
    from fanetlab.core.search_space import suggest

    with pytest.raises(InputError, match="search_space: hops"):
        suggest(optuna.create_study().ask(), "hops", bounds, True)
