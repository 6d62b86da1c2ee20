"""An accusation in a line of words."""

from collections.abc import Iterable

import numpy as np

from .testimony import Figures

RECENT_WINDOWS = 12
CHARGES = {
    "unrelayed_upper": "passed on {relayed:.0f} of {entrusted:.0f} packets",
    "claims": "claimed {own:.0f} short routes, against a usual {usual:.0f}",
    "wide_requests": "sent {requests:.0f} route requests, about {own:.0f} of them far and wide",
    "requests_stale_upper": "brought {own:.0f} stale requests, against a usual {usual:.0f}",
    "errors": "sent {own:.0f} route errors, against a usual {usual:.0f}",
    "data_own": "sent {own:.0f} data packets of its own, against a usual {usual:.0f}",
    "all_near_one_way": "is where nodes are heard that are elsewhere",
    "all_near_busy_per_packet": "is where the air is busy without packets",
}


def charges(agreed: Figures, window: int, nodes: Iterable[int]) -> list[str]:
    """What stands out most in each node's recent windows. It describes the evidence, and is not the trees' own sum."""
    recent = slice(max(window + 1 - RECENT_WINDOWS, 0), window + 1)
    sums = {name: values[recent].sum(axis=0) for name, values in agreed.items()}
    charged = np.array([sums[name] for name in CHARGES])
    usual, upper = np.quantile(charged, [0.5, 0.75], axis=1)
    # Against the upper quartile, as a few honest nodes send or relay most of the data.
    excess = charged / (upper + [3 + 50 * (name == "data_own") for name in CHARGES])[:, None]

    def charge(node: int) -> str:
        worst, entrusted = excess[:, node].argmax(), sums["data_entrusted_upper"][node]
        what = list(CHARGES.values())[worst].format(
            own=charged[worst, node],
            usual=usual[worst],
            requests=sums["requests_originated"][node],
            entrusted=entrusted,
            relayed=max(entrusted - sums["unrelayed_upper"][node], 0),
        )
        witnesses = int(agreed["witnesses"][recent, node].max())
        return f"node {node} {what}, {'says one neighbour' if witnesses == 1 else f'say {witnesses} neighbours'}"

    return list(map(charge, nodes))
