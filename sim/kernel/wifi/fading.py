"""The physical layer of `radio.model: log_distance`, where each frame reaches each radio with a power of its own.

Powers are multiples of -82 dBm, the weakest frame that is decoded. They are worked out only where frames overlap.
"""

import math

import numpy as np
from numpy.typing import NDArray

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
    delay_over,
    lock_on,
    sense_signal,
)

NOISE = 1.3803e-23 * 290 * 20e6 * 10**0.7 * 1000 / 10 ** (DETECTION_DBM / 10)
"""Thermal noise in 20 MHz, with a noise figure of 7 dB."""
WEAKEST = np.float32(10 ** ((WEAKEST_DBM - DETECTION_DBM) / 10))
DETECTION_SNR = 10**0.4
HEADER = 48 * MICROSECOND  # the end of the preamble, always at 1 Mbit/s
CLEAR_SINR = 16
"""Above this no bit is lost at any rate."""
HEADER_RATE, PAYLOAD_RATE = range(2)  # rows of `sinr_hazards`
LARGEST_DELAY = 200 * MICROSECOND
FARTHEST = 2.0**21  # metres
LANES = 16
"""How many radios `listen` serves at once."""
DROPPED_BITS = 13
"""The leading bits of a float are a logarithmic scale. Without these last ones it has 1,024 steps to each doubling."""
ONE_METRE = int(np.float32(1).view(np.int32)) >> DROPPED_BITS


def mean_powers(range_m: float, exponent: float) -> NDArray[np.float32]:
    """The power at each `step_of`, from one metre to beyond any area. It is right to within 0.01 dB."""
    steps = np.arange(ONE_METRE, (np.float32(FARTHEST**2).view(np.int32) >> DROPPED_BITS) + 1, dtype=np.int32)
    squared_metres = (steps << DROPPED_BITS | 1 << DROPPED_BITS - 1).view(np.float32).astype(float)
    return ((squared_metres / range_m**2) ** (-exponent / 2)).astype(np.float32)


@inlined
def step_of(squared_metres: float) -> np.uint32:
    """The row of `powers`. It is unsigned, so that Numba tests no sign."""
    within = np.float32(min(max(np.float32(squared_metres), np.float32(1)), np.float32(FARTHEST**2)))
    return np.uint32((within.view(np.uint32) >> DROPPED_BITS) - ONE_METRE)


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
        squared = squared_distance(net, sender, node)
        listener, power = net.in_range[found], net.powers[step_of(squared)] * net.fades[frame.fade + node]
        listener.node, listener.delay, listener.power = node, delay_over(math.sqrt(squared)), power
        found += (power >= 1) | ((others > 0) & (power >= WEAKEST))
    for row in range(found):
        listener, lane = net.in_range[row], row % LANES
        if others and not lane:
            listen(net, net.in_range, row, found, others)
        node, start, end = listener.node, now + listener.delay, now + listener.delay + duration
        radio, power, busy_until = net.radios[node], listener.power, end
        is_strong = power >= 1
        is_detected = is_strong & (radio.locked_until <= start) & (radio.signal_until <= start)
        is_detecting = (radio.locked_until > start) & (start < radio.locked_from + DETECTION)
        # The other signals are added up only where their sum can change anything.
        if others and (is_detecting or (is_detected if is_strong else radio.busy_until < end)):
            most = net.most_heard[lane]
            if power + most < 1:
                continue
            if is_detecting or not is_strong or power < DETECTION_SNR * (NOISE + most):
                signals = hear(net, lane, others)
                rest = total_after(net, signals, start + DETECTION, end)[0]
                if power + rest < 1:
                    continue
                if is_detecting:
                    is_detected = spoils_preamble(net, node, power + rest) & is_strong
                is_detected &= power >= DETECTION_SNR * (NOISE + rest)
                busy_until = end if is_strong else weaker_from(net, signals, 1 - power, start + DETECTION, end)
        elif not is_strong:
            continue
        sense_signal(net, radio, start + DETECTION, busy_until)
        if is_detected:
            lock_on(net, sender, node, listener.delay, start, end)
            net.audiences[sender, radio.locked_row].power = power


@inlined
def spoils_preamble(net: Net, node: int, total: float) -> bool:
    """A radio commits to a frame only after 4 µs. Whether the one that it was detecting is too weak among `total`."""
    radio = net.radios[node]
    reception = net.audiences[radio.locked_sender, radio.locked_row]
    if reception.power >= DETECTION_SNR * (NOISE + total - reception.power):
        return False
    reception.hazard, radio.locked_until = UNDETECTED, 0
    return True


@compiled
def find_overlapping(net: Net, number: int, since: int, metres: float) -> int:
    """List in `overlapping` the other frames that were on the air `since` then, within `metres` of this one."""
    frames, overlapping, mask, found = net.frames, net.overlapping, len(net.frames) - 1, 0
    own, earliest = frames[number & mask], since - net.phy.longest_frame - LARGEST_DELAY
    sender, x, y, z = own.sender, own.x, own.y, own.z
    for other in range(net.status.frames - 1, max(net.status.frames - len(frames), 0) - 1, -1):
        frame = frames[np.uint64(other & mask)]
        if frame.start < earliest:
            break
        # If its end had passed this sender by then, it stays ahead everywhere.
        passed = max(since - frame.end, 0) * METRES_PER_NANOSECOND
        apart = (frame.x - x) ** 2 + (frame.y - y) ** 2 + (frame.z - z) ** 2
        overlapping[np.uint64(found)] = frame
        found += (frame.sender != sender) & (passed * passed <= apart) & (apart <= metres * metres)
    return found


