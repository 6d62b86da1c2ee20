"""The few-shot paper's two models (Table 2) and pairwise head (equations 1 and 2), and the voting CNNs."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from .registry import VOTE_WEIGHTS, VOTERS, build_model


def sliding_windows(rows: Tensor, kernel: int) -> Tensor:
    """A linear layer over these is a one-channel convolution, and far faster than Conv1d at this size."""
    return functional.pad(rows, (0, max(0, kernel - rows.shape[-1]))).unfold(-1, kernel, 1)


class PooledConvolution(nn.Linear):
    """Conv1d along the features, ReLU, MaxPool1d by two and Flatten. Its sizes are the kernel and the filters."""

    def outputs(self, features: int) -> int:
        return self.out_features * max(1, (features - self.in_features + 1) // 2)

    def forward(self, input: Tensor) -> Tensor:
        # With one column per row the innermost loops stay long, which is what counts when fifty clients are stacked.
        windows = sliding_windows(input, self.in_features + 1)[:, ::2].permute(2, 1, 0).flatten(1)
        gain_of_odd = (self.weight @ (windows[1:] - windows[:-1])).relu()
        return (self.weight @ windows[:-1] + self.bias[:, None] + gain_of_odd).relu().view(-1, input.shape[0]).T


class ColumnLinear(nn.Linear):
    """For an input that lies in memory as one column per row, on which torch's takes several times as long."""

    def forward(self, input: Tensor) -> Tensor:
        return (self.weight @ input.T + self.bias[:, None]).T


class QuickDropout(nn.Dropout):
    """torch's takes several times as long in a stack of clients."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p):
            return input
        return input * torch.rand_like(input).add_(1 - self.p).floor_().div_(1 - self.p)


class Cnn(nn.Sequential):
    """One convolution along the features, max pooling by two, dropout and one hidden layer."""

    search_space: ClassVar[dict[str, Any]] = {"filters": (4, 16), "hidden": (4, 16), "dropout": (0.0, 0.4)}

    def __init__(
        self,
        features: int,
        classes: int,
        filters: int = 9,
        kernel: int = 3,
        hidden: int = 6,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        self.convolution = PooledConvolution(kernel, filters)
        self.dropout = QuickDropout(dropout)
        self.hidden = ColumnLinear(self.convolution.outputs(features), hidden)
        self.activation = nn.ReLU()
        self.output = ColumnLinear(hidden, classes)


class Dnn(nn.Sequential):
    """Fully connected layers of equal width."""

    search_space: ClassVar[dict[str, Any]] = {"width": (4, 32), "layers": (1, 3)}

    def __init__(self, features: int, classes: int, width: int = 10, layers: int = 2) -> None:
        hidden = [part for n in range(layers) for part in (nn.Linear(width if n else features, width), nn.ReLU())]
        super().__init__(*hidden, nn.Linear(width if layers else features, classes))


class Ecn(nn.Module):
    """A member of the weighted vote: one convolution along the features, and perhaps a hidden layer."""

    def __init__(
        self,
        features: int,
        classes: int,
        filters: int = 5,
        kernel: int = 4,
        hidden: int = 0,
        dropout: float = 0,
        pool: int = 1,
    ) -> None:
        super().__init__()
        self.kernel, self.pool = kernel, pool
        self.convolution = nn.Linear(kernel, filters) if filters else None
        width = filters * -(-max(1, features - kernel + 1) // pool) if filters else features
        dense = [nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(dropout)] if hidden else []
        self.head = nn.Sequential(*dense, nn.Linear(hidden or width, classes))

    def forward(self, rows: Tensor) -> Tensor:
        if self.convolution is None:
            return self.head(rows)
        maps = self.convolution(sliding_windows(rows, self.kernel)).relu()
        if self.pool > 1:
            maps = functional.max_pool1d(maps.mT, self.pool, ceil_mode=True)
        return self.head(maps.flatten(1))


class Vote(nn.Module):
    """The weighted vote as one model. In training it gives each member's logits, as each has its own loss."""

    def __init__(
        self,
        features: int,
        classes: int,
        members: Sequence[dict[str, Any]] = VOTERS,
        weights: Sequence[float] = VOTE_WEIGHTS,
    ) -> None:
        super().__init__()
        self.members = nn.ModuleList(build_model({"type": "ecn"} | sizes, features, classes) for sizes in members)
        self.log_shares = [math.log(weight / sum(weights)) for weight in weights]

    def forward(self, rows: Tensor) -> Tensor:
        logits = [member(rows) for member in self.members]
        return torch.stack(logits, 1) if self.training else weighted_vote(logits, self.log_shares)


def weighted_vote(logits: Sequence[Tensor], log_shares: Iterable[float]) -> Tensor:
    """The logarithm of the weighted mean of the members' probabilities."""
    return torch.stack([own.log_softmax(1) + share for own, share in zip(logits, log_shares, strict=True)]).logsumexp(0)


class Pairwise(nn.Module):
    """Learns whether two rows share a class from the squared distance of their embeddings.

    In training it scores all pairs of a batch. Afterwards it scores a row against each class's mean embedding.
    """

    EMBEDDING = 8
    is_pairwise = True

    def __init__(self, embed: nn.Module, classes: int) -> None:
        super().__init__()
        self.embed, self.steps = embed, getattr(embed, "steps", 1)
        self.log_slope, self.bias = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.ones(1))
        self.prototypes = nn.Buffer(torch.zeros(classes, self.EMBEDDING))

    def forward(self, rows: Tensor) -> Tensor:
        embedded = self.embed(rows)
        others = embedded if self.training else self.prototypes
        same = self.bias - self.log_slope.exp() * (embedded[:, None] - others[None]).square().sum(-1)
        return same if self.training else functional.logsigmoid(same)
