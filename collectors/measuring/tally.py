"""The compiled reduction of packet logs and table snapshots to features.

Nothing here knows who attacks, and each node's figures come from that node's own log entries and tables.
"""

import numpy as np

from ...core.jit.runtime import Record, Tables, compiled, record_type, table
from .features import FEATURES, LINK_FEATURE_NAMES, WITNESS_FEATURE_NAMES
from .observations import (
    ABSENT,
    CREATED,
    DATA,
    DROPPED,
    FORWARDED,
    HELLO,
    ICMP,
    INVALID,
    LOG_ENTRY,
    NOBODY,
    OVERHEARD,
    RECEIVED,
    RERR,
    ROUTE,
    RREP,
    RREQ,
    SEARCHING,
    SECOND,
    SENT,
    VALID,
    route_state,
    sequence_lead,
)
from .witnessing import KNOWLEDGE, is_first_stale_copy, is_retry, note_sequence

COUNTS = record_type(**{feature.name: "i4" if feature.integer else "f4" for feature in FEATURES})
LINK = record_type(
    node="i4", neighbour="i4", **dict.fromkeys((*LINK_FEATURE_NAMES, *WITNESS_FEATURE_NAMES), "i4"), is_reported="i4"
)
CURSOR = record_type(window="i8", links="i8", watches="i8", delete_period="i8", created="i8", delivered="i8")
MEMORY = record_type(expires="i8", next_hop="i2", hops="i2", state="u1", neighbour="?", asked="?")
WATCH = record_type(earlier="i8", node="i2", relay="i2")  # `node` waits to hear `relay` send a packet on
DELIVERY = record_type(created="i8", delivered="i8", last_watch="i8", source="i2", destination="i2", is_genuine="?")


class Tally(Tables):
    cursor = table(CURSOR, 0)
    log = table(LOG_ENTRY)
    routes = table(ROUTE, 2)
    neighbours = table(np.int64, 2)
    is_down = table(np.bool_, 2)  # by second and node; empty if none ever is
    counts = table(COUNTS, 2)  # by window and node
    memory = table(MEMORY, 2)  # the previous snapshot
    knowledge = table(KNOWLEDGE, 2)
    asked_sequence = table(np.uint32, 2)
    watches = table(WATCH)  # a linked list for each packet; row 0 ends them
    deliveries = table(DELIVERY)  # by packet id
    link_rows = table(np.int32, 2)  # 1 + the pair's row in `open_links`, or 0
    open_links = table(LINK)
    closed_links = table(LINK)
    blank_link = table(LINK, 0)


