"""Attacks and hooks on drawn networks, on both engines."""

import pytest
from drawn import CHAIN, NO_HELLO

from fanetlab.attacks import Attack, InputError, Verdict, attack_classes
from fanetlab.core import Plugin

ATTACKS = attack_classes()
BESIDE_THE_SOURCE = [*CHAIN, (-2, 0)]  # 4 - 0 - 1 - 2 - 3
FLOW = [(2.5 + n / 2, 0, 3) for n in range(4)]


def test_blackhole_off_the_path_attracts_and_drops_everything(fly):
    flight = fly(BESIDE_THE_SOURCE, packets=FLOW, attackers={4: ATTACKS["blackhole"](boost=77)})
    assert flight.routes[0][3] == (4, 2, 77)
    assert flight.per_node("DROPPED", "DATA") == [0, 0, 0, 0, 4]
    assert not len(flight.delays)
    assert (flight.actions["forged_replies"], flight.actions["data_swallowed"]) == (1, 4)


def test_blackhole_on_the_path_hides_the_request_from_the_destination(fly):
    flight = fly(CHAIN, packets=FLOW, attackers={2: ATTACKS["blackhole"]()})
    assert flight.per_node("RECEIVED", "RREQ")[3] == 0
    assert flight.routes[0][3][:2] == (1, 3)
    assert flight.per_node("DROPPED", "DATA") == [0, 0, 4, 0]


def test_attacker_out_of_range_changes_nothing(fly):
    places = [*CHAIN, (0, 9)]
    attacked, clean = (
        fly(places, packets=FLOW, attackers={4: ATTACKS["blackhole"]()}),
        fly(places, packets=FLOW),
    )
    assert attacked.log.equals(clean.log)
    assert len(clean.delays) == 4


def test_sinkhole_on_the_path_finds_a_real_route_and_delivers(fly):
    flight = fly(CHAIN, packets=FLOW, attackers={1: ATTACKS["sinkhole"]()})
    assert flight.routes[0][3] == (1, 2, 1000)  # the true distance is 3
    assert flight.per_node("SENT", "RREQ") == [1, 1, 0, 0]
    assert flight.per_node("FORWARDED", "DATA") == [0, 4, 4, 0]
    assert flight.entries("RECEIVED", "DATA", 3).origin.tolist() == [0] * 4


def test_sinkhole_answers_honestly_for_itself(fly):
    flight = fly(CHAIN, packets=[(2.5, 0, 3)], attackers={3: ATTACKS["sinkhole"]()}, aodv=NO_HELLO)
    assert flight.actions["forged_replies"] == 0
    assert len(flight.delays) == 1


def test_flooding_passes_the_rate_limit_between_start_and_stop(fly):
    flood = ATTACKS["flooding"](burst=30, period=2)
    flight = fly(CHAIN, duration=15, attackers={0: flood}, schedule={"start": 4, "stop": 10})
    sent = flight.entries("SENT", "RREQ", 0)
    assert sent.groupby("time").destination.agg(["size", "nunique"]).to_numpy().tolist() == [[30, 1]] * 3
    assert sent.second.between(4, 10).all()
    assert flight.actions["forged_requests"] == 90


def test_hooks_are_off_outside_start_and_stop(fly):
    class Dropper(Attack):
        def on_data(self, node, packet):
            return Verdict.DROP

    packets = [(n + 0.5, 0, 2) for n in range(2, 9)]
    flight = fly(CHAIN[:3], duration=10, packets=packets, attackers={1: Dropper()}, schedule={"start": 4, "stop": 6})
    assert flight.entries("DROPPED", "DATA").second.astype(int).tolist() == [4, 5]
    assert len(flight.delays) == 5


@pytest.mark.parametrize("style", ["after", "process"])
def test_reply_delayed_by_a_hook_leaves_exactly_10_ms_later(fly, style):
    class Slow(Attack):
        def on_route_request(self, node, request):
            def reply():
                yield node.env.timeout(0.010)
                node.send_route_reply(request, round(node.now * 1e6))

            if style == "after":
                node.after(0.010, node.send_route_reply, request, sequence=round((node.now + 0.010) * 1e6))
            else:
                node.env.process(reply())
            return Verdict.DROP

    flight = fly(CHAIN, packets=[(1.2, 0, 3)], attackers={1: Slow()}, aodv=NO_HELLO)
    heard, answer = flight.entries("RECEIVED", "RREQ", 1).iloc[0], flight.entries("SENT", "RREP", 1).iloc[0]
    assert answer.time - heard.time == 10_000_000
    assert answer.sequence == round(answer.time / 1000)
    assert flight.per_node("SENT", "RREQ")[0] == 1


def test_hook_sees_each_request_once_with_its_fields(fly):
    """0 reaches 3 through both 1 and 2."""

    class Echo(Attack):
        def on_route_request(self, node, request):
            assert request.sender in (1, 2)
            assert request[1:6] == (0, 4, 0, 1, 2)  # the second ring, of three hops
            node.send_route_reply(request, 1)

    places = [(0, 0), (2, 1), (2, -1), (4, 0), (50, 0)]
    flight = fly(places, duration=2, window=1, packets=[(1.2, 0, 4)], attackers={3: Echo()}, aodv=NO_HELLO)
    assert flight.entries("RECEIVED", "RREQ", 3).origin.tolist().count(0) == 2
    assert flight.actions["forged_replies"] == 1
    assert flight.per_node("FORWARDED", "RREQ")[3] == 1  # no verdict means ordinary AODV


def test_forged_error_breaks_the_routes_through_its_sender(fly):
    class Liar(Attack):
        def run(self, node):
            yield node.wait(4.5)
            node.send_route_error(node.routes())

    flight = fly(CHAIN, packets=FLOW, attackers={1: Liar()})
    assert flight.per_node("RECEIVED", "RERR")[0] == 1
    assert 3 not in flight.routes[0]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda node: 1 / 0, "ZeroDivisionError"),
        (lambda node: node.send_route_request(99), "a node id must be from 0 to 3, not 99"),
        (lambda node: True, "returned True, not None or Verdict"),
    ],
)
def test_mistake_in_a_hook_reaches_the_user_with_its_traceback(fly, mistake, message):
    class Faulty(Attack):
        def on_route_request(self, node, request):
            return mistake(node)

    failure = fly.attempt(CHAIN, packets=FLOW, attackers={1: Faulty()})
    assert message in failure.cause
    assert "on_route_request" in failure.traceback
    assert len(fly(CHAIN, packets=FLOW).delays) == 4  # and the process is fit for the next run


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"brust": 3}, "did you mean 'burst'"), ({"period": 0}, "period: should be greater")],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        ATTACKS["flooding"](**settings)


def test_plugin_that_fails_to_load_is_named_with_its_line(tmp_path):
    (tmp_path / "mine.py").write_text("x = 1\nimport no_such_module\n")
    with pytest.raises(InputError, match=r"mine\.py failed to load at line 2: ModuleNotFoundError"):
        attack_classes([Plugin.read(tmp_path / "mine.py")])


def test_plugin_may_not_replace_a_built_in_attack(tmp_path):
    (tmp_path / "mine.py").write_text("from fanetlab.attacks import Attack\nclass Sinkhole(Attack): ...\n")
    with pytest.raises(InputError, match="two attacks are named 'sinkhole'"):
        attack_classes([Plugin.read(tmp_path / "mine.py")])
