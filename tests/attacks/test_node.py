"""What a `Node` can do, on drawn networks and both engines."""

import runpy
import sys

import cloudpickle
import pytest
from drawn import CHAIN, FAR_AWAY, NO_HELLO
from support import ROOT

from fanetlab.attacks import Attack, DataPacket, RouteReply, Verdict

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # the ns-3 worker cannot import this file

FLOW = [(2.5 + n / 2, 0, 3) for n in range(4)]


def attack_with(**methods):
    return type("Drawn", (Attack,), {name: staticmethod(method) for name, method in methods.items()})()


def test_changed_reply_is_what_the_origin_learns(fly):
    def on_route_reply(node, reply):
        assert (reply.sender, reply.origin, reply.destination, reply.hops) == (2, 0, 3, 1)
        assert reply.lifetime == pytest.approx(11.2)
        return reply.changed(sequence=500, hops=7)

    flight = fly(CHAIN, packets=FLOW, attackers={1: attack_with(on_route_reply=on_route_reply)}, aodv=NO_HELLO)
    assert flight.routes[0][3] == (1, 9, 500)
    assert (len(flight.delays), flight.actions["packets_changed"]) == (4, 1)


def test_dropped_reply_leaves_the_origin_without_a_route(fly):
    swallower = attack_with(on_route_reply=lambda node, reply: Verdict.DROP)
    flight = fly(CHAIN, packets=FLOW, attackers={1: swallower}, aodv=NO_HELLO)
    assert flight.per_node("RECEIVED", "RREP")[0] == 0
    assert flight.actions["replies_swallowed"] == flight.per_node("RECEIVED", "RREP")[1] > 0


def test_kept_reply_is_sent_on_later(fly):
    def on_route_reply(node, reply):
        node.after(0.05, node.send, reply.changed(hops=reply.hops + 1))
        return Verdict.DROP

    flight = fly(CHAIN, packets=FLOW, attackers={1: attack_with(on_route_reply=on_route_reply)}, aodv=NO_HELLO)
    heard, sent = flight.entries("RECEIVED", "RREP", 1).iloc[0], flight.entries("SENT", "RREP", 1).iloc[0]
    assert (sent.time - heard.time, sent.peer, sent.hops) == (50_000_000, 0, 2)


@pytest.mark.parametrize(("answer", "is_told"), [(None, True), (Verdict.DROP, False), ((2,), False)])
def test_error_is_passed_dropped_or_changed(fly, answer, is_told):
    """2 declares 3 lost. Unless 1 keeps that to itself, 0 learns of it."""

    def declare(node):
        yield node.wait(4.5)
        node.send_route_error([3])

    def on_route_error(node, error):
        assert error == (2, (3,))
        return error.changed(destinations=answer) if isinstance(answer, tuple) else answer

    attackers = {1: attack_with(on_route_error=on_route_error), 2: attack_with(run=declare)}
    assert (3 not in fly(CHAIN, packets=FLOW, attackers=attackers).routes[0]) == is_told


def test_changed_request_seeks_another_node(fly):
    redirect = attack_with(on_route_request=lambda node, request: request.changed(destination=2))
    flight = fly(CHAIN, packets=FLOW[:1], attackers={1: redirect}, aodv=NO_HELLO)
    assert set(flight.entries("FORWARDED", "RREQ", 1).destination) == {2}
    assert not len(flight.delays)


def test_kept_data_is_delivered_late_and_its_copies_do_not_count(fly):
    def on_data(node, packet):
        assert (packet.sender, packet.origin, packet.destination, packet.size) == (0, 0, 3, 512)
        node.after(0.2, node.send, packet)
        node.after(0.3, node.send, packet)
        return Verdict.DROP

    flight = fly(CHAIN, packets=FLOW, attackers={1: attack_with(on_data=on_data)})
    assert flight.per_node("RECEIVED", "DATA")[3] == 8
    assert len(flight.delays) == 4
    assert flight.delays[1:] == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize(
    "forge", [lambda packet: packet.changed(size=100), lambda packet: DataPacket(*packet)], ids=["changed", "rebuilt"]
)
def test_data_made_from_a_real_packet_is_no_delivery(fly, forge):
    def on_data(node, packet):
        node.send(forge(packet))
        return Verdict.DROP

    flight = fly(CHAIN, packets=FLOW, attackers={1: attack_with(on_data=on_data)})
    assert flight.entries("RECEIVED", "DATA", 3).origin.tolist() == [0] * 4
    assert (len(flight.delays), flight.actions["forged_data"]) == (0, 4)


