"""Reading the YAML that people type."""

import re
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any, ClassVar

import yaml

from .errors import InputError, unknown_name

MAX_BYTES = 256 * 1024
MAX_VALUES = 100_000


class _Loader(yaml.SafeLoader):
    """YAML 1.2's scalars: `1e3` is a number, `010` is ten, and `off` and `1:30` are text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # pyright: ignore[reportIncompatibleVariableOverride]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value).lower() in seen:
                raise yaml.MarkedYAMLError(problem=f"duplicate key {key.value!r}", problem_mark=key.start_mark)
            seen.add(str(key.value).lower())
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": r"~|null|",
    "bool": r"true|false",
    "int": r"[-+]?\d+(_\d+)*",
    "float": r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?\.inf|\.nan",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"({_pattern})\Z", re.I), None)
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))


def parse_yaml(text: str | bytes, source: str) -> Any:
    """The value in `text`. `source` names it in errors."""
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _refuse_bomb(root)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        tab = "'\\t'" in (error.problem or "")
        remedy = "" if "duplicate" in (error.problem or "") else "; write lines of `key: value`, with plain spaces"
        problem = "a tab; YAML takes spaces only" if tab else f"{error.problem}{remedy}"
        raise InputError(f"{source}{line}: {problem}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not UTF-8 text ({str(error).splitlines()[0]})") from None
    except RecursionError:
        raise InputError(f"{source}: nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None


def _refuse_bomb(root: yaml.Node) -> None:
    pending, seen = [root], 1
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            continue
        children = node.value if isinstance(node, yaml.SequenceNode) else [n for pair in node.value for n in pair]
        pending += children
        seen += len(children)
        if seen > MAX_VALUES:
            raise ValueError(f"its aliases expand to more than {MAX_VALUES:,} values")


def locate(name: str | Path, presets: Iterable[Path], what: str, base: Path = Path()) -> Path:
    """The file `name` under `base` if it exists, or else the preset of that name."""
    known = {preset.stem: preset for folder in presets for preset in folder.glob("*.yaml")}
    path = base / Path(name).expanduser()
    if path.is_file():
        return path
    if str(name).lower() in known:
        return known[str(name).lower()]
    if path.suffix or path.parent != base:
        raise InputError(f"no such {what} file: {path}")
    raise InputError(unknown_name(f"{what} file or preset", str(name), known))


def read_mapping(path: Path) -> dict[str, Any]:
    """The top-level keys of a YAML file, in lower case, and their values."""
    with path.open("rb") as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 1024} KiB")
    content = parse_yaml(text, str(path))
    if content is None:
        raise InputError(f"{path}: the file is empty; write {{}} to take every default")
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of `key: value`, with a space after the colon")
    return {str(key).lower(): value for key, value in content.items()}
