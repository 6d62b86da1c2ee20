"""The report on a folder of `run` or `defend`."""

from pathlib import Path

from ...core import PluginsLike, read_plugins
from . import data_parts, model_parts, score_parts
from .defence_page import STUDY, defence_page
from .findings import findings
from .page import write_page
from .replayed_runs import replay
from .results import Results

SECTIONS = {
    "Scores": score_parts.scores,
    "Differences": score_parts.differences,
    "Replay": replay,
    "By setting": score_parts.by_setting,
    "By attack": score_parts.by_attack,
    "Errors": model_parts.errors,
    "Costs": model_parts.costs,
    "Features and robustness": model_parts.robustness,
    "Data": data_parts.data,
    "Audit": data_parts.audit,
    "Repeating it": data_parts.repeating,
}


def report(folder: str | Path, *, plugins: PluginsLike = ()) -> Path:
    """Draw the report on the finished `run` or `defend` in `folder`, and return its path. Nothing is trained.

    `plugins` hold your own attacks and detectors, which the replay needs. Those that the folder names are never loaded.
    """
    if ((folder := Path(folder)) / STUDY).exists():
        return defence_page(folder)
    results = Results(folder, read_plugins(plugins))
    files = [Path(f"{name}.csv") for name in ("results", "comparisons", "scores", "audit")]
    files += [Path(results.record["dataset"], name) for name in ("README.md", "scenario.yaml")]
    return write_page(folder, findings(results), {title: parts(results) for title, parts in SECTIONS.items()}, files)
