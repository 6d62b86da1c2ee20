"""FGSM and BIM on rows of features, within what an adversary may change."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...collectors import FEATURES
from ...collectors.measuring.features import ASCENDING
from ..detector import Differentiable
from ..networks.torch_runtime import PREDICTION_BATCH, tensor
from .clusters import Clusters
from .options import Form

BIM_STEPS = 10
BIM_TRAVEL = 2.5  # all steps together, in radii: enough to cross the ball


class Constraints:
    """What the training rows say about each feature: its deviation, its clusters, and whether it is a count."""

    def __init__(
        self, names: Sequence[str], values: NDArray[Any], y: NDArray[Any], deviation: NDArray[Any], seed: int
    ) -> None:
        self.names, self.deviation = list(names), deviation
        self.clusters = Clusters(values, y, deviation, seed)
        sample = values[:: max(1, len(values) // 100_000)]
        self.is_whole, self.is_unsigned = np.all(sample == sample.round(), axis=0), np.all(sample >= 0, axis=0)
        # The indicator of a text cannot change alone.
        self.is_indicator = self.is_whole & np.array(["=" in name for name in self.names])
        self.totals = [
            (self.names.index(feature.name), [self.names.index(part) for part in feature.at_least], feature.exactly)
            for feature in FEATURES
            if feature.at_least and {feature.name, *feature.at_least} <= set(self.names)
        ]
        self.ascending = [[self.names.index(name) for name in chain if name in self.names] for chain in ASCENDING]

    def region(
        self, values: NDArray[Any], y: NDArray[Any], epsilon: float, features: Collection[str], form: Form
    ) -> Region:
        """Each row's ε-ball in `features`; cut to its cluster's band unless `free`, and to `counts` if asked."""
        radius = (epsilon * self.deviation * np.isin(self.names, list(features))).astype(np.float32)
        lower, upper = values - radius, values + radius
        if form != "free":
            centres, spreads = self.clusters.around(values, y)
            lower, upper = np.maximum(lower, centres - spreads), np.minimum(upper, centres + spreads)
        if form == "counts":
            lower = np.where(self.is_unsigned, np.maximum(lower, 0), lower)
            lower, upper = (
                np.where(self.is_whole, np.ceil(lower), lower),
                np.where(self.is_whole, np.floor(upper), upper),
            )
            lower, upper = np.where(self.is_indicator, values, lower), np.where(self.is_indicator, values, upper)
        # The band is widened to hold the row, which it would otherwise move by more than ε.
        lower, upper = np.minimum(lower, values), np.maximum(upper, values)
        is_whole = tensor(self.is_whole, torch.bool).expand(values.shape)
        return Region(tensor(values), tensor(lower), tensor(upper), is_whole, self if form == "counts" else None)


@dataclass(frozen=True)
class Region:
    clean: Tensor
    lower: Tensor
    upper: Tensor
    is_whole: Tensor
    count_rules: Constraints | None
    """Read only for the relations between features, which follow from their names."""

    @staticmethod
    def joined(regions: Sequence[Region]) -> Region:
        clean, lower, upper, is_whole = map(torch.cat, zip(*(region._tensors() for region in regions), strict=True))
        return Region(clean, lower, upper, is_whole, regions[0].count_rules)

    def _tensors(self) -> tuple[Tensor, ...]:
        return self.clean, self.lower, self.upper, self.is_whole

    def take(self, rows: Tensor) -> Region:
        clean, lower, upper, is_whole = (part[rows] for part in self._tensors())
        return Region(clean, lower, upper, is_whole, self.count_rules)

    def to(self, device: str) -> Region:
        clean, lower, upper, is_whole = (part.to(device) for part in self._tensors())
        return Region(clean, lower, upper, is_whole, self.count_rules)

    def reportable(self, values: Tensor) -> Tensor:
        """Rows of the region as a node could report them. A change that breaks a relation is undone."""
        rules = self.count_rules
        if rules is None:
            return values
        values = torch.where(self.is_whole, values.round(), values)

        def undo(broken: Tensor, columns: list[int]) -> None:
            values[:, columns] = torch.where(broken[:, None], self.clean[:, columns], values[:, columns])

        for total, parts, exactly in rules.totals:
            needed = values[:, parts].sum(1)
            values[:, total] = needed if exactly else torch.maximum(values[:, total], needed)
            undo((values[:, total] > self.upper[:, total]) | (values[:, total] < self.lower[:, total]), [total, *parts])
        for columns in filter(None, rules.ascending):
            undo((values[:, columns].diff(dim=1) < 0).any(1), columns)
        if {"routes_active", "mean_hop_count"} <= set(rules.names):
            routes, hops = rules.names.index("routes_active"), rules.names.index("mean_hop_count")
            undo(torch.where(values[:, routes] > 0, values[:, hops] < 1, values[:, hops] != 0), [routes, hops])
        return values


def attack(model: Differentiable, region: Region, labels: Tensor, steps: int) -> Tensor:
    """Adversarial rows: FGSM with one step, and otherwise BIM, which keeps each row's worst point so far."""
    batches = torch.arange(len(labels), device=labels.device).split(PREDICTION_BATCH)
    return torch.cat([attack_batch(model, region.take(rows), labels[rows], rows, steps) for rows in batches])


def attack_batch(model: Differentiable, region: Region, labels: Tensor, rows: Tensor, steps: int) -> Tensor:
    def error(values: Tensor) -> Tensor:
        """The log-odds against the true class: cross-entropy's direction, but it never rounds to zero."""
        logits = model(values, rows).float()
        return logits.scatter(1, labels[:, None], -torch.inf).logsumexp(1) - logits.gather(1, labels[:, None])[:, 0]

    def uphill(values: Tensor) -> tuple[Tensor, Tensor]:
        with torch.enable_grad():
            values = values.detach().requires_grad_()
            errors = error(values)
            return errors.detach(), torch.autograd.grad(errors.sum(), values)[0].sign()

    with torch.no_grad():
        radius = torch.maximum(region.upper - region.clean, region.clean - region.lower)
        direction = uphill(region.clean)[1]
        worst = region.reportable((region.clean + radius * direction).clamp(region.lower, region.upper))
        if steps == 1:
            return worst
        current, worst_error = region.clean, error(worst)
        for _ in range(steps):
            current = (current + BIM_TRAVEL / steps * radius * direction).clamp(region.lower, region.upper)
            candidate = region.reportable(current)
            errors, direction = uphill(candidate)
            worst = torch.where((errors > worst_error)[:, None], candidate, worst)
            worst_error = torch.maximum(errors, worst_error)
        return worst
