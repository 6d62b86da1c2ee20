"""`dropper`, `data_flood`, `wormhole`, `sybil`, `jammer` and `replay` on drawn networks, on both engines."""

import pytest
from drawn import CHAIN, FAR_AWAY, NO_HELLO, Beacon

from fanetlab.attacks import Attack, InputError, attack_classes
from fanetlab.experiments import simulate
from fanetlab.topologies import Plan, Scenario

ATTACKS = attack_classes()
FLOW = [(2.5 + n / 2, 0, 3) for n in range(4)]


def test_dropper_forges_nothing_and_drops_its_share(fly):
    packets = [(2.5 + n / 100, 0, 3) for n in range(200)]
    flight = fly(CHAIN, packets=packets, attackers={1: ATTACKS["dropper"](drop_rate=0.3)})
    dropped = flight.actions.pop("data_swallowed")
    assert dropped == pytest.approx(60, abs=20)  # three standard deviations
    assert len(flight.delays) == 200 - dropped
    assert flight.routes[0][3][:2] == (1, 3)
    assert not any(flight.actions.values())


def test_data_flood_is_relayed_but_never_counts_as_delivery(fly):
    flood = ATTACKS["data_flood"](packets_per_second=20)
    flight = fly(CHAIN, packets=[(4.2, 1, 0)], attackers={3: flood}, schedule={"start": 2, "stop": 4})
    assert flight.actions["forged_data"] == 40
    assert flight.per_node("FORWARDED", "DATA") == [0, 40, 40, 0]
    assert flight.counts["data_received"][0, 0] == 41  # the ground station cannot tell them apart
    assert len(flight.delays) == 1


def test_made_up_data_is_not_counted_as_sent(tmp_path):
    swarm = {"engine": "simpy", "uavs": 12, "area": [4000, 4000, 100], "traffic": {"connections": 2}}
    keys = {"topologies": 1, "duration": 10, "attacks": "data_flood", "attacker_ratios": 0.1}
    runs = simulate(swarm | keys, tmp_path, jobs=1).runs
    assert runs.packets_sent.tolist() == [18, 18]
    assert runs.forged_data.tolist() == [0, 2000]


LONG_CHAIN = [(2 * n, 0) for n in range(6)]


@pytest.mark.parametrize("drop_rate", [0, 1])
def test_wormhole_takes_the_route_past_the_middle_of_the_chain(fly, drop_rate):
    ends = {node: ATTACKS["wormhole"](drop_rate=drop_rate) for node in (1, 4)}
    flight = fly(LONG_CHAIN, packets=[(time, 0, 5) for time, *_ in FLOW], attackers=ends)
    assert flight.routes[0][5][:2] == (1, 2)  # the true distance is 5
    assert flight.routes[1][5].next_hop == 4
    assert flight.per_node("SENT", "RREQ")[0] == 1
    assert flight.per_node("FORWARDED", "DATA") == ([0] * 6 if drop_rate else [0, 4, 0, 0, 4, 0])
    assert len(flight.delays) == 4 * (1 - drop_rate)
    assert flight.per_node("OVERHEARD", "DATA")[2] == 0


def test_tunnel_closes_when_the_attack_stops_and_while_an_end_is_down(fly):
    ends = {node: ATTACKS["wormhole"]() for node in (1, 4)}
    flight = fly(LONG_CHAIN, duration=10, attackers=ends, schedule={"start": 1, "stop": 7}, faults=[(4, 3, 5)])
    assert flight.entries("RECEIVED", "HELLO", 1).query("peer == 4").second.astype(int).tolist() == [1, 2, 5, 6]


def test_wormhole_with_one_attacker_is_refused():
    with pytest.raises(InputError, match="gives 1 attacker, and wormhole needs 2"):
        Plan(Scenario(attacks="wormhole", attacker_ratios=0.02))


