"""The columns of `links` that every node in range can report, on drawn networks and both engines."""

from drawn import CHAIN, NO_HELLO

from fanetlab.attacks import attack_classes

ATTACKS = attack_classes()
BYSTANDER = (1, 1)  # hears 0 and 1
FLOW = [(2.5 + n / 2, 0, 3) for n in range(4)]


def seen_by(flight, node, column):
    sums = flight.links.query(f"node == {node}").groupby("neighbour")[column].sum()
    return sums[sums > 0].to_dict()


def test_bystander_sees_what_a_relay_is_given_and_what_it_sends_on(fly):
    honest = fly([*CHAIN, BYSTANDER], packets=FLOW)
    dropping = fly([*CHAIN, BYSTANDER], packets=FLOW, attackers={1: ATTACKS["dropper"](drop_rate=1)})
    for flight, relayed in ((honest, {1: 4}), (dropping, {})):
        assert seen_by(flight, 4, "data_own") == {0: 4}
        assert seen_by(flight, 4, "data_entrusted") == seen_by(flight, 0, "data_entrusted") == {1: 4}
        assert seen_by(flight, 4, "data_relayed") == seen_by(flight, 0, "data_relayed") == relayed


def test_bystander_overhears_a_forged_claim(fly):
    flight = fly([*CHAIN, BYSTANDER], packets=FLOW, attackers={1: ATTACKS["blackhole"](boost=1)})
    assert seen_by(flight, 4, "replies") == {}
    assert [seen_by(flight, 4, column) for column in ("replies_heard", "claims", "claims_ahead")] == [{1: 1}] * 3


def test_request_that_travels_is_heard_again_and_one_for_neighbours_is_not(fly):
    for ttl, echoes in ((1, {}), (35, {0: 1})):
        keys = {"aodv": NO_HELLO | {"ttl_start": ttl}, "duration": 1, "window": 0.2}
        flight = fly([*CHAIN, BYSTANDER], packets=[(0.85, 0, 3)], **keys)
        assert seen_by(flight, 4, "requests_echoed") == echoes


def test_replayed_request_is_stale_once_at_each_node(fly):
    """4 hears only 1."""
    keys = {"aodv": NO_HELLO | {"ttl_start": 35, "destination_only": True}, "duration": 10, "packets": [(1, 0, 3)]}
    places = [*CHAIN, (2, 2.5)]
    assert fly(places, **keys).links.requests_stale.sum() == 0
    flight = fly(places, attackers={4: ATTACKS["replay"]()}, **keys)
    assert [seen_by(flight, node, "requests_stale") for node in range(4)] == [{1: 1}, {4: 1}, {1: 1}, {2: 1}]
