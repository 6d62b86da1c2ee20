"""What a swarm's reports say of each suspect, and of the swarm, as averages over time. Nothing here looks ahead."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...collectors.measuring.reports import Columns
from .average import Average
from .testimony import SYMPTOMS, Testimony, hear_witnesses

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


class Dossier:
    """One run's evidence on at least `nodes` suspects, with two averages whose memories are in windows."""

    def __init__(self, nodes: int, recent: float, lasting: float) -> None:
        self._nodes, self._trouble = nodes, Average(2)
        self._averages = [[Average(memory) for _ in range(3)] for memory in (recent, lasting)]

    def add(self, windows: Columns, links: Columns) -> Evidence:
        """The evidence in the run's next windows, given their reports."""
        testimony = hear_witnesses(windows, links, self._nodes, self._trouble)
        return _weighed(testimony, _means_by_window(windows), self._averages)


def _means_by_window(windows: Columns) -> NDArray[np.float32]:
    """Of the features. The rows are in order of time."""
    features = [column for name, column in windows.items() if name not in ("node", "time")]
    values, firsts = np.array(features, np.float64).T, np.unique(windows["time"], return_index=True)[1]
    is_known = ~np.isnan(values)
    sums, counts = (np.add.reduceat(part, firsts, dtype=float) for part in (np.where(is_known, values, 0), is_known))
    return (sums / np.maximum(counts, 1)).astype(np.float32)


def _weighed(testimony: Testimony, typical: NDArray[np.float32], averages: list[list[Average]]) -> Evidence:
    agreed = np.array(list(testimony.agreed.values()), np.float32).transpose(1, 2, 0).copy()
    symptoms = np.stack([testimony.symptoms[name] for name in SYMPTOMS], axis=-1)
    parts, wholes = (list(map(list(testimony.agreed).index, names)) for names in zip(*RATIOS, strict=True))
    nodes, figures, relative, of_swarm = agreed.shape[1], [], [], []
    for of_agreed, of_symptoms, of_typical in averages:
        rates = of_agreed.after_each(agreed)
        figures.append(own := np.concatenate([rates, _ratio(rates[..., parts], rates[..., wholes])], axis=-1))
        # Against the swarm's median, so that a busy swarm does not make everybody a suspect.
        ranked = np.sort(own.transpose(0, 2, 1))
        relative.append(_ratio(own, ranked[:, None, :, nodes // 2]))
        third_worst = np.sort(of_symptoms.after_each(symptoms), axis=1)[:, max(nodes - 3, 0)]
        usual = (ranked[..., nodes // 2], ranked.mean(axis=-1), ranked[..., -1], third_worst)
        of_swarm.append(np.hstack([*usual, of_typical.after_each(typical)]))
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
