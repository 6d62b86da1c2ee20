"""Reboots and losses, on both engines."""

import math

import pytest

DIAMOND = [(0, 0), (2, 1.9), (4, 0), (2, -1.9)]
EVERY_SECOND = [(second + 0.5, 0, 2) for second in range(1, 29)]


def forwarded(flight, node, start, end):
    return int(flight.entries("FORWARDED", "DATA", node).second.between(start, end).sum())


@pytest.mark.parametrize("radio", [{}, {"model": "log_distance"}], ids=["disc", "log_distance"])
def test_a_rebooted_relay_is_routed_around_and_serves_again(fly, radio):
    r"""1          Node 3 is down at first, so the route takes 1.
     / \         1 is down from 8 to 14 s, and 3 is lost at 20 s.
    0   2
     \ /
      3
    """
    faults = [(3, 1, 5), (1, 8, 14), (3, 20, math.inf)]
    flight = fly(DIAMOND, duration=30, packets=EVERY_SECOND, faults=faults, radio=radio)
    assert (forwarded(flight, 1, 0, 8), forwarded(flight, 1, 8, 20)) == (7, 0)
    assert forwarded(flight, 3, 8, 20) >= 10
    assert forwarded(flight, 1, 20, 30) >= 7
    assert len(flight.delays) >= len(EVERY_SECOND) - 4


def test_a_reboot_empties_the_tables_and_a_node_that_is_down_counts_nothing(fly):
    chain = [(0, 0), (2, 0), (4, 0), (6, 0)]
    options = {"packets": [(1.5, 0, 3)], "aodv": {"enable_hello": False, "active_route_timeout": 60}, "duration": 15}
    assert set(fly(chain, **options).routes[1]) == {0, 2, 3}
    rebooted = fly(chain, faults=[(1, 4, 5)], **options)
    assert rebooted.routes[1] == {}
    assert set(rebooted.routes[2]) == {0, 1, 3}
    assert rebooted.counts["routes_broken"][:, 1].sum() == 0
    silent = fly(chain, duration=15, faults=[(1, 5, math.inf)]).counts
    assert silent["control_sent"][:, 1].tolist() == [5, 0, 0]
    assert silent["neighbours"][:, 0].tolist() == [1, 0, 0]
