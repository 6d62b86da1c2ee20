"""The manual's examples run. A block that begins with `# name.ext` is a file, and `console` blocks are only shown."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

DOCS = ROOT / "docs"


@pytest.mark.parametrize("page", ["tutorial.md", "guides.md"])
def test_examples_run(page, tmp_path):
    environment = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    blocks = re.findall(r"^```(sh|python|yaml)\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)
    assert len(blocks) >= 5
    for language, code in blocks:
        if file := re.match(r"# (\w+\.\w+)\n", code):
            (tmp_path / file[1]).write_text(code)
            continue
        command = {"sh": ["bash", "-ec", code], "python": [sys.executable, "-c", code]}[language]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert result.returncode == 0, f"{code}\n{result.stderr}"


def test_reference_is_up_to_date():
    assert (DOCS / "reference.md").read_text() == runpy.run_path(str(DOCS / "write_reference.py"))["reference"]()


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *DOCS.glob("*.md")):
        for target, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text().lower()
