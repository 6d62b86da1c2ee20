"""`cells_per_topology`."""

from collections import Counter

import pytest
from support import TINY

from fanetlab.attacks import InputError
from fanetlab.experiments import simulate
from fanetlab.topologies import Plan, Scenario

KEYS = {"attacks": ["blackhole", "wormhole", "flooding"], "attacker_ratios": [0.02, 0.1], "cells_per_topology": 2}


def test_attacks_are_dealt_evenly_and_only_with_enough_attackers():
    runs = list(Plan(Scenario(topologies=6, **KEYS)).runs())
    assert Counter(run.topology for run in runs) == dict.fromkeys(range(6), 3)
    assert Counter((run.attack_name, run.attacker_ratio) for run in runs) == {
        ("none", 0): 6,
        ("wormhole", 0.1): 4,
        **{(attack, ratio): 2 for attack in ("blackhole", "flooding") for ratio in (0.02, 0.1)},
    }


def test_attack_that_no_ratio_suits_is_refused():
    with pytest.raises(InputError, match="wormhole needs 2"):
        Plan(Scenario(**KEYS | {"attacker_ratios": 0.02}))


def test_dataset_grows_by_topologies_but_not_by_attacks(tmp_path):
    scenario = TINY | {"cells_per_topology": 1, "duration": 5}
    first = simulate(scenario, tmp_path, jobs=1).run_names
    assert set(first) < set(simulate(scenario | {"topologies": 3}, tmp_path, jobs=1).run_names)
    with pytest.raises(InputError, match="deal the topologies other cells"):
        simulate(scenario | {"topologies": 3, "attacks": [*TINY["attacks"], "dropper"]}, tmp_path, jobs=1)
