"""802.11b on drawn networks, on both engines."""

import math

import pytest
from drawn import CHAIN, FAR_AWAY, NO_HELLO
from support import needs_ns3

from fanetlab.attacks import Attack
from fanetlab.sim.kernel.wifi.bit_errors import hazards


def shouter(at):
    class Shout(Attack):
        def run(self, node):
            yield node.wait(at)
            node.send_route_request(destination=3, ttl=1)

    return Shout()


@pytest.mark.parametrize(
    ("third", "rate", "heard"),
    [((4, 0), 11, 0), ((1, 1), 11, 2), ((4, 0), 1, 1)],
    ids=["hidden terminals collide", "carrier sense defers", "1 Mbit/s survives one interferer"],
)
def test_overlapping_broadcasts(fly, third, rate, heard):
    """0 - 1 - 2. Node 2 starts 0.1 ms into node 0's frame."""
    attackers = {0: shouter(1), 2: shouter(1.0001)}
    flight = fly([(0, 0), (2, 0), third, FAR_AWAY], attackers=attackers, aodv=NO_HELLO, radio={"rate_mbps": rate})
    assert flight.per_node("RECEIVED", "RREQ")[1] == heard


def test_hidden_terminals_get_through_by_retrying(fly):
    flight = fly(CHAIN[:3], packets=[(2.5, 0, 1), (2.5, 2, 1)])
    assert flight.per_node("RECEIVED", "DATA") == [0, 2, 0]
    assert flight.delays.min() > 2 * 0.000611  # neither got through at its first attempt


@pytest.mark.parametrize("rate", [1, 2, 5.5, 11])
def test_one_hop_takes_difs_preamble_payload_and_the_time_of_flight(fly, rate):
    flight = fly([(0, 0), (1.5, 0), FAR_AWAY], packets=[(2.5, 0, 1)], radio={"rate_mbps": rate})
    assert flight.delays[0] * 1e6 == pytest.approx(50 + 192 + math.ceil((512 + 64) * 8 / rate) + 5, abs=0.01)


@pytest.mark.parametrize("radio_range", [250, 3000, 9000])
def test_unicast_and_broadcast_both_reach_exactly_the_range(fly, radio_range):
    places = [(0, 0), (0.9999 * radio_range / 1000, 0), (-1.0001 * radio_range / 1000, 0)]
    flight = fly(places, packets=[(2.5, 0, 1)], radio={"range": radio_range})
    assert flight.counts["neighbours"][0].tolist() == [1, 1, 0]
    assert len(flight.delays) == 1
    assert flight.entries("DROPPED", "DATA").empty  # so the ACK came back in time


def test_radio_queue_holds_500_frames_for_half_a_second(fly):
    """A frame and its ACK take about 1.2 ms, so some 420 of them fit into the half second."""
    flight = fly([*CHAIN[:2], FAR_AWAY], packets=[(2.5, 0, 1)] * 600)
    dropped = flight.entries("DROPPED", "DATA")
    assert (dropped.second == 2.5).sum() == 100
    assert 400 < len(flight.delays) < 440
    assert len(flight.delays) + len(dropped) == 600


@needs_ns3
def test_bit_errors_match_ns3s_error_model(ns3_worker):
    def survival(_):
        from fanetlab.sim.ns3.loader import load_ns3

        cppyy = load_ns3()
        cppyy.include("ns3/dsss-error-rate-model.h")
        model = cppyy.gbl.ns3.DsssErrorRateModel
        names = {1: "Dbpsk", 2: "Dqpsk", 5.5: "DqpskCck5_5", 11: "DqpskCck11"}
        return {
            (rate, others): getattr(model, f"GetDsss{name}SuccessRate")(1 / others, int(8 * rate))
            for rate, name in names.items()
            for others in (1, 2, 4)
        }

    for (rate, others), chance in ns3_worker.call(survival, None).items():
        assert hazards(rate)[others] * 8000 == pytest.approx(-math.log(chance), rel=0.01)
