"""`fl`: federated learning."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...core import InputError
from ..context import Context, Rows
from ..federated.clients import OnClients
from ..options import Positive, Share, refuse_unused
from ..sampling import rows_by
from ..training.neural import moments, scaler_from

if TYPE_CHECKING:
    from torch import nn

    from ..training.epochs import Examples

CLIENT_VALIDATION_SHARE = 0.2
STRATEGIES_OF = {
    "proximal_mu": ("fedprox",),
    "server_learning_rate": ("fedadam",),
    "tolerated": ("trimmed_mean", "krum"),
    "best_share": ("best",),
}


@dataclass(eq=False, repr=False, kw_only=True)
class Federated(OnClients):
    """Clients train a shared model in rounds, and one of Flower's strategies merges their weights."""

    rounds: Positive = 100
    """Rounds of training and merging."""
    local_epochs: Positive = 1
    """Passes over a client's rows in a round."""
    strategy: Literal["fedavg", "fedprox", "fedadam", "median", "trimmed_mean", "krum", "best"] = "fedavg"
    """`best` averages the clients that validate best on a fifth of their own rows."""
    proximal_mu: Annotated[float, Field(ge=0)] = 0.1
    """`fedprox`: the pull towards the shared model."""
    server_learning_rate: Annotated[float, Field(gt=0)] = 0.03
    """`fedadam`: the server's step."""
    tolerated: Annotated[float, Field(ge=0, lt=0.5)] = 0.2
    """`trimmed_mean` and `krum`: the share of clients assumed to be hostile."""
    best_share: Annotated[float, Field(gt=0, le=1)] = 0.5
    """`best`: the share of clients kept."""
    client_dropout: Share = 0.0
    """The chance that a client misses a round."""
    poisoned: Share = 0.0
    """The share of clients that reverse their update."""
    poison_scale: Annotated[float, Field(ge=0)] = 5.0
    """By how much they also enlarge it."""

    def check_options(self, given: Collection[str] = ()) -> None:
        super().check_options(given)
        for option, strategies in STRATEGIES_OF.items():
            refuse_unused(given, option, self.strategy in strategies, f"unless strategy is {' or '.join(strategies)}")
        refuse_unused(given, "poison_scale", "poisoned" in given or self.poisoned > 0, "without `poisoned`")
        if self.client_dropout == 1:
            raise InputError("no client would take part in any round; lower client_dropout")

    @property
    def steps_of_training(self) -> int:
        return self.rounds

    def _fit_scaler(self, values: NDArray[np.float32], context: Context) -> None:
        sent = np.stack([moments(values[rows], context.weight[rows]) for rows in rows_by(context.client)])
        self.mean_, self.scale_ = scaler_from(sent.sum(axis=0))
        self.bytes_up_, self.bytes_down_ = sent.nbytes, len(sent) * (self.mean_.nbytes + self.scale_.nbytes)
        self.bytes_curve_: list[int] = []

    def _train(
        self, network: nn.Module, examples: Examples, context: Context, everything: Context
    ) -> Iterator[tuple[NDArray[np.float32], float]]:
        from ..federated.batched import StackedClients, shuffled_batches
        from ..federated.flower import Server
        from ..networks.scaled import scale
        from ..networks.torch_runtime import flat_state, load_flat_state, place_prototypes

        examples = examples._replace(inputs=scale(examples.inputs, self.mean_, self.scale_))
        rng, events = np.random.default_rng(self.seed), np.random.default_rng([self.seed, 1])
        clients, held_out = self._divide(rows_by(context.client), events)
        is_poisoner = events.permutation(len(clients)) < round(self.poisoned * len(clients))
        online = self._online(everything) & (events.random((self.rounds, len(clients))) >= self.client_dropout)
        if not online.any():
            raise InputError("no client took part in any round; lower client_dropout")
        stack, server, shared = StackedClients(network, examples), Server(self), flat_state(network)
        proximal = self.proximal_mu if self.strategy == "fedprox" else 0
        loss = float("nan")
        for present in map(np.flatnonzero, online):
            if len(present):
                batches = [shuffled_batches(clients[n], self.local_epochs, self.batch_size, rng) for n in present]
                start = np.tile(shared, (len(present), 1))
                updates, loss = stack.train(start, batches, self.setting("learning_rate"), proximal)
                scores = [
                    _accuracy(load_flat_state(network, update), examples, clients[n], held_out[n]) if held_out else 0.0
                    for n, update in zip(present, updates, strict=True)
                ]
                hostile = is_poisoner[present]
                updates[hostile] = shared - self.poison_scale * (updates[hostile] - shared)
                shared = server.merge(shared, updates, [len(clients[n]) for n in present], scores)
                self.bytes_up_, self.bytes_down_ = (
                    self.bytes_up_ + updates.nbytes,
                    self.bytes_down_ + start.nbytes,
                )
            self.bytes_curve_.append(self.bytes_up_ + self.bytes_down_)
            place_prototypes(load_flat_state(network, shared), examples.inputs, examples.labels)
            yield flat_state(network), loss

    def _divide(self, clients: list[Rows], rng: np.random.Generator) -> tuple[list[Rows], list[Rows]]:
        if self.strategy != "best":
            return clients, []
        parts = [np.split(rng.permutation(rows), [int(CLIENT_VALIDATION_SHARE * len(rows))]) for rows in clients]
        return [kept for _, kept in parts], [held for held, _ in parts]

    def _online(self, context: Context) -> NDArray[np.bool_]:
        """By round and client. Over the swarm, the rounds are spread evenly through the training time."""
        clients = rows_by(context.client)
        if context.connected is None:
            return np.ones((self.rounds, len(clients)), bool)
        moments_s = np.linspace(context.time.min(), context.time.max(), self.rounds)[:, None]
        nearest = [rows[np.abs(context.time[rows] - moments_s).argmin(axis=1)] for rows in clients]
        return context.connected[np.column_stack(nearest)]

    def costs(self) -> dict[str, float]:
        return super().costs() | {"bytes_up": self.bytes_up_, "bytes_down": self.bytes_down_}

    def findings(self) -> dict[str, Any]:
        return super().findings() | {"bytes_curve": self.bytes_curve_}


def _accuracy(network: nn.Module, examples: Examples, trained_on: Rows, held_out: Rows) -> float:
    from ..networks.torch_runtime import apply_model, place_prototypes

    if not len(held_out):
        return 0.0
    place_prototypes(network, examples.inputs[trained_on], examples.labels[trained_on])
    inputs, labels, weights = examples.take(held_out)
    return float((apply_model(network, inputs).argmax(1) == labels).float() @ weights / weights.sum())
