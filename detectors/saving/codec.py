"""Format 2: a detector as a tree of JSON values and named arrays, in one safetensors file.

In the tree, every JSON object is one of the forms that `_Reader.read` lists. The tree is the file's metadata.
"""

import json
import sys
from collections import OrderedDict
from dataclasses import dataclass, field, fields
from enum import Enum
from typing import Any

import numpy as np
import safetensors.numpy
import sklearn
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from ..detector import Detector
from ..federated.options import in_words
from .from_sklearn import baseline, baseline_name, baseline_options, verified_predictor
from .names import DETECTOR_NAMES, DETECTORS, Classes
from .predictors import PREDICTORS
from .skops_archive import archived, unarchived

PREDICTOR_NAMES = {kind: name for name, kind in PREDICTORS.items()}
LEFT_TO_SKOPS = (BaseEstimator, Enum, tuple, list, dict, set)
"""A plug-in's subclasses of these are more than their attributes."""


def encode(detector: Detector, classes: Classes) -> bytes:
    writer = _Writer(classes)
    tree = writer.write(detector, "detector")
    return safetensors.numpy.save(writer.arrays, {"detector": json.dumps(tree)})


def decode(content: bytes, classes: Classes, features: int) -> Any:
    arrays = safetensors.numpy.load(content)
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return _Reader(classes, arrays, features).read(json.loads(header["__metadata__"]["detector"]))


def built_in(name: str, options: dict[str, Any], attributes: dict[str, Any]) -> Detector:
    detector = DETECTORS[name](**options)
    vars(detector).update(learnt(attributes))
    return detector


def learnt(state: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in state.items() if name.endswith("_") and not name.startswith("_")}


def restored(kind: Any, state: Any) -> Any:
    """An instance of a plug-in's class, or a torch layer."""
    instance = kind.__new__(kind)
    if hasattr(instance, "__setstate__") and state is not None:
        instance.__setstate__(state)
    else:
        vars(instance).update(state or {})
    return instance


def _as_predictor(fitted: Any) -> Any:
    return verified_predictor(fitted) if isinstance(fitted, BaseEstimator) else fitted


@dataclass
class _Writer:
    classes: Classes
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)

    def write(self, value: Any, path: str) -> Any:
        """`path` names the arrays in `value`."""
        kind, torch = type(value), sys.modules.get("torch")  # whoever holds a tensor has imported it
        if value is None or kind in (bool, int, float, str):
            return value
        if kind in (list, tuple, set):
            items = [self.write(item, f"{path}.{position}") for position, item in enumerate(value)]
            return items if kind is list else {kind.__name__: items}
        if kind is dict and all(type(key) is str for key in value):
            return {"dict": self._named(value, path)}
        if kind in (dict, OrderedDict):
            pairs = [[self.write(key, path), self.write(item, f"{path}.{key}")] for key, item in value.items()]
            return {"pairs": pairs, "ordered": kind is OrderedDict}
        if kind is np.ndarray and value.dtype.kind in "biuf":
            return {"array": self._keep(value, path), "order": "F" if value.flags.fnc else "C"}
        if isinstance(value, np.bool_ | np.integer | np.floating):
            return {"scalar": self._keep(value, path)}
        if torch and kind in (torch.Tensor, torch.nn.Parameter):
            plain, dtype = value.detach().cpu(), str(value.dtype).removeprefix("torch.")
            name = self._keep((plain.float() if dtype == "bfloat16" else plain).numpy(), path)
            return {"tensor": name, "dtype": dtype, "parameter": kind is not torch.Tensor, "grad": value.requires_grad}
        if kind in DETECTOR_NAMES:
            return self._detector(value, path)
        if kind in PREDICTOR_NAMES:
            parts = {part.name: getattr(value, part.name) for part in fields(value)}
            return {"predictor": PREDICTOR_NAMES[kind], "fields": self._named(parts, path)}
        if callable(value) and (name := self.classes.name(value)):
            return {"class": name}
        if (isinstance(value, Detector) or not isinstance(value, LEFT_TO_SKOPS)) and (name := self.classes.name(kind)):
            return {"instance": name, "state": self.write(value.__getstate__(), path)}
        if torch and isinstance(value, torch.nn.Module):
            raise TypeError(f"it holds a {kind.__name__}, which is neither among torch.nn's layers nor a plug-in's")
        archive = np.frombuffer(archived(value, self.classes.own), np.uint8)
        return {"skops": self._keep(archive, path), "scikit-learn": sklearn.__version__}

    def _detector(self, detector: Any, path: str) -> dict[str, Any]:
        name, options, attributes = DETECTOR_NAMES[type(detector)], detector.get_params(False), learnt(vars(detector))
        written, fitted = {}, "model_" if name == "sentinel" else None
        if name == "classifier" and (which := baseline_name(detector.estimator)):
            changed = baseline_options(which, options.pop("estimator"))
            written, fitted = {"estimator": {"baseline": which, "options": self._named(changed, path)}}, "estimator_"
        if "strategy" in options:
            options["strategy"] = in_words(options["strategy"])
        if fitted and fitted in attributes:
            attributes[fitted] = _as_predictor(attributes[fitted])
        written |= self._named(options, path)
        return {"detector": name, "options": written, "attributes": self._named(attributes, path)}

    def _named(self, values: dict[str, Any], path: str) -> dict[str, Any]:
        return {name: self.write(value, f"{path}.{name}") for name, value in values.items()}

    def _keep(self, array: Any, name: str) -> str:
        while name in self.arrays:
            name += "'"
        self.arrays[name] = np.asarray(array, order="C")
        return name


@dataclass
class _Reader:
    classes: Classes
    arrays: dict[str, NDArray[Any]]
    features: int

    def read(self, node: Any) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return [self.read(item) for item in node]
            case {"tuple": items}:
                return tuple(self.read(items))
            case {"set": items}:
                return set(self.read(items))
            case {"dict": values}:
                return self._named(values)
            case {"pairs": pairs, "ordered": ordered}:
                return (OrderedDict if ordered else dict)(self.read(pairs))
            case {"array": name, "order": order}:
                return self.arrays.pop(name).copy(order)
            case {"scalar": name}:
                return self.arrays.pop(name)[()]
            case {"tensor": name, "dtype": dtype, "parameter": parameter, "grad": grad}:
                import torch

                tensor = torch.tensor(self.arrays.pop(name), dtype=vars(torch)[dtype], requires_grad=grad)
                return torch.nn.Parameter(tensor, grad) if parameter else tensor
            case {"detector": name, "options": options, "attributes": attributes}:
                return built_in(name, self._named(options), self._named(attributes))
            case {"baseline": name, "options": options}:
                return baseline(name, self._named(options))
            case {"predictor": name, "fields": parts}:
                return PREDICTORS[name](**self._named(parts))
            case {"class": name}:
                return self.classes.find(name)
            case {"instance": name, "state": state}:
                return restored(self.classes.find(name), self.read(state))
            case {"skops": name, "scikit-learn": version}:
                return unarchived(self.arrays.pop(name).tobytes(), version, self.classes.own, self.features)
        raise ValueError(f"it holds an unknown kind of value, with the keys {list(node)}")

    def _named(self, nodes: dict[str, Any]) -> dict[str, Any]:
        return {name: self.read(node) for name, node in nodes.items()}
