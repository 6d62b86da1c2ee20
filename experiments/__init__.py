"""What the commands do, as functions. Each is imported on first use, which keeps the command line quick."""

lazy from ..collectors.dataset.export import export
lazy from ..collectors.importing.table_import import import_table
lazy from ..sim.ns3.installer import install_ns3
lazy from .defending.environment import SwarmEnv as SwarmEnv  # not in __all__, as it needs an extra
lazy from .defending.study import defend
lazy from .diagnostics import available, check, doctor
lazy from .jobs.generation import simulate
lazy from .pipeline.freezing import freeze
lazy from .pipeline.given_predictions import score
lazy from .pipeline.validation import evaluate, predict, train
lazy from .reporting.report import report
lazy from .runner import run
lazy from .starter_files import init
lazy from .studies.attack_checker import check_attack
lazy from .studies.audit.findings import audit
lazy from .studies.collector_checker import check_collector
lazy from .studies.engine_comparison import compare_engines
lazy from .studies.evasion import evade

__all__ = [
    "audit",
    "available",
    "check",
    "check_attack",
    "check_collector",
    "compare_engines",
    "defend",
    "doctor",
    "evade",
    "evaluate",
    "export",
    "freeze",
    "import_table",
    "init",
    "install_ns3",
    "predict",
    "report",
    "run",
    "score",
    "simulate",
    "train",
]
