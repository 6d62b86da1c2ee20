"""A result changes only together with a behaviour version, or datasets would mix runs from before and after.

To change one, raise the version in `ENGINE_VERSIONS` or the attacks' `BUILT_IN`, then pin again with
`FANETLAB_PIN=1 pytest tests/golden`. A new attack goes into a golden scenario of its own.
"""

import hashlib
import json
import os
import runpy
from pathlib import Path

import pytest

from fanetlab.attacks import attack_classes
from fanetlab.attacks.catalogue import BUILT_IN, behaviour_versions
from fanetlab.collectors import FEATURE_NAMES
from fanetlab.experiments import simulate
from fanetlab.experiments.jobs.provenance import ENGINE_VERSIONS
from fanetlab.topologies import load_scenario

HERE = Path(__file__).parent
GOLDEN = runpy.run_path(str(HERE / "test_golden.py"))


def pinned(engine):
    return json.loads((HERE / f"{engine}.json").read_text())


def attacks_in(name):
    scenario = load_scenario(GOLDEN["SWARM"], GOLDEN["SCENARIOS"][name])
    return {part.type for attack in scenario.attacks for part in attack.parts}


def assert_versioned(key, result, engine, attacks):
    versions = {engine: ENGINE_VERSIONS[engine]}
    for attack in attacks:
        versions |= behaviour_versions(attack_classes()[attack])
    now = {"digest": hashlib.sha256(json.dumps(result, sort_keys=True).encode()).hexdigest()[:16], "versions": versions}
    records = json.loads((HERE / "versions.json").read_text())
    if (before := records.get(key)) and before["digest"] != now["digest"]:
        is_raised = any(versions.get(name, 0) > version for name, version in before["versions"].items())
        assert is_raised, f"{key} has changed; raise the behaviour version of what changed it: {before['versions']}"
    if os.environ.get("FANETLAB_PIN"):
        (HERE / "versions.json").write_text(json.dumps(records | {key: now}, indent=1, sort_keys=True) + "\n")
    else:
        assert now == before, "pin again with: FANETLAB_PIN=1 pytest tests/golden"


@pytest.mark.parametrize("engine", ENGINE_VERSIONS)
def test_pinned_tables_change_only_with_a_version(engine):
    for name, tables in pinned(engine).items():
        assert_versioned(f"{engine} scenario {name}", tables, engine, attacks_in(name))


def test_each_attack_changes_only_with_its_own_version(tmp_path):
    """A scenario of several attacks cannot tell which of them changed."""
    windows = simulate(GOLDEN["SWARM"] | {"attacks": list(BUILT_IN)}, tmp_path, jobs=1).windows
    for attack in BUILT_IN:
        features = windows.loc[windows.attack == attack, list(FEATURE_NAMES)].to_numpy(float).round(6).tolist()
        assert_versioned(f"simpy attack {attack}", features, "simpy", [attack])


def test_every_built_in_attack_is_in_a_golden_scenario():
    built_in = {name for name, attack in attack_classes().items() if attack.__module__.startswith("fanetlab.")}
    assert built_in == set(BUILT_IN) == set().union(*map(attacks_in, pinned("simpy")))