@compiled
def listen(net: Net, receptions: Record, first: int, count: int, frames: int) -> None:
    """Work out the `overlapping` frames' powers and delays at the next `LANES` of `count` receptions.

    Each inner loop does one thing to plain rows, so that the processor takes many listeners in a step.
    """
    nodes, steps, powers, fades, lanes = net.listeners, net.steps, net.powers, net.fades, len(net.listeners)
    xs, ys, zs, most = net.places[0], net.places[1], net.places[2], net.most_heard
    for lane in range(lanes):
        nodes[lane], most[lane] = receptions[min(first + lane, count - 1)].node, 0
        xs[lane], ys[lane], zs[lane] = position_of(net, nodes[lane])
    for position in range(frames):
        frame, delays = net.overlapping[position], net.delays[position]
        x, y, z, heard, own_fades = frame.x, frame.y, frame.z, net.heard[position], fades[frame.fade :]
        for lane in range(lanes):
            squared = (xs[lane] - x) ** 2 + (ys[lane] - y) ** 2 + (zs[lane] - z) ** 2
            steps[lane], delays[lane] = step_of(squared), np.sqrt(squared) * np.float32(1 / METRES_PER_NANOSECOND)
        for lane in range(lanes):
            heard[lane] = powers[steps[lane]] * own_fades[nodes[lane]]
    for position in range(frames):
        heard, sender = net.heard[position], np.uint32(net.overlapping[position].sender)
        for lane in range(lanes):
            heard[lane] = power = heard[lane] if (heard[lane] >= WEAKEST) & (nodes[lane] != sender) else np.float32(0)
            most[lane] += power


@inlined
def hear(net: Net, lane: int, frames: int) -> int:
    """List in `signals` those of the `overlapping` frames that reach one of the listeners."""
    found, signals, overlapping, heard, delays = 0, net.signals, net.overlapping, net.heard, net.delays
    for position in range(frames):
        frame, signal = overlapping[position], signals[np.uint64(found)]
        power, delay = heard[position, np.uint64(lane)], delays[position, np.uint64(lane)]
        signal.start, signal.end, signal.power = frame.start + delay, frame.end + delay, power
        found += power > 0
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
        signal = net.signals[position]
        time = max(time, signal.end * ((signal.power >= power) & (signal.start <= time)))
    while time < latest:
        total, until = total_after(net, signals, time, latest)
        if total < power:
            return time
        time = until
    return latest


@compiled
def settle_interference(net: Net, sender: int) -> None:
    """At the end of a frame: decide which of its receptions survived all that overlapped them."""
    own = net.radios[sender]
    frame = net.frames[own.frame & (len(net.frames) - 1)]
    others = find_overlapping(net, own.frame, frame.start, net.phy.horizon + net.phy.range) if own.audience else 0
    for row in range(own.audience if others else 0):
        reception, lane = net.audiences[sender, row], row % LANES
        if not lane:
            listen(net, net.audiences[sender], row, own.audience, others)
        if reception.hazard:
            continue
        payload, end = frame.start + reception.delay + PREAMBLE, frame.end + reception.delay
        most = net.most_heard[lane]
        worst = (end - payload + HEADER) * hazard_at(net, PAYLOAD_RATE, reception.power / (NOISE + most))
        # Drawing first spares most receptions the sum over time: they would survive even the worst case.
        if not most or not worst:
            continue
        luck = draw(net)
        if luck >= worst:
            continue
        signals, bearable = hear(net, lane, others), -math.log1p(-luck)
        bearable -= hazard_between(net, HEADER_RATE, signals, reception.power, payload - HEADER, payload, bearable)
        if bearable < 0:  # a radio that misses the header never learns that there was a frame, and so waits no EIFS
            reception.hazard = UNDETECTED
        elif hazard_between(net, PAYLOAD_RATE, signals, reception.power, payload, end, bearable) > bearable:
            reception.hazard = CERTAIN_LOSS


@inlined
def hazard_at(net: Net, rate: int, sinr: float) -> float:
    """Loss per nanosecond."""
    if sinr >= CLEAR_SINR:
        return 0.0
    position = sinr * ((net.sinr_hazards.shape[1] - 1) / CLEAR_SINR)
    below, above = net.sinr_hazards[rate, int(position)], net.sinr_hazards[rate, int(position) + 1]
    return below + (above - below) * (position - int(position))


@inlined
def hazard_between(net: Net, rate: int, signals: int, power: float, time: int, end: int, enough: float) -> float:
    """It stops adding once it is past `enough`."""
    hazard = 0.0
    while time < end and hazard <= enough:
        total, until = total_after(net, signals, time, end)
        hazard += (until - time) * hazard_at(net, rate, power / (NOISE + total))
        time = until
    return hazard
