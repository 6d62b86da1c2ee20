"""What a swarm's reports say of each suspect, and of the swarm, as averages over time. Nothing here looks ahead."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .testimony import SYMPTOMS, Testimony, hear_witnesses, smoothed

RATIOS = (
    ("data_relayed", "data_entrusted_upper"),
    ("claims", "replies_heard"),
    ("claims_ahead", "claims"),
    ("claims", "requests_relayed"),
    ("errors", "data_relayed"),
    ("requests_originated", "data_own"),
    ("wide_requests", "requests_originated"),
    ("wide_requests", "data_own"),
    ("requests_stale_upper", "requests_relayed"),
    ("withheld", "given"),
    ("failed", "given"),
    ("claimed", "replied"),
)
SMALL = np.float32(0.02)
"""Added to both sides of a ratio, so that next to nothing over nothing is about 1."""
ONE_PACKET = np.float32(0.2)
"""The same where one suspect decides: about what a single packet adds to a recent average."""


class Evidence(NamedTuple):
    testimony: Testimony
    of_suspects: NDArray[np.float32]
    """By window, suspect and feature."""
    of_swarm: NDArray[np.float32]
    """By window and feature."""
    excesses: NDArray[np.float32]
    """By window, four for each figure: the UAVs' mean, the highest against the median, and how much both have risen."""


def gather(windows: pd.DataFrame, links: pd.DataFrame, nodes: int, recent: float, lasting: float) -> Evidence:
    """Of at least `nodes` suspects. `recent` and `lasting` are the time constants of two averages, in windows."""
    testimony = hear_witnesses(windows, links, nodes)
    agreed = np.stack(list(testimony.agreed.values()), axis=-1, dtype=np.float32)
    symptoms = np.stack([testimony.symptoms[name] for name in SYMPTOMS], axis=-1)
    typical = windows.drop(columns="node").groupby("time").mean().fillna(0).to_numpy(np.float32)
    parts, wholes = (list(map(list(testimony.agreed).index, names)) for names in zip(*RATIOS, strict=True))
    nodes, figures, relative, of_swarm = agreed.shape[1], [], [], []
    for memory in (recent, lasting):
        rates = smoothed(agreed, memory)
        figures.append(own := np.concatenate([rates, _ratio(rates[..., parts], rates[..., wholes])], axis=-1))
        # Against the swarm's median, so that a busy swarm does not make everybody a suspect.
        ranked = np.sort(own.transpose(0, 2, 1))
        relative.append(_ratio(own, ranked[:, None, :, nodes // 2]))
        third_worst = np.sort(smoothed(symptoms, memory), axis=1)[:, max(nodes - 3, 0)]
        usual = (ranked[..., nodes // 2], ranked.mean(axis=-1), ranked[..., -1], third_worst, smoothed(typical, memory))
        of_swarm.append(np.hstack(usual))
    is_ground = np.broadcast_to(np.arange(nodes)[:, None] == 0, (*agreed.shape[:2], 1))
    return Evidence(
        testimony,
        np.concatenate([*figures, *relative, _ratio(*figures), is_ground], axis=-1, dtype=np.float32),
        np.hstack([of_swarm[0], _ratio(*map(np.abs, of_swarm))]),
        _excesses(*(own[:, min(1, nodes - 1) :] for own in figures)),
    )


def _excesses(recent: NDArray[np.float32], lasting: NDArray[np.float32]) -> NDArray[np.float32]:
    ranked, mean = np.sort(recent.transpose(0, 2, 1)), recent.mean(axis=1)
    outstanding = _ratio(ranked[..., -1], ranked[..., ranked.shape[-1] // 2], ONE_PACKET)
    risen = _ratio(recent, lasting, ONE_PACKET).max(axis=1)
    return np.hstack([mean, outstanding, _ratio(mean, lasting.mean(axis=1)), risen])


def _ratio(part: NDArray[Any], whole: NDArray[Any], small: np.float32 = SMALL) -> NDArray[Any]:
    return (part + small) / (whole + small)