def test_sybil_makes_a_distant_uav_a_neighbour_and_data_is_sent_into_the_void(fly):
    """1 can pose only as 2, which is far away. Nobody has a route to 3."""
    places = [(0, 0), (2, 0), FAR_AWAY, (0, 50)]
    attackers = {1: ATTACKS["sybil"](), 3: ATTACKS["dropper"]()}
    flight = fly(places, packets=[(4.5, 0, 3)], attackers=attackers)
    heard = flight.links.query("node == 0").set_index("neighbour")
    assert heard.hellos.to_dict() == {1: 5, 2: flight.actions["forged_hellos"]}
    assert flight.actions["forged_hellos"] in (4, 5)
    assert heard.loc[2, ["replies_direct", "data_given", "data_failed"]].tolist() == [1, 1, 1]


def test_steady_jammer_silences_its_range_and_nothing_beyond(fly):
    """The jammer 4 reaches 0 alone."""
    packets = [(time, source, source + 1) for time in (2.5, 4.2, 8.5) for source in (0, 2)]
    jammer = {4: ATTACKS["jammer"](duty=1)}
    flight = fly([*CHAIN, (-2, 0)], duration=10, packets=packets, attackers=jammer, schedule={"start": 4, "stop": 6})
    arrived = flight.entries("RECEIVED", "DATA")
    assert arrived.query("node == 1").second.round(1).tolist() == [2.5, 8.5]
    assert arrived.query("node == 3").second.round(1).tolist() == [2.5, 4.2, 8.5]
    assert flight.log.query("node in (0, 4) and action == 'RECEIVED' and 4.01 < second < 6").empty


def test_jammer_in_bursts_destroys_its_share_of_a_hidden_senders_broadcasts(fly):
    """0 cannot sense the jammer 2, and 1 hears both."""
    attackers = {0: Beacon(), 2: ATTACKS["jammer"](duty=0.3, burst=0.05)}
    flight = fly([*CHAIN[:3], FAR_AWAY], duration=10, attackers=attackers, aodv=NO_HELLO)
    heard = flight.per_node("RECEIVED", "RREQ")[1] / flight.actions["forged_requests"]
    assert heard == pytest.approx(1 - flight.actions["jam_bursts"] * 0.05 / 10, abs=0.03)
    assert heard == pytest.approx(0.7, abs=0.06)


def test_jammer_that_relays_and_acknowledges_does_not_upset_the_engine(fly):
    packets = [(2.5 + n / 200, 0, 3) for n in range(300)]
    flight = fly(CHAIN, packets=packets, attackers={1: ATTACKS["jammer"](duty=0.3, burst=0.002)})
    assert flight.per_node("FORWARDED", "DATA")[1] > 100


@pytest.mark.parametrize(("delay", "floods"), [(8, 2), (3, 1)])
def test_replayed_request_floods_again_once_it_is_forgotten(fly, delay, floods):
    """4 hears only 1. With rings of 35 hops, 0 asks once."""
    keys = {"aodv": NO_HELLO | {"ttl_start": 35, "destination_only": True}, "duration": 10}
    flight = fly([*CHAIN, (2, 2.5)], packets=[(1, 0, 3)], attackers={4: ATTACKS["replay"](delay=delay)}, **keys)
    assert flight.actions["forged_requests"] == flight.per_node("SENT", "RREQ")[0] == 1
    assert flight.per_node("FORWARDED", "RREQ")[2] == floods
    assert flight.entries("SENT", "RREP", 3).origin.tolist().count(0) == floods
    assert flight.entries("FORWARDED", "RREP", 1).peer.tolist() == [0, 4][:floods]  # 1 now seeks 0 behind the attacker


def test_broadcast_that_comes_by_tunnel_and_by_radio_is_acted_on_once(fly):
    """The ends 1 and 2 are in range of each other. 2 declares 3 lost, and 1 tells 0."""

    class Declarer(Attack):
        def run(self, node):
            node.open_tunnel(node.accomplices[0])
            yield node.wait(4.5)
            node.send_route_error([3])

    flight = fly(CHAIN, packets=FLOW, attackers={1: ATTACKS["dropper"](drop_rate=1e-9), 2: Declarer()})
    assert flight.entries("RECEIVED", "RERR", 1).peer.tolist() == [2, 2]
    assert flight.per_node("SENT", "RERR")[1] == 1
