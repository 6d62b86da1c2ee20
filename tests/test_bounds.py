import tomllib

from packaging.requirements import Requirement
from packaging.version import Version
from support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_USERS = [Requirement(line) for line in PROJECT["dependencies"] + EXTRAS["ns3"] + EXTRAS["cluster"]]


def lowest(requirement):
    (bound,) = (s.version for s in requirement.specifier if s.operator in (">=", "=="))
    return Version(bound.removesuffix(".*")).base_version


def test_the_lower_bounds_are_the_versions_that_were_run():
    lines = (ROOT / ".ci" / "oldest.txt").read_text().splitlines()
    tested = [Requirement(line) for line in lines if not line.startswith("#")]
    assert {r.name: Version(lowest(r)) for r in FOR_USERS} == {r.name: Version(lowest(r)) for r in tested}


def test_no_extra_silently_installs_nothing():
    assert not [requirement for requirement in FOR_USERS if requirement.marker]
