"""A fitted detector as one torch module, from raw rows to probabilities."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .scaled import Scaled
from .torch_runtime import tensor


class Ensemble(nn.Module):
    """The weighted mean of its members' probabilities. They read the features at `columns`."""

    def __init__(self, members: Sequence[Scaled], shares: NDArray[Any], columns: Sequence[int]) -> None:
        super().__init__()
        self.members, self.member_steps = nn.ModuleList(members), [member.steps for member in members]
        self.steps = max(self.member_steps)
        self.shares, self.columns = nn.Buffer(tensor(shares).clone()), nn.Buffer(torch.tensor(columns))

    def forward(self, rows: Tensor) -> Tensor:
        history = rows.index_select(-1, self.columns)
        history = history if self.steps > 1 else history[:, None]
        answers = [
            member(history[:, -steps:] if steps > 1 else history[:, -1]).softmax(1)
            for member, steps in zip(self.members, self.member_steps, strict=True)
        ]
        return (torch.stack(answers, -1) * self.shares).sum(-1)


class WholeDetector(nn.Module):
    """Takes (rows, features), or (rows, steps, features) if `steps` is above 1. Returns (rows, classes).

    Each feature of the ensemble comes from the raw column at `sources`. It is either a number, whose gaps take its
    median, or whether that column holds the text with its code (-1 for a number). `classes` puts each class that
    was trained on in its place among all.
    """

    def __init__(
        self,
        ensemble: Ensemble,
        sources: Sequence[int],
        medians: Sequence[float],
        codes: Sequence[float],
        classes: Tensor,
    ) -> None:
        super().__init__()
        self.ensemble, self.steps = ensemble, ensemble.steps
        self.sources, self.classes = nn.Buffer(torch.tensor(sources)), nn.Buffer(classes)
        self.medians, self.codes = nn.Buffer(torch.tensor(medians)), nn.Buffer(torch.tensor(codes))

    def forward(self, rows: Tensor) -> Tensor:
        raw = rows.index_select(-1, self.sources).to(self.medians.dtype)
        numbers = torch.where(raw.isnan(), self.medians, raw)
        return self.ensemble(torch.where(self.codes < 0, numbers, (raw == self.codes).to(raw.dtype))) @ self.classes
