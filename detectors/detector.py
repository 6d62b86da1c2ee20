"""The detector interface, and the adapter for scikit-learn's classifiers."""

import io
import pickle
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FunctionType
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, OutlierMixin, clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ..collectors.measuring.reports import Columns
from ..core import InputError
from .context import Context, Rows
from .sampling import even_out, resample

Labels = NDArray[Any]
"""Class numbers from 0, with none skipped. 0 is the benign class."""
Probabilities = NDArray[Any]
"""One row per row of X, one column per class."""
Differentiable = Callable[[Any, Any], Any]
"""Takes a tensor of feature values, and one that says for which rows of X they stand in. Returns logits."""
Follower = Callable[[Columns, Columns], tuple[NDArray[Any], NDArray[Any] | None]]
"""Takes the columns of one window's `windows` and `links`. Returns each row's belief in an attack, and perhaps the
suspicion of every node of the swarm."""


class _WithoutCode(pickle.Pickler):
    """Only for measuring. A user's class may have no name by which pickle could find it."""

    def persistent_id(self, obj: object) -> int | None:
        return 0 if isinstance(obj, type | FunctionType) else None


class Detector(BaseEstimator):
    """scikit-learn's conventions, with a context.

    `__init__` only stores its options. All learning, scaling included, happens in `fit`, and what was
    learnt goes into attributes that end in `_`. An option called `seed` is set by the experiment.
    """

    whole_swarms: ClassVar[bool] = False
    """Whether `fit` gets every node of each training window, attackers and ground station included."""

    clean_only: ClassVar[bool] = False
    """Whether `fit` gets only the rows of clean runs, or a table's benign rows. It still answers with two columns."""

    def wants_whole_swarms(self, task: str) -> bool:
        return self.whole_swarms

    def check_task(self, task: str) -> None:
        """Raise `InputError` if it cannot do this task."""
        if self.clean_only and task == "classify":
            raise InputError(
                "a detector that learns from clean rows only cannot tell attacks apart; use the task `detect`"
            )

    def check_options(self, given: Collection[str] = ()) -> None:
        """Raise `InputError` if the options cannot work together, or if one that the user has `given` has no effect."""

    def fit(self, X: pd.DataFrame, y: Labels, context: Context) -> Self:
        raise NotImplementedError

    def predict_proba(self, X: pd.DataFrame, context: Context) -> Probabilities:
        raise NotImplementedError

    def predict_members(self, X: pd.DataFrame, context: Context) -> Iterator[Probabilities]:
        """The answers of each model that is scored on its own. Only `local` has more than one."""
        yield self.predict_proba(X, context)

    def suspicion(self, X: pd.DataFrame, context: Context) -> NDArray[Any] | None:
        """Per row, the belief from 0 to 1 that its own node is attacking, judged by the others' reports."""
        return None

    def reasons(self, X: pd.DataFrame, context: Context, rows: Rows) -> list[str]:
        """Why it suspects the nodes at these positions of X: a line for each, which may be empty."""
        return [""] * len(rows)

    def follower(self, nodes: int) -> Follower | None:
        """For speed in flight: something that gives the same answers window by window, and remembers the past."""
        return None

    def differentiable(self, X: pd.DataFrame, context: Context) -> list[Differentiable]:
        """Each member as a torch function of these rows, if it is one. Others are attacked by transfer."""
        return []

    def costs(self) -> dict[str, float]:
        """Figures for `results.csv`, once fitted."""
        _WithoutCode(pickled := io.BytesIO()).dump(self)
        return {"model_bytes": pickled.tell()}

    def findings(self) -> dict[str, Any]:
        """Plain lists and numbers for the report, once fitted."""
        return {}


class Majority(Detector):
    """Always names the weightiest class, the benign one on a tie: the score of knowing nothing."""

    def fit(self, X: pd.DataFrame, y: Labels, context: Context) -> Self:
        shares = np.bincount(y, context.weight) / context.weight.sum()
        self.answer_ = np.eye(len(shares), dtype=np.float32)[np.argmax(shares.round(6))]
        return self

    def predict_proba(self, X: pd.DataFrame, context: Context) -> Probabilities:
        return np.tile(self.answer_, (len(X), 1))


def last_step(estimator: Any) -> Any:
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def is_sklearn_classifier(estimator: Any) -> bool:
    last = last_step(estimator)
    return isinstance(last, BaseEstimator) and (isinstance(last, ClassifierMixin) or is_classifier(last))


