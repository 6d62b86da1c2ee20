"""The names by which a saved model refers to classes. None says where a class lives, so code may move."""

import sys
from collections.abc import Iterable
from functools import cache
from typing import Any

from ...core.plugins.loading import FILE_MODULE_PREFIX
from ..catalogue import BUILT_IN
from ..detector import Classifier
from ..one_class import OutlierDetector
from ..preprocessing.preprocessed import Preprocessed

DETECTORS: dict[str, type] = {
    "preprocessed": Preprocessed,
    "classifier": Classifier,
    "outlier_detector": OutlierDetector,
} | {name: kind for name, kind in BUILT_IN.items() if isinstance(kind, type)}
DETECTOR_NAMES = {kind: name for name, kind in DETECTORS.items()}
NO_PLUGINS = {"sklearn", "_loss", "numpy", "scipy", "torch", "fanetlab", *sys.stdlib_module_names}


class Unopenable(Exception):
    """A model that may be sound, but needs something that is not here. The text follows "the model in FOLDER"."""


def needs_plugin(*names: str) -> Unopenable:
    named = ", ".join(name.removeprefix(FILE_MODULE_PREFIX) for name in names)
    return Unopenable(f"names {named}; if you trust that code, load it with --plugin")


def plugin_class_name(module: str, name: str) -> str:
    """Such as `mine.Net`, for a class in the file `mine.py` or anywhere in the package `mine`."""
    return f"{module.removeprefix(FILE_MODULE_PREFIX).partition('.')[0]}.{name}"


class Classes:
    """What a model may name besides our detectors: the given plug-ins' classes, and torch's layers."""

    def __init__(self, own: Iterable[type]) -> None:
        self.own = list(own)

    def name(self, kind: Any) -> str | None:
        module, name = getattr(kind, "__module__", None) or "", getattr(kind, "__name__", "")
        if module.startswith("torch."):
            return next((known for known, part in _torch_parts().items() if part is kind), None)
        if module.startswith(("sklearn.", "fanetlab.")) or not self._called(name := plugin_class_name(module, name)):
            return None
        return name

    def find(self, name: str) -> Any:
        if name.startswith("torch."):
            return _torch_parts()[name]
        if not (found := self._called(name)):
            raise needs_plugin(name)
        return found[-1]

    def _called(self, name: str) -> list[type]:
        found = [kind for kind in self.own if plugin_class_name(kind.__module__, kind.__name__) == name]
        if len({kind.__module__.removeprefix(FILE_MODULE_PREFIX) for kind in found}) > 1:
            raise Unopenable(f"names {name}, and the plug-in has several classes of that name")
        return found


@cache
def _torch_parts() -> dict[str, Any]:
    from torch import nn
    from torch.nn.modules.linear import NonDynamicallyQuantizableLinear

    layers = [kind for kind in vars(nn).values() if isinstance(kind, type) and issubclass(kind, nn.Module)]
    in_transformers = [NonDynamicallyQuantizableLinear, nn.functional.relu, nn.functional.gelu]
    return {f"torch.{part.__name__}": part for part in (*layers, *in_transformers)}
