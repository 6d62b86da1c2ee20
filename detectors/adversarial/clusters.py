"""The usual kinds of row within each class: k-means, with k chosen by silhouette."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin, silhouette_score

MOST_CLUSTERS = 6
MOST_ROWS = 5000
SILHOUETTE_ROWS = 1000


class Clusters:
    """Fitted on training rows, in units of their standard deviation."""

    def __init__(self, values: NDArray[Any], y: NDArray[Any], deviation: NDArray[Any], seed: int) -> None:
        self._deviation, rng = deviation, np.random.default_rng(seed)
        self.centres, self._spreads = {}, {}
        for label in np.unique(y).tolist():
            own = values[rng.permutation(np.flatnonzero(y == label))[:MOST_ROWS]]
            assigned = _best_partition(own / deviation, seed)
            self.centres[label] = np.array([own[assigned == n].mean(axis=0) for n in np.unique(assigned)])
            self._spreads[label] = np.array([own[assigned == n].std(axis=0) for n in np.unique(assigned)])

    def around(self, values: NDArray[Any], y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """For each row, the mean and the standard deviation of the nearest cluster of its class."""
        centres, spreads = values.copy(), np.zeros_like(values)
        for label, own_centres in self.centres.items():
            if (own := y == label).any():
                nearest = pairwise_distances_argmin(values[own] / self._deviation, own_centres / self._deviation)
                centres[own], spreads[own] = own_centres[nearest], self._spreads[label][nearest]
        return centres, spreads


def _best_partition(rows: NDArray[Any], seed: int) -> NDArray[Any]:
    best, best_score = np.zeros(len(rows), int), -np.inf
    for count in range(2, min(MOST_CLUSTERS, len(rows) // 5) + 1):
        with warnings.catch_warnings(action="ignore"):  # about fewer distinct rows than clusters
            assigned = KMeans(count, random_state=seed).fit_predict(rows)
        sample = assigned[:SILHOUETTE_ROWS]
        if len(set(sample)) > 1 and (score := silhouette_score(rows[:SILHOUETTE_ROWS], sample)) > best_score:
            best, best_score = assigned, score
    return best
