"""A fitted detector on disk: `model.json`, and `detector.skops`, which holds arrays and class names but no code."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...core import InputError
from ...core.files import has_keys, read_versioned_json, refuse_foreign, write_atomically
from ..catalogue import BUILT_IN
from ..detector import Classifier
from ..preprocessing.preprocessed import Preprocessed
from .card import ModelCard

FORMAT_VERSION = 1
CARD, WEIGHTS = "model.json", "detector.skops"
FILES = (CARD, WEIGHTS)
CARD_KEYS = {"detector", "task", "classes", "features", "trained_on", "sha256"}

# skops leaves trees to its caller, because their indices are followed unchecked. `_check_trees` checks them.
LIBRARY_TYPES = (
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
)


@dataclass(frozen=True)
class Model:
    """A fitted detector, and a card that says what it was trained on."""

    detector: Preprocessed
    card: ModelCard

    def files(self, own_classes: Iterable[type] = ()) -> dict[str, bytes]:
        """The folder's content. What could not be opened again is refused now."""
        import skops.io

        try:
            weights = skops.io.dumps(self.detector, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
        except Exception as error:
            raise InputError(f"{self.card.detector} cannot be saved without pickle: {error}") from None
        if foreign := _foreign_types(weights, own_classes):
            raise InputError(
                f"{self.card.detector} cannot be saved, as it holds {', '.join(foreign)}. "
                "Keep what it learns in NumPy arrays, plain values and scikit-learn estimators"
            )
        described = self.card.model_dump(exclude_none=True)
        card = {"format_version": FORMAT_VERSION, **described, "sha256": hashlib.sha256(weights).hexdigest()}
        return {CARD: json.dumps(card, indent=2).encode(), WEIGHTS: weights}  # the card first: it marks the folder

    @classmethod
    def load(cls, folder: str | Path, own_classes: Iterable[type] = ()) -> Self:
        """A plug-in's class is used only if it is among `own_classes`; nothing is imported for it."""
        import skops.io

        folder, own_classes = Path(folder), list(own_classes)
        card = read_versioned_json(folder / CARD, "model", FORMAT_VERSION)
        if not (files := intact_files(folder)):
            problem = "is truncated or damaged" if (folder / WEIGHTS).exists() else f"has lost its {WEIGHTS}"
            raise InputError(f"the model in {folder} {problem}; repeat the command that made it")
        weights = _with_todays_paths(files[WEIGHTS])
        try:
            described, foreign = ModelCard.model_validate(card), _foreign_types(weights, own_classes)
            detector = None if foreign else skops.io.loads(weights, trusted=_trusted(own_classes))
            _check_trees(detector, len(described.features), set())
        except Exception as error:
            raise InputError(f"the model in {folder} is damaged: {type(error).__name__}: {error}") from None
        if not isinstance(detector, Preprocessed):
            named = ", ".join(name.removeprefix("fanetlab_plugin_") for name in foreign) or "no detector"
            raise InputError(f"the model in {folder} names {named}; if you trust that code, load it with --plugin")
        return cls(detector, described)


def intact_files(folder: Path) -> dict[str, bytes] | None:
    """A saved model's files, unless one is missing or differs from its checksum."""
    if not has_keys(folder / CARD, *CARD_KEYS) or not (folder / WEIGHTS).is_file():
        return None
    files = {name: (folder / name).read_bytes() for name in FILES}
    return files if hashlib.sha256(files[WEIGHTS]).hexdigest() == json.loads(files[CARD])["sha256"] else None


def check_model_folder(folder: Path) -> None:
    """Only a model that `train` saved may be replaced."""
    refuse_foreign(folder, CARD, "model")
    if (folder / CARD).exists() and not has_keys(folder / CARD, "format_version", *CARD_KEYS):
        raise InputError(f"{folder / CARD} is not a fanetlab model's; choose a new or empty folder")
    if has_keys(folder / CARD, "fit"):
        raise InputError(f"the model in {folder} belongs to the results of an experiment; choose another folder")


def write_model(folder: Path, files: Mapping[str, bytes]) -> None:
    check_model_folder(folder)
    for name, content in files.items():
        write_atomically(folder / name, content)


def _with_todays_paths(weights: bytes) -> bytes:
    """A model names its classes by the modules in which they stood when it was saved."""
    moved = {
        "prepared": "preprocessing.preprocessed",
        "neural": "training.neural",
        "federated": "federated.clients",
    } | {name: f"methods.{name}" for name in ("sentinel", "difs", "weighted_vote", "feature_fusion")}
    with zipfile.ZipFile(io.BytesIO(weights)) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
        for name in old.namelist():
            content = old.read(name)
            for before, now in moved.items() if name == "schema.json" else ():
                content = content.replace(f'.detectors.{before}"'.encode(), f'.detectors.{now}"'.encode())
            new.writestr(name, content.replace(b'"Prepared"', b'"Preprocessed"') if name == "schema.json" else content)
    return buffer.getvalue()


def _trusted(own_classes: Iterable[type]) -> list[str]:
    classes = [Preprocessed, Classifier, *(c for c in BUILT_IN.values() if isinstance(c, type)), *own_classes]
    return [*LIBRARY_TYPES, *(f"{cls.__module__}.{cls.__name__}" for cls in classes)]


def _foreign_types(weights: bytes, own_classes: Iterable[type]) -> list[str]:
    import skops.io

    return sorted(set(skops.io.get_untrusted_types(data=weights)) - set(_trusted(own_classes)))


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
