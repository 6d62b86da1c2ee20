"""The two engines against the reference figures, and against each other."""

from statistics import mean, stdev

import pytest
from support import SMALL, needs_ns3

from fanetlab.attacks import InputError
from fanetlab.collectors import FEATURE_NAMES, LINK_FEATURE_NAMES, Dataset
from fanetlab.experiments import compare_engines, simulate
from fanetlab.experiments.studies.engine_comparison import compare_datasets

pytestmark = pytest.mark.usefixtures("warm_ns3")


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


def assert_engines_agree(comparison):
    agreement = comparison.agreement
    for measure in ("delivery_ratio", "routing_overhead"):
        assert agreement[agreement.measure == measure].agrees.tolist() == [True] * 3
    assert agreement[agreement.measure.isin(FEATURE_NAMES)].groupby("attack").agrees.sum().min() >= 28
    on_ns3 = comparison.transfer.query("attack == 'all' and level == 'node' and tested_on == 'ns3'")
    assert on_ns3.accuracy.min() > 0.7
    assert on_ns3.accuracy.max() - on_ns3.accuracy.min() < 0.02
    assert set(comparison.speed.attack) == {"none", "blackhole", "flooding", "all"}


@needs_ns3
def test_engines_agree_on_a_small_swarm(tmp_path):
    # Route searches are few here, so one stream moves their means by 10% or more. simpy's streams cost little.
    changes = {"topologies": 6, "duration": 100, "attacker_ratios": 0.125}

    def fly(engine, stream):
        return simulate(
            SMALL, tmp_path / f"{engine}-{stream}", engine=engine, jobs=1, changes=changes | {"stream": stream}
        )

    ns3, simpy = [fly("ns3", n) for n in range(3)], [fly("simpy", n) for n in range(20)]
    assert_engines_agree(compare_datasets(ns3, simpy, "gradient_boosting"))


@needs_ns3
def test_engines_agree_on_a_sparse_and_busy_swarm(tmp_path):
    changes = {"area": [8000, 8000, 300], "traffic.connections": 7}
    changes |= {"topologies": 6, "duration": 150, "attacker_ratios": 0.125}
    assert_engines_agree(compare_engines(SMALL, tmp_path, changes=changes))
    assert (tmp_path / "agreement.csv").exists()


@needs_ns3
def test_comparison_pools_every_stream(tmp_path):
    changes = {"topologies": 1, "duration": 20, "attacks": []}
    agreement = compare_engines(SMALL, tmp_path, streams=3, jobs=1, changes=changes).agreement
    overhead = agreement.set_index("measure").loc["routing_overhead"]
    ns3, simpy = (
        [Dataset(tmp_path / f"{engine}-{n}").runs.routing_overhead.item() for n in range(3)]
        for engine in ("ns3", "simpy")
    )
    assert (overhead.ns3, overhead.simpy) == pytest.approx((mean(ns3), mean(simpy)))
    assert overhead.ns3_spread == pytest.approx(1.96 * stdev(ns3) * (2 / 3) ** 0.5)
    with pytest.raises(InputError, match="at least 2"):
        compare_engines(SMALL, tmp_path, streams=1)


def test_comparison_notices_another_protocol_and_not_another_stream(tmp_path):
    traffic = [{"name": "up", "flows": 3}, {"name": "down", "direction": "from_ground"}]
    scenario = SMALL | {"duration": 60, "traffic": traffic, "attacks": [], "attacker_ratios": [0.25]}

    def fly(stream, hello_interval):
        changes = {"stream": stream, "aodv.hello_interval": hello_interval}
        return simulate(scenario, tmp_path / str(stream), jobs=1, changes=changes)

    usual, slow = [fly(0, 1), fly(1, 1)], [fly(2, 2), fly(3, 2), fly(4, 2)]
    comparison = compare_datasets(usual, slow, "gradient_boosting")
    apart = comparison.telling_apart.set_index("attack")
    assert list(apart.index) == ["none", "all"]
    assert apart.auc["all"] > 0.8
    assert apart.auc_ns3_streams["all"] == pytest.approx(0.5, abs=0.05)

    agreement = comparison.agreement.set_index("measure")
    assert {*LINK_FEATURE_NAMES, "delivery_ratio_up", "mean_delay_s_down"} <= set(agreement.index)
    assert agreement.ns3["delivery_ratio_up"] == pytest.approx(mean(d.runs.delivery_ratio_up.mean() for d in usual))
    rows = 5 * 17 * 10  # topologies, nodes, windows after the warm-up
    assert agreement.ns3["hellos"] == pytest.approx(mean(d.links.query("time > 10").hellos.sum() / rows for d in usual))
    assert not agreement.agrees["hellos"]
