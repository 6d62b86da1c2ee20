"""The physical layer of `radio.model: log_distance`, where each frame reaches each radio with a power of its own.

Powers are multiples of -82 dBm, the weakest frame that is decoded. They are worked out only where frames overlap.
"""

import math

from ....core.jit.runtime import Record, compiled, inlined
from ....topologies.scenario.radio import DETECTION_DBM, WEAKEST_DBM
from ..core.flight import position_of, squared_distance
from ..core.pools import draw
from ..core.state import MICROSECOND, Net
from .radio import (
    CERTAIN_LOSS,
    DETECTION,
    METRES_PER_NANOSECOND,
    PREAMBLE,
    UNDETECTED,
    begin_sending,
    lock_on,
    sense_busy,
)

NOISE = 1.3803e-23 * 290 * 20e6 * 10**0.7 * 1000 / 10 ** (DETECTION_DBM / 10)
"""Thermal noise in 20 MHz, with a noise figure of 7 dB."""
WEAKEST = 10 ** ((WEAKEST_DBM - DETECTION_DBM) / 10)
DETECTION_SNR = 10**0.4
HEADER = 48 * MICROSECOND  # the end of the preamble, always at 1 Mbit/s
CLEAR_SINR = 16
"""Above this no bit is lost at any rate."""
CLOSE_STEPS = 50
LARGEST_DELAY = 200 * MICROSECOND


@inlined
def share_of_reach(net: Net, frame: Record, node: int, metres: float) -> float:
    """Up to 1, the frame is strong enough to decode. Each frame has its own random place in `fades`."""
    return max(metres, 1.0) * net.fades[frame.fade + node]


@inlined
def power_at(net: Net, share: float) -> float:
    """`share` to the power of minus the exponent, from a table where that is accurate; 0 if ns-3 would drop it."""
    position = share * net.phy.power_steps
    if position < CLOSE_STEPS:
        return share**-net.phy.exponent
    step = min(int(position), len(net.powers) - 2)
    power = net.powers[step] + (net.powers[step + 1] - net.powers[step]) * (position - step)
    return power if position < len(net.powers) - 1 else 0.0


@inlined
def received_power(net: Net, frame: Record, node: int) -> float:
    return power_at(net, share_of_reach(net, frame, node, math.sqrt(squared_distance(net, frame.sender, node))))


@compiled
def radiate_with_fading(net: Net, sender: int, duration: int) -> None:
    """Put a frame on the air, and list in `audiences` the radios that lock on to it."""
    now, own = net.status.now, begin_sending(net, sender, duration)
    if net.legs[sender].is_down:
        return
    own.frame = net.status.frames
    frame = net.frames[own.frame & (len(net.frames) - 1)]
    frame.sender, frame.start, frame.end = sender, now, now + duration
    frame.x, frame.y, frame.z = position_of(net, sender)
    frame.fade = int(draw(net) * (len(net.fades) - len(net.radios)))
    net.status.frames += 1
    net.phy.longest_frame = max(net.phy.longest_frame, duration)
    others = find_overlapping(net, own.frame, now, net.phy.horizon + net.phy.range)
    found = 0
    for position in range(net.legs[sender].nearby):  # no branches, as fades would make them unpredictable
        node = net.nearby[sender, position]
        metres = math.sqrt(squared_distance(net, sender, node))
        listener, share = net.in_range[found], share_of_reach(net, frame, node, metres)
        listener.node, listener.delay, listener.hazard = node, int(metres * (1 / METRES_PER_NANOSECOND)), share
        found += (share <= 1) | (others > 0)
    for row in range(found):
        listener = net.in_range[row]
        node, start, end = listener.node, now + listener.delay, now + listener.delay + duration
        radio = net.radios[node]
        is_detected = (radio.locked_until <= start) & (radio.signal_until <= start)
        is_strong = listener.hazard <= 1
        is_detecting = (radio.locked_until > start) & (start < radio.locked_from + DETECTION)
        # The other signals are added up only where their sum can change anything.
        if others and (is_detecting or (is_detected if is_strong else radio.busy_until < end)):
            power, signals = power_at(net, listener.hazard), hear(net, node, others, start, start + DETECTION)
            rest = total_after(net, signals, start + DETECTION, end)[0]
            if not power or power + rest < 1:
                continue
            if is_detecting:
                is_detected = spoils_preamble(net, node, power + rest)
            is_detected &= is_strong & (power >= DETECTION_SNR * (NOISE + rest))
            busy_until = end if is_strong else weaker_from(net, signals, 1 - power, start + DETECTION, end)
            sense_busy(net, radio, start + DETECTION, busy_until)
        elif is_strong:
            sense_busy(net, radio, start + DETECTION, end)
        else:
            continue
        if is_detected:
            lock_on(net, sender, node, listener.delay, start, end)


