"""A user's own scikit-learn estimators, and whatever else only skops can save. It holds class names but no code."""

import zipfile
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import sklearn

from .names import NO_PLUGINS, Unopenable, needs_plugin

# skops leaves trees to its caller, because their indices are followed unchecked. `_check_trees` checks them.
LIBRARY_TYPES = (
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
)


def archived(value: Any, own_classes: Iterable[type]) -> bytes:
    """What could not be opened again is refused now."""
    import skops.io

    archive = skops.io.dumps(value, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
    if foreign := _foreign_types(archive, _trusted(own_classes)):
        raise TypeError(
            f"it holds {', '.join(foreign)}. Keep what it learns in NumPy arrays, plain values, "
            "torch's tensors and layers, and scikit-learn estimators"
        )
    return archive


def unarchived(archive: bytes, version: str, own_classes: Iterable[type], features: int) -> Any:
    """`version` is that of the scikit-learn that saved it."""
    import skops.io

    trusted = _trusted(own_classes)
    try:
        foreign = _foreign_types(archive, trusted)
        if any(name.partition(".")[0] in NO_PLUGINS for name in foreign):
            raise TypeError(f"it names {', '.join(foreign)}, which may not be loaded")
        value = None if foreign else skops.io.loads(archive, trusted=trusted)
    except Exception as error:
        if version == sklearn.__version__:
            raise
        raise _other_version(version, error) from None
    if foreign:
        raise needs_plugin(*foreign)
    _check_trees(value, features, set())
    if version != sklearn.__version__ and (lack := _lacking_attribute(value)):
        raise _other_version(version, lack)
    return value


def _other_version(version: str, error: Exception) -> Unopenable:
    return Unopenable(
        f"holds an estimator that was saved under scikit-learn {version} and does not open under "
        f"{sklearn.__version__}, which is installed ({error}); install scikit-learn=={version}, or train it again"
    )


def _lacking_attribute(estimator: Any) -> AttributeError | None:
    """Another release's estimator may load, and only in predicting turn out to lack what this release keeps."""
    if not (hasattr(estimator, "predict") and hasattr(estimator, "n_features_in_")):
        return None
    row = np.zeros((1, estimator.n_features_in_))
    names = getattr(estimator, "feature_names_in_", None)
    predict = getattr(estimator, "predict_proba", estimator.predict)
    try:
        predict(row if names is None else pd.DataFrame(row, columns=names))
    except (AttributeError, ValueError, TypeError) as error:
        return error if isinstance(error, AttributeError) else None  # the others may mean that zeros do not suit it
    return None


def _trusted(own_classes: Iterable[type]) -> list[str]:
    return [*LIBRARY_TYPES, *(f"{cls.__module__}.{cls.__name__}" for cls in own_classes)]


def _foreign_types(archive: bytes, trusted: list[str]) -> list[str]:
    import skops.io

    return sorted(set(skops.io.get_untrusted_types(data=archive)) - set(trusted))


def _check_trees(part: Any, features: int, seen: set[int]) -> None:
    """Every branch must lead further into its own tree, by a feature that exists."""
    if id(part) in seen or isinstance(part, type):
        return
    seen.add(id(part))
    if type(part).__name__ == "Tree":
        if not 0 < part.node_count <= part.capacity:
            raise ValueError("a decision tree has no nodes, or claims more than it has")
        _check_branches(part.children_left != -1, part.children_left, part.children_right, part.feature, features)
    elif type(part).__name__ == "TreePredictor":
        nodes = part.nodes
        unusable = np.where(nodes["is_categorical"], -1, nodes["feature_idx"])
        _check_branches(nodes["is_leaf"] == 0, nodes["left"], nodes["right"], unusable, features)
    elif isinstance(part, dict | list | tuple | np.ndarray):
        if not isinstance(part, np.ndarray) or part.dtype == object:
            for child in (
                part.values() if isinstance(part, dict) else part.flat if isinstance(part, np.ndarray) else part
            ):
                _check_trees(child, features, seen)
    elif hasattr(part, "__dict__"):
        _check_trees(vars(part), vars(part).get("n_features_in_", features), seen)


def _check_branches(is_branch: Any, left: Any, right: Any, feature: Any, features: int) -> None:
    own = np.arange(len(left))
    sound = (own < left) & (own < right) & (np.maximum(left, right) < len(left)) & (feature >= 0) & (feature < features)
    if not len(left) or not sound[is_branch].all():
        raise ValueError("a decision tree points outside itself")