def is_sklearn_outlier_detector(estimator: Any) -> bool:
    last = last_step(estimator)
    return isinstance(last, BaseEstimator) and isinstance(last, OutlierMixin)


def check_classifier(estimator: Any) -> None:
    """Others have a `predict` too, but its numbers are no classes."""
    if not is_sklearn_classifier(estimator):
        raise InputError(
            f"{type(last_step(estimator)).__name__} is not a classifier. Regressors and clusterers do not answer with "
            "classes; wrap one in a Detector. An estimator of your own derives from ClassifierMixin or OutlierMixin"
        )


@contextmanager
def refusals_of(estimator: Any) -> Iterator[None]:
    """scikit-learn raises these for parameters that do not suit each other or the rows."""
    try:
        yield
    except (ValueError, NotImplementedError) as error:
        raise InputError(f"{type(last_step(estimator)).__name__}: {error}") from error


def check_parameters(estimator: Any) -> None:
    """scikit-learn's own check, which it otherwise leaves until `fit`."""
    with refusals_of(estimator):
        for part in (estimator, *estimator.get_params().values()):
            if isinstance(part, BaseEstimator) and hasattr(part, "_parameter_constraints"):
                part._validate_params()


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy, with this seed wherever it had none."""
    copy: Any = clone(estimator)
    unseeded = [key for key, value in copy.get_params().items() if key.endswith("random_state") and value is None]
    return copy.set_params(**dict.fromkeys(unseeded, seed))


@dataclass(eq=False, repr=False)
class Classifier(Detector):
    """Any scikit-learn classifier or pipeline as a detector."""

    estimator: Any
    seed: int = 0

    def check_options(self, given: Collection[str] = ()) -> None:
        check_classifier(self.estimator)
        if any(
            key.endswith("decision_function_shape") and v == "ovo" for key, v in self.estimator.get_params().items()
        ):
            raise InputError("decision_function_shape must be ovr, as ovo scores pairs of classes and not classes")
        check_parameters(self.estimator)

    def fit(self, X: pd.DataFrame, y: Labels, context: Context) -> Self:
        self.check_options()
        with refusals_of(self.estimator):
            return self._fit(X, y, context)

    def _fit(self, X: pd.DataFrame, y: Labels, context: Context) -> Self:
        estimator = seeded(self.estimator, self.seed)
        self.estimator_: Any = estimator
        last, prefix = estimator, ""
        while isinstance(last, Pipeline):
            last, prefix = last[-1], f"{prefix}{last.steps[-1][0]}__"
        # Weights alone would not do: a fully grown tree takes them, yet sides with the class that has more rows.
        kept, weight = even_out(y, context.weight, self.seed)
        X, y, weight = X.iloc[kept], y[kept], weight / weight.mean()
        if (X.min() == X.max()).all():  # nothing to learn, and some would divide by zero
            self.estimator_ = cast(Any, DummyClassifier().fit(X, y, weight))
        elif np.allclose(weight, 1):
            estimator.fit(X, y)
        elif has_fit_parameter(last, "sample_weight"):
            estimator.fit(X, y, **{f"{prefix}sample_weight": weight})
        else:
            drawn = resample(weight, len(y), np.random.default_rng(self.seed))
            rows = np.append(drawn, np.unique(y, return_index=True)[1])  # no class may go missing
            estimator.fit(X.iloc[rows], y[rows])
        return self

    def predict_proba(self, X: pd.DataFrame, context: Context) -> Probabilities:
        with refusals_of(self.estimator):
            return probabilities(self.estimator_, X)


def probabilities(estimator: Any, X: Any) -> Probabilities:
    if hasattr(estimator, "predict_proba"):
        answer = estimator.predict_proba(X)
        return answer / answer.sum(axis=1, keepdims=True)  # naive Bayes rounds badly in single precision
    if hasattr(estimator, "decision_function"):
        return from_margins(estimator.decision_function(X))
    return np.eye(len(estimator.classes_))[estimator.predict(X)]


def from_margins(margin: NDArray[Any]) -> Probabilities:
    """Not calibrated, but it keeps the classifier's own verdicts and their order."""
    return softmax(np.column_stack([np.zeros(len(margin)), margin]) if margin.ndim == 1 else margin, axis=1)
