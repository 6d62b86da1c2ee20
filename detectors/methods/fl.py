"""`fl`: federated learning."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from ...core import InputError, checked_options
from ..context import Context, Rows
from ..detector import Labels
from ..federated.clients import OnClients
from ..federated.options import Privacy, StrategySpec, split_strategy, strategy_key
from ..networks.registry import split_spec
from ..options import Positive, Share, refuse_unused
from ..sampling import rows_by
from ..training.neural import moments, scaler_from

if TYPE_CHECKING:
    from torch import nn

    from ..adversarial.hardening import Holding, Retraining, TrainingAdversary
    from ..federated.flower import Server
    from ..networks.scaled import Scaled
    from ..training.epochs import Examples

CLIENT_VALIDATION_SHARE = 0.2
SHORTHANDS = {
    "proximal_mu": {"fedprox": "proximal_mu"},
    "server_learning_rate": {"fedadam": "eta"},
    "tolerated": {"trimmed_mean": "beta", "krum": "num_malicious_nodes"},
    "best_share": {"best": "share"},
}
"""Our options that belong to some strategies, and which of its own options each sets."""


@dataclass(eq=False, repr=False, kw_only=True)
class Federated(OnClients):
    """Clients train a shared model in rounds, and one of Flower's strategies merges their weights."""

    rounds: Positive = 100
    """Rounds of training and merging."""
    local_epochs: Positive = 1
    """Passes over a client's rows in a round."""
    strategy: StrategySpec = "fedavg"
    """Any of Flower's by name, `best`, or your own subclass; or a mapping with `type` and its options."""
    privacy: dict[str, Any] | None = None
    """Differential privacy: a mapping with `noise_multiplier`, and perhaps `clipping_norm` and `delta`."""
    proximal_mu: Annotated[float, Field(ge=0)] = 0.1
    """`fedprox`: the pull towards the shared model."""
    server_learning_rate: Annotated[float, Field(gt=0)] = 0.03
    """`fedadam`: the server's step."""
    tolerated: Annotated[float, Field(ge=0, lt=0.5)] = 0.2
    """`trimmed_mean` and `krum`: the share of clients assumed to be hostile."""
    best_share: Annotated[float, Field(gt=0, le=1)] = 0.5
    """`best`: the share of clients kept. They are those that validate best on a fifth of their own rows."""
    client_dropout: Share = 0.0
    """The chance that a client misses a round."""
    poisoned: Share = 0.0
    """The share of clients that reverse their update."""
    poison_scale: Annotated[float, Field(ge=0)] = 5.0
    """By how much they also enlarge it."""

    def check_options(self, given: Collection[str] = ()) -> None:
        super().check_options(given)
        own_options = {key.lower() for key in split_strategy(self.strategy)[1]}
        for option, strategies in SHORTHANDS.items():
            sets = self._shorthands().get(option)
            refuse_unused(given, option, sets is not None, f"unless strategy is {' or '.join(strategies)}")
            refuse_unused(given, option, sets not in own_options, f"beside the strategy's own {sets}")
        if self.strategy != "fedavg":  # Flower is slow to import
            self._new_strategy(self.learning_rate)
        if self._privacy():
            self._refuse_what_is_not_private()
        refuse_unused(given, "poison_scale", "poisoned" in given or self.poisoned > 0, "without `poisoned`")
        if self.client_dropout == 1:
            raise InputError("no client would take part in any round; lower client_dropout")

    def _strategy_key(self) -> str | None:
        """None for the user's own."""
        kind = split_strategy(self.strategy)[0]
        if isinstance(kind, str):
            return strategy_key(kind)
        return strategy_key(kind.__name__) if kind.__module__.startswith("flwr.") else None

    def _shorthands(self) -> dict[str, str]:
        """Those that this strategy has."""
        named = ((option, *pair) for option, strategies in SHORTHANDS.items() for pair in strategies.items())
        return {option: sets for option, strategy, sets in named if strategy_key(strategy) == self._strategy_key()}

    def _new_strategy(self, learning_rate: float) -> Any:
        from ..federated.strategies import build_strategy

        defaults = {sets: getattr(self, option) for option, sets in self._shorthands().items()}
        defaults.pop("num_malicious_nodes", None)  # a count, which follows the clients of each round
        return build_strategy(self.strategy, defaults | {"client_learning_rate": learning_rate})

    def _privacy(self) -> Privacy | None:
        return None if self.privacy is None else Privacy(**checked_options(Privacy, "privacy", self.privacy))

    def _refuse_what_is_not_private(self) -> None:
        if self._strategy_key() not in ("fedavg", "fedprox"):
            raise InputError(
                "privacy needs the strategy fedavg or fedprox: Flower's noise hides a client only in a plain mean"
            )
        for is_used, option, sent in (
            (self.head == "pairwise", "the pairwise head", "their classes' mean embeddings"),
            (split_spec(self.model)[0] == "cnn_lstm", "cnn_lstm", "votes for its key features"),
            (self.hardening(), "harden", "their scores of the features"),
            (self.tune, "tune", "the scores of each trial"),
        ):
            if is_used:
                raise InputError(f"privacy cannot be combined with {option}, as clients send {sent} without noise")

    @property
    def steps_of_training(self) -> int:
        return self.rounds

    def _fit_scaler(self, values: NDArray[np.float32], context: Context) -> None:
        clients = rows_by(context.client)
        self.bytes_curve_: list[int] = []
        if privacy := self._privacy():
            from ..federated.privacy import SCALING_ROUNDS, private_scaler

            self.mean_, self.scale_ = private_scaler(values, context, privacy, np.random.default_rng([self.seed, 4]))
            self.bytes_up_ = self.bytes_down_ = SCALING_ROUNDS * len(clients) * self.mean_.nbytes
            return
        sent = np.stack([moments(values[rows], context.weight[rows]) for rows in clients])
        self.mean_, self.scale_ = scaler_from(sent.sum(axis=0))
        self.bytes_up_, self.bytes_down_ = sent.nbytes, len(sent) * (self.mean_.nbytes + self.scale_.nbytes)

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
        from ..networks.scaled import place_head
        from ..networks.torch_runtime import flat_state, load_flat_state

        rng, events = np.random.default_rng(self.seed), np.random.default_rng([self.seed, 1])
        server, clients, held_out = self._server(network, rounds), rows_by(context.client), []
        if getattr(server.strategy, "needs_score", False):
            clients, held_out = _divide(clients, events)
        is_poisoner = events.permutation(len(clients)) < round(self.poisoned * len(clients))
        willing = events.random((rounds.stop, len(clients)))[rounds.start :] >= self.client_dropout
        online = self._online(everything, len(rounds)) & willing
        if not online.any():
            raise InputError("no client took part in any round; lower client_dropout")
        stack, shared = StackedClients(network, examples, adversary), flat_state(network)

        def metrics(client: int, start: NDArray[np.float32], update: NDArray[np.float32]) -> dict[str, float]:
            own: dict[str, float] = {"num-examples": len(clients[client])}
            if server.needs_loss:
                own["train_loss"] = _loss(load_flat_state(network, start), examples, clients[client])
            if held_out:
                own["score"] = _accuracy(load_flat_state(network, update), examples, clients[client], held_out[client])
            return own

        loss, has_merged = float("nan"), False
        for present in map(np.flatnonzero, online):
            if len(present) and (requests := server.configure(shared, present.tolist())):
                chosen, start, proximal = requests
                batches = [shuffled_batches(clients[n], self.local_epochs, self.batch_size, rng) for n in chosen]
                updates, loss = stack.train(start, batches, self.setting("learning_rate"), proximal)
                reported = list(map(metrics, chosen, start, updates, strict=True))
                hostile = is_poisoner[chosen]
                updates[hostile] = start[hostile] - self.poison_scale * (updates[hostile] - start[hostile])
                if self._counts_hostile_clients():
                    server.strategy.num_malicious_nodes = int(self.tolerated * len(chosen))
                if (merged := server.merge(updates, reported)) is not None:
                    shared, has_merged = merged, True
                self.bytes_up_, self.bytes_down_ = (
                    self.bytes_up_ + updates.nbytes,
                    self.bytes_down_ + start.nbytes,
                )
            self.bytes_curve_.append(self.bytes_up_ + self.bytes_down_)
            place_head(load_flat_state(network, shared), examples.inputs, examples.labels)
            yield flat_state(network), loss if self.privacy is None else float("nan")  # the loss has no noise
        if not has_merged:
            raise InputError(
                f"the strategy {type(server.strategy).__name__} merged nothing in any round; "
                f"it may need more than the {online.sum(axis=1).max()} clients that were there"
            )

    def _counts_hostile_clients(self) -> bool:
        """Whether `tolerated` stands for Krum's count."""
        own_options = map(str.lower, split_strategy(self.strategy)[1])
        return self._strategy_key() == "krum" and "num_malicious_nodes" not in own_options

    def _server(self, network: nn.Module, rounds: range) -> Server:
        from ..federated.flower import Server
        from ..federated.privacy import PrivateServer
        from ..networks.torch_runtime import state_tensors

        strategy = self._new_strategy(self.setting("learning_rate"))
        layers = {name: tuple(part.shape) for name, part in state_tensors(network).items()}
        rng = np.random.default_rng([self.seed, 3, rounds.start])
        if not (privacy := self._privacy()):
            return Server(strategy, layers, rng)
        if any(name.endswith("running_var") for name in layers):
            raise InputError("privacy cannot be combined with batch normalisation, as noise makes variances negative")
        return PrivateServer(strategy, layers, rng, privacy)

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
        costs = super().costs() | {"bytes_up": self.bytes_up_, "bytes_down": self.bytes_down_}
        if privacy := self._privacy():
            from ..federated.privacy import spent_epsilon

            costs |= {"privacy_epsilon": spent_epsilon(privacy, self.rounds), "privacy_delta": privacy.delta}
        return costs

    def findings(self) -> dict[str, Any]:
        findings = super().findings() | {"bytes_curve": self.bytes_curve_}
        return findings if self.privacy is None else {}


