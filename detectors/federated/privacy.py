"""Differential privacy for whole clients: Flower clips and adds the noise, and Opacus counts the epsilon."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..context import Context
from ..sampling import rows_by
from .flower import Requests, Server, State
from .options import Privacy
from .strategies import build_strategy, flower

SCALING_ROUNDS = 4
SMALLEST_SCALE, LARGEST_SCALE = 0.1, 1e12
RENYI_ORDERS = (1 + np.geomspace(1e-4, 1e5, 500)).tolist()


class PrivateServer(Server):
    """Flower's noise fits a plain mean of the clipped updates, so every client weighs the same."""

    def __init__(
        self, strategy: Any, layers: Mapping[str, Sequence[int]], rng: np.random.Generator, privacy: Privacy
    ) -> None:
        super().__init__(strategy, layers, rng)
        self._outermost = flower.DifferentialPrivacyServerSideFixedClipping(
            strategy, privacy.noise_multiplier, privacy.clipping_norm, num_sampled_clients=1
        )

    def configure(self, shared: State, online: Sequence[int]) -> Requests | None:
        self._shared = shared
        return super().configure(shared, online)

    def merge(self, updates: State, metrics: Sequence[dict[str, Any]]) -> State | None:
        self._outermost.num_sampled_clients = len(updates)
        # Flower divides by an update's length. It cannot clip one that is not finite, so that counts as none.
        updates = np.where(np.isfinite(updates).all(axis=1, keepdims=True), updates, self._shared)
        updates[np.abs(updates - self._shared).max(axis=1) < 1e-12, 0] += 1e-6 * (1 + abs(self._shared[0]))
        return super().merge(updates, [{"num-examples": 1} for _ in updates])


def private_scaler(values: State, context: Context, privacy: Privacy, rng: np.random.Generator) -> tuple[State, State]:
    """Each feature's centre and scale, from `SCALING_ROUNDS` noisy means over the clients.

    Sums of raw counters have no bound to clip at. So the clients agree on a feature's order of magnitude, first
    roughly and then closely; then on its mean in that unit; then on its spread around that mean.
    """
    clients, features = rows_by(context.client), values.shape[1]

    def own_means(of: NDArray[Any]) -> NDArray[np.float64]:
        return np.stack([np.average(of[rows], 0, context.weight[rows]) for rows in clients])

    def noisy_mean(sent: NDArray[Any], usual_size: float) -> State:
        clipping = privacy.model_copy(update={"clipping_norm": usual_size * features**0.5})
        server = PrivateServer(build_strategy("fedavg", {}), {"state": (features,)}, rng, clipping)
        server.configure(np.zeros(features, np.float32), range(len(clients)))
        mean = server.merge(sent.astype(np.float32), [])
        assert mean is not None  # FedAvg declines only if no client replied
        return mean

    def spread(centre: NDArray[Any], unit: NDArray[Any], usual_size: float) -> NDArray[np.float64]:
        own = np.sqrt(own_means(np.square(values - centre, dtype=np.float64))) + SMALLEST_SCALE
        logarithm = np.log(unit) + noisy_mean(np.log(own / unit), usual_size)
        return np.exp(logarithm.clip(np.log(SMALLEST_SCALE), np.log(LARGEST_SCALE)))

    rough_size = spread(np.zeros(features), np.ones(features), 5)
    size = spread(np.zeros(features), rough_size, 1)
    mean = size * noisy_mean(own_means(values) / size, 1)
    return mean.astype(np.float32), spread(mean, size, 1).astype(np.float32)


def spent_epsilon(privacy: Privacy, rounds: int) -> float:
    """An upper bound, for any change to one client's rows. No credit is taken for rounds that it may have missed."""
    # Opacus sets up the program's logging on import, unless that has a handler.
    logging.root.addHandler(placeholder := logging.NullHandler())
    from opacus.accountants import RDPAccountant

    logging.root.removeHandler(placeholder)
    accountant = RDPAccountant()
    for _ in range(SCALING_ROUNDS + rounds):
        # Other rows can turn a clipped update round, which moves the sum by two clipping norms.
        accountant.step(noise_multiplier=privacy.noise_multiplier / 2, sample_rate=1)
    return max(accountant.get_epsilon(privacy.delta, alphas=RENYI_ORDERS), 0.0)
