from fanetlab.attacks import Attack, Verdict


class Rushing(Attack):
    """Passes requests on without AODV's random wait, so that routes come through it. Then it drops their data."""

    def on_route_request(self, node, request):
        if request.ttl == 1 or request.destination == node.id:
            return Verdict.PASS
        node.send(request.changed(ttl=request.ttl - 1, hops=request.hops + 1))
        return request.changed(ttl=1)  # AODV learns the way back, and sends no second copy

    def on_data(self, node, packet):
        return Verdict.DROP
