"""What the baselines learn, as plain arrays that answer without scikit-learn. Their fields are part of the format."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp

from ..detector import Probabilities, from_margins
from ..trees.walk import Trees, from_logits

Array = NDArray[Any]
ACTIVATIONS = {
    "identity": lambda x: x,
    "logistic": lambda x: expit(x, out=x),
    "tanh": lambda x: np.tanh(x, out=x),
    "relu": lambda x: np.maximum(x, 0, out=x),
}
KERNEL_VALUES_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Constant:
    shares: Array

    def predict_proba(self, X: Any) -> Probabilities:
        return np.tile(self.shares, (len(X), 1))


@dataclass(frozen=True, eq=False)
class Scaled:
    mean: Array
    scale: Array
    predictor: Any

    def __post_init__(self) -> None:
        self.predict_proba(self.mean[None])  # arrays that do not fit together fail now, not at the first prediction

    def predict_proba(self, X: Any) -> Probabilities:
        values = np.asarray(X)
        precision = np.result_type(values, np.float32)
        values = values - self.mean.astype(precision)
        values /= self.scale.astype(precision)
        return self.predictor.predict_proba(values)


@dataclass(frozen=True, eq=False)
class Layers:
    """A multi-layer perceptron. With a single layer it is logistic regression."""

    weights: list[Array]
    biases: list[Array]
    activation: str = "identity"
    one_vs_rest: bool = False

    def predict_proba(self, X: Array) -> Probabilities:
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            X = (ACTIVATIONS[self.activation](X) if layer else X) @ weight
            X += bias
        return expit(X) / expit(X).sum(axis=1, keepdims=True) if self.one_vs_rest else from_logits(X)


@dataclass(frozen=True, eq=False)
class NaiveBayes:
    priors: Array
    means: Array
    variances: Array

    def predict_proba(self, X: Array) -> Probabilities:
        joint = np.array(
            [
                np.log(prior) + (-0.5 * np.log(2 * np.pi * variance).sum() - 0.5 * ((X - mean) ** 2 / variance).sum(1))
                for prior, mean, variance in zip(self.priors, self.means, self.variances, strict=True)
            ]
        )
        return np.exp(joint - logsumexp(joint, axis=0)).T


@dataclass(frozen=True, eq=False)
class SupportVectors:
    """One machine for each pair of classes. Its margin is positive for the first of the two."""

    classes: int
    kernel: str
    gamma: float
    coef0: float
    degree: int
    vectors: Array
    weights: Array
    """A row for each vector, and a column for each pair."""
    biases: Array
    platt: Array | None
    """The slopes and the offsets that turn margins into probabilities, if it was trained with them."""
    by_pair: bool
    """Whether it answers with the pairs' margins, and does not count their votes."""

    def __post_init__(self) -> None:
        if self.biases.shape != (self.classes * (self.classes - 1) // 2,):
            raise ValueError("a support vector machine lacks a margin for some pair of classes")

    def predict_proba(self, X: Array) -> Probabilities:
        blocks = np.array_split(X.astype(float), 1 + len(X) * len(self.vectors) // KERNEL_VALUES_AT_ONCE)
        margins = np.vstack([self._kernel(block) @ self.weights for block in blocks]) + self.biases
        first, second = np.array(list(combinations(range(self.classes), 2))).T
        if self.platt is not None:
            wins = np.zeros((len(X), self.classes, self.classes))
            wins[:, first, second] = expit(-(margins * self.platt[0] + self.platt[1])).clip(1e-7, 1 - 1e-7)
            wins[:, second, first] = 1 - wins[:, first, second]
            return _coupled(wins)
        if self.classes == 2 or self.by_pair:
            return from_margins(-margins[:, 0] if self.classes == 2 else margins)
        is_first, is_second = np.eye(self.classes)[[first, second]]
        votes, lead = (margins >= 0) @ is_first + (margins < 0) @ is_second, margins @ (is_first - is_second)
        return from_margins(votes + lead / (3 * (np.abs(lead) + 1)))  # the lead only breaks ties

    def _kernel(self, X: Array) -> Array:
        products = X @ self.vectors.T
        match self.kernel:
            case "linear":
                return products
            case "poly":
                base = self.gamma * products + self.coef0
                return np.abs(base) ** self.degree * (np.sign(base) if self.degree % 2 else 1)  # pow is slow below 0
            case "sigmoid":
                return np.tanh(self.gamma * products + self.coef0)
            case "rbf":
                return np.exp(self.gamma * (2 * products - (X**2).sum(1)[:, None] - self._squares))
        raise ValueError(f"there is no kernel {self.kernel!r}")

    @cached_property
    def _squares(self) -> Array:
        return (self.vectors**2).sum(1)


def _coupled(wins: Array) -> Probabilities:
    """Probabilities of classes from those of pairs: Wu, Lin and Weng (2004), method 2, stopped where LIBSVM stops."""
    rows, classes = wins.shape[:2]
    Q = -wins * wins.transpose(0, 2, 1) + np.eye(classes) * (wins**2).sum(axis=1)[:, None]
    p = np.full((rows, classes), 1 / classes)

    def excess() -> Array:
        Qp = np.einsum("nij,nj->ni", Q, p)
        return Qp - (p * Qp).sum(axis=1, keepdims=True)

    for _ in range(max(100, classes)):
        unsettled = np.abs(excess()).max(axis=1) >= 0.005 / classes
        if not unsettled.any():
            break
        for one in range(classes):
            p[:, one] -= unsettled * excess()[:, one] / Q[:, one, one]
            p /= p.sum(axis=1, keepdims=True)
    return p


PREDICTORS: dict[str, type] = {
    "constant": Constant,
    "scaled": Scaled,
    "layers": Layers,
    "naive_bayes": NaiveBayes,
    "support_vectors": SupportVectors,
    "trees": Trees,
}
