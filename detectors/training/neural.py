"""Detectors that train a torch model. torch is imported only when one is fitted or used."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from ...core import InputError
from ..context import Context
from ..detector import Detector, Differentiable, Labels, Probabilities
from ..networks.registry import ModelSpec, build_model, checked_sizes, refuse_unused_sizes, split_spec
from ..options import Positive, Seed, check_values, refuse_unused
from ..sampling import take_shots

if TYPE_CHECKING:
    from torch import Tensor, nn

    from .epochs import Examples

Device = Literal["cpu", "cuda"]
ROWS_AT_ONCE = 65_536


@dataclass(eq=False, repr=False, kw_only=True)
class Neural(Detector):
    """A model, a scaler, and a way of training that subclasses supply."""

    model: ModelSpec = "cnn"
    """A model's name, or a mapping with `type` and its sizes."""
    head: Literal["plain", "pairwise"] = "plain"
    """`pairwise` classifies by learnt distances between rows."""
    shots: Positive | None = None
    """Training rows per class and client."""
    batch_size: Positive = 128
    """Rows per step."""
    learning_rate: Annotated[float, Field(gt=0)] = 0.005
    """Adam's."""
    tune: Annotated[int, Field(ge=0)] = 0
    """Hyperband trials over the learning rate and the model's sizes, judged on held-out training rows."""
    threads: Positive = 1
    """torch's threads. More change the last digits of a result."""
    device: Device = "cpu"
    """Where it trains. `cuda` has not been tried on a GPU. It always predicts on the CPU."""
    seed: Seed = 0

    def __post_init__(self) -> None:
        if isinstance(self.model, dict) and "type" not in self.model:  # sizes of this detector's usual model
            self.model = {"type": split_spec(type(self).model)[0]} | self.model

    def check_options(self, given: Collection[str] = ()) -> None:
        check_values(self)
        kind, sizes = split_spec(self.model)
        self._check_model(kind, checked_sizes(kind, sizes))
        if self.batch_size == 1 and (self.head == "pairwise" or kind == "deep_cnn"):
            raise InputError("the pairwise head and deep_cnn compare the rows of a batch, so batch_size cannot be 1")
        refuse_unused(given, "learning_rate", not self.tune, "with `tune`, which chooses it")
        if self.device == "cuda":
            import torch

            if not torch.cuda.is_available():
                raise InputError("device is cuda, but torch finds no GPU here; leave device out to train on the CPU")

    def _check_model(self, kind: str | type, sizes: dict[str, Any]) -> None:
        refuse_unused_sizes(kind, sizes)

    def fit(self, X: pd.DataFrame, y: Labels, context: Context) -> Self:
        self.check_options()
        self.tuned_: dict[str, Any] = {}
        if self.tune:
            from .tuning import hyperband

            self.tuned_ = hyperband(self, X, y, context)
        for _ in self.fit_stepwise(X, y, context, int(y.max()) + 1):
            pass
        return self

    def fit_stepwise(self, X: pd.DataFrame, y: Labels, context: Context, classes: int) -> Iterator[None]:
        """Train, pausing after each epoch or round with `predict_proba` ready for use."""
        import torch

        from ..networks.torch_runtime import repeatable, tensor
        from .epochs import Examples

        self.classes_, self.curve_ = classes, []
        everything = context
        X, y, context = self._training_rows(X, y, context)
        self._fit_features(X, y, context)
        with repeatable(self.seed, self.threads, self.device):
            network = self.new_network().to(self.device)
            weights = tensor(context.weight / context.weight.mean())
            examples = Examples(self.inputs(network, X, context), tensor(y, torch.long), weights).to(self.device)
            for states, loss in self._train(network, examples, context, everything):
                self.states_ = np.atleast_2d(states)
                self.curve_.append(loss)
                yield

    def _training_rows(self, X: pd.DataFrame, y: Labels, context: Context) -> tuple[pd.DataFrame, Labels, Context]:
        if not (shots := self._shots()):
            return X, y, context
        rows, weight = take_shots(y, context, shots, self.seed, at_most=self.shots is None)
        return X.iloc[rows], y[rows], replace(context.take(rows), weight=weight)

    def _fit_features(self, X: pd.DataFrame, y: Labels, context: Context) -> None:
        """What must be learnt before the network can be built."""
        self._fit_scaler(X.to_numpy(np.float32), context)

    def _shots(self) -> int | None:
        return self.shots

    @property
    def steps_of_training(self) -> int:
        """How often `fit_stepwise` pauses at most."""
        raise NotImplementedError

    def _train(
        self, network: nn.Module, examples: Examples, context: Context, everything: Context
    ) -> Iterator[tuple[NDArray[np.float32], float]]:
        """Yield flat states and losses. `everything` is the context before shots were taken."""
        raise NotImplementedError

    def _fit_scaler(self, values: NDArray[np.float32], context: Context) -> None:
        self.mean_, self.scale_ = scaler_from(moments(values, context.weight))

    def setting(self, name: str) -> Any:
        """An option's tuned value, or else the given one."""
        return self.tuned_.get(name, getattr(self, name))

    def new_network(self) -> nn.Module:
        from ..networks.small import Pairwise

        features, model = self.mean_.shape[-1], self.setting("model")
        if self.head == "pairwise":
            return Pairwise(build_model(model, features, Pairwise.EMBEDDING), self.classes_)
        return build_model(model, features, self.classes_)

    def inputs(self, network: nn.Module, X: pd.DataFrame, context: Context) -> Tensor:
        """What `network` is given: unscaled for now, and with history if it asks for that."""
        from ..networks.torch_runtime import tensor

        steps = getattr(network, "steps", 1)
        return tensor(context.history(X, steps) if steps > 1 else X.to_numpy(np.float32))

    def members(self) -> list[Any]:
        """The fitted models, each mapping unscaled inputs to logits."""
        from ..networks.scaled import Scaled
        from ..networks.torch_runtime import load_flat_state, repeatable

        means, scales = np.atleast_2d(self.mean_), np.atleast_2d(self.scale_)
        with repeatable(self.seed, self.threads):
            networks = [load_flat_state(self.new_network(), state) for state in self.states_]
        return [Scaled(net, means[n % len(means)], scales[n % len(means)]).eval() for n, net in enumerate(networks)]

    def predict_members(self, X: pd.DataFrame, context: Context) -> Iterator[Probabilities]:
        from ..networks.torch_runtime import probabilities, repeatable

        for member in self.members():
            parts = [slice(first, first + ROWS_AT_ONCE) for first in range(0, len(X), ROWS_AT_ONCE)]
            with repeatable(self.seed, self.threads):
                answers = [probabilities(member, self.inputs(member, X.iloc[p], context.take(p))) for p in parts]
            yield np.concatenate(answers)

    def predict_proba(self, X: pd.DataFrame, context: Context) -> Probabilities:
        return np.divide(sum(self.predict_members(X, context)), len(self.states_), dtype=np.float32)

    def differentiable(self, X: pd.DataFrame, context: Context) -> list[Differentiable]:
        return [member.on(self.inputs(member, X, context)) for member in self.members()]

    def costs(self) -> dict[str, float]:
        return {"model_bytes": self.states_[0].nbytes}

    def findings(self) -> dict[str, Any]:
        return {"loss_curve": self.curve_}


def moments(values: NDArray[np.float32], weight: NDArray[Any]) -> NDArray[np.float64]:
    """Total weight, weighted sums and weighted sums of squares. Those of several clients add up."""
    total = np.zeros((3, values.shape[1]))
    for first in range(0, len(values), ROWS_AT_ONCE):
        part, own = (
            values[first : first + ROWS_AT_ONCE].astype(np.float64),
            weight[first : first + ROWS_AT_ONCE],
        )
        total += [np.full(part.shape[1], own.sum()), own @ part, own @ part**2]
    return total


def scaler_from(summed: NDArray[np.float64]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Mean and standard deviation, with 1 for a constant column."""
    mean, square = summed[1] / summed[0], summed[2] / summed[0]
    variance = square - mean**2
    return mean.astype(np.float32), np.sqrt(np.where(variance > 1e-13 * square, variance, 1)).astype(np.float32)
