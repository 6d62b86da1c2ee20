"""The `log_distance` radio against its formulas, on both engines. Here the range is 1 km, and power falls as d²."""

import math

import numpy as np
import pytest
from drawn import FAR_AWAY, NO_HELLO, Beacon
from scipy.integrate import quad
from scipy.stats import gamma, norm

RADIO = {"model": "log_distance", "range": 1000, "exponent": 2}
NOISE = 10 ** ((-93.97 + 82) / 10)  # as a multiple of the power at 1 km


def heard(flight, sender):
    """By node, the share of that sender's frames."""
    received = flight.entries("RECEIVED", "RREQ").query("peer == @sender")
    return np.bincount(received.node, minlength=flight.counts.shape[1]) / len(flight.entries("SENT", "RREQ", sender))


@pytest.mark.parametrize(("m", "exponent"), [(3, 2.2), (0.75, 3)])
def test_delivery_against_distance_follows_the_nakagami_formula(fly, m, exponent):
    km = np.array([0.3, 0.6, 0.8, 1.0, 1.2, 1.5, 2.0])
    radio = RADIO | {"nakagami_m": m, "exponent": exponent}
    flight = fly(
        [(0, 0), *((d, 0) for d in km), FAR_AWAY], duration=15, attackers={0: Beacon()}, radio=radio, aodv=NO_HELLO
    )
    # The power is gamma-distributed around its mean, and must reach the mean power at 1 km.
    expected = gamma(m, scale=1 / m).sf(km**exponent)
    assert np.all(np.abs(heard(flight, 0)[1:-1] - expected) <= 3.5 * np.sqrt(expected * (1 - expected) / 1490) + 0.001)


def test_without_fading_the_range_is_sharp(fly):
    flight = fly([(0, 0), (0.995, 0), (0, 1.005), FAR_AWAY], attackers={0: Beacon()}, radio=RADIO, aodv=NO_HELLO)
    assert heard(flight, 0)[1:-1].tolist() == pytest.approx([1, 0], abs=0.003)


def hidden(fly, km, offset_us=100):
    """0 --0.95-- 1 --km-- 2. Node 2 cannot sense node 0, and starts during its preamble."""
    attackers = {0: Beacon(), 2: Beacon(offset_us=offset_us)}
    return fly([(0, 0), (0.95, 0), (0.95 + km, 0), FAR_AWAY], attackers=attackers, radio=RADIO, aodv=NO_HELLO)


def test_a_hidden_sender_too_weak_to_decode_still_corrupts_a_frame(fly):
    for km in (1.03, 1.5, 1.7, 3):
        flight = hidden(fly, km)
        assert heard(flight, 2)[1] == 0
        assert heard(flight, 0)[1] == pytest.approx(decoded(0.95**-2 / (km**-2 + NOISE)), abs=0.07)
    assert decoded(1.1) < 0.01 < 0.99 < decoded(6)


def decoded(sinr):
    """A request's 88 bytes are 176 symbols of 16-ary biorthogonal signalling, each with Es/N0 = 4 × SINR."""
    distance = math.sqrt(8 * sinr)
    return quad(lambda x: (2 * norm.cdf(x) - 1) ** 7 * norm.pdf(x - distance), 0, 20)[0] ** 176


def test_of_two_frames_that_start_together_only_a_clearly_stronger_one_is_detected(fly):
    """It needs 4 dB: 2.5 times the other's power and the noise."""
    assert heard(hidden(fly, 1.5, offset_us=0), 0)[1] == 0
    assert heard(hidden(fly, 1.8, offset_us=0), 0)[1] == pytest.approx(decoded(0.95**-2 / (1.8**-2 + NOISE)), abs=0.07)
    assert heard(hidden(fly, 0.3, offset_us=0), 2)[1] > 0.95


@pytest.mark.parametrize(("km", "waits"), [(1.35, True), (1.5, False)])
def test_carrier_sense_adds_up_signals_that_are_too_weak_alone(fly, km, waits):
    """1 --km-- 0 --km-- 2, and 3 beside 0. Two signals of 0.55 make a busy medium, and two of 0.44 do not."""
    attackers = {1: Beacon(), 2: Beacon(), 0: Beacon(offset_us=100)}
    flight = fly([(0, 0), (-km, 0), (km, 0), (0, 0.01), FAR_AWAY], attackers=attackers, radio=RADIO, aodv=NO_HELLO)
    sent, received = flight.entries("SENT", "RREQ", 0), flight.entries("RECEIVED", "RREQ", 3)
    # Sent at once, a frame takes DIFS, the preamble and 88 bytes at 11 Mbit/s.
    at_once_us = 50 + 192 + math.ceil(88 * 8 / 11)
    delay_us = np.median(received.time.to_numpy()[:400] - sent.time.to_numpy()[:400]) / 1000
    assert (delay_us > at_once_us + 200) if waits else delay_us == pytest.approx(at_once_us, abs=1)
