"""`local`: a model for each client."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..context import Context, Rows
from ..detector import Labels
from ..federated.clients import OnClients
from ..options import Positive
from ..sampling import rows_by
from ..training.neural import moments, scaler_from

if TYPE_CHECKING:
    from torch import nn

    from ..adversarial.hardening import Holding, Retraining, TrainingAdversary
    from ..networks.scaled import Scaled
    from ..training.epochs import Examples


@dataclass(eq=False, repr=False, kw_only=True)
class Local(OnClients):
    """Every client trains alone, with its own scaler. Its scores are the mean of those models' scores."""

    epochs: Positive = 10
    """Passes over a client's rows."""

    @property
    def steps_of_training(self) -> int:
        return 1

    def _fit_scaler(self, values: NDArray[np.float32], context: Context) -> None:
        own = [scaler_from(moments(values[rows], context.weight[rows])) for rows in rows_by(context.client)]
        self.mean_, self.scale_ = map(np.stack, zip(*own, strict=True))

    def _choose_key(self, select: Callable[[Rows], Rows], y: Labels, context: Context) -> list[Any]:
        return [select(rows).tolist() for rows in rows_by(context.client)]

    def _shape(self, member: int) -> dict[str, Any]:
        return self.shape_ | {"key": self.shape_["key"][member]}

    def _train(
        self, network: nn.Module, examples: Examples, context: Context, everything: Context
    ) -> Iterator[tuple[NDArray[np.float32], float]]:
        from ..networks.scaled import scale
        from ..networks.torch_runtime import flat_state

        clients, owner = rows_by(context.client), np.unique(context.client, return_inverse=True)[1]
        examples = examples._replace(inputs=scale(examples.inputs, self.mean_[owner], self.scale_[owner]))
        networks = [self.new_network(n).to(self.device) for n in range(len(clients))]
        loss = self._train_alone(networks, examples, clients, self.epochs, np.random.default_rng(self.seed))
        yield np.stack([flat_state(own) for own in networks]), loss

    def _retrain(
        self, members: list[Scaled], retraining: Retraining, holdings: list[Holding], everything: Context
    ) -> None:
        """Nothing is shared: each client has its own key features and bands."""
        from ..networks.scaled import Gated
        from ..networks.torch_runtime import flat_state
        from ..training.epochs import Examples

        keys = [retraining.key_features(own.ranking) for own in holdings]
        gated = [
            Gated(own, retraining.X.columns.isin(key)).to(self.device) for own, key in zip(members, keys, strict=True)
        ]
        examples, adversary = (
            Examples(*retraining.examples(self.device)),
            retraining.adversary(holdings, keys, self.device),
        )
        clients, rng = [own.rows for own in holdings], np.random.default_rng([self.seed, 2])
        for _ in range(retraining.options.retrain_for):  # one by one, as the attack needs a pairwise head up to date
            self.curve_.append(self._train_alone(gated, examples, clients, 1, rng, adversary))
        self._keep(gated[0].network, np.stack([flat_state(own.network) for own in gated]))
        self.scale_ = np.stack([own.deviation_with_gain() for own in gated])

    def _train_alone(
        self,
        networks: Sequence[nn.Module],
        examples: Examples,
        clients: list[Rows],
        epochs: int,
        rng: np.random.Generator,
        adversary: TrainingAdversary | None = None,
    ) -> float:
        """Train each client's network on its rows, and return the mean loss of a step."""
        from ..federated.batched import StackedClients, shuffled_batches
        from ..networks.scaled import place_head
        from ..networks.torch_runtime import flat_state, load_flat_state

        batches = [shuffled_batches(rows, epochs, self.batch_size, rng) for rows in clients]
        everyone, total = range(len(clients)), 0.0
        # Networks with key features of their own differ in more than their weights, and cannot be stacked.
        for group in [[n] for n in everyone] if self._sizes()[0] == "cnn_lstm" else [everyone]:
            start, own = np.stack([flat_state(networks[n]) for n in group]), [batches[n] for n in group]
            stack = StackedClients(networks[group[0]], examples, adversary)
            states, loss = stack.train(start, own, self.setting("learning_rate"))
            total += loss * sum(map(len, own))
            for n, state in zip(group, states, strict=True):
                place_head(
                    load_flat_state(networks[n], state), examples.inputs[clients[n]], examples.labels[clients[n]]
                )
        return total / sum(map(len, batches))
