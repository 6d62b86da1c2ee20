"""What the commands do, as functions. Each is imported on first use, which keeps the command line quick."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..collectors.table_import import export, import_table
    from .attack_checker import check_attack
    from .auditing import audit
    from .diagnostics import available, check, doctor
    from .engine_comparison import compare_engines
    from .evasion import evade
    from .freezing import freeze
    from .generation import simulate
    from .reporting import report
    from .runner import run
    from .starter_files import init
    from .validation import evaluate, predict, train

_HOMES = {
    "audit": ".auditing",
    "available": ".diagnostics",
    "check": ".diagnostics",
    "check_attack": ".attack_checker",
    "compare_engines": ".engine_comparison",
    "doctor": ".diagnostics",
    "evade": ".evasion",
    "evaluate": ".validation",
    "export": "..collectors.table_import",
    "freeze": ".freezing",
    "import_table": "..collectors.table_import",
    "init": ".starter_files",
    "predict": ".validation",
    "report": ".reporting",
    "run": ".runner",
    "simulate": ".generation",
    "train": ".validation",
}
__all__ = [
    "audit", "available", "check", "check_attack", "compare_engines", "doctor", "evade", "evaluate", "export",
    "freeze", "import_table", "init", "predict", "report", "run", "simulate", "train",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
