"""What the commands do, as functions. Each is imported on first use, which keeps the command line quick."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..collectors.dataset.export import export
    from ..collectors.importing.table_import import import_table
    from .diagnostics import available, check, doctor
    from .jobs.generation import simulate
    from .pipeline.freezing import freeze
    from .pipeline.given_predictions import score
    from .pipeline.validation import evaluate, predict, train
    from .reporting.report import report
    from .runner import run
    from .starter_files import init
    from .studies.attack_checker import check_attack
    from .studies.audit.findings import audit
    from .studies.collector_checker import check_collector
    from .studies.engine_comparison import compare_engines
    from .studies.evasion import evade

_HOMES = {
    "audit": ".studies.audit.findings",
    "available": ".diagnostics",
    "check": ".diagnostics",
    "check_attack": ".studies.attack_checker",
    "check_collector": ".studies.collector_checker",
    "compare_engines": ".studies.engine_comparison",
    "doctor": ".diagnostics",
    "evade": ".studies.evasion",
    "evaluate": ".pipeline.validation",
    "export": "..collectors.dataset.export",
    "freeze": ".pipeline.freezing",
    "import_table": "..collectors.importing.table_import",
    "init": ".starter_files",
    "predict": ".pipeline.validation",
    "report": ".reporting.report",
    "run": ".runner",
    "score": ".pipeline.given_predictions",
    "simulate": ".jobs.generation",
    "train": ".pipeline.validation",
}
__all__ = [
    "audit", "available", "check", "check_attack", "check_collector", "compare_engines", "doctor", "evade",
    "evaluate", "export", "freeze", "import_table", "init", "predict", "report", "run", "score", "simulate", "train",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
