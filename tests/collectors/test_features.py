"""Each of the 31 features against values worked out from a drawing, on both engines."""

from functools import cache

import numpy as np
import pytest
from drawn import CHAIN, FAR_AWAY, NO_HELLO

from fanetlab.attacks import attack_classes
from fanetlab.collectors import FEATURE_NAMES, FEATURES

STORIES = {
    # 0 - 1 - 2 - 3 with no HELLOs. At 1.2 s node 0 seeks 3, with two rings, and sends one packet.
    # Routes to neighbours last 3 s; 3's reply grants 11.2 s, and reverse routes get about 5.4 s.
    "search": (CHAIN, {"packets": [(1.2, 0, 3)], "aodv": NO_HELLO}),
    # 0 - 1 - 2, with a packet from 0 to 2 every second. Node 2 leaves at 6 s, and 0 searches on past 10 s.
    "break": (
        CHAIN[:3],
        {"duration": 10, "packets": [(n + 0.5, 0, 2) for n in range(2, 8)], "moves": [(6, 2, FAR_AWAY)]},
    ),
    # 0 - 1 - 2. Node 0's two-hop route to 2 is in use when 2 flies next to it.
    "approach": (
        CHAIN[:3],
        {"duration": 10, "packets": [(n + 0.5, 0, 2) for n in range(2, 10)], "moves": [(6, 2, (1, 1))]},
    ),
    # 0 - 1 and no data. Node 1 is away from 3 s to 11 s.
    "return": ([*CHAIN[:2], (0, 50)], {"duration": 15, "moves": [(3, 1, FAR_AWAY), (11, 1, (2, 0))]}),
    "idle": (CHAIN[:3], {"duration": 10}),
}

KNOWN = [
    ("idle", 1, "neighbours", [1, 2, 1]),
    ("idle", 0, "neighbours_added", [1, 2, 1]),
    ("break", 1, "neighbours_removed", [0, 1, 1]),
    ("search", 0, "routes_active", [1, 1, 2, 1]),
    ("break", 1, "routes_searching", [1, 0, 0]),
    ("search", 0, "routes_invalid", [1, 2, 1, 1]),
    ("search", 0, "mean_hop_count", [3, 2, 1.5, 3]),
    ("search", 0, "routes_discovered", [1, 0, 0, 0]),
    ("search", 0, "routes_noticed", [1, 3, 3, 2]),
    ("approach", 1, "routes_updated", [1, 0, 1]),
    ("return", 2, "routes_restored", [1, 1, 0]),
    ("search", 0, "routes_expired", [1, 2, 1, 1]),
    ("break", 1, "routes_broken", [1, 1, None]),
    ("search", 0, "rreq_received", [0, 0, 0, 1]),
    ("search", 0, "rreq_to_forward", [1, 3, 1, 0]),
    ("search", 0, "rreq_sent", [2, 0, 0, 0]),
    ("search", 0, "rreq_forwarded", [0, 1, 1, 0]),
    ("search", 0, "rrep_received", [1, 0, 0, 0]),
    ("search", 0, "rrep_to_forward", [0, 1, 1, 0]),
    ("search", 0, "rrep_sent", [0, 0, 0, 1]),
    ("break", 0, "rrep_sent", [0, 2, 0]),
    ("search", 0, "rrep_forwarded", [0, 1, 1, 0]),
    ("break", 1, "rerr_received", [1, 0, 0]),
    ("break", 1, "rerr_sent", [0, 1, 0]),
    ("search", 0, "control_received", [1, 0, 0, 1]),
    ("idle", 1, "control_received", [5, 10, 5]),
    ("search", 0, "control_to_forward", [1, 4, 2, 0]),
    ("search", 0, "control_sent", [2, 0, 0, 1]),
    ("idle", 1, "control_sent", [5, 5, 5]),
    ("search", 0, "control_forwarded", [0, 2, 2, 0]),
    ("break", 0, "data_received", [0, 0, 3]),
    ("break", 1, "data_sent", [2, 0, 0]),
    ("break", 1, "data_forwarded", [0, 2, 0]),
    ("break", 1, "data_dropped", [0, 1, 0]),
]


@cache
def told(fly, story):
    places, options = STORIES[story]
    return fly(places, **options)


@pytest.mark.parametrize(("story", "window", "feature", "expected"), KNOWN)
def test_known_value(fly, story, window, feature, expected):
    found = told(fly, story).counts[feature][window].tolist()
    assert [None if wanted is None else value for value, wanted in zip(found, expected, strict=True)] == expected


def test_all_31_features_have_a_known_value():
    assert len(FEATURE_NAMES) == 31
    assert {feature for _, _, feature, _ in KNOWN} == set(FEATURE_NAMES)


def test_links_show_who_passes_data_on_and_who_lies(fly):
    """0 - 1 - 2 - 3 with a blackhole at 2."""
    packets = [(2.5 + n / 2, 0, 3) for n in range(4)]
    flight = fly(CHAIN, packets=packets, attackers={2: attack_classes()["blackhole"](boost=50)})
    links = flight.links.set_index(["node", "neighbour"])
    columns = [
        "data_given",
        "data_passed_on",
        "replies",
        "replies_direct",
        "reply_hops",
        "direct_sequence_lead",
    ]
    assert links.loc[(0, 1), columns].tolist() == [4, 4, 1, 0, 2, 0]
    assert links.loc[(1, 2), columns].tolist() == [4, 0, 1, 1, 1, 50]
    assert links.loc[(0, 1), "sequence_lead"] == 50
    assert links.loc[(1, 0), ["requests_originated", "requests_relayed", "data_taken"]].tolist() == [2, 0, 4]
    assert links.loc[(2, 1), ["requests_originated", "requests_relayed"]].tolist() == [0, 1]
    assert links.loc[(2, 3), "hellos"] == 5
    assert sorted(links.index) == [(0, 1), (1, 0), (1, 2), (2, 1), (2, 3), (3, 2)]


def test_links_tell_a_lost_link_from_a_swallowed_packet(fly):
    flight = fly(CHAIN[:3], duration=10, packets=[(5.5, 0, 2), (6.5, 0, 2)], moves=[(6, 1, FAR_AWAY)])
    link = flight.links.set_index(["time", "node", "neighbour"]).loc[(10, 0, 1)]
    assert link[["data_given", "data_passed_on", "data_failed"]].tolist() == [2, 1, 1]


def test_stated_relations_hold_in_a_real_dataset(small_dataset):
    windows = small_dataset.windows
    for feature in FEATURES:
        assert np.issubdtype(windows[feature.name].dtype, np.integer) == feature.integer
        excess = windows[feature.name] - windows[list(feature.at_least)].sum(axis=1)
        assert (excess == 0).all() if feature.exactly else (excess >= 0).all()


@pytest.mark.parametrize("burst", [700, 1500])
def test_links_do_not_blame_a_neighbour_for_the_senders_full_queue(fly, burst):
    """0 - 1 - 2. The radio queues 500 frames, and the rest never leave node 0."""
    flight = fly(CHAIN[:3], duration=10, packets=[(5.5, 0, 2)] + [(6, 0, 2)] * burst)
    link = flight.links.set_index(["time", "node", "neighbour"]).loc[(10, 0, 1)]
    assert link.data_given == burst + 1
    assert link.data_given - link.data_failed == len(flight.entries("RECEIVED", "DATA", 1))
    assert link.data_passed_on == flight.entries("OVERHEARD", "DATA", 0).sequence.nunique() > 50
