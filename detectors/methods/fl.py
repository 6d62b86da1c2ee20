"""`fl`: federated learning."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from ...core import InputError
from ..context import Context, Rows
from ..detector import Labels
from ..federated.clients import OnClients
from ..options import Positive, Share, refuse_unused
from ..sampling import rows_by
from ..training.neural import moments, scaler_from

if TYPE_CHECKING:
    from torch import nn

    from ..adversarial.hardening import Holding, Retraining, TrainingAdversary
    from ..networks.scaled import Scaled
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

    def _choose_key(self, select: Callable[[Rows], Rows], y: Labels, context: Context) -> list[Any]:
        """Each client that has two classes names its own best features, and those named most often are taken."""
        clients = rows_by(context.client)
        votes = np.array([select(rows) for rows in clients if np.ptp(y[rows])], np.int32)
        if not len(votes):
            raise InputError("no client has rows of two classes, so none can choose the key features of cnn_lstm")
        key = np.sort(np.argsort(-np.bincount(votes.ravel()), kind="stable")[: votes.shape[1]])
        self.bytes_up_ += votes.nbytes
        self.bytes_down_ += len(clients) * votes[0].nbytes
        return key.tolist()

    def _train(
        self, network: nn.Module, examples: Examples, context: Context, everything: Context
    ) -> Iterator[tuple[NDArray[np.float32], float]]:
        from ..networks.scaled import scale

        examples = examples._replace(inputs=scale(examples.inputs, self.mean_, self.scale_))
        return self._federate(network, examples, context, everything, range(self.rounds))

    def _rank(self, members: list[Scaled], retraining: Retraining) -> tuple[list[Holding], pd.DataFrame]:
        """Clients send their two scores for each feature, and get the positions of the key features back."""
        holdings, ranking = super()._rank(members, retraining)
        self.bytes_up_ += sum(own.ranking[["mpi", "fpc"]].to_numpy().nbytes for own in holdings)
        self.bytes_down_ += len(holdings) * len(retraining.key_features(ranking)) * np.dtype(np.int32).itemsize
        return holdings, ranking

    def _retrain(
        self, members: list[Scaled], retraining: Retraining, holdings: list[Holding], everything: Context
    ) -> None:
        """Further rounds. The key features are shared, but each client's bands come from its own rows."""
        from ..networks.scaled import Gated
        from ..networks.torch_runtime import flat_state
        from ..training.epochs import Examples

        key = self.attacked_features()
        member = Gated(members[0], retraining.X.columns.isin(key)).to(self.device)
        examples = Examples(*retraining.examples(self.device))
        adversary = retraining.adversary(holdings, [key] * len(holdings), self.device)
        rounds = range(self.rounds, self.rounds + retraining.options.retrain_for)
        self.curve_ += [
            loss for _, loss in self._federate(member, examples, retraining.context, everything, rounds, adversary)
        ]
        self._keep(member.network, flat_state(member.network))
        self.scale_ = member.deviation_with_gain()

    def _federate(
        self,
        network: nn.Module,
        examples: Examples,
        context: Context,
        everything: Context,
        rounds: range,
        adversary: TrainingAdversary | None = None,
    ) -> Iterator[tuple[NDArray[np.float32], float]]:
        """Each round's shared state and loss. The same clients are hostile in whichever `rounds`."""
        from ..federated.batched import StackedClients, shuffled_batches
        from ..federated.flower import Server
        from ..networks.scaled import place_head
        from ..networks.torch_runtime import flat_state, load_flat_state

        rng, events = np.random.default_rng(self.seed), np.random.default_rng([self.seed, 1])
        clients, held_out = self._divide(rows_by(context.client), events)
        is_poisoner = events.permutation(len(clients)) < round(self.poisoned * len(clients))
        willing = events.random((rounds.stop, len(clients)))[rounds.start :] >= self.client_dropout
        online = self._online(everything, len(rounds)) & willing
        if not online.any():
            raise InputError("no client took part in any round; lower client_dropout")
        stack, server, shared = StackedClients(network, examples, adversary), Server(self), flat_state(network)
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
            place_head(load_flat_state(network, shared), examples.inputs, examples.labels)
            yield flat_state(network), loss

    def _divide(self, clients: list[Rows], rng: np.random.Generator) -> tuple[list[Rows], list[Rows]]:
        if self.strategy != "best":
            return clients, []
        parts = [np.split(rng.permutation(rows), [int(CLIENT_VALIDATION_SHARE * len(rows))]) for rows in clients]
        return [kept for _, kept in parts], [held for held, _ in parts]

    def _online(self, context: Context, rounds: int) -> NDArray[np.bool_]:
        """By round and client. Over the swarm, the rounds are spread evenly through the training time."""
        clients = rows_by(context.client)
        if context.connected is None:
            return np.ones((rounds, len(clients)), bool)
        moments_s = np.linspace(context.time.min(), context.time.max(), rounds)[:, None]
        nearest = [rows[np.abs(context.time[rows] - moments_s).argmin(axis=1)] for rows in clients]
        online = context.connected[np.column_stack(nearest)]
        for (turn, client), row in np.ndenumerate(np.column_stack(nearest)):
            starts, ends = context.outages(int(row)).T
            online[turn, client] &= not ((starts < moments_s[turn]) & (moments_s[turn] <= ends)).any()
        return online

    def costs(self) -> dict[str, float]:
        return super().costs() | {"bytes_up": self.bytes_up_, "bytes_down": self.bytes_down_}

    def findings(self) -> dict[str, Any]:
        return super().findings() | {"bytes_curve": self.bytes_curve_}


def _accuracy(network: nn.Module, examples: Examples, trained_on: Rows, held_out: Rows) -> float:
    from ..networks.scaled import place_head
    from ..networks.torch_runtime import apply_model

    if not len(held_out):
        return 0.0
    place_head(network, examples.inputs[trained_on], examples.labels[trained_on])
    inputs, labels, weights = examples.take(held_out)
    return float((apply_model(network, inputs).argmax(1) == labels).float() @ weights / weights.sum())
