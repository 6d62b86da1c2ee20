"""Detectors that train a torch model. torch is imported only when one is fitted or used."""

import time
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from ...core import InputError, checked_options
from ..adversarial.options import Hardening
from ..context import Context, Rows
from ..detector import Detector, Differentiable, Labels, Probabilities
from ..networks.registry import ModelSpec, build_model, checked_sizes, refuse_unused_sizes, split_spec
from ..options import Positive, Seed, Selector, check_values, refuse_unused
from ..preprocessing.selection import USUAL_SHARE, select_features
from ..sampling import take_shots

if TYPE_CHECKING:
    from torch import Tensor, nn

    from ..adversarial.hardening import Holding, Retraining
    from ..networks.scaled import Scaled
    from ..networks.whole import Ensemble
    from .epochs import Examples

Device = Literal["cpu", "cuda"]
ROWS_AT_ONCE = 65_536
KEY_SELECTOR: Selector = "weighted"
FUSION_STEPS = 6


@dataclass(eq=False, repr=False, kw_only=True)
class Neural(Detector):
    """A model, a scaler, and a way of training that subclasses supply."""

    model: ModelSpec = "cnn"
    """A model's name, or a mapping with `type` and its sizes."""
    head: Literal["plain", "pairwise"] = "plain"
    """`pairwise` classifies by learnt distances between rows."""
    harden: bool | dict[str, Any] = False
    """Then retrain on adversarial changes to the most important features: `true`, or a mapping of `harden`'s keys."""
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
    """Where it trains: `cpu`, or `cuda` for a GPU. It always predicts on the CPU."""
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
        if self.head == "pairwise" and kind == "wv_cnn":
            raise InputError("the members of wv_cnn vote with probabilities, so it cannot have the pairwise head")
        self.hardening()
        refuse_unused(given, "learning_rate", not self.tune, "with `tune`, which chooses it")
        if self.device == "cuda":
            import torch

            if not torch.cuda.is_available():
                raise InputError("device is cuda, but torch finds no GPU here; leave device out to train on the CPU")

    def _check_model(self, kind: str | type, sizes: dict[str, Any]) -> None:
        refuse_unused_sizes(kind, sizes)

    def hardening(self) -> Hardening | None:
        if isinstance(self.harden, dict):
            return Hardening(**checked_options(Hardening, "harden", self.harden))
        return Hardening() if self.harden else None

    def fit(self, X: pd.DataFrame, y: Labels, context: Context) -> Self:
        self.check_options()
        self.tuned_: dict[str, Any] = {}
        if self.tune:
            from .tuning import hyperband

            self.tuned_ = hyperband(self, X, y, context)
        for _ in self.fit_stepwise(X, y, context, int(y.max()) + 1):
            pass
        if options := self.hardening():
            self._harden(options, X, y, context)
        return self

    def _harden(self, options: Hardening, X: pd.DataFrame, y: Labels, everything: Context) -> None:
        from ..adversarial.hardening import Retraining
        from ..networks.torch_runtime import repeatable

        X, y, context = self._training_rows(X, y, everything)
        began, members = time.process_time(), self.members()
        retraining = Retraining(options, X, y, context, self.inputs(members[0], X, context), self.seed)
        with repeatable(self.seed, self.threads):
            holdings, ranking = self._rank(members, retraining)
        self.ranking_, self.ranking_seconds_ = ranking.to_dict("list"), time.process_time() - began
        if options.retrain_for:
            with repeatable(self.seed, self.threads, self.device):
                self._retrain(members, retraining, holdings, everything)

    def _rank(self, members: list[Scaled], retraining: Retraining) -> tuple[list[Holding], pd.DataFrame]:
        """What each holder of rows finds in them, and the ranking of features that is reported."""
        raise NotImplementedError

    def _retrain(
        self, members: list[Scaled], retraining: Retraining, holdings: list[Holding], everything: Context
    ) -> None:
        """Go on training on clean and adversarial rows, and keep the result."""
        raise NotImplementedError

    def attacked_features(self) -> list[str]:
        """Those that it was hardened against, if any."""
        options = self.hardening()
        return self.ranking_["feature"][: options.key_features] if options else []

    def fit_stepwise(self, X: pd.DataFrame, y: Labels, context: Context, classes: int) -> Generator[None]:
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
                self._keep(network, states)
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
        kind, sizes = self._sizes()
        if kind == "cnn_lstm":
            sizes = checked_sizes(kind, sizes)
            selector, keep = sizes.get("selector", KEY_SELECTOR), sizes.get("key_features", USUAL_SHARE)

            def select(rows: Rows) -> Rows:
                return select_features(
                    X.iloc[rows].to_numpy(), y[rows], context.weight[rows], selector, keep, self.seed
                )

            steps = sizes.get("steps", FUSION_STEPS) if context.has_history else 1
            self.shape_: dict[str, Any] = {"key": self._choose_key(select, y, context), "steps": steps}
            self.key_names_ = list(X.columns[np.unique(self.shape_["key"])])

    def _choose_key(self, select: Callable[[Rows], Rows], y: Labels, context: Context) -> list[Any]:
        """The positions of the fusion model's key features. `select` finds the best on some rows."""
        return select(np.arange(len(y))).tolist()

    def _sizes(self) -> tuple[str | type, dict[str, Any]]:
        return split_spec(self.setting("model"))

    def _shape(self, member: int) -> dict[str, Any]:
        return self.shape_

    def _keep(self, network: nn.Module, states: NDArray[np.float32]) -> None:
        """Store each member's flat state under the names that `network` has for its parts."""
        from ..networks.torch_runtime import named_weights

        self.weights_ = [named_weights(network, state) for state in np.atleast_2d(states)]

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

    def new_network(self, member: int = 0) -> nn.Module:
        from ..networks.small import Pairwise

        features, (kind, sizes) = self.mean_.shape[-1], self._sizes()
        if kind == "cnn_lstm":  # what chose the key features gives way to the choice
            layers = {name: size for name, size in sizes.items() if name.lower() not in ("selector", "key_features")}
            kind, sizes = "fusion", layers | self._shape(member)
        model = {"type": kind} | sizes
        if self.head == "pairwise":
            return Pairwise(build_model(model, features, Pairwise.EMBEDDING), self.classes_)
        return build_model(model, features, self.classes_)

    def inputs(self, network: nn.Module, X: pd.DataFrame, context: Context) -> Tensor:
        """What `network` is given: unscaled for now, and with history if it asks for that."""
        from ..networks.torch_runtime import tensor

        steps = getattr(network, "steps", 1)
        return tensor(context.history(X, steps) if steps > 1 else X.to_numpy(np.float32))

    def members(self) -> list[Scaled]:
        """The fitted models, each mapping unscaled inputs to logits."""
        from ..networks.scaled import Scaled
        from ..networks.torch_runtime import load_weights, repeatable, tensor

        means, scales = tensor(np.atleast_2d(self.mean_)), tensor(np.atleast_2d(self.scale_))
        with repeatable(self.seed, self.threads):
            networks = [load_weights(self.new_network(n), own) for n, own in enumerate(self.weights_)]
        return [Scaled(net, means[n % len(means)], scales[n % len(means)]).eval() for n, net in enumerate(networks)]

    def predict_members(self, X: pd.DataFrame, context: Context) -> Iterator[Probabilities]:
        from ..networks.torch_runtime import probabilities, repeatable

        for member in self.members():
            parts = [slice(first, first + ROWS_AT_ONCE) for first in range(0, len(X), ROWS_AT_ONCE)]
            with repeatable(self.seed, self.threads):
                answers = [probabilities(member, self.inputs(member, X.iloc[p], context.take(p))) for p in parts]
            yield np.concatenate(answers)

    def predict_proba(self, X: pd.DataFrame, context: Context) -> Probabilities:
        return np.divide(sum(self.predict_members(X, context)), len(self.weights_), dtype=np.float32)

    def differentiable(self, X: pd.DataFrame, context: Context) -> list[Differentiable]:
        return [member.on(self.inputs(member, X, context)) for member in self.members()]

    def torch_module(self, features: Sequence[str]) -> Ensemble:
        from ..networks.whole import Ensemble

        members = self.members()
        return Ensemble(members, np.full(len(members), 1 / len(members)), range(len(features)))

    def costs(self) -> dict[str, float]:
        ranking = {"ranking_seconds": self.ranking_seconds_} if self.hardening() else {}
        return {"model_bytes": sum(part.nbytes for part in self.weights_[0].values())} | ranking

    def findings(self) -> dict[str, Any]:
        findings: dict[str, Any] = {"loss_curve": self.curve_}
        if self.hardening():
            return findings | {"ranking": self.ranking_, "selected": self.attacked_features()}
        return findings | ({"selected": self.key_names_} if self._sizes()[0] == "cnn_lstm" else {})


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
