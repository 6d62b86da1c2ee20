import ast
import graphlib
import shutil
import subprocess
import sys
import zipfile

import pytest
from support import ROOT

MAY_IMPORT = {
    "core": set(),
    "attacks": {"core"},
    "topologies": {"core", "attacks"},
    "collectors": {"core", "topologies"},
    "sim": {"core", "attacks", "topologies", "collectors"},
    "detectors": {"core", "collectors"},
    "experiments": {"core", "attacks", "topologies", "collectors", "sim", "detectors"},
}


def import_graph(root):
    """By module, the modules of ours that it imports: anywhere in the file, relatively or not."""
    files = [file for folder in MAY_IMPORT for file in (root / folder).rglob("*.py")]
    modules = {".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): file for file in files}
    graph = {}
    for module, file in modules.items():
        package, named = ["fanetlab", *file.relative_to(root).parts[:-1]], []
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                named += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = [*(package[: len(package) - node.level + 1] if node.level else []), *filter(None, [node.module])]
                named += [".".join([*base, alias.name]) for alias in node.names]
        ours = [name.removeprefix("fanetlab.") for name in named if name.startswith("fanetlab.")]
        graph[module] = {name if name in modules else name.rpartition(".")[0] for name in ours} - {module}
    return graph


def check_imports(root):
    graph = import_graph(root)
    for module, imported in graph.items():
        folder = module.split(".")[0]
        assert {other.split(".")[0] for other in imported} <= MAY_IMPORT[folder] | {folder}, module
    graphlib.TopologicalSorter(graph).prepare()
    # Nor may two sub-packages need each other.
    between = {}
    for module, imported in graph.items():
        own = ".".join(module.split(".")[:2])
        between.setdefault(own, set()).update({".".join(other.split(".")[:2]) for other in imported} - {own})
    graphlib.TopologicalSorter(between).prepare()


def test_imports_keep_to_the_layers_and_make_no_circle():
    check_imports(ROOT)


@pytest.mark.parametrize(
    "files",
    [
        {"core/a.py": "import fanetlab.sim.b", "sim/b.py": ""},
        {"core/a.py": "from fanetlab import sim", "sim/__init__.py": ""},
        {"sim/a.py": "from .b import x", "sim/b.py": "def f():\n    from . import a"},
        {"sim/p/a.py": "from ..q import b", "sim/p/b.py": "", "sim/q/a.py": "from ..p import b", "sim/q/b.py": ""},
    ],
)
def test_the_import_check_can_fail(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.raises((AssertionError, graphlib.CycleError)):
        check_imports(tmp_path)


def test_wheel_holds_every_source_file(tmp_path):
    source = tmp_path / "source"
    for folder in MAY_IMPORT:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {f"fanetlab/{file.relative_to(source)}" for file in source.rglob("*") if file.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("fanetlab/")} == expected
