"""The error for input that the user can mend. It lives here because every folder builds on this one."""

import difflib
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

OUT_OF_MEMORY = "there is not enough memory; lower `topologies`, `duration` or `uavs`, or run fewer `--jobs` at once"


class InputError(ValueError):
    """A problem with what the user supplied. The command line prints it with no traceback."""


class NeedsOption(InputError):
    """An option of `import` settles it. Other commands lack that option, and pass on `remedy_in_file`."""

    def __init__(self, problem: str, remedy: str, remedy_in_file: str) -> None:
        super().__init__(problem, remedy, remedy_in_file)
        self.problem, self.remedy, self.remedy_in_file = problem, remedy, remedy_in_file

    def __str__(self) -> str:
        return f"{self.problem}. {self.remedy}"


def unknown_name(what: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is not a known `what`, with the nearest valid name or else all of them."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices) or 'nothing'}"
    return f"unknown {what} {name!r}; {hint}"


def explain(error: ValidationError) -> str:
    """Pydantic's findings as `key: problem (got value)`."""
    findings = []
    for finding in error.errors():
        key = ".".join(part for part in finding["loc"] if isinstance(part, str))
        if finding["type"] == "value_error":
            problem = str(finding.get("ctx", {})["error"])
        elif finding["type"] == "missing":
            problem = "is required"
        else:
            message = finding["msg"].removeprefix("Input ")
            problem = f"{message[0].lower()}{message[1:]} (got {reprlib.repr(finding['input'])})"
        findings.append(f"{key}: {problem}" if key else problem)
    return "; ".join(dict.fromkeys(findings))


def checked_options(model: type[BaseModel], owner: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The `given` options of an attack or detector, in any letter case, as `model` validates and spells them."""
    spelling = {field.lower(): field for field in model.model_fields}
    for key in given:
        if key.lower() not in spelling:
            raise InputError(f"{owner}: {unknown_name('setting', key, model.model_fields)}")
    try:
        return dict(model.model_validate({spelling[key.lower()]: value for key, value in given.items()}))
    except ValidationError as error:
        raise InputError(f"{owner}: {explain(error)}") from None
