"""Following a run's packets: the paths that data takes, and where it is lost."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..collectors.measuring.observations import (
    CREATED,
    DATA,
    DROPPED,
    LOG_ENTRY,
    NOBODY,
    RECEIVED,
    RREP,
    RREQ,
    SECOND,
    SENT,
)
from .simulation import Simulation

CAUSES = ("dropped by an attacker", "no route", "link failed", "stranded")
"""A stranded packet was still waiting at the end, or vanished with no word, as when its holder went down."""


class Trace:
    """Make it before the simulation flies, and read it after. Its tables have `time` in seconds."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation, self._logs = simulation, [np.zeros(0, LOG_ENTRY)]
        self._deeds = simulation.watch(self._keep)

    def _keep(self, log: NDArray[Any]) -> None:
        kind, action = log["kind"], log["action"]
        is_data = (kind == DATA) & ((action == CREATED) | (action == RECEIVED) | (action == DROPPED))
        self._logs.append(log[is_data | (((kind == RREQ) | (kind == RREP)) & (action == SENT))])

    def _entries(self, kind: int, *actions: int) -> pd.DataFrame:
        log = self._logs[0] = np.concatenate(self._logs)
        del self._logs[1:]
        own = log[(log["kind"] == kind) & np.isin(log["action"], actions)]
        entries = pd.DataFrame({name: own[name].astype(int) for name in ("node", "peer", "action")})
        return entries.assign(time=own["time"] / SECOND, packet=own["sequence"])

    @cached_property
    def packets(self) -> pd.DataFrame:
        """The flows' packets: `time` of creation, `packet`, and whether it `arrived`."""
        created = self._entries(DATA, CREATED).loc[:, ["time", "packet"]]
        return created.assign(arrived=created["packet"].isin(self.simulation.recorder.delivered))

    @property
    def hops(self) -> pd.DataFrame:
        """Each arrival of data: `node`, from `peer`, and whether an attacker `made_up` the packet."""
        hops = self._entries(DATA, RECEIVED)
        return hops.assign(made_up=~hops["packet"].isin(self.packets["packet"]))

    @property
    def requests(self) -> pd.DataFrame:
        """The route requests that a `node` began."""
        return self._entries(RREQ, SENT)

    @property
    def replies(self) -> pd.DataFrame:
        """The route replies that a `node` began, to `peer`."""
        return self._entries(RREP, SENT).query("peer >= 0")

    @property
    def deeds(self) -> pd.DataFrame:
        """`what` an attacker `node` did that no log shows, and a `value`: the packet `swallowed`, the seconds that it
        `jammed`, or the other end of a tunnel that it `opened` or `closed`."""
        return pd.DataFrame(self._deeds, columns=["time", "node", "what", "value"])

    @property
    def losses(self) -> pd.DataFrame:
        """A row for each of the flows' packets that never arrived: the `node` that last got it, and a `cause`."""
        lost = self.packets.query("not arrived")["packet"]
        held = self._entries(DATA, CREATED, RECEIVED)
        last = held.loc[held["packet"].isin(lost)].sort_values("time", kind="stable").groupby("packet").last()
        # A sender that misses the ACK also gives a packet up, though that has gone on.
        drops = self._entries(DATA, DROPPED).groupby(["packet", "node"]).last()
        fate = last.set_index("node", append=True).join(drops, suffixes=("", "_dropped")).reset_index()
        is_dropped, was_sent = fate["time_dropped"] >= fate["time"], fate["peer_dropped"] != NOBODY
        time = fate["time_dropped"].where(is_dropped, fate["time"])
        swallowed = [packet for _, _, what, packet in self._deeds if what == "swallowed"]
        by_attacker = fate["packet"].isin(swallowed)
        cause = np.select([by_attacker, is_dropped & ~was_sent, is_dropped], [0, 1, 2], 3)
        return pd.DataFrame({"time": time, "node": fate["node"], "cause": cause})