def reduce(tally: Tally, now: int) -> int:
    """Add the log, and the tables as they stand at `now`, to the current window. Return how many watches there are."""
    for position in range(len(tally.log)):
        entry = tally.log[position]
        if len(tally.is_down) and tally.is_down[entry.time // SECOND, entry.node]:
            continue
        if entry.kind == DATA:
            count_data(tally, entry)
        elif entry.kind == ICMP or entry.action == DROPPED:
            continue
        elif entry.action == OVERHEARD:
            witness_reply(tally, entry)
        elif entry.action == RECEIVED:
            count_control_heard(tally, entry)
        else:
            count_control_sent(tally, entry)
    for node in range(len(tally.routes)):
        if len(tally.is_down) and tally.is_down[now // SECOND, node]:
            forget_snapshot(tally, node)
        else:
            compare_snapshot(tally, node, now)
    return tally.cursor.watches


def close_window(tally: Tally) -> int:
    """Begin the next window. Return how many rows of `closed_links` describe the one that ended."""
    rows = 0
    for node in range(len(tally.routes)):
        for neighbour in range(len(tally.routes)):
            if tally.link_rows[node, neighbour]:
                tally.closed_links[rows] = tally.open_links[tally.link_rows[node, neighbour] - 1]
                tally.link_rows[node, neighbour] = 0
                rows += tally.closed_links[rows].is_reported and neighbour != node  # an impostor may use its id
    tally.cursor.links = 0
    tally.cursor.window += 1
    return rows


@compiled
def row_of(tally: Tally, node: int, neighbour: int) -> Record:
    if not tally.link_rows[node, neighbour]:
        tally.open_links[tally.cursor.links] = tally.blank_link
        link = tally.open_links[tally.cursor.links]
        link.node, link.neighbour = node, neighbour
        tally.cursor.links += 1
        tally.link_rows[node, neighbour] = tally.cursor.links
    return tally.open_links[tally.link_rows[node, neighbour] - 1]


@compiled
def link_of(tally: Tally, entry: Record) -> Record:
    """A node reports only on those that it had dealings with, and not on one that it merely overheard."""
    link = row_of(tally, entry.node, entry.peer)
    link.is_reported = 1
    return link


@compiled
def witness_data(tally: Tally, entry: Record) -> None:
    if is_retry(tally.knowledge[entry.node, entry.peer], entry):
        return
    link = row_of(tally, entry.node, entry.peer)
    link.data_own += entry.origin == entry.peer
    link.data_relayed += entry.origin != entry.peer
    if entry.action == OVERHEARD and entry.receiver != entry.destination:
        row_of(tally, entry.node, entry.receiver).data_entrusted += 1


@compiled
def witness_reply(tally: Tally, entry: Record) -> None:
    if is_retry(tally.knowledge[entry.node, entry.peer], entry):
        return
    link, is_claim = row_of(tally, entry.node, entry.peer), entry.hops <= 1 and entry.destination != entry.peer
    link.replies_heard += 1
    link.claims += is_claim
    link.claims_ahead += note_sequence(tally.knowledge[entry.node, entry.destination], entry.sequence) and is_claim


@compiled
def watch_of(tally: Tally, entry: Record) -> int:
    """The node's row for this packet, or 0."""
    row = tally.deliveries[entry.sequence].last_watch
    while row and tally.watches[row].node != entry.node:
        row = tally.watches[row].earlier
    return row


@compiled
def begin_watch(tally: Tally, entry: Record) -> None:
    row, packet = watch_of(tally, entry), tally.deliveries[entry.sequence]
    if not row:  # a packet that goes round a loop must not lengthen its list
        tally.cursor.watches = row = tally.cursor.watches + 1
        tally.watches[row].node, tally.watches[row].earlier, packet.last_watch = entry.node, packet.last_watch, row
    tally.watches[row].relay = entry.peer


@compiled
def end_watch(tally: Tally, entry: Record) -> bool:
    """Whether the node was waiting to hear this packet from this neighbour."""
    row = watch_of(tally, entry)
    if not row or tally.watches[row].relay != entry.peer:
        return False
    tally.watches[row].relay = NOBODY
    return True


@compiled
def count_data(tally: Tally, entry: Record) -> None:
    counts = tally.counts[tally.cursor.window, entry.node]
    if entry.action == CREATED:
        packet = tally.deliveries[entry.sequence]
        packet.created, packet.is_genuine = entry.time, True
        packet.source, packet.destination = entry.node, entry.destination
        tally.cursor.created += 1
    elif entry.action in (SENT, FORWARDED):
        counts.data_sent += entry.action == SENT
        counts.data_forwarded += entry.action == FORWARDED
        if entry.peer != entry.destination:
            link_of(tally, entry).data_given += 1
            link_of(tally, entry).data_entrusted += 1
            begin_watch(tally, entry)
    elif entry.action == DROPPED:
        counts.data_dropped += 1
        if entry.peer != NOBODY and entry.peer != entry.destination:
            link_of(tally, entry).data_failed += 1
    else:
        witness_data(tally, entry)
        if end_watch(tally, entry):
            link_of(tally, entry).data_passed_on += 1
        if entry.action == RECEIVED:
            link_of(tally, entry).data_taken += 1
            if entry.destination == entry.node:
                counts.data_received += 1
                packet = tally.deliveries[entry.sequence]
                if packet.is_genuine and not packet.delivered:  # no copy counts, nor what no flow created
                    packet.delivered = entry.time
                    tally.cursor.delivered += 1


@compiled
def count_control_heard(tally: Tally, entry: Record) -> None:
    counts, link = tally.counts[tally.cursor.window, entry.node], link_of(tally, entry)
    for_this_node = True
    if entry.kind == RREQ:
        for_this_node = entry.destination == entry.node
        counts.rreq_received += for_this_node
        counts.rreq_to_forward += not for_this_node
        link.requests_originated += entry.origin == entry.peer
        link.requests_relayed += entry.origin != entry.peer
        if entry.origin != entry.peer and tally.link_rows[entry.node, entry.origin]:
            row_of(tally, entry.node, entry.origin).requests_echoed += 1
        link.requests_stale += is_first_stale_copy(tally.knowledge[entry.node, entry.origin], entry)
    elif entry.kind == RREP:
        for_this_node = entry.origin == entry.node
        counts.rrep_received += for_this_node
        counts.rrep_to_forward += not for_this_node
        lead = sequence_lead(entry.sequence, tally.asked_sequence[entry.node, entry.destination])
        witness_reply(tally, entry)
        link.replies += 1
        link.reply_hops += entry.hops
        link.sequence_lead = max(link.sequence_lead, lead)
        if entry.hops <= 1 and entry.destination != entry.peer:
            link.replies_direct += 1
            link.direct_sequence_lead = max(link.direct_sequence_lead, lead)
    elif entry.kind == RERR:
        counts.rerr_received += 1
        link.errors += 1
    elif entry.kind == HELLO:
        link.hellos += 1
        note_sequence(tally.knowledge[entry.node, entry.peer], entry.sequence)
    counts.control_received += for_this_node
    counts.control_to_forward += not for_this_node


@compiled
def count_control_sent(tally: Tally, entry: Record) -> None:
    counts = tally.counts[tally.cursor.window, entry.node]
    if entry.kind == RREQ:
        tally.asked_sequence[entry.node, entry.destination] = entry.sequence
    if entry.action == FORWARDED:
        counts.control_forwarded += 1
        counts.rreq_forwarded += entry.kind == RREQ
        counts.rrep_forwarded += entry.kind == RREP
        return
    counts.control_sent += 1
    counts.rrep_sent += entry.kind == RREP
    counts.rerr_sent += entry.kind == RERR
    if entry.kind == RREQ:
        counts.rreq_sent += 1
        tally.memory[entry.node, entry.destination].asked = True


@compiled
def forget_snapshot(tally: Tally, node: int) -> None:
    for other in range(len(tally.routes)):
        before = tally.memory[node, other]
        before.state, before.neighbour, before.asked = ABSENT, False, False


@compiled
def compare_snapshot(tally: Tally, node: int, now: int) -> None:
    counts, delete_period = tally.counts[tally.cursor.window, node], tally.cursor.delete_period
    routes, neighbours, memory = tally.routes[node], tally.neighbours[node], tally.memory[node]
    counts.neighbours = counts.routes_active = counts.routes_searching = counts.routes_invalid = 0
    hops = 0
    for other in range(len(routes)):
        route, before = routes[other], memory[other]
        state, is_neighbour = route_state(route, now, delete_period), neighbours[other] >= now
        if state == ABSENT and not (before.state or is_neighbour or before.neighbour or before.asked):
            continue
        counts.neighbours += is_neighbour
        counts.neighbours_added += is_neighbour and not before.neighbour
        counts.neighbours_removed += before.neighbour and not is_neighbour
        counts.routes_searching += state == SEARCHING
        counts.routes_invalid += state == INVALID
        if state == VALID:
            counts.routes_active += 1
            hops += route.hops
            if before.asked or before.state == SEARCHING:
                counts.routes_discovered += 1
            else:
                counts.routes_noticed += before.state == ABSENT
                counts.routes_restored += before.state == INVALID
                changed = route.next_hop != before.next_hop or route.hops != before.hops
                counts.routes_updated += before.state == VALID and changed
        elif before.state == VALID:
            counts.routes_expired += before.expires < now
            counts.routes_broken += before.expires >= now
        before.state, before.neighbour, before.asked = state, is_neighbour, False
        before.expires, before.next_hop, before.hops = route.expires, route.next_hop, route.hops
    counts.mean_hop_count = hops / max(counts.routes_active, 1)
