"""What stands in front of every detector: the choice of columns, and the numbering of classes."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..collectors import InputError
from .context import Context
from .detector import Detector, Labels, Probabilities


@dataclass(eq=False, repr=False)
class Prepared(Detector):
    """Learns from the training rows alone, and refuses answers that are not probabilities."""

    detector: Detector
    classes: int = 2

    def fit(self, X: pd.DataFrame, y: Labels, context: Context) -> Self:
        self.present_, numbered = np.unique(y, return_inverse=True)
        self.columns_ = list(X.columns)
        fresh: Any = clone(self.detector)
        fresh.fit(self.transform(X), numbered, context)
        self.detector_: Detector = fresh
        return self

    def with_classes(self, classes: int) -> Self:
        """The same fitted detector, answering with columns for further classes."""
        widened = copy.copy(self)
        widened.classes = classes
        return widened

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        return X if list(X.columns) == self.columns_ else X.loc[:, self.columns_]

    def predict_proba(self, X: pd.DataFrame, context: Context) -> Probabilities:
        return self._with_all_classes(self.detector_.predict_proba(self.transform(X), context), len(X))

    def predict_members(self, X: pd.DataFrame, context: Context) -> Iterator[Probabilities]:
        for answer in self.detector_.predict_members(self.transform(X), context):
            yield self._with_all_classes(answer, len(X))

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
        return self.detector_.findings()
