"""RFC 3561 on drawn networks, on both engines."""

import numpy as np
import pytest
from drawn import CHAIN, FAR_AWAY, NO_HELLO

from fanetlab.attacks import Attack, RouteRequest, Verdict


def test_expanding_ring_finds_the_end_of_a_chain(fly):
    """0 - 1 - 2 - 3. The ring of radius 1 fails, and the ring of radius 3 succeeds."""
    flight = fly(CHAIN, duration=3, window=1, packets=[(1.2, 0, 3)], aodv=NO_HELLO)
    assert flight.per_node("SENT", "RREQ") == [2, 0, 0, 0]
    assert flight.per_node("FORWARDED", "RREQ") == [0, 1, 1, 0]
    assert flight.per_node("SENT", "RREP") == [0, 0, 0, 1]
    assert flight.per_node("FORWARDED", "RREP") == [0, 1, 1, 0]
    assert flight.per_node("FORWARDED", "DATA") == [0, 1, 1, 0]
    assert flight.entries("SENT", "ICMP").empty
    assert [routes[3][:2] for routes in flight.routes[:3]] == [(1, 3), (2, 2), (3, 1)]
    assert [routes[0][:2] for routes in flight.routes[1:]] == [(0, 1), (1, 2), (2, 3)]
    assert flight.routes[3][0].sequence == 2  # raised before each request
    assert 0.24 < flight.delays[0] < 0.28


def test_search_widens_backs_off_and_gives_up(fly):
    """0 - 1     2. Rings of 1, 3, 5 and 7 hops wait 2 × 40 ms × (radius + 2); then 2.8 s and 5.6 s."""
    flight = fly([(0, 0), (2, 0), FAR_AWAY], duration=15, packets=[(1, 0, 2)], aodv=NO_HELLO)
    due = 1 + np.cumsum([0, 0.24, 0.40, 0.56, 0.72, 2.8, 5.6])
    jitter = flight.entries("SENT", "RREQ", 0).second.to_numpy() - due[:-1]
    assert np.all((jitter > -1e-9) & (jitter < 0.0101))
    assert flight.entries("DROPPED", "DATA", 0).second.tolist() == pytest.approx([due[-1]])


def test_relay_with_a_route_answers_and_tells_the_destination(fly):
    """0 - 1 - 2. Node 1 knows 2 from its HELLOs."""
    flight = fly(CHAIN[:3], packets=[(2.5, 0, 2)])
    assert flight.per_node("SENT", "RREQ") == [1, 0, 0]
    assert flight.per_node("FORWARDED", "RREQ") == [0, 0, 0]
    replies = flight.entries("SENT", "RREP")[["node", "peer", "origin", "destination", "hops"]]
    assert replies.to_numpy().tolist() == [[1, 0, 0, 2, 1], [1, 2, 2, 0, 1]]
    assert flight.per_node("SENT", "RREP_ACK") == [1, 0, 0]
    assert flight.routes[2][0][:2] == (1, 2)
    assert len(flight.delays) == 1


@pytest.mark.parametrize(
    ("aodv", "replies"), [({"destination_only": True}, [0, 0, 1]), ({"gratuitous_reply": False}, [0, 1, 0])]
)
def test_reply_flags(fly, aodv, replies):
    assert fly(CHAIN[:3], packets=[(2.5, 0, 2)], aodv=aodv).per_node("SENT", "RREP") == replies


def test_broken_link_is_reported_along_the_precursors(fly):
    """0 - 1 - 2 - 3, until 3 leaves. Node 2's radio finds out, and the error travels 2 → 1 → 0."""
    packets = [(second + 0.5, 0, 3) for second in range(2, 6)]
    flight = fly(CHAIN, duration=6, moves=[(5, 3, FAR_AWAY)], packets=packets)
    assert len(flight.delays) == 3
    lost = flight.entries("DROPPED", "DATA")
    assert lost[["node", "peer"]].to_numpy().tolist() == [[2, 3]]
    errors = flight.entries("SENT", "RERR")
    assert errors[["node", "peer"]].to_numpy().tolist() == [[2, 1], [1, 0]]
    assert errors.second.max() < 5.6  # long before two HELLOs are missed
    assert all(3 not in routes for routes in flight.routes[:3])


def test_hello_comes_once_per_interval(fly):
    flight = fly(CHAIN[:3], duration=10, aodv={"hello_interval": 2.0})
    assert flight.per_node("SENT", "HELLO") == [5, 5, 5]
    assert [sorted(routes) for routes in flight.routes] == [[1], [0, 2], [1]]


def test_unused_route_expires_and_is_then_deleted(fly):
    """The second ring finds the route at 1.44 s. It is granted 2.3 s, and kept for 3.3 s once invalid."""
    aodv = {"my_route_timeout": 2.3, "delete_period": 3.3, "destination_only": True}
    flight = fly(CHAIN[:3], duration=10, window=1, packets=[(1.2, 0, 2)], aodv=aodv)
    assert flight.counts["routes_active"][:, 0].tolist() == [1, 2, 2, 1, 1, 1, 1, 1, 1, 1]
    assert flight.counts["routes_invalid"][:, 0].tolist() == [0, 0, 0, 1, 1, 1, 1, 0, 0, 0]


def test_requests_are_rate_limited(fly):
    places = [(0, 0), *((50 * n, 0) for n in range(1, 6))]
    flight = fly(places, duration=3, window=1, packets=[(1.1, 0, n) for n in range(1, 6)], aodv={"rreq_ratelimit": 3})
    assert flight.counts["rreq_sent"][:, 0].tolist() == [0, 3, 3]


