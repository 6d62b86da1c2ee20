"""Scenarios, and the flights, flows and attackers that follow from them."""

from ..attacks import InputError, checked_options, snake_case, unknown_name
from .aodv import Aodv
from .connectivity import Connectivity, check_connectivity, hops_to_ground, measure_connectivity
from .plan import Plan, RunSpec
from .scenario import AttackSpec, Radio, Scenario, load_scenario
from .topology import Flow, Topology, build_topology

__all__ = [
    "Aodv",
    "AttackSpec",
    "Connectivity",
    "Flow",
    "InputError",
    "Plan",
    "Radio",
    "RunSpec",
    "Scenario",
    "Topology",
    "build_topology",
    "check_connectivity",
    "checked_options",
    "hops_to_ground",
    "load_scenario",
    "measure_connectivity",
    "snake_case",
    "unknown_name",
]
