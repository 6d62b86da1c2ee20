"""The 802.11b physical layer and carrier sense.

On the disc, every node within range hears a frame at the same power, after the time that light takes. A radio
locks on to a frame that starts in silence; frames that overlap it make bit errors.
"""

import math

from ....core.jit.runtime import Record, compiled, inlined
from ..core.flight import squared_distance
from ..core.pools import draw
from ..core.state import MICROSECOND, Net

METRES_PER_NANOSECOND = 0.3
SIFS = 10 * MICROSECOND
DETECTION = 4 * MICROSECOND  # until a preamble is noticed
PREAMBLE = 192 * MICROSECOND  # long preamble and PLCP header
EIFS_EXTRA = SIFS + 304 * MICROSECOND  # an ACK at 1 Mbit/s
CERTAIN_LOSS = 40.0
UNDETECTED = math.inf
FRACTION_BITS = 52
"""Of `slots_per_ns`. That counts a whole backoff exactly, for slots of up to 2 ms: ten times the longest."""


@compiled
def airtime(net: Net, frame_bytes: int) -> int:
    return PREAMBLE + math.ceil(frame_bytes * 8 / net.phy.rate_mbps) * MICROSECOND


@compiled
def countdown_start(net: Net, radio: Record) -> int:
    return max(radio.backoff_from, max(radio.busy_until, radio.eifs_until) + net.phy.difs)


@inlined
def count_down(net: Net, radio: Record, until: int) -> int:
    """Spend the backoff slots that the medium has been idle for, and return how many. No event marks a slot."""
    idle = min(max(until - countdown_start(net, radio), 0), radio.slots * net.phy.slot)
    spent = idle * net.phy.slots_per_ns >> FRACTION_BITS
    radio.slots -= spent
    return spent


@compiled
def plan_access(net: Net, radio: Record) -> None:
    radio.access_at = countdown_start(net, radio) + radio.slots * net.phy.slot


@inlined
def sense_busy(net: Net, radio: Record, start: int, end: int) -> None:
    # A radio whose turn comes before it can sense the signal sends regardless: that is a collision.
    planned = radio.access_at
    count_down(net, radio, start)  # what is left begins anew after `end`
    radio.busy_from = start if radio.busy_until < start else radio.busy_from
    radio.busy_until = max(radio.busy_until, end)
    plan_access(net, radio)
    radio.access_at = radio.access_at if planned > start else planned


@inlined
def sense_signal(net: Net, radio: Record, start: int, end: int) -> None:
    if net.phy.is_measured:
        radio.busy_ns += max(end - max(start, radio.measured_until), 0)
        radio.measured_until = max(radio.measured_until, end)
    sense_busy(net, radio, start, end)


@inlined
def delay_over(metres: float) -> int:
    return int(metres * (1 / METRES_PER_NANOSECOND))


@inlined
def find_in_range(net: Net, sender: int) -> int:
    """Fill `in_range`, and return how many rows count."""
    found, nearby = 0, net.legs[sender].nearby
    for position in range(nearby):  # apart, so that no row waits for the square root before it
        net.metres[position] = math.sqrt(squared_distance(net, sender, net.nearby[sender, position]))
    for position in range(nearby):
        listener, metres = net.in_range[found], net.metres[position]
        listener.node, listener.delay = net.nearby[sender, position], delay_over(metres)
        found += metres <= net.phy.range
    return found


@inlined
def begin_sending(net: Net, sender: int, duration: int) -> Record:
    """A radio that sends loses whatever it was receiving."""
    now, own = net.status.now, net.radios[sender]
    if own.locked_until > now:
        net.audiences[own.locked_sender, own.locked_row].hazard = UNDETECTED
    own.locked_until = own.eifs_until = own.audience = 0
    own.signal_until = max(own.signal_until, now + duration)
    own.sending_until = now + duration
    sense_signal(net, own, now, now + duration)
    return own


@inlined
def lock_on(net: Net, sender: int, node: int, delay: int, start: int, end: int) -> None:
    own, radio = net.radios[sender], net.radios[node]
    radio.locked_sender, radio.locked_row = sender, own.audience
    radio.locked_from, radio.locked_until = start, end
    radio.eifs_until = radio.interfered_until = 0
    reception = net.audiences[sender, own.audience]
    reception.node, reception.delay, reception.hazard = node, delay, 0.0
    own.audience += 1


@compiled
def radiate_on_disc(net: Net, sender: int, duration: int) -> None:
    """Put a frame on the air, and list in `audiences` the radios that lock on to it."""
    now = net.status.now
    begin_sending(net, sender, duration)
    for row in range(find_in_range(net, sender)):
        node, delay = net.in_range[row].node, net.in_range[row].delay
        radio = net.radios[node]
        start, end = now + delay, now + delay + duration
        sense_signal(net, radio, start + DETECTION, end)
        if radio.signal_until <= start + DETECTION and radio.locked_until <= start:
            lock_on(net, sender, node, delay, start, end)
        elif radio.locked_until > start:
            interfere(net, radio, start, end)
        radio.signal_until = max(radio.signal_until, end)


@inlined
def interfere(net: Net, radio: Record, start: int, end: int) -> None:
    reception = net.audiences[radio.locked_sender, radio.locked_row]
    if start < radio.locked_from + DETECTION:
        reception.hazard, radio.locked_until = UNDETECTED, 0
        return
    radio.interferers = min(radio.interferers + 1, len(net.hazards) - 1) if radio.interfered_until > start else 1
    radio.interfered_until = max(radio.interfered_until, end)
    overlap = min(end, radio.locked_until) - max(start, radio.locked_from + PREAMBLE)
    reception.hazard += max(overlap, 0) * (net.hazards[radio.interferers] - net.hazards[radio.interferers - 1])


@inlined
def decodes(net: Net, reception: Record) -> bool:
    """Whether a frame that has just ended arrived intact. A garbled one makes the radio wait EIFS."""
    if reception.hazard == 0:
        return True
    if reception.hazard == UNDETECTED:
        return False
    if reception.hazard < CERTAIN_LOSS and draw(net) < math.exp(-reception.hazard):
        return True
    radio = net.radios[reception.node]
    radio.eifs_until = net.status.now + EIFS_EXTRA
    plan_access(net, radio)
    return False
