import tomllib

from packaging.requirements import Requirement
from packaging.version import Version
from support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_USERS = [Requirement(line) for line in PROJECT["dependencies"] + EXTRAS["ns3"] + EXTRAS["cluster"] + EXTRAS["rl"]]


def test_the_lower_bounds_are_the_releases_that_are_tested():
    lines = (ROOT / "constraints.txt").read_text().lower().splitlines()
    tested = dict(line.split("==") for line in lines if not line.startswith("#"))
    for requirement in FOR_USERS:
        (bound,) = (s.version for s in requirement.specifier if s.operator in (">=", "=="))
        assert Version(bound.removesuffix(".*")).release[:2] == Version(tested[requirement.name]).release[:2]


def test_no_extra_silently_installs_nothing():
    assert not [requirement for requirement in FOR_USERS if requirement.marker]
