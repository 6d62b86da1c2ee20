"""Ignoring a neighbour, and defences, on drawn networks."""

import json

import pandas as pd
import pytest
from drawn import CHAIN
from support import TINY

from fanetlab.attacks import Defence, InputError
from fanetlab.attacks.blackhole import Blackhole
from fanetlab.attacks.flooding import Flooding
from fanetlab.experiments import simulate

#     2 - 3
#    /     \
#   0       4      The blackhole, 1, hears only node 0.
#   |
#   1
DETOUR = [(0, 0), (-1, -2.5), (1.5, 2), (4, 2), (5.5, 0)]
STEADY = [(0.5 + n / 2, 0, 4) for n in range(50)]


def shunning(start=5.0, seconds=100.0, whom=1):
    class Shun(Defence):
        def run(self, node):
            yield node.wait(start)
            if node.id != whom:
                node.ignore(whom, seconds)

    return Shun


def test_route_moves_off_an_ignored_blackhole(fly):
    flown = {"duration": 26, "packets": STEADY, "attackers": {1: Blackhole()}}
    attacked, defended = fly(DETOUR, **flown), fly(DETOUR, defence=shunning(5.2), **flown)
    assert attacked.routes[0][4].next_hop == 1
    assert not len(attacked.delays)
    assert defended.routes[0][4][:2] == (2, 3)
    given = defended.entries("SENT", "DATA", 0)
    assert set(given[given.second < 5.2].peer) == {1}
    assert set(given[given.second > 5.2].peer) == {2}
    assert len(defended.delays) == sum(time > 5.2 for time, *_ in STEADY)


def test_forgetting_routes_keeps_only_those_to_neighbours(fly):
    class Forget(Defence):
        def run(self, node):
            yield node.wait(4.9)
            assert node.id != 0 or 3 in node.routes()
            node.forget_routes()

    flight = fly(CHAIN, packets=[(3, 0, 3)], defence=Forget)
    assert [sorted(routes) for routes in flight.routes] == [[1], [0, 2], [1, 3], [2]]


def test_ignored_neighbour_is_unheard_until_the_time_is_over(fly):
    flight = fly(CHAIN, duration=15, packets=[(3, 1, 0), (6, 1, 0), (6.1, 1, 2), (12, 1, 0)], defence=shunning(5, 5))
    heard = flight.log.query("peer == 1 and action in ('RECEIVED', 'OVERHEARD')").second
    assert not heard.between(5, 10).any()
    assert (heard < 5).any()
    assert (heard > 10).any()
    assert flight.links.query("time == 10 and neighbour == 1").empty
    assert len(flight.delays) == 2
    assert not len(flight.entries("DROPPED", "DATA", 1)), "the radio still acknowledges"


def test_requests_of_an_ignored_flooder_go_no_further(fly):
    flown = {"duration": 10, "attackers": {3: Flooding(period=1)}, "aodv": {"enable_hello": False}}
    relayed = fly(CHAIN, defence=shunning(5, whom=3), **flown).entries("FORWARDED", "RREQ").second
    assert (relayed < 5).any()
    assert not (relayed > 5.1).any()


def test_sequence_check_stops_a_blatant_blackhole_but_not_a_quiet_one(fly):
    def delivered(boost):
        flown = {"duration": 26, "packets": STEADY, "attackers": {1: Blackhole(boost=boost)}}
        return len(fly(DETOUR, defence="sequence_check", **flown).delays)

    assert delivered(1000) == len(STEADY)
    assert delivered(20) == 0


def test_attacker_runs_the_defence_only_until_it_starts(fly):
    class Chatter(Defence):
        def run(self, node):
            while True:
                yield node.wait(1)
                assert not node.accomplices
                node.send_route_error([0])

    flight = fly(CHAIN, defence=Chatter, attackers={2: Blackhole()}, schedule={"start": 2.5, "stop": 3.5}, duration=5.5)
    assert flight.per_node("SENT", "RERR") == [5, 5, 2, 5]
    assert flight.actions["forged_errors"] == 0


def test_defence_can_be_swept_and_leaves_clean_runs_alone(tmp_path):
    idle = {"type": "sequence_check", "margin": 10**6}  # hooks alone change the order of the random draws
    changes = {"attacks": "blackhole", "duration": 60, "sweep": {"defence": ["none", "Sequence-Check", idle]}}
    runs = simulate(TINY, tmp_path, jobs=1, changes=changes).runs
    margin = runs.defence.map(lambda defence: 0 if pd.isna(defence) else json.loads(defence)["margin"])
    delivery = pd.pivot_table(runs, "delivery_ratio", "attack", margin.astype(int))
    assert delivery.loc["none", 30] == delivery.loc["none", 10**6]
    assert delivery.loc["blackhole", 30] > delivery.loc["blackhole", 0] + 0.2


def test_setting_of_a_defence_can_vary(tmp_path):
    changes = {"attacks": [], "defence": "sequence_check", "vary": {"defence.rate": {"between": [1, 3]}}}
    drawn = simulate(TINY, tmp_path, jobs=1, changes=changes).runs["defence.rate"]
    assert drawn.between(1, 3).all()
    assert (drawn % 1 > 0).all()


def test_dataset_does_not_grow_under_an_edited_defence(tmp_path):
    plugin = tmp_path / "mine.py"
    plugin.write_text("from fanetlab.attacks import Defence\nclass Mine(Defence):\n    pass\n")
    simulate(TINY, tmp_path / "d", jobs=1, changes={"defence": "mine"}, plugins=plugin)
    plugin.write_text(plugin.read_text().replace("pass", "def on_data(self, node, packet): pass"))
    with pytest.raises(InputError, match="the defence 'mine' changed"):
        simulate(TINY, tmp_path / "d", jobs=1, changes={"defence": "mine", "topologies": 3}, plugins=plugin)


@pytest.mark.parametrize(
    ("defence", "words"),
    [("sequence_chek", "sequence_check"), ({"type": "sequence_check", "rate": -1}, "rate"), ("blackhole", "defence")],
)
def test_bad_defence_is_refused_before_flying(tmp_path, defence, words):
    with pytest.raises(InputError, match=words):
        simulate(TINY, tmp_path / "d", changes={"defence": defence})
    assert not (tmp_path / "d").exists()
