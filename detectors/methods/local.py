"""`local`: a model for each client."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..context import Context
from ..federated.clients import OnClients
from ..options import Positive
from ..sampling import rows_by
from ..training.neural import moments, scaler_from

if TYPE_CHECKING:
    from torch import nn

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

    def _train(
        self, network: nn.Module, examples: Examples, context: Context, everything: Context
    ) -> Iterator[tuple[NDArray[np.float32], float]]:
        from ..federated.batched import StackedClients, shuffled_batches
        from ..networks.scaled import scale
        from ..networks.torch_runtime import flat_state, load_flat_state, place_prototypes

        clients, owner = rows_by(context.client), np.unique(context.client, return_inverse=True)[1]
        examples = examples._replace(inputs=scale(examples.inputs, self.mean_[owner], self.scale_[owner]))
        rng = np.random.default_rng(self.seed)
        batches = [shuffled_batches(rows, self.epochs, self.batch_size, rng) for rows in clients]
        states = np.stack([flat_state(self.new_network()) for _ in clients])
        states, loss = StackedClients(network, examples).train(states, batches, self.setting("learning_rate"))
        for client, rows in enumerate(clients if self.head == "pairwise" else ()):
            place_prototypes(load_flat_state(network, states[client]), examples.inputs[rows], examples.labels[rows])
            states[client] = flat_state(network)
        yield states, loss
