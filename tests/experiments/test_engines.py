"""The two engines against the reference figures, and against each other."""

import pytest
from support import SMALL, needs_ns3

from fanetlab.collectors import FEATURE_NAMES
from fanetlab.experiments import compare_engines, simulate


@pytest.mark.parametrize(
    ("engine", "topologies", "duration"), [("simpy", 3, 300), pytest.param("ns3", 1, 80, marks=needs_ns3)]
)
def test_swarm50_shows_what_the_attacks_are_known_to_do(tmp_path, engine, topologies, duration):
    changes = {"topologies": topologies, "duration": duration, "attacker_ratios": 0.1}
    dataset = simulate("swarm50", tmp_path, engine=engine, changes=changes)
    delivery, windows = dataset.runs.groupby("attack").delivery_ratio.mean(), dataset.windows
    heard = (windows.rreq_received + windows.rreq_to_forward).groupby(windows.attack).mean()
    assert 0.72 < delivery["none"] < 0.92
    assert delivery["blackhole"] < delivery["none"] / 2
    assert delivery["blackhole"] < delivery["sinkhole"] < delivery["none"]
    assert heard["flooding"] > 4 * heard["none"]
    assert windows[list(FEATURE_NAMES)].nunique().min() > 1


@needs_ns3
def test_engines_agree_on_a_small_swarm(tmp_path):
    # Sparse and busy, for many route searches: with few, chance alone moves their means by more than the 10% allowed.
    changes = {"area": [8000, 8000, 300], "traffic.connections": 7}
    changes |= {"topologies": 6, "duration": 150, "attacker_ratios": 0.125}
    comparison = compare_engines(SMALL, tmp_path, changes=changes)
    agreement = comparison.agreement
    assert agreement[agreement.measure == "delivery_ratio"].agrees.all()
    assert agreement[agreement.measure.isin(FEATURE_NAMES)].groupby("attack").agrees.sum().min() >= 28
    on_ns3 = comparison.transfer.query("attack == 'all' and level == 'node' and tested_on == 'ns3'")
    assert on_ns3.accuracy.min() > 0.7
    assert on_ns3.accuracy.max() - on_ns3.accuracy.min() < 0.02
    assert set(comparison.speed.attack) == {"none", "blackhole", "flooding", "all"}
    assert (tmp_path / "agreement.csv").exists()
