"""What adversarial retraining needs, however a model is trained: a ranking of features, and an adversary."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..context import Context, Rows
from ..detector import Labels
from ..networks.scaled import Scaled, ending_in
from ..networks.torch_runtime import tensor
from .difs_ranking import RANKING_ROWS, rank_features
from .options import Hardening
from .perturbation import Constraints, Region, attack_batch


@dataclass(frozen=True)
class Holding:
    """The rows that one party holds (a client's, or all), and what they alone say about the features."""

    rows: Rows
    constraints: Constraints
    ranking: pd.DataFrame


@dataclass(frozen=True)
class Retraining:
    """The training rows of a model that is to be hardened. `inputs` are those rows as the model takes them."""

    options: Hardening
    X: pd.DataFrame
    y: Labels
    context: Context
    inputs: Tensor
    seed: int

    def study(self, member: Scaled, rows: Rows, ranked: Rows) -> Holding:
        """Learn the constraints from `rows`, and rank the features on `ranked`."""
        values, deviation = self.X.iloc[rows].to_numpy(np.float32), member.deviation.numpy().copy()
        constraints = Constraints(list(self.X.columns), values, self.y[rows], deviation, self.seed)
        few = np.random.default_rng(self.seed).permutation(ranked)[:RANKING_ROWS]
        sample = (self.X.iloc[few], self.y[few], self.context.weight[few], constraints.clusters)
        ranking = rank_features(member.on(self.inputs[few]), *sample, self.options.attribution, self.options.alpha)
        return Holding(rows, constraints, ranking)

    def examples(self, device: str) -> tuple[Tensor, Tensor, Tensor]:
        """Unscaled inputs, labels and weights."""
        weights = tensor(self.context.weight / self.context.weight.mean(), device=device)
        return self.inputs.to(device), tensor(self.y, torch.long, device), weights

    def key_features(self, ranking: pd.DataFrame) -> list[str]:
        return list(ranking["feature"][: self.options.key_features])

    def adversary(self, holdings: Sequence[Holding], keys: Sequence[Collection[str]], device: str) -> TrainingAdversary:
        """Each row may change in its holder's key features, within its holder's constraints."""
        values, options = self.X.to_numpy(np.float32), self.options
        regions = [
            own.constraints.region(values[own.rows], self.y[own.rows], options.epsilon, key, options.form)
            for own, key in zip(holdings, keys, strict=True)
        ]
        back = torch.from_numpy(np.argsort(np.concatenate([own.rows for own in holdings])))
        return TrainingAdversary(
            self.inputs.to(device), Region.joined(regions).take(back).to(device), options.attack_steps
        )


@dataclass(frozen=True)
class TrainingAdversary:
    """Attacks each batch afresh: rows made once against the old weights harden little."""

    inputs: Tensor
    region: Region
    steps: int

    def attack(self, model: Callable[[Tensor], Tensor], rows: Tensor, labels: Tensor, may_be_fgsm: bool) -> Tensor:
        """The inputs of `rows`, changed to fool `model`, which takes them all at once."""
        steps, clean = 1 if may_be_fgsm and torch.rand(()) < 0.5 else self.steps, self.inputs[rows]
        region = self.region.take(rows)
        changed = attack_batch(lambda values, _: model(ending_in(clean, values)), region, labels, rows, steps)
        return ending_in(clean, changed)
