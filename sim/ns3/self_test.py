"""A small flight through every part of the bridge. It runs as a program, so that a crash takes nothing else along."""

import os
import sys

import numpy as np

from ...attacks import RouteError, RouteReply, Verdict
from ...collectors.measuring.observations import DATA, NOBODY, RECEIVED, RREQ, SECOND
from ...core import InputError
from ...topologies import Scenario, Topology
from .loader import load_untested_bridge
from .network import Ns3Network


def fly_along_a_chain() -> None:
    flights = np.zeros((4, 3, 3))
    flights[:, :, 0] = (0, 2000, 4000)
    network = Ns3Network(Scenario(uavs=2), Topology(flights), np.random.default_rng(0), load_untested_bridge)
    network.hook = lambda *_: (Verdict.PASS, 3 * SECOND)
    network.set_hooks(1, 1 << DATA | 1 << RREQ)
    network.send_request(2, 1, 1)
    network.transmit(2, RouteReply(2, 1, 2, 0, 0), 1)
    network.transmit(2, RouteError(2, (0,)), NOBODY)
    network.jam(0, SECOND // 100)
    network.measure_radios()
    network.send_data(0, 2, 1, 512)
    network.advance(3 * SECOND)
    log = network.take_log()
    network.tables()
    network.close()
    if 2 not in log["node"][(log["kind"] == DATA) & (log["action"] == RECEIVED)]:
        sys.exit("its packet was not delivered")


if __name__ == "__main__":
    try:
        fly_along_a_chain()
    except InputError as error:
        print(error)
        sys.exit(os.EX_UNAVAILABLE)
