import ast
import shutil
import subprocess
import sys
import zipfile

import pytest
from support import ROOT

MAY_IMPORT = {
    "attacks": set(),
    "topologies": {"attacks"},
    "collectors": {"topologies"},
    "sim": {"attacks", "topologies", "collectors"},
    "detectors": {"collectors"},
    "experiments": {"attacks", "topologies", "collectors", "sim", "detectors"},
}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_keep_to_the_layers(folder):
    for file in (ROOT / folder).rglob("*.py"):
        depth = len(file.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == depth:
                imported = (node.module or node.names[0].name).split(".")[0]
                assert imported in MAY_IMPORT[folder] | {folder}, file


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
