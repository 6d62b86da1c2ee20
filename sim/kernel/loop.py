"""The event loop."""

import math

from ...collectors.measuring.observations import DATA, NO_SIGNAL, NOBODY, OVERHEARD, RECEIVED, RREP, RREQ, VALID
from ...core.jit.runtime import Record, compiled, inlined
from ...topologies.scenario.radio import DETECTION_DBM
from ..network import TRANSMIT_DBM
from .aodv.discovery import hold_and_search, originate_request, request_timeout
from .aodv.forwarding import receive
from .aodv.neighbours import hello_timer, lose_link, neighbour_timer
from .aodv.reboot import reboot_as_due
from .aodv.route_table import look_up
from .aodv.sending import create_data, send
from .core import events as on
from .core.events import first_time, schedule, take_first
from .core.flight import begin_legs
from .core.packets import copy_packet, discard, log
from .core.pools import free_packet, mark_seen
from .core.state import Net
from .wifi.fading import settle_interference
from .wifi.jamming import keep_jamming
from .wifi.mac import access_medium, await_ack_in_vain, end_ack, miss_ack, release_medium, remove_head, send_ack
from .wifi.radio import SIFS, decodes, sense_busy

# What `advance` returns.
DONE, NEEDS_ROOM, NEEDS_VERDICT = range(3)
# The values of `Verdict`.
PASS, DROP, ADOPT = range(3)


def advance(net: Net, until: int, verdict: int) -> int:
    """Run the events up to and including `until`, after applying `verdict` to a hooked packet."""
    status = net.status
    if status.hooked_packet:
        apply_verdict(net, verdict)
    while not status.short_of_room:
        departure = net.departures[status.departed]
        due = min(first_time(net), departure.time)
        if due > until:
            status.now = max(status.now, until)
            return DONE
        status.now = due
        if due < first_time(net):
            status.departed += 1
            create_data(net, departure.source, departure.destination, departure.id, departure.payload)
            continue
        kind, node, subject = take_first(net)
        if kind == on.HOOK:
            status.hooked_node, status.hooked_packet, status.hooked_kind = node, subject, net.packets[subject].kind
            return NEEDS_VERDICT
        dispatch(net, kind, node, subject)
    return NEEDS_ROOM


@inlined
def dispatch(net: Net, kind: int, node: int, subject: int) -> None:
    if kind == on.ACCESS:
        access_medium(net, node)
    elif kind == on.FRAME_END:
        end_frame(net, node)
    elif kind == on.SEND:
        send(net, node, subject)
    elif kind == on.SEND_ACK:
        send_ack(net, node, subject)
    elif kind == on.ACK_END:
        end_ack(net, node, subject)
    elif kind == on.ACK_TIMEOUT:
        miss_ack(net, node)
    elif kind == on.LINK_FAILED:
        lose_link(net, node, subject)
    elif kind == on.HELLO_TIMER:
        hello_timer(net, node)
    elif kind == on.NEIGHBOUR_TIMER:
        neighbour_timer(net, node)
    elif kind == on.HOLD:
        hold_and_search(net, node, subject)
    elif kind == on.REQUEST:
        originate_request(net, node, subject)
    elif kind == on.REQUEST_TIMEOUT:
        request_timeout(net, node, subject)
    elif kind == on.JAM:
        keep_jamming(net, node)
    elif kind == on.TUNNEL_END:
        leave_tunnel(net, node, subject)
    else:
        reboot_as_due(net)
        begin_legs(net)


@compiled
def end_frame(net: Net, sender: int) -> None:
    """One event serves all receivers; the clock shows each its own time, microseconds ahead."""
    radio, end, answered = net.radios[sender], net.status.now, False
    packet = radio.queue_head
    frame = net.packets[packet]
    if net.phy.exponent:
        settle_interference(net, sender)
    for row in range(radio.audience):
        reception = net.audiences[sender, row]
        node, net.status.now = reception.node, end + reception.delay
        if not decodes(net, reception):
            continue
        if frame.receiver == node:
            answered = True
            schedule(net, net.status.now + SIFS, on.SEND_ACK, node, sender)
            net.radios[node].sending_until = net.status.now + SIFS
            if frame.delivered:  # a retry after a lost ACK
                continue
            frame.delivered = True
        elif frame.receiver != NOBODY:
            sense_busy(net, net.radios[node], net.status.now, net.status.now + SIFS + net.phy.ack_duration)
            if frame.kind in (DATA, RREP) and not is_ignored(net, node, frame):
                log_heard(net, OVERHEARD, reception, packet)
            continue
        if is_ignored(net, node, frame):
            continue
        log_heard(net, RECEIVED, reception, packet)
        # A broadcast has come through the tunnel already, and ns-3 ignores its second copy.
        if not (radio.tunnels and frame.receiver == NOBODY and net.tunnels[sender, node]):
            hook_or_receive(net, node, packet)
    net.status.now = end
    if frame.receiver == NOBODY:
        remove_head(net, radio)
        release_medium(net, sender)
    elif not answered:
        await_ack_in_vain(net, sender)


@inlined
def is_ignored(net: Net, node: int, frame: Record) -> bool:
    return net.routers[node].has_ignored and net.ignored_until[node, frame.sender] > net.status.now


@inlined
def log_heard(net: Net, action: int, reception: Record, packet: int) -> None:
    log(net, action, reception.node, net.packets[packet].sender, packet)
    if net.phy.is_measured:
        dbm = DETECTION_DBM + 10 * math.log10(reception.power) if net.phy.exponent else TRANSMIT_DBM
        net.log[net.status.logged - 1].signal = min(round(dbm), 127)


@compiled
def leave_tunnel(net: Net, node: int, packet: int) -> None:
    log(net, RECEIVED, node, net.packets[packet].sender, packet)
    net.log[net.status.logged - 1].signal = NO_SIGNAL
    hook_or_receive(net, node, packet)
    free_packet(net, packet)


@inlined
def hook_or_receive(net: Net, node: int, packet: int) -> None:
    if net.routers[node].hooks >> net.packets[packet].kind & 1 and is_shown(net, node, packet):
        schedule(net, net.status.now, on.HOOK, node, copy_packet(net, packet))
    else:
        receive(net, node, packet)


@compiled
def is_shown(net: Net, node: int, packet: int) -> bool:
    arrived = net.packets[packet]
    if arrived.source == node:
        return False
    if arrived.kind == RREQ:
        return arrived.origin != node and not net.flood_seen[arrived.flood, node]
    is_passing_through = arrived.target not in (node, NOBODY)
    return is_passing_through == (arrived.kind == DATA)


@compiled
def apply_verdict(net: Net, verdict: int) -> None:
    node, packet = net.status.hooked_node, net.status.hooked_packet
    hooked, net.status.hooked_packet = net.packets[packet], 0
    if hooked.kind == DATA and verdict == DROP:
        discard(net, node, packet)
    elif hooked.kind == DATA and verdict == ADOPT and look_up(net, node, hooked.target).state != VALID:
        hooked.relayed = True
        hold_and_search(net, node, packet)
    else:
        if verdict == DROP and hooked.kind == RREQ:  # AODV then takes it for a duplicate
            mark_seen(net, hooked.flood, node)
        if verdict != DROP or hooked.kind == RREQ:
            receive(net, node, packet)
        free_packet(net, packet)
