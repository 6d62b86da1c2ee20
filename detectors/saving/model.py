"""A fitted detector on disk: its card, `model.json`, and `detector.safetensors`, which holds no code."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ...core import InputError
from ...core.files import has_keys, read_versioned_json, refuse_foreign, write_atomically
from ..detector import Detector
from ..preprocessing.preprocessed import Preprocessed
from .card import ModelCard
from .codec import decode, encode
from .format_1 import migrate
from .names import Classes, Unopenable

FORMAT_VERSION = 2
CARD, WEIGHTS, FORMAT_1_WEIGHTS = "model.json", "detector.safetensors", "detector.skops"
FILES = (CARD, WEIGHTS, FORMAT_1_WEIGHTS)
"""What a model of either format may consist of."""
CARD_KEYS = {"detector", "task", "classes", "features", "trained_on", "sha256"}


@dataclass(frozen=True)
class Model:
    """A fitted detector, and a card that says what it was trained on."""

    detector: Preprocessed
    card: ModelCard

    def torch_module(self) -> Any:
        """A neural detector as a plain torch module: from raw rows of `card.features` to probabilities."""
        return self.detector.torch_module()

    def files(self, own_classes: Iterable[type] = ()) -> dict[str, bytes]:
        """The folder's content. What could not be opened again is refused now."""
        try:
            weights = encode(self.detector, Classes(own_classes))
        except Exception as error:
            raise InputError(f"{self.card.detector} cannot be saved: {error}") from None
        described = self.card.model_dump(exclude_none=True)
        card = {"format_version": FORMAT_VERSION, **described, "sha256": hashlib.sha256(weights).hexdigest()}
        return {CARD: json.dumps(card, indent=2).encode(), WEIGHTS: weights}  # the card first: it marks the folder

    @classmethod
    def load(cls, folder: str | Path, own_classes: Iterable[type] = ()) -> Self:
        """A plug-in's class is used only if it is among `own_classes`; nothing is imported for it."""
        folder = Path(folder)
        card = read_versioned_json(folder / CARD, "model", FORMAT_VERSION)
        name = _weights_file(card)
        if not (files := intact_files(folder)):
            problem = "is truncated or damaged" if (folder / name).exists() else f"has lost its {name}"
            raise InputError(f"the model in {folder} {problem}; repeat the command that made it")
        return cls.from_files(files, own_classes, f"the model in {folder}")

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], own_classes: Iterable[type], which: str = "the model") -> Self:
        card = json.loads(files[CARD])
        name = _weights_file(card)
        try:
            described, read = ModelCard.model_validate(card), decode if name == WEIGHTS else migrate
            detector = read(files[name], Classes(own_classes), len(described.features))
            if not (isinstance(detector, Preprocessed) and isinstance(detector.detector_, Detector)):
                raise TypeError("it holds no fitted detector")
        except Unopenable as error:
            raise InputError(f"{which} {error}") from None
        except Exception as error:
            raise InputError(f"{which} is damaged: {type(error).__name__}: {error}") from None
        return cls(detector, described)


def intact_files(folder: Path) -> dict[str, bytes] | None:
    """A saved model's files, unless one is missing or differs from its checksum."""
    if not has_keys(folder / CARD, "format_version", *CARD_KEYS):
        return None
    card = json.loads(text := (folder / CARD).read_bytes())
    if not (path := folder / _weights_file(card)).is_file():
        return None
    weights = path.read_bytes()
    return {CARD: text, path.name: weights} if hashlib.sha256(weights).hexdigest() == card["sha256"] else None


def _weights_file(card: Mapping[str, Any]) -> str:
    return FORMAT_1_WEIGHTS if card["format_version"] == 1 else WEIGHTS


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
    for name in set(FILES) - files.keys():  # of the model that it replaces
        (folder / name).unlink(missing_ok=True)
