"""What a network says of its radios, on both engines."""

import math

import numpy as np
import pytest
from support import needs_ns3

from fanetlab.collectors.measuring.observations import RECEIVED, SECOND
from fanetlab.sim import Simulation
from fanetlab.topologies import Scenario, Topology


@pytest.mark.parametrize("engine", ["simpy", pytest.param("ns3", marks=needs_ns3)])
def test_signal_busy_time_retries_and_queue(engine, ns3_worker):
    def measure(engine):
        """0 broadcasts ten requests, and sends three replies to 2, which is far away. 1 is at half the range."""
        from fanetlab.attacks import RouteReply

        flights = np.zeros((3, 3, 3))
        flights[:, :, 0] = (0, 200, 50_000)
        radio = {"model": "log_distance", "range": 400, "exponent": 3}
        scenario = Scenario(uavs=2, radio=radio, aodv={"enable_hello": False})
        with Simulation(scenario, Topology(flights), engine, collect=False) as simulation:
            network = simulation.network
            network.measure_radios()
            for _ in range(10):
                network.send_request(0, 2, 1)
            for _ in range(3):
                network.transmit(0, RouteReply(0, 2, 1, 0, 1), 2)
            queued = network.radios()["queued"].tolist()
            network.advance(SECOND)
            return queued, network.take_log().copy(), network.radios()

    queued, log, radios = ns3_worker.call(measure, engine) if engine == "ns3" else measure(engine)
    assert (queued, radios["queued"].tolist()) == ([13, 0, 0], [0, 0, 0])
    assert log["signal"][log["action"] == RECEIVED].tolist() == [round(-82 + 30 * math.log10(2))] * 10
    assert radios["unacknowledged"].tolist() == [21, 0, 0]
    on_air_us = 10 * (192 + 88 * 8 / 11) + 21 * (192 + 84 * 8 / 11)
    assert radios["busy_ns"] / 1000 == pytest.approx([on_air_us, on_air_us, 0], rel=0.04)
