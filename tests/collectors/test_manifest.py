import json

import pytest
from support import ROOT

from fanetlab.collectors import Dataset


@pytest.mark.parametrize(("name", "made_by"), [("swarm", "b53f7c8f5e6ad6d3"), ("table", "42cf73634e3200ed")])
def test_first_releases_manifest_keeps_its_keys_and_its_id(name, made_by):
    dataset = Dataset(ROOT / "tests" / "fixtures" / "format-1" / name)
    assert dataset.manifest.as_json() == json.loads((dataset.folder / "manifest.json").read_text())
    assert dataset.made_by == made_by
