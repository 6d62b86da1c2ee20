"""Opening format 1, a skops archive of the whole detector, which named every class by its module.

Our detectors and the baselines are read from it as plain data, so neither our layout nor scikit-learn's matters.
"""

import io
import json
import re
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator

from ..detector import Detector
from .codec import built_in, learnt, restored
from .format_1_neural import migrate_neural
from .from_sklearn import baseline, baseline_name, baseline_options, predictor
from .names import DETECTORS, NO_PLUGINS, Classes, plugin_class_name
from .skops_archive import unarchived

Node = dict[str, Any]
NEURAL = {
    "Central": "central",
    "Local": "local",
    "Federated": "fl",
    "FewShotFederated": "fsfl",
    "Difs": "difs_cnn",
    "WeightedVote": "wv_cnn",
    "CnnLstm": "cnn_lstm",
}
NAMES = {
    "Prepared": "preprocessed",
    "Classifier": "classifier",
    "Majority": "majority",
    "Sentinel": "sentinel",
} | NEURAL
KEY_TYPES = {"str": str, "str_": str, "int": int, "int32": int, "int64": int, "float": float, "float64": float}


def migrate(content: bytes, classes: Classes, features: int) -> Any:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        reader = _Reader(archive, classes, features)
        return reader.value(reader.root)


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, classes: Classes, features: int) -> None:
        self.archive, self.classes, self.features = archive, classes, features
        self.root: Node = json.loads(archive.read("schema.json"))

    def value(self, node: Node) -> Any:
        return self._data(node, self.value, self._object)

    def record(self, node: Node) -> Any:
        """As `value`, with a bare stand-in for every object."""
        return self._data(node, self.record, self._stand_in)

    def _data(self, node: Node, read: Callable[[Node], Any], otherwise: Callable[[Node], Any]) -> Any:
        match node["__loader__"], node["__class__"]:
            case "JsonNode", _:
                return json.loads(node["content"])
            case "ListNode", "list":
                return [read(item) for item in node["content"]]
            case "TupleNode", "tuple":
                return tuple(read(item) for item in node["content"])
            case "DictNode", ("dict" | "OrderedDict") as kind:
                types = [KEY_TYPES.get(key["__class__"]) for key in node["key_types"]["content"]]
                if all(types):
                    pairs: Any = zip(types, node["content"].items(), strict=True)
                    return (dict if kind == "dict" else OrderedDict)((to(key), read(item)) for to, (key, item) in pairs)
            case "NdArrayNode", kind if node["type"] == "numpy":
                array = np.load(io.BytesIO(self.archive.read(node["file"])), allow_pickle=False)
                return array if kind == "ndarray" else array[()]
        return otherwise(node)

    def _stand_in(self, node: Node) -> Any:
        state = self.record(node["content"]) if node["__loader__"] in ("ObjectNode", "TreeNode") else {}
        kind = type(node["__class__"], (SimpleNamespace,), {"__module__": node["__module__"]})
        return kind(**state) if isinstance(state, dict) else kind()

    def _object(self, node: Node) -> Any:
        module, loader = node["__module__"], node["__loader__"]
        if loader == "ObjectNode" and module.startswith("fanetlab.detectors."):
            return self._detector(NAMES[node["__class__"]], dict(node["content"]["content"]))
        if loader in ("ObjectNode", "TypeNode") and module.partition(".")[0] not in NO_PLUGINS:
            kind = self.classes.find(plugin_class_name(module, node["__class__"]))
            if loader == "TypeNode":
                return kind
            if issubclass(kind, Detector) or not issubclass(kind, BaseEstimator):
                return self._own(kind, self.value(node["content"]))
        return self._through_skops(node)

    def _detector(self, name: str, nodes: dict[str, Node]) -> Detector:
        state: dict[str, Any] = {}
        fitted = "model_" if name == "sentinel" else None
        if name == "classifier" and (which := baseline_name(self.record(nodes["estimator"]))):
            changed = baseline_options(which, self.record(nodes["estimator"]))
            plain = {key: value for key, value in changed.items() if not isinstance(value, SimpleNamespace)}
            state["estimator"], fitted = baseline(which, plain), "estimator_"
        if fitted and fitted in nodes:
            state[fitted] = predictor(self.record(nodes[fitted]))
        state |= {key: self.value(node) for key, node in nodes.items() if key not in state}
        parts = name, *_options_and_attributes(state)
        return built_in(*(migrate_neural(*parts) if name in NEURAL.values() else parts))

    def _own(self, kind: type, state: Any) -> Any:
        """A plug-in's subclass of a neural detector has learnt what its base does."""
        bases = (name for base in kind.__mro__ for name in NEURAL.values() if DETECTORS[name] is base)
        if name := next(bases, None):
            _, options, attributes = migrate_neural(name, *_options_and_attributes(state))
            state = {key: value for key, value in state.items() if key.startswith("_")} | options | attributes
        return restored(kind, state)

    def _through_skops(self, node: Node) -> Any:
        schema = json.dumps(node | {key: self.root[key] for key in ("protocol", "_skops_version")})
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as part:
            part.writestr("schema.json", schema)
            for name in set(re.findall(r'"file": "([^"]+)"', schema)):
                part.writestr(name, self.archive.read(name))
        saved_under = re.search(r'"_sklearn_version": \{[^}]*"content": "\\"([^\\]+)', schema)
        version = saved_under[1] if saved_under else sklearn.__version__
        return unarchived(buffer.getvalue(), version, self.classes.own, self.features)


def _options_and_attributes(state: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    return {key: value for key, value in state.items() if "_" not in (key[0], key[-1])}, learnt(state)
