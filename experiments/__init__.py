"""What the commands do, as functions. Each is imported on first use, which keeps the command line quick."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .diagnostics import check, doctor
    from .engine_comparison import compare_engines
    from .generation import simulate
    from .runner import run
    from .validation import evaluate, predict, train

_HOMES = {
    "check": "diagnostics",
    "compare_engines": "engine_comparison",
    "doctor": "diagnostics",
    "evaluate": "validation",
    "predict": "validation",
    "run": "runner",
    "simulate": "generation",
    "train": "validation",
}
__all__ = ["check", "compare_engines", "doctor", "evaluate", "predict", "run", "simulate", "train"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
