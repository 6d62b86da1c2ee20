"""`cnn_lstm`: key features, fused with what a CNN and an LSTM make of the rest."""

from dataclasses import dataclass
from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from ...core import InputError
from ..context import Context
from ..detector import Labels
from ..networks.registry import Mapper, ModelSpec, split_spec
from ..options import NumberOrShare, Positive
from ..preprocessing.selection import USUAL_SHARE, Selector, select_features
from .central import Central


@dataclass(eq=False, repr=False, kw_only=True)
class CnnLstm(Central):
    """Key features, fused with what a CNN and an LSTM make of the others' history."""

    model: ModelSpec = "fusion"
    """`fusion`, or a mapping with its `filters`, `units` and `dropout`."""
    selector: Selector = "weighted"
    """What chooses the key features."""
    key_features: NumberOrShare = USUAL_SHARE
    """Their number, or below 1 their share."""
    mapper: Mapper = "cnn_lstm"
    """What maps the other features. The last four are the paper's comparisons."""
    steps: Positive = 6
    """Windows in a sequence. A table's rows are sequences of one."""
    batch_size: Positive = 256
    """Rows per step."""
    learning_rate: Annotated[float, Field(gt=0)] = 0.001
    """Adam's."""

    def _check_model(self, kind: str | type, sizes: dict[str, Any]) -> None:
        if kind != "fusion":
            raise InputError(f"its model is always fusion; train {getattr(kind, '__name__', kind)} with `central`")
        for size, option in {"key": "key_features", "mapper": "mapper", "steps": "steps"}.items():
            if size in sizes:
                raise InputError(f"model: {size} is set by the option {option}, beside `model`")
        super()._check_model(kind, sizes | {"mapper": self.mapper})

    def _fit_features(self, X: pd.DataFrame, y: Labels, context: Context) -> None:
        key = select_features(X.to_numpy(), y, context.weight, self.selector, self.key_features, self.seed)
        self.key_names_ = list(X.columns[key])
        self.shape_ = {"key": key.tolist(), "mapper": self.mapper, "steps": self.steps if context.has_history else 1}
        super()._fit_features(X, y, context)

    def setting(self, name: str) -> Any:
        if name != "model":
            return super().setting(name)
        return {"type": "fusion"} | split_spec(super().setting(name))[1] | self.shape_

    def findings(self) -> dict[str, Any]:
        return super().findings() | {"selected": self.key_names_}
