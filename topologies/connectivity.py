"""Who could reach whom, from geometry alone."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from ..core import InputError
from .mobility.tracks import Track
from .scenario.density import share_in_range
from .scenario.schema import Scenario
from .topology import Topology, build_topology, recorded_tracks

LEAST_CONNECTED = 0.05
WELL_CONNECTED = 0.9
PERCOLATING_NEIGHBOURS = 6
"""From about 4.5 on, random discs in a plane join into one large cluster."""
NODES_PER_GRAPH = 5000


class Connectivity(NamedTuple):
    neighbours: float
    """Mean number of nodes within range of a node."""
    connected_pairs: float
    """Share of the pairs of nodes that have a path."""


def _link_graph(positions: NDArray[np.float64], radio_range: float, is_down: NDArray[np.bool_] | None = None) -> Any:
    """One graph of all the moments in `positions`; a fourth coordinate keeps them apart."""
    moments, nodes, _ = positions.shape
    apart = np.repeat(np.arange(moments) * 2 * radio_range, nodes)
    points = np.column_stack([positions.reshape(-1, 3), apart])
    pairs = KDTree(points).query_pairs(radio_range, output_type="ndarray")
    if is_down is not None:
        pairs = pairs[~is_down.ravel()[pairs].any(axis=1)]
    return coo_array((np.ones(len(pairs)), pairs.T), shape=(len(points), len(points))).tocsr()


def hops_to_ground(topology: Topology, radio_range: float, seconds: list[float]) -> NDArray[np.float32]:
    """Shortest paths to node 0, of shape (len(seconds), nodes); NaN where there is none, or the node is down."""
    paths, nobody = Paths(topology, radio_range, seconds), np.zeros(topology.flights.shape[1], bool)
    hops = np.array([paths.hops_to_ground(moment, nobody) for moment in range(len(seconds))], np.float32)
    return np.where(hops < 0, np.nan, hops)


class Paths:
    """A topology's links at each of `seconds`, for paths that must avoid some nodes."""

    def __init__(self, topology: Topology, radio_range: float, seconds: list[float]) -> None:
        nodes = self._nodes = topology.flights.shape[1]
        self._links: list[NDArray[np.intp]] = []
        for moments in np.array_split(
            np.array(seconds), min(len(seconds), len(seconds) * nodes // NODES_PER_GRAPH + 1)
        ):
            graph = _link_graph(topology.positions_at(moments), radio_range, topology.is_down[moments.astype(int)])
            pairs = np.array((graph + graph.T).nonzero(), np.intp)
            self._links += np.split(
                pairs % nodes, np.searchsorted(pairs[0], np.arange(1, len(moments)) * nodes), axis=1
            )

    def hops_to_ground(self, moment: int, is_avoided: NDArray[np.bool_]) -> NDArray[np.intp]:
        """By node, or -1 where there is no path. A search by SciPy would cost more than flying a small window."""
        (here, there), hops, is_open = self._links[moment], np.full(self._nodes, -1), ~is_avoided
        reached, distance = np.zeros(1, np.intp), 0
        while len(reached):
            hops[reached], is_open[reached] = distance, False
            reached, distance = there[(hops[here] == distance) & is_open[there]], distance + 1
        return hops


def _sample_positions(scenario: Scenario, tracks: Sequence[Track], topology: int | None) -> NDArray[np.float64]:
    opening = scenario.model_copy(update={"duration": min(scenario.duration, 300), "faults": None})
    numbers = range(min(scenario.topologies, 3)) if topology is None else [topology]
    tracks = tracks or recorded_tracks(scenario)
    moments = max(2, min(10, NODES_PER_GRAPH // scenario.nodes // len(numbers)))
    seconds = np.linspace(0, opening.duration, moments)
    return np.concatenate([build_topology(opening, n, tracks).positions_at(seconds) for n in numbers])


def _connectivity(positions: NDArray[np.float64], radio_range: float) -> Connectivity:
    moments, nodes, _ = positions.shape
    graph = _link_graph(positions, radio_range)
    sizes = np.bincount(csgraph.connected_components(graph, directed=False)[1])
    pairs = (sizes * (sizes - 1)).sum() / (moments * nodes * (nodes - 1))
    return Connectivity(2 * graph.nnz / (moments * nodes), float(pairs))


def measure_connectivity(scenario: Scenario, tracks: Sequence[Track] = (), topology: int | None = None) -> Connectivity:
    """An estimate from a few moments in the first 300 s of `topology`, or else of the first three."""
    if scenario.vary:
        numbers = range(min(scenario.topologies, 3)) if topology is None else [topology]
        found = [measure_connectivity(scenario.of_topology(n), tracks, n) for n in numbers]
        return Connectivity(*np.mean(found, axis=0).tolist())
    return _connectivity(_sample_positions(scenario, tracks, topology), scenario.radio.range)


def expected_neighbours(scenario: Scenario) -> float:
    """If the UAVs were spread evenly over a square on the area's longer side. They are seldom further apart."""
    side, height = max(*scenario.area[:2], 1) / scenario.radio.range, scenario.area[2] / scenario.radio.range
    return scenario.uavs * share_in_range(np.array([side]), height, "gauss_markov").item()


def _is_plainly_connected(scenario: Scenario, tracks: Sequence[Track], topology: int) -> bool:
    """A quick look, as there may be thousands of draws to check."""
    if not scenario.mobility.files and expected_neighbours(scenario) >= PERCOLATING_NEIGHBOURS:
        return True
    start = build_topology(scenario.model_copy(update={"duration": 1, "faults": None}), topology, tracks).flights[:1]
    return _connectivity(start, scenario.radio.range).connected_pairs >= 2 * LEAST_CONNECTED


def check_connectivity(scenario: Scenario, tracks: Sequence[Track] = (), topology: int | None = None) -> None:
    """Refuse a swarm in which attacks could make no difference, naming a range that would work."""
    if scenario.allow_disconnected or (topology is not None and _is_plainly_connected(scenario, tracks, topology)):
        return
    positions, radio_range = _sample_positions(scenario, tracks, topology), scenario.radio.range
    connected = _connectivity(positions, radio_range).connected_pairs
    if connected >= LEAST_CONNECTED:
        return
    working = max(radio_range, 1)
    while _connectivity(positions, working).connected_pairs < WELL_CONNECTED:
        step = 10 ** math.floor(math.log10(working)) / 2
        working = (working // step + 1) * step
    remedy = f"A range of {working:g} m would connect {WELL_CONNECTED:.0%}"
    raise InputError(
        f"the swarm is disconnected: at radio.range {radio_range:g} m only {connected:.1%} of the pairs of "
        f"nodes have a path. {'Raise `neighbours`' if scenario.neighbours else remedy}. "
        "To fly it as it is, add `allow_disconnected: true`"
    )
