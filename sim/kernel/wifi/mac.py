"""802.11 DCF without RTS/CTS: the queue, backoff, acknowledgements and retries."""

from ....collectors.measuring.observations import DROPPED, FORWARDED, NOBODY, SENT
from ....core.jit.runtime import Record, compiled
from ..core.events import ACCESS, ACK_END, ACK_TIMEOUT, FRAME_END, LINK_FAILED, schedule
from ..core.packets import log
from ..core.pools import draw, free_packet
from ..core.state import MILLISECOND, NONE, Net
from .fading import radiate_with_fading, settle_interference
from .radio import PREAMBLE, SIFS, airtime, count_down, countdown_start, decodes, plan_access, radiate_on_disc
from .tunnels import send_through_tunnels

HEADER_BYTES = 64  # UDP, IP, LLC, MAC and checksum
ACK_BYTES = 14
WINDOW_MIN, WINDOW_MAX = 32, 1024
ATTEMPT_LIMIT = 7
QUEUE_LIMIT = 500
QUEUE_LIFETIME = 500 * MILLISECOND


@compiled
def enqueue(net: Net, node: int, receiver: int, packet: int) -> None:
    """Hand a packet to the radio, for the neighbour `receiver` or, with NOBODY, for all."""
    radio, frame, now = net.radios[node], net.packets[packet], net.status.now
    log(net, FORWARDED if frame.relayed else SENT, node, receiver, packet)
    if radio.tunnels and send_through_tunnels(net, node, receiver, packet):
        return
    if radio.queued == QUEUE_LIMIT:
        log(net, DROPPED, node, receiver, packet)
        free_packet(net, packet)
        return
    frame.sender, frame.receiver, frame.queued_at, frame.next, frame.delivered = (
        node,
        receiver,
        now,
        NONE,
        False,
    )
    if radio.queued:
        net.packets[radio.queue_tail].next = packet
    else:
        radio.queue_head = packet
    radio.queue_tail = packet
    radio.queued += 1
    if radio.contending or radio.exchanging:
        return
    spent = count_down(net, radio, now)
    if spent:
        radio.backoff_from = countdown_start(net, radio) + spent * net.phy.slot
    if not radio.slots:
        if radio.busy_from <= now < radio.busy_until:
            draw_backoff(net, radio)
        else:
            radio.backoff_from = now + net.phy.difs
    contend(net, node)


@compiled
def draw_backoff(net: Net, radio: Record) -> None:
    radio.slots = int(draw(net) * min(WINDOW_MIN << radio.failures, WINDOW_MAX))
    radio.backoff_from = net.status.now


@compiled
def contend(net: Net, node: int) -> None:
    radio = net.radios[node]
    radio.contending = True
    plan_access(net, radio)
    schedule(net, max(radio.access_at, net.status.now), ACCESS, node, 0)


@compiled
def access_medium(net: Net, node: int) -> None:
    radio, now = net.radios[node], net.status.now
    if radio.access_at > now:  # the medium was busy meanwhile
        schedule(net, radio.access_at, ACCESS, node, 0)
        return
    radio.contending, radio.slots = False, 0
    while radio.queued and net.packets[radio.queue_head].queued_at + QUEUE_LIFETIME <= now:
        give_up(net, node)
    if not radio.queued:
        draw_backoff(net, radio)
        return
    radio.exchanging = True
    duration = airtime(net, net.packets[radio.queue_head].payload + HEADER_BYTES)
    radiate(net, node, duration)
    schedule(net, now + duration, FRAME_END, node, 0)


@compiled
def radiate(net: Net, node: int, duration: int) -> None:
    if net.phy.exponent:
        radiate_with_fading(net, node, duration)
    else:
        radiate_on_disc(net, node, duration)


@compiled
def remove_head(net: Net, radio: Record) -> None:
    packet = radio.queue_head
    radio.queue_head = net.packets[packet].next
    radio.queued -= 1
    radio.attempts = 0
    free_packet(net, packet)


@compiled
def give_up(net: Net, node: int) -> None:
    """Drop the first frame. As in ns-3, AODV hears of a failed link even if the frame only grew stale."""
    radio = net.radios[node]
    receiver = net.packets[radio.queue_head].receiver
    log(net, DROPPED, node, receiver, radio.queue_head)
    if receiver != NOBODY:
        schedule(net, net.status.now, LINK_FAILED, node, receiver)
    remove_head(net, radio)


@compiled
def release_medium(net: Net, node: int) -> None:
    radio = net.radios[node]
    radio.exchanging = False
    draw_backoff(net, radio)
    if radio.queued:
        contend(net, node)


@compiled
def await_ack_in_vain(net: Net, node: int) -> None:
    schedule(net, net.status.now + SIFS + net.phy.slot + PREAMBLE, ACK_TIMEOUT, node, 0)


@compiled
def send_ack(net: Net, node: int, to: int) -> None:
    radiate(net, node, net.phy.ack_duration)
    schedule(net, net.status.now + net.phy.ack_duration, ACK_END, node, to)


@compiled
def end_ack(net: Net, node: int, to: int) -> None:
    """It also ends a frame of noise, which is for NOBODY."""
    end, acknowledged = net.status.now, to == NOBODY
    if net.phy.exponent:
        settle_interference(net, node)
    for row in range(net.radios[node].audience):
        reception = net.audiences[node, row]
        net.status.now = end + reception.delay
        if decodes(net, reception) and reception.node == to:
            acknowledged = True
            net.radios[to].failures = 0
            remove_head(net, net.radios[to])
            release_medium(net, to)
    net.status.now = end
    if not acknowledged:
        miss_ack(net, to)


@compiled
def miss_ack(net: Net, node: int) -> None:
    radio = net.radios[node]
    radio.attempts += 1
    radio.unacknowledged += 1
    if radio.attempts == ATTEMPT_LIMIT:
        give_up(net, node)
    # ns-3 keeps the window wide after giving up, until the next ACK or the next failure.
    radio.failures = radio.failures + 1 if radio.failures < ATTEMPT_LIMIT else 0
    radio.busy_until = max(radio.busy_until, net.status.now)
    release_medium(net, node)
