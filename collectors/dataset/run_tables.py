"""One finished run as Parquet files, one for each table that it adds to."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...topologies import RunSpec, Topology, hops_to_ground
from ...topologies.scenario.vary import Distribution
from ..measuring.features import LINK_FEATURE_NAMES, WITNESS_FEATURE_NAMES
from ..measuring.labels import PHASES, label_windows
from ..measuring.observations import MADE_UP
from ..measuring.recorder import Recorder
from .reader import swept_cell


def run_files(
    spec: RunSpec,
    topology: Topology,
    attackers: Sequence[int],
    recorder: Recorder,
    packet_classes: Sequence[int],
    actions: Mapping[str, int],
    began_cpu_s: float,
) -> dict[str, bytes]:
    """Parquet bytes by table name. A clean run also describes its topology."""
    swept = {key: swept_cell(value) for key, value in spec.swept.items()}
    swept |= {key: pa.scalar(None, pa.string()) for key in spec.swept_texts if swept[key] is None}
    drawn = {key: _drawn_cell(*draw) for key, draw in spec.varied.items()}
    of_topology = {"topology": spec.topology, **swept}
    of_run = {
        "run": spec.name,
        "topology": spec.topology,
        "attack": spec.attack_name,
        "attacker_ratio": spec.attacker_ratio,
    }
    ends, nodes = np.array(recorder.window_ends), np.arange(spec.scenario.nodes, dtype=np.int32)
    grid = {"node": np.tile(nodes, len(ends)), "time": np.repeat(ends, len(nodes))}
    under_attack, phase = label_windows(spec.scenario, spec.attack)
    link_times, links = recorder.links
    # A node that is down when a window ends reports nothing of it.
    reports = ~topology.is_down[ends.astype(int)].ravel() if topology.faults else slice(None)
    if topology.faults:
        is_reported = ~topology.is_down[link_times.astype(int), links["node"]]
        link_times, links = link_times[is_reported], {name: column[is_reported] for name, column in links.items()}
    features = {name: column.ravel()[reports] for name, column in recorder.columns.items()}

    tables = {
        "links": {"run": spec.name, "topology": spec.topology}
        | {"node": links["node"], "neighbour": links["neighbour"], "time": link_times}
        | {name: links[name] for name in (*LINK_FEATURE_NAMES, *WITNESS_FEATURE_NAMES)},
        "windows": of_run
        | {name: column[reports] for name, column in grid.items()}
        | features
        | {
            "under_attack": np.repeat(under_attack, len(nodes))[reports],
            "is_attacker": np.isin(grid["node"], attackers)[reports],
            "phase": pa.DictionaryArray.from_arrays(np.repeat(phase, len(nodes))[reports], PHASES),
        }
        # The key `neighbours` must not replace the feature of that name.
        | {f"scenario.{key}" if key in features else key: value for key, value in (swept | drawn).items()},
        "runs": of_run
        | _summary(spec, topology, attackers, recorder, len(packet_classes) - packet_classes.count(MADE_UP))
        | dict(actions)
        | _by_class(spec, recorder, packet_classes)
        | swept
        | drawn,
    }
    if not spec.attack:
        hops = hops_to_ground(topology, spec.scenario.radio.range, recorder.window_ends)
        tables["reach"] = of_topology | grid | {"hops": hops.ravel()}
        tables["topologies"] = (
            of_topology
            | drawn
            | {
                "fingerprint": topology.fingerprint,
                "flow_sources": _node_list([flow.source for flow in topology.flows]),
                "flow_destinations": _node_list([flow.destination for flow in topology.flows]),
                "reachable_share": float(np.isfinite(hops[:, 1:]).mean()),
            }
        )
        if spec.scenario.faults:
            tables["topologies"] |= {
                "fault_nodes": _node_list([fault.node for fault in topology.faults]),
                "fault_starts_s": pa.array([[fault.start for fault in topology.faults]], pa.list_(pa.float64())),
                "fault_ends_s": pa.array([[fault.end for fault in topology.faults]], pa.list_(pa.float64())),
            }
    summary = tables.pop("runs")
    files = {name: _parquet(columns) for name, columns in tables.items()}
    return files | {"runs": _parquet(summary, {"cpu_seconds": str(time.thread_time() - began_cpu_s)})}


def _summary(
    spec: RunSpec, topology: Topology, attackers: Sequence[int], recorder: Recorder, packets_sent: int
) -> dict[str, Any]:
    delays, attack = recorder.delays_s, spec.attack
    return {
        "delivery_ratio": len(delays) / packets_sent if packets_sent else None,
        "mean_delay_s": float(delays.mean()) if len(delays) else None,
        "routing_overhead": recorder.control_packets / len(delays) if len(delays) else None,
        "packets_sent": packets_sent,
        "packets_delivered": len(delays),
        "control_packets": recorder.control_packets,
        "fingerprint": topology.fingerprint,
        "clean_run": replace(spec, attack=None).name,
        "attackers": _node_list(sorted(attackers)),
        "attack_start_s": attack.start if attack else None,
        "attack_stop_s": attack.stop if attack else None,
    }


def _by_class(spec: RunSpec, recorder: Recorder, packet_classes: Sequence[int]) -> dict[str, Any]:
    if not isinstance(classes := spec.scenario.traffic, tuple):
        return {}
    of_packet, delays, columns = np.array(packet_classes, np.intp), recorder.delays_s, {}
    of_delivered = of_packet[recorder.delivered - 1]
    for number, own in enumerate(classes):
        sent, arrived = np.count_nonzero(of_packet == number), delays[of_delivered == number]
        columns[f"delivery_ratio_{own.name}"] = len(arrived) / int(sent) if sent else None
        columns[f"mean_delay_s_{own.name}"] = float(arrived.mean()) if len(arrived) else None
    return columns


def _drawn_cell(value: Any, distribution: Distribution) -> pa.Scalar:
    """Its type suits all that could have been drawn, so it is the same in every file."""
    kinds = {type(option) for option in distribution.values if option is not None}
    for allowed, column_type in (({bool}, pa.bool_()), ({int}, pa.int64()), ({int, float}, pa.float64())):
        if kinds <= allowed:
            return pa.scalar(value, column_type)
    return pa.scalar(value if isinstance(value, str | None) else json.dumps(value, sort_keys=True), pa.string())


def _node_list(nodes: Sequence[int]) -> pa.Array:
    return pa.array([nodes], pa.list_(pa.int32()))


def _parquet(columns: Mapping[str, Any], metadata: Mapping[str, str] | None = None) -> bytes:
    """Single values are repeated down their column. A missing one is a missing number."""
    rows = max(len(column) for column in columns.values() if hasattr(column, "ndim") or isinstance(column, pa.Array))
    arrays = {}
    for name, column in columns.items():
        if isinstance(column, str):
            column = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), [column])
        elif isinstance(column, pa.Scalar):
            column = pa.repeat(column, rows)
        elif column is None:
            column = pa.nulls(rows, pa.float64())
        elif isinstance(column, int | float):
            column = np.full(rows, column)
        arrays[name] = column
    sink, table = pa.BufferOutputStream(), pa.table(arrays)
    # Without the Arrow schema, dictionary columns read back as plain text.
    options: dict[str, Any] = {"store_schema": False, "write_statistics": ["run", "topology"]}
    with pq.ParquetWriter(sink, table.schema, compression="zstd", write_page_checksum=True, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(dict(metadata or {}))
    return sink.getvalue().to_pybytes()