def test_errors_are_rate_limited(fly):
    """0 - 1 with the leaves 2, 3 and 4 around 1. They all leave, and each breaks a route of 0's."""
    places = [(-2, 0), (0, 0), (2, 0), (2, 1), (2, -1)]
    packets = [(time + leaf / 10, 0, leaf) for time in (2, 3, 4) for leaf in (2, 3, 4)]
    moves = [(4, leaf, (50 * leaf, 0)) for leaf in (2, 3, 4)]
    for limit, sent in ((10, 3), (2, 2)):
        flight = fly(places, packets=packets, moves=moves, aodv={"rerr_ratelimit": limit})
        assert len(flight.entries("SENT", "RERR", 1)) == sent


def test_full_buffer_drops_its_oldest_and_sends_the_rest_in_order(fly):
    packets = [(1 + n / 100, 0, 3) for n in range(6)]
    flight = fly(CHAIN, packets=packets, aodv=NO_HELLO | {"max_queue_len": 4})
    assert flight.entries("DROPPED", "DATA").sequence.tolist() == [1, 2]
    assert flight.entries("RECEIVED", "DATA", 3).sequence.tolist() == [3, 4, 5, 6]


def test_buffer_drops_what_has_waited_too_long(fly):
    flight = fly(CHAIN, packets=[(1, 0, 3), (1.2, 0, 3)], aodv=NO_HELLO | {"max_queue_time": 0.15})
    assert flight.entries("RECEIVED", "DATA", 3).sequence.tolist() == [2]


@pytest.mark.parametrize(("source", "destination"), [(0, 2), (2, 0)])
def test_neighbours_that_fall_silent_together_are_reported_oldest_first(fly, source, destination):
    # The relay met the source first. Its loss is told to the destination, which must then be searched for.
    flight = fly(CHAIN[:3], duration=6, packets=[(0.5, source, destination)], aodv=NO_HELLO)
    assert flight.entries("SENT", "RREQ", 1).destination.tolist() == [destination]


@pytest.mark.parametrize(
    ("aodv", "rings"),
    [
        ({"net_diameter": 3}, [1, 3, 3]),
        ({"net_diameter": 5}, [1, 3, 5, 5]),
        ({"net_diameter": 6}, [1, 3, 5, 6, 6]),
        ({"net_diameter": 4, "ttl_start": 4, "rreq_retries": 3}, [4, 4, 4]),
        ({"net_diameter": 7, "ttl_increment": 4, "ttl_threshold": 255, "rreq_retries": 1}, [1, 5, 7]),
        ({"net_diameter": 7, "ttl_start": 3, "ttl_threshold": 1}, [3, 7, 7]),
    ],
)
def test_no_ring_is_wider_than_the_diameter(fly, aodv, rings):
    """0 - 1 - ... - 8. The destination is eight hops away."""
    flight = fly([(2 * n, 0) for n in range(9)], duration=10, packets=[(1, 0, 8)], aodv=NO_HELLO | aodv)
    heard, sent = flight.entries("RECEIVED", "RREQ"), flight.entries("SENT", "RREQ", 0).second.to_numpy()
    heard = heard[heard.origin == 0]
    assert heard.node.groupby(np.searchsorted(sent, heard.second)).max().tolist() == rings
    assert len(flight.entries("DROPPED", "DATA", 0)) == 1


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [
        (5, 6, 6),
        (2**32 - 1, 3, 3),
        (10, 2**31 + 5, 10),
        (2**31 + 5, 10, 10),
        (2**31 - 1, 2**31, 2**31 - 1),
        (2**31, 0, 0),
    ],
)
def test_sequence_numbers_compare_as_signed_integers(fly, first, second, kept):
    class ClaimsTwice(Attack):
        def on_route_request(self, node, request):
            node.send_route_reply(request, sequence=first)
            node.after(0.1, node.send_route_reply, request, sequence=second)
            return Verdict.DROP

        def on_data(self, node, packet):
            return Verdict.DROP  # or AODV would report that it has no route

    attackers = {1: ClaimsTwice()}
    flight = fly([*CHAIN[:2], FAR_AWAY], duration=2, window=1, packets=[(1, 0, 2)], attackers=attackers, aodv=NO_HELLO)
    assert flight.routes[0][2].sequence == kept


@pytest.mark.parametrize(("known", "asked", "answers"), [(20, 10, 1), (2**31 + 5, 10, 0), (10, 2**31 + 5, 1)])
def test_relay_judges_its_routes_freshness_by_signed_integers(fly, known, asked, answers):
    """Node 2 offers its neighbours 0 and 1 a route to 3; node 0's lapses, and it asks again."""

    class Misinforms(Attack):
        def run(self, node):
            for to, sequence, lifetime in ((0, asked, 0.2), (1, known, 10)):
                node.send_route_reply(RouteRequest(to, to, 3, 0, 0), sequence=sequence, lifetime=lifetime)
            yield node.wait(1)

    places, keys = [(0, 0), (1, 0), (0, 1), FAR_AWAY], {"aodv": NO_HELLO | {"gratuitous_reply": False}}
    flight = fly(places, duration=1.2, window=1.2, packets=[(1, 0, 3)], attackers={2: Misinforms()}, **keys)
    assert flight.entries("SENT", "RREQ", 0).sequence.tolist() == [asked]
    assert len(flight.entries("SENT", "RREP", 1)) == answers
