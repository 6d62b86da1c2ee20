"""How fast interference destroys an 802.11b frame, from each modulation's error formula."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import erf

BANDWIDTH_MHZ = 22
CCK_SYMBOLS_PER_US = 1.375
MOST_INTERFERERS = 8
SINR_STEPS = 1024
NEVER = 1e-15  # per nanosecond: one frame in a billion


def _biorthogonal_error(energy: float) -> float:
    """Symbol error probability of 16-ary biorthogonal signalling at Es/N0 = `energy`."""
    distance = math.sqrt(2 * energy)
    x = np.linspace(0, distance + 8, 400)
    others_smaller = erf(x / math.sqrt(2)) ** 7
    return 1 - float(np.trapezoid(others_smaller * np.exp(-((x - distance) ** 2) / 2), x)) / math.sqrt(2 * math.pi)


def _errors_per_us(rate_mbps: float, sinr: float) -> float:
    """Minus the logarithm of the chance that one microsecond of payload is decoded."""
    if rate_mbps == 1:  # DBPSK
        return -math.log1p(-0.5 * math.exp(-sinr * BANDWIDTH_MHZ))
    if rate_mbps == 2:  # DQPSK
        energy, root = sinr * BANDWIDTH_MHZ / 2, math.sqrt(2)
        error = (root + 1) / math.sqrt(8 * math.pi * root * energy) * math.exp(-(2 - root) * energy)
        return -2 * math.log1p(-min(error, 1 - 1e-9))
    # A CCK symbol is one biorthogonal symbol at 5.5 Mbit/s and two at 11, each detected at half the energy.
    halves = rate_mbps / 5.5
    energy = sinr * BANDWIDTH_MHZ / CCK_SYMBOLS_PER_US / halves / 2
    return -CCK_SYMBOLS_PER_US * halves * math.log1p(-_biorthogonal_error(energy))


@cache
def hazards(rate_mbps: float) -> NDArray[np.float64]:
    """Loss rate per nanosecond of payload under 0, 1, 2 ... interferers."""
    return np.array([0.0] + [_errors_per_us(rate_mbps, 1 / n) / 1000 for n in range(1, MOST_INTERFERERS + 1)])


@cache
def sinr_hazards(rate_mbps: float, highest_sinr: float) -> NDArray[np.float64]:
    """Loss rate per nanosecond of header and of payload, at even steps of SINR from 0 to `highest_sinr`."""
    sinrs = np.linspace(0, highest_sinr, SINR_STEPS + 1).clip(1e-6)
    hazards = np.array([[_errors_per_us(rate, sinr) / 1000 for sinr in sinrs] for rate in (1, rate_mbps)])
    return np.where(hazards > NEVER, hazards, 0)