@inlined
def spoils_preamble(net: Net, node: int, total: float) -> bool:
    """A radio commits to a frame only after 4 µs. Whether the one that it was detecting is too weak among `total`."""
    radio = net.radios[node]
    frame = net.frames[net.radios[radio.locked_sender].frame & (len(net.frames) - 1)]
    power = received_power(net, frame, node)
    if power >= DETECTION_SNR * (NOISE + total - power):
        return False
    net.audiences[radio.locked_sender, radio.locked_row].hazard, radio.locked_until = UNDETECTED, 0
    return True


@compiled
def find_overlapping(net: Net, number: int, since: int, metres: float) -> int:
    """List in `overlapping` the other frames that were on the air `since` then, within `metres` of this one."""
    mask, found = len(net.frames) - 1, 0
    sender = net.frames[number & mask].sender
    for other in range(net.status.frames - 1, max(net.status.frames - len(net.frames), 0) - 1, -1):
        frame = net.frames[other & mask]
        if frame.start + net.phy.longest_frame + LARGEST_DELAY < since:
            break
        # If its end had passed this sender by then, it stays ahead everywhere.
        passed, apart = max(since - frame.end, 0) * METRES_PER_NANOSECOND, squared_distance(net, sender, frame.sender)
        if frame.sender != sender and passed * passed <= apart <= metres * metres:
            net.overlapping[found] = other & mask
            found += 1
    return found


@inlined
def hear(net: Net, node: int, frames: int, since: int, until: int) -> int:
    """List in `signals` those of the `overlapping` frames that reach `node` between the two times."""
    audible, (x, y, z) = 0, position_of(net, node)
    farthest = (len(net.powers) - 1) / net.phy.power_steps
    for position in range(frames):  # in a large swarm most are too weak, so those go first, without a branch
        frame = net.frames[net.overlapping[position]]
        squared = (frame.x - x) ** 2 + (frame.y - y) ** 2 + (frame.z - z) ** 2
        net.signals[audible].frame, net.signals[audible].squared_metres = net.overlapping[position], squared
        audible += (squared * net.fades[frame.fade + node] ** 2 < farthest * farthest) & (frame.sender != node)
    found = 0
    for position in range(audible):
        frame, metres = net.frames[net.signals[position].frame], math.sqrt(net.signals[position].squared_metres)
        signal, delay = net.signals[found], int(metres * (1 / METRES_PER_NANOSECOND))
        start, end = frame.start + delay, frame.end + delay
        signal.start, signal.end, signal.power = start, end, power_at(net, share_of_reach(net, frame, node, metres))
        found += (start < until) & (end > since)
    return found


@inlined
def total_after(net: Net, signals: int, time: int, latest: int) -> tuple[float, int]:
    """The power of all `signals` from `time` on, and until when it stays so."""
    total = 0.0
    for position in range(signals):
        signal = net.signals[position]
        total += signal.power * ((signal.start <= time) & (time < signal.end))
        edge = signal.start if signal.start > time else signal.end
        latest = min(latest, edge if edge > time else latest)
    return total, latest


@inlined
def weaker_from(net: Net, signals: int, power: float, time: int, latest: int) -> int:
    """When the signals add up to less than `power`. Two that are too weak alone can keep the medium busy."""
    for position in range(signals):
        time = max(time, net.signals[position].end * (net.signals[position].power >= power))
    while time < latest:
        total, until = total_after(net, signals, time, latest)
        if total < power:
            return time
        time = until
    return latest


@compiled
def settle_interference(net: Net, sender: int) -> None:
    """At the end of a frame: give each reception the hazard of all that overlapped it."""
    own = net.radios[sender]
    frame = net.frames[own.frame & (len(net.frames) - 1)]
    others = find_overlapping(net, own.frame, frame.start, net.phy.horizon + net.phy.range) if own.audience else 0
    for row in range(own.audience if others else 0):
        reception = net.audiences[sender, row]
        payload, end = frame.start + reception.delay + PREAMBLE, frame.end + reception.delay
        signals = hear(net, reception.node, others, payload - HEADER, end) if reception.hazard == 0 else 0
        if signals:
            power = received_power(net, frame, reception.node)
            header = hazard_between(net, 0, signals, power, payload - HEADER, payload)
            # A radio that misses the header never learns that there was a frame, and so waits no EIFS.
            is_missed = header > 0 and draw(net) >= math.exp(-header)
            reception.hazard = UNDETECTED if is_missed else hazard_between(net, 1, signals, power, payload, end)


@inlined
def hazard_between(net: Net, rate: int, signals: int, power: float, time: int, end: int) -> float:
    """`rate` is a row of `sinr_hazards`: the header's, or the payload's."""
    hazard, steps = 0.0, (net.sinr_hazards.shape[1] - 1) / CLEAR_SINR
    while time < end and hazard < CERTAIN_LOSS:
        total, until = total_after(net, signals, time, end)
        sinr = power / (NOISE + total)
        if sinr < CLEAR_SINR:
            step = int(sinr * steps)
            below, above = net.sinr_hazards[rate, step], net.sinr_hazards[rate, step + 1]
            hazard += (until - time) * (below + (above - below) * (sinr * steps - step))
        time = until
    return hazard
