"""What stands in front of every detector: filling gaps, encoding text, selecting features, numbering classes."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from ...core import InputError
from ..context import Context, Rows
from ..detector import Detector, Differentiable, Follower, Labels, Probabilities, last_step
from ..threads import one_thread
from .selection import USUAL_SHARE, Selector, select_features

if TYPE_CHECKING:
    from torch import nn

    from ..networks.whole import Ensemble

MOST_TEXTS = 100


@runtime_checkable
class HasTorchModule(Protocol):
    def torch_module(self, features: Sequence[str]) -> Ensemble: ...


@dataclass(eq=False, repr=False)
class Preprocessed(Detector):
    """Learns from the training rows alone, and refuses answers that are not probabilities."""

    detector: Detector
    classes: int = 2
    select: Selector | None = None
    keep: float = USUAL_SHARE
    seed: int = 0

    def wants_whole_swarms(self, task: str) -> bool:
        return self.detector.wants_whole_swarms(task)

    @one_thread()
    def fit(
        self, X: pd.DataFrame, y: Labels, context: Context, texts: dict[str, dict[float, str]] | None = None
    ) -> Self:
        """`texts` gives the meaning of the codes in each text column."""
        self.present_, numbered = np.unique(y, return_inverse=True)
        if self.detector.clean_only:
            if self.select:
                raise InputError("`select` compares classes, and this detector is given clean rows only; leave it out")
            self.present_ = np.arange(2)
        self.columns_ = list(X.columns)
        self.indicators_ = {
            name: {
                f"{name}={meanings[code]}": float(code) for code in sorted(X[name].value_counts().index[:MOST_TEXTS])
            }
            for name, meanings in (texts or {}).items()
        }
        sample = X.iloc[:: max(1, len(X) // 100_000)].drop(columns=list(self.indicators_))
        self.medians_ = {str(name): float(median) for name, median in sample.median().fillna(0).items()}
        encoded = self.encode(X)
        self.selected_ = list(encoded.columns)
        if self.select:
            best = select_features(encoded.to_numpy(), numbered, context.weight, self.select, self.keep, self.seed)
            self.selected_ = list(encoded.columns[best])
        fresh: Any = clone(self.detector)
        fresh.fit(self._selection(encoded), numbered, context)
        self.detector_: Detector = fresh
        return self

    def encode(self, X: pd.DataFrame) -> pd.DataFrame:
        """Gaps take the training median, and each of the commonest training texts gets a column of 0 and 1."""
        names = list(self.medians_)
        if list(X.columns) == names and not np.isnan(X.to_numpy()).any():
            return X
        indicators = [(name, label, code) for name, of in self.indicators_.items() for label, code in of.items()]
        encoded = np.empty((len(X), len(names) + len(indicators)), np.float32, "F")
        for position, name in enumerate(names):
            encoded[:, position] = X[name].fillna(self.medians_[name])
        for position, (name, _, code) in enumerate(indicators, len(names)):
            encoded[:, position] = X[name] == code
        return pd.DataFrame(encoded, columns=names + [label for _, label, _ in indicators], copy=False)

    def _selection(self, encoded: pd.DataFrame) -> pd.DataFrame:
        return encoded if list(encoded.columns) == self.selected_ else encoded.loc[:, self.selected_]

    def with_classes(self, classes: int) -> Self:
        """The same fitted detector, answering with columns for further classes."""
        widened = copy.copy(self)
        widened.classes = classes
        return widened

    @one_thread()
    def predict_proba(self, X: pd.DataFrame, context: Context) -> Probabilities:
        return self._with_all_classes(self.detector_.predict_proba(self._selection(self.encode(X)), context), len(X))

    def predict_members(self, X: pd.DataFrame, context: Context) -> Iterator[Probabilities]:
        return self.predict_encoded(self.encode(X), context)

    def predict_encoded(self, encoded: pd.DataFrame, context: Context) -> Iterator[Probabilities]:
        with one_thread():
            answers = iter(self.detector_.predict_members(self._selection(encoded), context))
        while True:
            with one_thread():  # left before each yield, as the caller's code runs then
                try:
                    answer = self._with_all_classes(next(answers), len(encoded))
                except StopIteration:
                    return
            yield answer

    @one_thread()
    def suspicion(self, X: pd.DataFrame, context: Context) -> NDArray[Any] | None:
        if (answer := self.detector_.suspicion(self._selection(self.encode(X)), context)) is None:
            return None
        answer = np.asarray(answer)
        if answer.shape != (len(X),) or answer.dtype.kind not in "biuf" or not ((answer >= 0) & (answer <= 1)).all():
            raise InputError(f"{type(self.detector).__name__}.suspicion must give a number from 0 to 1 for each row")
        return answer.astype(float)

    @one_thread()
    def reasons(self, X: pd.DataFrame, context: Context, rows: Rows) -> list[str]:
        answer = self.detector_.reasons(self._selection(self.encode(X)), context, rows)
        lines = np.asarray(answer, object)
        if lines.shape != (len(rows),) or not all(isinstance(line, str) and "\n" not in line for line in lines):
            raise InputError(f"{type(self.detector).__name__}.reasons must give one line of text for each of `rows`")
        return lines.tolist()

    def follower(self, nodes: int) -> Follower | None:
        if not (follow := self.detector_.follower(nodes)):
            return None
        names = ("node", "time", *self.selected_)
        return lambda windows, links: follow({name: windows[name] for name in names}, links)

    def differentiable(self, X: pd.DataFrame, context: Context) -> list[Differentiable]:
        """For encoded rows."""
        positions = [list(X.columns).index(name) for name in self.selected_]
        members = self.detector_.differentiable(self._selection(X), context)
        return [lambda values, rows, member=member: member(values[:, positions], rows) for member in members]

    def torch_module(self) -> nn.Module:
        """A new module in evaluation mode that takes raw rows, and returns the probabilities of `predict_proba`."""
        if not isinstance(self.detector_, HasTorchModule):
            name = type(last_step(getattr(self.detector_, "estimator", self.detector_))).__name__
            raise InputError(f"{name} is not a neural detector, so it has no torch module; use `predict`")
        import torch

        from ..networks.whole import WholeDetector

        texts = {label: (name, code) for name, of in self.indicators_.items() for label, code in of.items()}
        origins = [texts.get(name, (name, -1.0)) for name in self.selected_]
        return WholeDetector(
            self.detector_.torch_module(self.selected_),
            sources=[self.columns_.index(name) for name, _ in origins],
            medians=[self.medians_.get(name, 0.0) for name, _ in origins],
            codes=[code for _, code in origins],
            classes=torch.eye(self.classes)[self.present_.tolist()],
        ).eval()

    def _with_all_classes(self, answer: Probabilities, rows: int) -> Probabilities:
        answer, name = np.asarray(answer), type(self.detector).__name__
        if answer.shape != (rows, len(self.present_)):
            raise InputError(
                f"{name}.predict_proba returned the shape {answer.shape}, not {(rows, len(self.present_))}: "
                "a row for each row of X and a column for each class"
            )
        if not (answer.min() >= 0 and np.abs(answer @ np.ones(answer.shape[1]) - 1).max() < 1e-3):
            raise InputError(f"{name}.predict_proba returned NaN, negative values, or rows that do not sum to 1")
        if len(self.present_) == self.classes:
            return answer
        whole = np.zeros((rows, self.classes), answer.dtype)
        whole[:, self.present_] = answer
        return whole

    def costs(self) -> dict[str, float]:
        return self.detector_.costs()

    def findings(self) -> dict[str, Any]:
        return self.detector_.findings() | ({"selected": self.selected_} if self.select else {})
