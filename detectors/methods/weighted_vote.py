"""`wv_cnn`: three small CNNs whose probabilities are averaged."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from ..context import Context
from ..detector import Detector, Differentiable, Labels, Probabilities
from ..networks.registry import VOTE_WEIGHTS, VOTERS, VoteWeights, check_vote
from ..options import Positive, Seed, check_values, refuse_unused
from ..preprocessing.selection import select_features
from ..training.neural import Device
from .central import Central

if TYPE_CHECKING:
    from ..networks.whole import Ensemble

LESS_DATA = 0.7


@dataclass(eq=False, repr=False, kw_only=True)
class WeightedVote(Detector):
    """Three small CNNs whose probabilities are averaged with fixed weights."""

    members: tuple[dict[str, Any], ...] = VOTERS
    """Each one's `filters`, `kernel`, `hidden`, `dropout` and `pool`; or another model's `type` and sizes."""
    weights: VoteWeights = VOTE_WEIGHTS
    """Each one's share of the vote."""
    ablation: Literal["equal_weights", "no_convolution", "half_features", "less_data"] | None = None
    """One of the paper's four."""
    epochs: Positive = 20
    """Passes over the rows."""
    batch_size: Positive = 64
    """Rows per step."""
    learning_rate: Annotated[float, Field(gt=0)] = 0.001
    """Adam's."""
    device: Device = "cpu"
    """Where it trains: `cpu`, or `cuda` for a GPU. It always predicts on the CPU."""
    seed: Seed = 0

    def check_options(self, given: Collection[str] = ()) -> None:
        check_values(self)
        refuse_unused(given, "weights", self.ablation != "equal_weights" or "members" in given, "under equal_weights")
        check_vote(self.members, self.weights)
        for member in self._new_members():
            member.check_options()

    def _new_members(self) -> list[Central]:
        change = {"filters": 0} if self.ablation == "no_convolution" else {}
        training = {name: getattr(self, name) for name in ("epochs", "batch_size", "learning_rate", "device")}
        first_seed = len(self.members) * self.seed
        return [
            Central(model={"type": "ecn"} | sizes | change, seed=(first_seed + n) % 2**32, **training)
            for n, sizes in enumerate(self.members)
        ]

    def fit(self, X: pd.DataFrame, y: Labels, context: Context) -> Self:
        self.check_options()
        shares = np.ones(len(self.weights)) if self.ablation == "equal_weights" else np.array(self.weights)
        self.shares_, self.columns_ = shares / shares.sum(), list(X.columns)
        if self.ablation == "half_features":
            self.columns_ = list(X.columns[select_features(X.to_numpy(), y, context.weight, "f_test", 0.5, self.seed)])
        rows = np.arange(len(y))
        if self.ablation == "less_data":
            drawn = np.random.default_rng(self.seed).permutation(len(y))[: round(LESS_DATA * len(y))]
            rows = np.union1d(drawn, np.unique(y, return_index=True)[1])
        self.members_ = self._new_members()
        for member in self.members_:
            member.fit(X.iloc[rows].loc[:, self.columns_], y[rows], context.take(rows))
        return self

    def predict_proba(self, X: pd.DataFrame, context: Context) -> Probabilities:
        answers = [member.predict_proba(X.loc[:, self.columns_], context) for member in self.members_]
        return np.tensordot(self.shares_, answers, axes=1)

    def differentiable(self, X: pd.DataFrame, context: Context) -> list[Differentiable]:
        from ..networks.small import weighted_vote

        positions = [list(X.columns).index(name) for name in self.columns_]
        members = [member.differentiable(X.loc[:, self.columns_], context)[0] for member in self.members_]

        def vote(values: Any, rows: Any) -> Any:
            return weighted_vote([member(values[:, positions], rows) for member in members], np.log(self.shares_))

        return [vote]

    def torch_module(self, features: Sequence[str]) -> Ensemble:
        from ..networks.whole import Ensemble

        members = [member.members()[0] for member in self.members_]
        return Ensemble(members, self.shares_, [features.index(name) for name in self.columns_])

    def costs(self) -> dict[str, float]:
        return {"model_bytes": sum(member.costs()["model_bytes"] for member in self.members_)}
