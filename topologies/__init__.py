"""Scenarios, and the flights, flows and attackers that follow from them."""

from .connectivity import Connectivity, check_connectivity, hops_to_ground, measure_connectivity
from .flows import Flow
from .plan import Plan, RunSpec
from .scenario.aodv import Aodv
from .scenario.schema import AttackSpec, Radio, Scenario, load_scenario
from .topology import Topology, build_topology

__all__ = [
    "Aodv",
    "AttackSpec",
    "Connectivity",
    "Flow",
    "Plan",
    "Radio",
    "RunSpec",
    "Scenario",
    "Topology",
    "build_topology",
    "check_connectivity",
    "hops_to_ground",
    "load_scenario",
    "measure_connectivity",
]
