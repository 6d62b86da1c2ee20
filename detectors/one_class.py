"""Detectors that learn what clean rows look like, and the adapter for scikit-learn's outlier detectors."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import Pipeline

from ..core import InputError
from .context import Context
from .detector import Detector, Labels, Probabilities, check_parameters, last_step, refusals_of, seeded
from .options import Positive, Seed, check_values, refuse_unused
from .sampling import spread
from .training.neural import moments, scaler_from

HELD_OUT_SHARE = 0.2
MOST_HELD_OUT_ROWS = 50_000


@dataclass(eq=False, repr=False, kw_only=True)
class OneClass(Detector):
    """Turns a subclass's outlier score into an answer that keeps its order, however far out a row lies."""

    clean_only: ClassVar[bool] = True

    quantile: Annotated[float, Field(gt=0, le=1)] = 0.95
    """The share of clean rows that raise no alarm, among a fifth of the training topologies that is held out."""
    seed: Seed = 0

    def check_options(self, given: Collection[str] = ()) -> None:
        check_values(self)

    def fit_clean(self, X: pd.DataFrame, context: Context) -> None:
        raise NotImplementedError

    def outlier_score(self, X: pd.DataFrame, context: Context) -> NDArray[Any]:
        """Higher for rows that are less like the clean ones."""
        raise NotImplementedError

    def fit(self, X: pd.DataFrame, y: Labels, context: Context) -> Self:
        self.check_options()
        # A model finds the rows that it was fitted on more normal than any others, so those cannot set the threshold.
        training, held = context.hold_out(HELD_OUT_SHARE, self.seed)
        if not len(training):
            raise InputError("the training side has only one benign row")
        self.mean_, self.scale_ = scaler_from(moments(X.to_numpy(np.float32)[training], context.weight[training]))
        self.fit_clean(X.iloc[training], context.take(training))
        taken, weight = spread(context.weight[held], MOST_HELD_OUT_ROWS, np.random.default_rng(self.seed))
        scores = self.outlier_score(X.iloc[held[taken]], context.take(held[taken]))
        low, threshold, high = np.quantile(scores, [0.25, self.quantile, 0.75], weights=weight, method="inverted_cdf")
        self.threshold_, self.spread_ = float(threshold), float(high - low) or 1.0
        return self

    def scaled(self, X: pd.DataFrame) -> NDArray[np.float32]:
        """With the clean rows' mean at 0 and their standard deviation at 1."""
        return (X.to_numpy(np.float32) - self.mean_) / self.scale_

    def predict_proba(self, X: pd.DataFrame, context: Context) -> Probabilities:
        # A logistic curve would round to 1 just where a threshold for rare false alarms has to lie.
        excess = np.arcsinh((self.outlier_score(X, context).astype(float) - self.threshold_) / self.spread_)
        belief = 0.5 + 0.5 * excess / (1 + np.abs(excess))
        return np.column_stack([1 - belief, belief])


@dataclass(eq=False, repr=False)
class OutlierDetector(OneClass):
    """Any scikit-learn outlier detector, on scaled rows. A pipeline gets them as they are."""

    estimator: Any
    fit_rows: Positive = 10_000
    """The most rows that it is fitted on, as the cost of some grows with their square."""

    def check_options(self, given: Collection[str] = ()) -> None:
        check_values(self)
        check_parameters(self.estimator)
        refuse_unused(given, "contamination", False, "here, as `quantile` sets the threshold")
        refuse_unused(given, "novelty", getattr(last_step(self.estimator), "novelty", True), "here, as it is always on")

    def fit_clean(self, X: pd.DataFrame, context: Context) -> None:
        self.estimator_ = seeded(self.estimator, self.seed)
        if isinstance(last := last_step(self.estimator_), LocalOutlierFactor):
            last.set_params(novelty=True, algorithm="brute")  # the same neighbours, and a search tree cannot be saved
        rows = spread(context.weight, self.fit_rows, np.random.default_rng(self.seed))[0]
        with refusals_of(self.estimator):
            self.estimator_.fit(self._inputs(X.iloc[rows]))

    def outlier_score(self, X: pd.DataFrame, context: Context) -> NDArray[Any]:
        normality = getattr(self.estimator_, "score_samples", None) or self.estimator_.decision_function
        with refusals_of(self.estimator):
            return -normality(self._inputs(X))

    def _inputs(self, X: pd.DataFrame) -> Any:
        return X if isinstance(self.estimator, Pipeline) else self.scaled(X).astype(float)