def _divide(clients: list[Rows], rng: np.random.Generator) -> tuple[list[Rows], list[Rows]]:
    """Each client's rows to train on, and those to validate on."""
    parts = [np.split(rng.permutation(rows), [int(CLIENT_VALIDATION_SHARE * len(rows))]) for rows in clients]
    return [kept for _, kept in parts], [held for held, _ in parts]


def _loss(network: nn.Module, examples: Examples, rows: Rows) -> float:
    from ..networks.scaled import place_head
    from ..networks.torch_runtime import probabilities

    inputs, labels, weights = examples.take(rows)
    place_head(network, inputs, labels)
    of_truth = probabilities(network, inputs)[np.arange(len(rows)), labels.cpu().numpy()]
    return float(np.average(-np.log(of_truth.clip(1e-30)), weights=weights.cpu().numpy()))


def _accuracy(network: nn.Module, examples: Examples, trained_on: Rows, held_out: Rows) -> float:
    from ..networks.scaled import place_head
    from ..networks.torch_runtime import apply_model

    if not len(held_out):
        return 0.0
    place_head(network, examples.inputs[trained_on], examples.labels[trained_on])
    inputs, labels, weights = examples.take(held_out)
    return float((apply_model(network, inputs).argmax(1) == labels).float() @ weights / weights.sum())
