"""The event loop."""

from ...collectors.measuring.observations import DATA, NOBODY, OVERHEARD, RECEIVED, RREQ, VALID
from ...core.jit.runtime import compiled
from .aodv.discovery import hold_and_search, originate_request, request_timeout
from .aodv.forwarding import receive
from .aodv.neighbours import hello_timer, lose_link, neighbour_timer
from .aodv.reboot import reboot_as_due
from .aodv.route_table import look_up
from .aodv.sending import send
from .core import events as on
from .core.events import first_time, schedule, take_first
from .core.flight import begin_legs
from .core.packets import copy_packet, discard, log
from .core.pools import free_packet, mark_seen
from .core.state import Net
from .wifi.fading import settle_interference
from .wifi.mac import access_medium, await_ack_in_vain, end_ack, miss_ack, release_medium, remove_head, send_ack
from .wifi.radio import SIFS, decodes, sense_busy

# What `advance` returns.
DONE, NEEDS_ROOM, NEEDS_VERDICT = range(3)
# Bits of a router's `hooks`, and the values of `Verdict`.
REQUEST_HOOK, DATA_HOOK = 1, 2
PASS, DROP, ADOPT = range(3)


def advance(net: Net, until: int, verdict: int) -> int:
    """Run the events up to and including `until`, after applying `verdict` to a hooked packet."""
    status = net.status
    if status.hooked_packet:
        apply_verdict(net, verdict)
    while not status.short_of_room:
        if first_time(net) > until:
            status.now = max(status.now, until)
            return DONE
        status.now = first_time(net)
        kind, node, subject = take_first(net)
        if kind == on.HOOK:
            status.hooked_node, status.hooked_packet = node, subject
            return NEEDS_VERDICT
        dispatch(net, kind, node, subject)
    return NEEDS_ROOM


@compiled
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
            if frame.delivered:  # a retry after a lost ACK
                continue
            frame.delivered = True
        elif frame.receiver != NOBODY:
            sense_busy(net, net.radios[node], net.status.now, net.status.now + SIFS + net.phy.ack_duration)
            if frame.kind == DATA:
                log(net, OVERHEARD, node, sender, packet)
            continue
        log(net, RECEIVED, node, sender, packet)
        if net.routers[node].hooks and is_hooked(net, node, packet):
            schedule(net, net.status.now, on.HOOK, node, copy_packet(net, packet))
        else:
            receive(net, node, packet)
    net.status.now = end
    if frame.receiver == NOBODY:
        remove_head(net, radio)
        release_medium(net, sender)
    elif not answered:
        await_ack_in_vain(net, sender)


@compiled
def is_hooked(net: Net, node: int, packet: int) -> bool:
    arrived, hooks = net.packets[packet], net.routers[node].hooks
    if arrived.kind == RREQ:
        return (hooks & REQUEST_HOOK) != 0 and not net.flood_seen[arrived.flood, node]
    return arrived.kind == DATA and (hooks & DATA_HOOK) != 0 and node not in (arrived.source, arrived.target)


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
        if verdict == DROP:  # AODV then takes the request for a duplicate
            mark_seen(net, hooked.flood, node)
        receive(net, node, packet)
        free_packet(net, packet)
