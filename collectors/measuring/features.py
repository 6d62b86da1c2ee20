"""The one definition of the 31 features, of the columns of `radio`, and of those of `links`."""

from typing import NamedTuple


class Feature(NamedTuple):
    name: str
    group: str
    unit: str
    meaning: str
    integer: bool = True
    at_least: tuple[str, ...] = ()
    """Features whose sum this one never falls below."""
    exactly: bool = False
    """Whether it always equals that sum."""


def _group(group: str, unit: str, **meanings: str) -> list[Feature]:
    return [Feature(name, group, unit, meaning) for name, meaning in meanings.items()]


def _total(name: str, meaning: str, *parts: str, exactly: bool = False) -> Feature:
    return Feature(name, "All AODV", "packets", meaning, at_least=parts, exactly=exactly)


FEATURES = (
    *_group(
        "Neighbours",
        "nodes",
        neighbours="Live entries in AODV's neighbour list at the window's end",
        neighbours_added="Neighbours that appeared",
        neighbours_removed="Neighbours that were lost",
    ),
    *_group(
        "Route table",
        "routes",
        routes_active="Valid routes at the window's end",
        routes_searching="Destinations being searched for at the window's end",
        routes_invalid="Invalid routes, not yet deleted, at the window's end",
    ),
    Feature("mean_hop_count", "Route table", "hops", "Mean length of the valid routes; 0 if none", False),
    *_group(
        "Route changes",
        "routes",
        routes_discovered="Valid routes that this node had asked for",
        routes_noticed="New routes learnt in passing",
        routes_updated="Valid routes whose next hop or length changed",
        routes_restored="Invalid routes that became valid again, unasked",
        routes_expired="Valid routes whose lifetime ran out",
        routes_broken="Valid routes lost before their lifetime ran out",
    ),
    *_group(
        "Requests",
        "packets",
        rreq_received="Requests heard that seek this node, copies included",
        rreq_to_forward="Requests heard that seek another node, copies included",
        rreq_sent="Requests originated",
        rreq_forwarded="Requests rebroadcast",
    ),
    *_group(
        "Replies",
        "packets",
        rrep_received="Replies received for this node, HELLO aside",
        rrep_to_forward="Replies received for another node",
        rrep_sent="Replies generated, gratuitous ones included, HELLO aside",
        rrep_forwarded="Replies relayed",
    ),
    *_group("Errors", "packets", rerr_received="Route errors received", rerr_sent="Route errors sent"),
    _total(
        "control_received",
        "AODV packets received for this node, with HELLO and reply acknowledgements",
        *("rreq_received", "rrep_received", "rerr_received"),
    ),
    _total(
        "control_to_forward",
        "AODV packets received for another node",
        "rreq_to_forward",
        "rrep_to_forward",
        exactly=True,
    ),
    _total(
        "control_sent",
        "AODV packets originated, with HELLO and reply acknowledgements",
        *("rreq_sent", "rrep_sent", "rerr_sent"),
    ),
    _total("control_forwarded", "AODV packets relayed", "rreq_forwarded", "rrep_forwarded"),
    *_group(
        "Data",
        "packets",
        data_received="Data packets that reached this node as their destination",
        data_sent="Own data packets handed to the radio",
        data_forwarded="Other nodes' data packets handed to the radio",
        data_dropped="Data packets discarded here: no route, buffer full or stale, loop, radio failure, malice",
    ),
)
FEATURE_NAMES = tuple(feature.name for feature in FEATURES)

SILENCE_DBM = -101
"""Weaker than any frame that can be received."""
RADIO_FEATURES = (
    Feature(
        "signal_mean", "Radio", "dBm", f"Mean over the packets received or overheard; {SILENCE_DBM} if none", False
    ),
    *_group("Radio", "dBm", signal_min="The weakest of them", signal_max="The strongest"),
    Feature("retries", "Radio", "frames", "Transmissions that got no ACK, and so were repeated or given up"),
    Feature("queue_mean", "Radio", "frames", "Mean length of the radio's queue, sampled at most a second apart", False),
    Feature("queue_max", "Radio", "frames", "The largest of those samples"),
    Feature("busy_share", "Radio", "share", "Time in which the radio sent, received or sensed a signal", False),
)
ASCENDING = (("signal_min", "signal_mean", "signal_max"), ("queue_mean", "queue_max"))
"""Columns of which none is ever above the next."""

LINK_FEATURES = (
    *_group(
        "Heard",
        "packets",
        hellos="HELLOs from the neighbour",
        requests_originated="Requests that it originated",
        requests_relayed="Requests that it rebroadcast",
        replies="Replies that it sent to this node",
        replies_direct="Of those, claims to be at most one hop from another node",
        errors="Route errors from it",
        data_taken="Data packets that it sent to this node",
    ),
    *_group("Claims", "hops", reply_hops="Sum of the hop counts in its replies"),
    *_group(
        "Claims",
        "sequence numbers",
        sequence_lead="Largest excess of a reply's sequence number over the one that this node last asked for",
        direct_sequence_lead="The same among `replies_direct`",
    ),
    *_group(
        "Watchdog",
        "packets",
        data_given="Data packets that this node gave it to relay",
        data_failed="Of those, packets that the radio failed to deliver to it, or had no room to queue",
        data_passed_on="Of those, packets that this node then heard it send on",
    ),
)
LINK_FEATURE_NAMES = tuple(feature.name for feature in LINK_FEATURES)

WITNESS_FEATURES = tuple(
    _group(
        "Witnessed",
        "packets",
        data_own="Data packets of its own that this node heard it send, to anyone",
        data_relayed="Other nodes' data packets that this node heard it send",
        data_entrusted="Data packets that this node heard anyone give it to relay, or gave it",
        replies_heard="Replies that this node heard it send, to anyone",
        claims="Of those, claims to be at most one hop from another node",
        claims_ahead="Of those, claims with a newer sequence number than this node had heard of",
        requests_echoed="Copies of its requests that this node then heard from others, which shows how far they go",
        requests_stale="Requests first heard from it that were no newer than one of their origin's 2 s before",
    )
)
"""Further columns of `links`, which datasets of 0.1.0 lack. All nodes near a neighbour can report them alike."""
WITNESS_FEATURE_NAMES = tuple(feature.name for feature in WITNESS_FEATURES)
