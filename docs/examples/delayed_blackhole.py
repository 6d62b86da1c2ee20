from fanetlab.attacks import Attack, Verdict


class DelayedBlackhole(Attack):
    """Answers late and claims a longer route, to look like an honest relay."""

    delay: float = 0.02
    hops: int = 3

    def on_route_request(self, node, request):
        if request.destination == node.id:
            return Verdict.PASS
        node.after(self.delay, node.send_route_reply, request, request.sequence + 5, self.hops)
        return Verdict.DROP

    def on_data(self, node, packet):
        return Verdict.DROP
