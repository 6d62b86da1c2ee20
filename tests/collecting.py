"""Flying a drawn network with further collectors. ns-3's worker can import this, unlike a module of tests."""

from unittest import mock

import drawn

from fanetlab.collectors import Action, Collector, Kind
from fanetlab.experiments.jobs.workers import Failure, ThisProcess
from fanetlab.sim import Simulation


class Recount(Collector):
    columns = dict.fromkeys(("my_neighbours", "my_routes", "my_rreq_sent", "my_dropped", "my_heard"), "")

    def measure(self, window):
        def count(action, *kinds):
            return sum(p.action == action and p.kind in kinds for p in window.packets)

        heard = count(Action.RECEIVED, Kind.RREQ, Kind.RREP, Kind.RERR, Kind.RREP_ACK, Kind.HELLO)
        values = (len(window.neighbours), len(window.routes), count("sent", "rreq"), count("dropped", "data"), heard)
        return dict(zip(self.columns, values, strict=True))


class Vandal(Collector):
    columns = {"vandal": ""}  # noqa: RUF012

    def measure(self, window):
        window.routes.clear()
        return {"vandal": 0}


def collect(fly, places, *classes, **options):
    """The columns by window and node, and what a collector was shown, by the window's end and node."""
    engine, worker = fly.engine, fly.worker if fly.engine == "ns3" else ThisProcess()
    found = worker.call(lambda _: _measure(engine, classes, places, options), None)
    assert not isinstance(found, Failure), found.traceback or found.cause
    return found


def _measure(engine, classes, places, options):
    made, shown = [], {}

    class Witness(Collector):
        columns = {"windows_seen": "Since the node started"}  # noqa: RUF012
        _seen = []  # noqa: RUF012

        def measure(self, window):
            shown[window.end, window.node] = window
            self._seen.append(window.end)
            return {"windows_seen": len(self._seen)}

    def simulation(*arguments, plugins):
        made.append(Simulation(*arguments, collectors=[Witness(), *(cls() for cls in classes)]))
        return made[0]

    with mock.patch.object(drawn, "Simulation", simulation):
        drawn.fly(engine, places, **options)
    return made[0].recorder.columns, shown
