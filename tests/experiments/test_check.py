"""What `check` learns from its trial flights."""

import math

from fanetlab.experiments import check
from fanetlab.experiments.jobs import estimate


def test_check_says_where_aodv_drowns_in_route_errors(monkeypatch):
    monkeypatch.setattr(estimate, "BUDGET_CPU_S", math.inf)
    facts = check("swarm50", changes={"attacks": [], "topologies": 1, "sweep": {"uavs": [50, 200]}})
    assert "drowns in route errors" in facts["warning"]
    assert facts["clean delivery"].endswith("uavs = 200")
    assert facts["time on simpy"].startswith("about")


def test_check_blames_aodv_neither_in_swarm50_nor_for_a_scattered_swarm():
    assert "warning" not in check("swarm50", changes={"attacks": []})
    scattered = check("swarm50", changes={"attacks": [], "radio.range": 1200, "allow_disconnected": True})
    assert float(scattered["clean delivery"].partition("%")[0]) < 50
    assert "warning" not in scattered


def test_trials_of_a_huge_swarm_are_cut_short(monkeypatch):
    monkeypatch.setattr(estimate, "BUDGET_CPU_S", 0.5)
    assert check("swarm50", changes={"uavs": 2000})["time on simpy"].startswith("at least")
