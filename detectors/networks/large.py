"""The three-block CNN of the DIFS paper, and the fusion models of the CNN+LSTM paper."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...core import InputError


class _Convolution(nn.Conv2d):
    """ReLU of a Conv1d that keeps its length, on (rows, channels, 1, length) with the channels last in memory."""

    def __init__(self, inputs: int, filters: int, kernel: int) -> None:
        super().__init__(inputs, filters, (1, kernel), padding=(0, kernel // 2))
        self.to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]

    def forward(self, input: Tensor) -> Tensor:
        if self.in_channels > 1:
            return super().forward(input).relu_()
        # One channel has no layout, and the library's kernel for it is slow.
        windows = functional.pad(input[:, 0], (self.kernel_size[1] // 2,) * 2).unfold(-1, self.kernel_size[1], 1)
        maps = functional.linear(windows.flatten(0, 2), self.weight.flatten(1), self.bias).relu_()
        return maps.view(input.shape[0], 1, -1, self.out_channels).permute(0, 3, 1, 2)


class _LargerOfPairs(torch.autograd.Function):
    """Max pooling by two. The library's own writes a 64-bit index for every output, which costs more than the rest."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor) -> Tensor:
        left, right = maps[..., :-1:2], maps[..., 1::2]
        if ctx.needs_input_grad[0]:
            ctx.shape = maps.shape
            ctx.save_for_backward(right - left)
        return torch.maximum(left, right)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        (pooled,), (lead,) = gradients, ctx.saved_tensors
        spread = torch.empty(ctx.shape, dtype=pooled.dtype, device=pooled.device, memory_format=torch.channels_last)
        spread[..., -1] = 0  # an odd one out has no pair
        torch.ops.aten.threshold_backward.grad_input(pooled, lead, 0, grad_input=spread[..., 1::2])
        torch.sub(pooled, spread[..., 1::2], out=spread[..., :-1:2])
        return spread


def _halved(maps: Tensor) -> Tensor:
    return cast(Tensor, _LargerOfPairs.apply(maps)) if maps.shape[-1] > 1 else maps


def _flat(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(1)


class _Dense(nn.Linear):
    """Linear, ReLU and dropout."""

    def __init__(self, inputs: int, outputs: int, dropout: float) -> None:
        super().__init__(inputs, outputs)
        self.dropout = dropout

    def forward(self, input: Tensor) -> Tensor:
        rows = super().forward(input).relu_()
        if not (self.training and self.dropout):
            return rows
        # Drawing random numbers is most of dropout's cost, so each one serves four units.
        bits = torch.empty(rows.numel() // 4 + 1, dtype=torch.int64, device=rows.device).random_()
        kept = (bits.view(torch.int16)[: rows.numel()] & 0x7FFF).view(rows.shape) >= round(self.dropout * 0x8000)
        return rows * kept.to(rows.dtype).div_(1 - self.dropout)


def _dense(widths: Sequence[int], dropout: float) -> list[nn.Module]:
    return [_Dense(*pair, dropout) for pair in pairwise(widths)]


class DeepCnn(nn.Module):
    """Blocks of convolution, ReLU, batch normalisation and pooling; then dense layers with dropout."""

    is_large = True

    def __init__(
        self,
        features: int,
        classes: int,
        filters: Sequence[int] = (64, 128, 256),
        dense: Sequence[int] = (512, 256),
        dropout: float = 0.3,
    ) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(_Convolution(*pair, 3) for pair in pairwise((1, *filters)))
        self.norms = nn.ModuleList(nn.BatchNorm2d(count) for count in filters)
        widths = (filters[-1] * max(1, features >> len(filters)), *dense)
        self.head = nn.Sequential(*_dense(widths, dropout), nn.Linear(widths[-1], classes))

    def forward(self, rows: Tensor) -> Tensor:
        maps = rows[:, None, None]
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            maps = _halved(norm(convolution(maps)))
        return self.head(_flat(maps))


class Fusion(nn.Module):
    """Maps the history of the other features into the space of the `key` ones, joins the two, and classifies."""

    is_large = True

    def __init__(
        self,
        features: int,
        classes: int,
        key: Sequence[int] = (),
        mapper: str = "cnn_lstm",
        steps: int = 6,
        filters: int = 128,
        units: Sequence[int] = (512, 256),
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        if any(position >= features for position in key):
            raise InputError(f"model fusion: key holds positions among {features} features, from 0 (got {list(key)})")
        self.key, self.steps, self.mapper = list(key), steps, mapper
        self.others = [n for n in range(features) if n not in self.key] or self.key
        self.convolutions, self.recurrent, self.dropout = nn.ModuleList(), nn.ModuleList(), nn.Dropout(dropout)
        width = len(self.others)
        if "cnn" in mapper:
            self.convolutions.extend([_Convolution(1, filters, 3), _Convolution(filters, filters, 5)])
            width = filters * max(1, width // 4)
        if "lstm" in mapper:
            self.recurrent.extend(nn.LSTM(*pair, batch_first=True) for pair in pairwise((width, *units)))
            width = units[-1]
        elif mapper == "transformer":
            self.embed, self.position = nn.Linear(width, 128), nn.Parameter(0.02 * torch.randn(steps, 128))
            layer = nn.TransformerEncoderLayer(128, 4, 256, dropout, batch_first=True)
            self.encoder, width = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False), 128
        elif mapper == "bpnn":
            self.encoder, width = nn.Sequential(*_dense((steps * width, 512, 256, 128), dropout)), 128
        else:
            width *= steps
        mapped = len(self.key) or features
        self.to_key_space = nn.Linear(width, mapped)
        self.classify = nn.Sequential(*_dense((len(self.key) + mapped, 128), dropout), nn.Linear(128, classes))

    def forward(self, rows: Tensor) -> Tensor:
        history = rows.reshape(rows.shape[0], self.steps, -1)
        sequence = history[:, :, self.others]
        if self.convolutions:
            maps = sequence.flatten(0, 1)[:, None, None]
            for convolution in self.convolutions:
                maps = _halved(convolution(maps))
            sequence = self.dropout(_flat(maps)).unflatten(0, (rows.shape[0], self.steps))
        for layer in self.recurrent:
            sequence = self.dropout(layer(sequence)[0])
        if self.mapper == "transformer":
            summary = self.encoder(self.embed(sequence) + self.position)[:, -1]
        elif self.mapper == "bpnn":
            summary = self.encoder(sequence.flatten(1))
        else:
            summary = sequence[:, -1] if self.recurrent else sequence.flatten(1)
        return self.classify(torch.cat([history[:, -1, self.key], self.to_key_space(summary)], 1))
