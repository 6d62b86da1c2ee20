"""`cnn_lstm`: key features, fused with what a CNN and an LSTM make of the rest."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from ...core import InputError
from ..networks.registry import Mapper, ModelSpec
from ..options import NumberOrShare, Positive
from ..preprocessing.selection import USUAL_SHARE, Selector
from ..training.neural import FUSION_STEPS, KEY_SELECTOR
from .central import Central


@dataclass(eq=False, repr=False, kw_only=True)
class CnnLstm(Central):
    """Key features, fused with what a CNN and an LSTM make of the others' history."""

    model: ModelSpec = "fusion"
    """`fusion`, or a mapping with its `filters`, `units` and `dropout`."""
    selector: Selector = KEY_SELECTOR
    """What chooses the key features."""
    key_features: NumberOrShare = USUAL_SHARE
    """Their number, or below 1 their share."""
    mapper: Mapper = "cnn_lstm"
    """What maps the other features. The last four are the paper's comparisons."""
    steps: Positive = FUSION_STEPS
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

    def _sizes(self) -> tuple[str | type, dict[str, Any]]:
        options = {name: getattr(self, name) for name in ("selector", "key_features", "mapper", "steps")}
        return "cnn_lstm", super()._sizes()[1] | options
