"""What a user's collector is shown, on both engines, and what it may answer."""

import math

import numpy as np
import pytest
from collecting import Recount, Vandal, collect
from drawn import CHAIN, NO_HELLO

from fanetlab.attacks import attack_classes
from fanetlab.collectors import Action, Collector, Kind
from fanetlab.collectors.measuring import observations
from fanetlab.core import InputError
from fanetlab.experiments import check_collector


def test_names_match_the_logs_codes():
    for names in (Kind, Action):
        assert [getattr(observations, member.name) for member in names] == list(range(len(names)))


def test_a_relay_is_shown_its_own_packets_and_tables(fly):
    """0 - 1 - 2 - 3, and one packet from 0 to 2."""
    _, shown = collect(fly, CHAIN, packets=[(1, 0, 2)], duration=2, window=2, aodv=NO_HELLO | {"ttl_start": 5})
    relay = shown[2, 1]
    assert [(p.action, p.kind, p.peer, p.origin, p.destination, p.hops, p.id) for p in relay.packets] == [
        ("received", "rreq", 0, 0, 2, 0, None),
        ("forwarded", "rreq", None, 0, 2, 1, None),
        ("received", "rrep", 2, 0, 2, 0, None),
        ("forwarded", "rrep", 0, 0, 2, 1, None),
        ("received", "data", 0, 0, 2, None, 1),
        ("forwarded", "data", 2, 0, 2, None, 1),
    ]
    times = [p.time for p in relay.packets]
    assert times == sorted(times) and 1 < times[0] < times[-1] < 1.1
    assert {to: route[:2] for to, route in shown[2, 0].routes.items()} == {1: (1, 1), 2: (1, 2)}
    assert 2 < shown[2, 0].routes[2].expires < 20
    beyond = shown[2, 3]
    assert (*beyond[:3], beyond.routes, beyond.neighbours) == (3, 0, 2, {}, frozenset())
    assert [(p.action, p.kind, p.peer) for p in beyond.packets] == [("overheard", "rrep", 2)]


def test_packet_ids_say_nothing_of_the_rest_of_the_swarm(fly):
    """Two pairs, far apart. The other pair's packets take the network's ids in between."""
    packets = [(1, 2, 3), (1.5, 0, 1), (2, 2, 3), (2.1, 2, 3), (3, 0, 1)]
    _, shown = collect(fly, [(0, 0), (2, 0), (50, 0), (52, 0)], packets=packets)
    data = [p for p in shown[5, 1].packets if p.kind == Kind.DATA]
    assert [(p.id, p.sequence) for p in data] == [(1, None), (2, None)]


def test_a_collector_can_recount_the_features_through_faults_and_attacks(fly):
    """0 - 1 - 2 - 3. Node 2 is a blackhole. Node 1 reboots inside the second window, and node 3 is down at its end."""
    options = {"packets": [(1 + n / 2, 0, 3) for n in range(36)], "faults": [(1, 6, 8), (3, 9, 12)], "duration": 20}
    found, shown = collect(fly, CHAIN, Vandal, Recount, attackers={2: attack_classes()["blackhole"]()}, **options)
    assert found["windows_seen"].T.tolist() == [[1, 2, 3, 4], [1, 1, 2, 3], [1, 2, 3, 4], [1, 0, 1, 2]]
    assert (10, 3) not in shown
    assert not any(6 <= p.time < 8 for p in shown[10, 1].packets)
    theirs = [found[name] for name in ("neighbours", "routes_active", "rreq_sent", "data_dropped")]
    theirs.append(found["control_received"] + found["control_to_forward"])
    reported = found["windows_seen"] > 0
    for name, expected in zip(Recount.columns, theirs, strict=True):
        assert expected[reported].any()
        np.testing.assert_array_equal(found[name][reported], expected[reported], name)


SHARED = []


def collector(answer, columns=("x",)):
    class Mine(Collector):
        def measure(self, window):
            return answer(window)

    Mine.columns = dict.fromkeys(columns, "A meaning") if isinstance(columns, tuple) else columns
    return Mine


@pytest.mark.parametrize(
    ("mine", "words"),
    [
        (collector(lambda w: None), "must return a number for each"),
        (collector(lambda w: {"xx": 1}), "unknown column 'xx'; did you mean 'x'"),
        (collector(lambda w: {}), "no value for its column 'x'"),
        (collector(lambda w: {"x": "1"}), "returned str for 'x'"),
        (collector(lambda w: {"x": math.nan}), "returned nan for 'x'"),
        (collector(lambda w: {"x": 1e39}), r"returned 1e\+39 for 'x'"),
        (collector(lambda w: {"x": 10**400}), "give a finite number"),
        (collector(lambda w: {"x": 1 / len(w.packets)}), r"at line \d+ of .*test_collectors.py: ZeroDivisionError"),
        (collector(lambda w: {"x": 1}), "one value for all"),
        (collector(lambda w: {"x": SHARED.append(0) or len(SHARED)}), "measured alone"),
        (collector(lambda w: {"x": np.random.default_rng().random()}), "measured alone"),
        (collector(None, ["x"]), "needs `columns"),
        (collector(None, ("a b",)), "use a letter"),
        *((collector(None, (name,)), "tables have one") for name in ("neighbours", "is_attacker", "delivery_ratio_up")),
        (type("Mine", (Collector,), {"columns": {"x": ""}, "mesure": len}), "needs a method `measure"),
    ],
)
def test_the_checker_names_each_mistake(mine, words):
    with pytest.raises(AssertionError, match=words):
        check_collector(mine)


def test_the_checker_passes_a_sound_collector_and_checks_its_settings():
    check_collector(Recount)
    with pytest.raises(InputError, match="unknown setting 'depth'"):
        check_collector(Recount, depth=1)