def test_request_under_another_id_floods_in_its_name(fly):
    def run(node):
        yield node.wait(4)
        node.posing_as(4).send_route_request(3)

    flight = fly([*CHAIN, FAR_AWAY], attackers={0: attack_with(run=run)}, aodv=NO_HELLO)
    assert flight.entries("RECEIVED", "RREQ", 1).peer.iloc[0] == 4
    assert flight.entries("RECEIVED", "RREQ", 3)[["origin", "hops"]].to_numpy().tolist() == [[4, 2]]
    assert flight.entries("DROPPED", "RREP")[["node", "peer"]].to_numpy().tolist() == [[1, 4]]


def test_accomplices_share_state_and_know_where_they_are(fly):
    def run(node):
        yield node.wait(1.5)
        node.shared[node.id] = node.position
        yield node.wait(1)
        assert node.shared == {1: (2000, 500, 0), 3: (6000, 0, 0)}
        assert [other.id for other in node.accomplices] == [4 - node.id]
        if node.id == 1:
            node.accomplices[0].send_hello()

    flight = fly(CHAIN, moves=[(1, 1, (2, 1))], attackers={n: attack_with(run=run) for n in (1, 3)}, aodv=NO_HELLO)
    assert flight.per_node("SENT", "HELLO") == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda node: node.send(RouteReply(0, 0, 9, 0, 1), to=0), "a node id must be from 0 to 3, not 9"),
        (lambda node: node.send_data(0, size=10**6), "size must be from 4 to 2268"),
        (lambda node: node.send_data(node.id), "cannot start from that node"),
        (lambda node: node.send("hello"), "is no packet"),
        (lambda node: node.posing_as(-1), "a node id must be"),
        (lambda node: node.jam(float("nan")), "a jam must last"),
        (lambda node: node.open_tunnel(node), "no accomplice"),
    ],
)
def test_what_would_not_fit_on_the_wire_is_refused(fly, mistake, message):
    assert message in fly.attempt(CHAIN, attackers={1: attack_with(run=mistake)}).cause


def test_the_guides_rushing_attack_wins_the_route(fly):
    """0 reaches 3 through both 1 and 2."""
    example = ROOT / "docs" / "examples" / "rushing.py"
    assert example.read_text() in (ROOT / "docs" / "guides.md").read_text()
    rushing = runpy.run_path(str(example))["Rushing"]
    places, keys = [(0, 0), (2, 1), (2, -1), (4, 0)], {"aodv": NO_HELLO | {"ttl_start": 35}}
    flights = [fly(places, packets=FLOW, attackers={2: rushing()}, stream=stream, **keys) for stream in range(12)]
    for flight in flights:
        assert flight.entries("FORWARDED", "RREQ", 2).time.iloc[0] == flight.entries("RECEIVED", "RREQ", 2).time.iloc[0]
    # It is a tie only when 1 draws no wait, one time in eleven. An honest 2 would win half.
    assert sum(flight.per_node("DROPPED", "DATA") == [0, 0, 4, 0] for flight in flights) >= 9


def test_hello_flood_under_many_ids_fills_the_neighbour_list(fly):
    class HelloFlood(Attack):
        def run(self, node):
            while True:
                for other in node.others:
                    node.posing_as(other).send_hello()
                    yield node.wait(0.01)

    flight = fly([*CHAIN[:2], *[(50 + 10 * n, 0) for n in range(6)]], attackers={1: HelloFlood()})
    assert flight.counts["neighbours"][0, 0] == 7
