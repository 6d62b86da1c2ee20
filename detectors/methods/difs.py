"""`difs_cnn`: train, rank the features, attack the best ten, and train again on the adversarial rows."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from ..context import Context
from ..detector import Labels
from ..networks.registry import ModelSpec
from ..options import Positive, Share
from .central import VALIDATION_SHARE, Central

if TYPE_CHECKING:
    from ..adversarial.perturbation import Constraints
    from ..training.epochs import Examples

RANKING_ROWS = 2000


@dataclass(eq=False, repr=False, kw_only=True)
class Difs(Central):
    """A three-block CNN, retrained on adversarial changes to its most important features."""

    model: ModelSpec = "deep_cnn"
    """A model's name, or a mapping with `type` and its sizes."""
    epochs: Positive = 20
    """Most passes in the first training."""
    batch_size: Positive = 2048
    """Rows per step."""
    learning_rate: Annotated[float, Field(gt=0)] = 0.001
    """Adam's, halved after two epochs without gain."""
    patience: Positive | None = 5
    """Stop after this many epochs without gain on held-out rows, and keep the best."""
    balance_classes: bool = True
    """Weight each class by the inverse of its frequency."""
    attribution: Literal["integrated_gradients", "lime", "both"] = "both"
    """How the model's reliance on a feature is measured."""
    alpha: Share = 0.5
    """The weight of that against the functionality score."""
    key_features: Positive = 10
    """How many features are attacked."""
    epsilon: Annotated[float, Field(gt=0)] = 0.03
    """The size of the changes in retraining, in standard deviations."""
    form: Literal["free", "band", "counts"] = "band"
    """What else limits them."""
    attack_steps: Positive = 2
    """Steps of BIM in retraining. Half of the batches get FGSM."""
    retrain_epochs: Annotated[int, Field(ge=0)] = 10
    """Most passes in retraining. 0 leaves the CNN unhardened."""

    def fit(self, X: pd.DataFrame, y: Labels, context: Context) -> Self:
        from ..adversarial.difs_ranking import rank_features
        from ..adversarial.perturbation import Constraints
        from ..networks.torch_runtime import repeatable

        super().fit(X, y, context)
        X, y, context = self._training_rows(X, y, context)
        began = time.process_time()
        training, validation = context.hold_out(VALIDATION_SHARE, self.seed)
        rows = np.random.default_rng(self.seed).permutation(validation)[:RANKING_ROWS]
        with repeatable(self.seed, self.threads):
            constraints = Constraints(
                list(X.columns), X.to_numpy(np.float32)[training], y[training], self.scale_, self.seed
            )
            model = self.differentiable(X.iloc[rows], context.take(rows))[0]
            options = (constraints.clusters, self.attribution, self.alpha)
            self.ranking_ = rank_features(model, X.iloc[rows], y[rows], context.weight[rows], *options).to_dict("list")
            self.ranking_seconds_ = time.process_time() - began
            self.key_names_ = self.ranking_["feature"][: self.key_features]
        if self.retrain_epochs:
            with repeatable(self.seed, self.threads, self.device):
                self._retrain(X, y, context, constraints)
        return self

    def _retrain(self, X: pd.DataFrame, y: Labels, context: Context, constraints: Constraints) -> None:
        """Each batch is attacked afresh: rows made once against the old weights harden little."""
        import torch

        from ..adversarial.perturbation import attack
        from ..networks.scaled import Gated
        from ..networks.torch_runtime import flat_state, place_prototypes, tensor
        from ..training.epochs import Examples, Schedule, low_precision, train_epochs

        member = Gated(self.members()[0].to(self.device), X.columns.isin(self.key_names_))
        inputs, labels = self.inputs(member, X, context).to(self.device), tensor(y, torch.long, self.device)
        region = constraints.region(X.to_numpy(np.float32), y, self.epsilon, self.key_names_, self.form).to(self.device)

        def with_adversarial(batch: Examples) -> Examples:
            rows = batch.inputs
            steps = 1 if member.training and torch.rand(()) < 0.5 else self.attack_steps
            member.eval()
            with low_precision(member):
                changed = attack(member.on(inputs[rows]), region.take(rows), batch.labels, steps)
            both = torch.cat([inputs[rows], member.ending_in(inputs[rows], changed)])
            return Examples(both, batch.labels.repeat(2), batch.weights.repeat(2))

        # The examples hold row numbers, which `with_adversarial` turns into rows.
        numbered = Examples(torch.arange(len(y)), labels, tensor(context.weight)).to(self.device)
        training, validation = self._divide(numbered, context)
        schedule = Schedule(self.retrain_epochs, self.batch_size, self.setting("learning_rate"), self.patience)
        for loss in train_epochs(member, training, schedule, validation, with_adversarial):
            self.curve_.append(loss)
            if self.head == "pairwise":  # before this epoch is validated
                place_prototypes(member.network, member.scaled(inputs[training.inputs]).detach(), training.labels)
                member.eval()
        self.states_ = flat_state(member.network)[None]
        self.scale_ = self.scale_ / member.gain.detach().cpu().numpy()

    def costs(self) -> dict[str, float]:
        return super().costs() | {"ranking_seconds": self.ranking_seconds_}

    def findings(self) -> dict[str, Any]:
        return super().findings() | {"ranking": self.ranking_, "selected": self.key_names_}
