"""Files to begin from, and the JSON Schemas with which an editor checks them."""

import json
from pathlib import Path
from typing import Any

from ..core import InputError
from ..core.files import write_atomically
from ..topologies import Scenario
from .pipeline.experiment import Experiment

STARTERS = Path(__file__).parent / "starters"


def init(folder: str | Path = ".") -> list[Path]:
    """Write a commented scenario and experiment, a plug-in and the schemas. No file is overwritten."""
    files = {file.name.removesuffix(".txt"): file.read_text("utf-8") for file in sorted(STARTERS.glob("*.*"))}
    for name, section in (("scenario", Scenario), ("experiment", Experiment)):
        files[f"{name}.schema.json"] = json.dumps(_forgiving(section.model_json_schema()), indent=2) + "\n"
    paths = [Path(folder) / name for name in files]
    if taken := [str(path) for path in paths if path.exists()]:
        raise InputError(f"{', '.join(taken)} would be overwritten; give another folder")
    for path, text in zip(paths, files.values(), strict=True):
        write_atomically(path, text)
    return paths


def _forgiving(schema: Any) -> Any:
    """Add the short forms that the files allow: a name for a mapping, one value for a list, and 10%."""
    if isinstance(schema, list):
        return [_forgiving(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: _forgiving(part) for key, part in schema.items()}
    if schema.get("type") == "array" and "items" in schema:
        short = schema["items"]
    elif schema.get("required") == ["type"]:
        short = {"type": "string"}
    elif schema.get("type") == "number" and 1 in (schema.get("maximum"), schema.get("exclusiveMaximum")):
        short = {"type": "string", "pattern": "%$"}
    else:
        return schema
    return {"anyOf": [schema, short]} | {key: schema[key] for key in ("description", "default") if key in schema}
