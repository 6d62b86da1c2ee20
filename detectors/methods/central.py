"""`central`: all rows in one place."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..context import Context
from ..options import Positive
from ..training.neural import Neural

if TYPE_CHECKING:
    from torch import nn

    from ..training.epochs import Examples

VALIDATION_SHARE = 0.15
MOST_VALIDATION_ROWS = 20_000


@dataclass(eq=False, repr=False, kw_only=True)
class Central(Neural):
    """One model, trained on all clients' rows in one place."""

    epochs: Positive = 10
    """Passes over the rows."""
    patience: Positive | None = None
    """Stop after this many epochs without gain on held-out rows, and keep the best."""
    balance_classes: bool = False
    """Weight each class by the inverse of its frequency."""

    @property
    def steps_of_training(self) -> int:
        return self.epochs

    def _train(
        self, network: nn.Module, examples: Examples, context: Context, everything: Context
    ) -> Iterator[tuple[NDArray[np.float32], float]]:
        from ..networks.scaled import scale
        from ..networks.torch_runtime import flat_state
        from ..training.epochs import Schedule, train_epochs

        training, validation = self._divide(
            examples._replace(inputs=scale(examples.inputs, self.mean_, self.scale_)), context
        )
        schedule = Schedule(self.epochs, self.batch_size, self.setting("learning_rate"), self.patience)
        for loss in train_epochs(network, training, schedule, validation):
            yield flat_state(network), loss
        self.states_ = flat_state(network)[None]

    def _divide(self, examples: Examples, context: Context) -> tuple[Examples, Examples | None]:
        if self.balance_classes:
            totals = examples.labels.bincount(examples.weights)
            weights = examples.weights / totals[examples.labels]
            examples = examples._replace(weights=weights / weights.mean())
        if not self.patience:
            return examples, None
        training, validation = context.hold_out(VALIDATION_SHARE, self.seed)
        return examples.take(training), examples.take(validation[:: 1 + len(validation) // MOST_VALIDATION_ROWS])
