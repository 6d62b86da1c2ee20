"""`central`: all rows in one place."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..context import Context
from ..options import Positive
from ..training.neural import Neural

if TYPE_CHECKING:
    from torch import nn

    from ..adversarial.hardening import Holding, Retraining
    from ..networks.scaled import Scaled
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
        self._keep(network, flat_state(network))

    def _rank(self, members: list[Scaled], retraining: Retraining) -> tuple[list[Holding], pd.DataFrame]:
        holding = retraining.study(members[0], *retraining.context.hold_out(VALIDATION_SHARE, self.seed))
        return [replace(holding, rows=np.arange(len(retraining.y)))], holding.ranking

    def _retrain(
        self, members: list[Scaled], retraining: Retraining, holdings: list[Holding], everything: Context
    ) -> None:
        import torch

        from ..networks.scaled import Gated, place_head
        from ..networks.torch_runtime import flat_state, tensor
        from ..training.epochs import Examples, Schedule, low_precision, train_epochs

        key, y, context = self.attacked_features(), retraining.y, retraining.context
        member = Gated(members[0], retraining.X.columns.isin(key)).to(self.device)
        adversary = retraining.adversary(holdings, [key], self.device)

        def with_adversarial(batch: Examples) -> Examples:
            may_be_fgsm = member.training
            member.eval()
            with low_precision(member):
                changed = adversary.attack(member, batch.inputs, batch.labels, may_be_fgsm)
            both = torch.cat([adversary.inputs[batch.inputs], changed])
            return Examples(both, batch.labels.repeat(2), batch.weights.repeat(2))

        # The examples hold row numbers, which `with_adversarial` turns into rows.
        numbered = Examples(torch.arange(len(y)), tensor(y, torch.long), tensor(context.weight)).to(self.device)
        training, validation = self._divide(numbered, context)
        epochs = retraining.options.retrain_for
        schedule = Schedule(epochs, self.batch_size, self.setting("learning_rate"), self.patience)
        for loss in train_epochs(member, training, schedule, validation, with_adversarial):
            self.curve_.append(loss)
            if self.head == "pairwise":  # before this epoch is validated
                place_head(member, adversary.inputs[training.inputs], training.labels)
                member.eval()
        self._keep(member.network, flat_state(member.network))
        self.scale_ = member.deviation_with_gain()

    def _divide(self, examples: Examples, context: Context) -> tuple[Examples, Examples | None]:
        if self.balance_classes:
            totals = examples.labels.bincount(examples.weights)
            weights = examples.weights / totals[examples.labels]
            examples = examples._replace(weights=weights / weights.mean())
        if not self.patience:
            return examples, None
        training, validation = context.hold_out(VALIDATION_SHARE, self.seed)
        return examples.take(training), examples.take(validation[:: 1 + len(validation) // MOST_VALIDATION_ROWS])
