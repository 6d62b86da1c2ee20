"""Route requests and replies (sections 6.3 to 6.8)."""

import numpy as np

from ....collectors.measuring.observations import ABSENT, NOBODY, RREP_ACK, RREQ, SEARCHING, SECOND, VALID
from ....core.jit.runtime import Record, compiled
from ..core.events import REQUEST, REQUEST_TIMEOUT, schedule
from ..core.packets import REPLY_ACK_SIZE, REQUEST_SIZE, copy_packet, new_packet, new_reply
from ..core.pools import mark_seen, take_flood
from ..core.state import MICROSECOND, Net
from .neighbours import hello_lifetime, note_neighbour
from .route_table import add_precursor, delete, look_up, replace
from .sending import hold, release, send, send_after_jitter, this_second

SIGN_BIT = 2**31


@compiled
def newer_by(sequence: int, other: int) -> int:
    """ns-3 compares sequence numbers as signed integers, so it misses the rollover at 2³¹ that section 6.1 allows."""
    return int((np.int64(sequence) ^ SIGN_BIT) - (np.int64(other) ^ SIGN_BIT))


@compiled
def hold_and_search(net: Net, node: int, packet: int) -> None:
    target = net.packets[packet].target
    hold(net, node, packet)
    if look_up(net, node, target).state != SEARCHING:
        originate_request(net, node, target)


@compiled
def new_request(net: Net, node: int, destination: int, ttl: int) -> int:
    packet = new_packet(net, RREQ, node, NOBODY, ttl, REQUEST_SIZE)
    request, router = net.packets[packet], net.routers[node]
    router.sequence += 1
    request.destination, request.sequence_known = destination, False
    router.request_id += 1
    request.origin_sequence, request.request_id = router.sequence, router.request_id
    request.flood = take_flood(net, node, router.request_id)
    mark_seen(net, request.flood, node)
    return packet


@compiled
def originate_request(net: Net, node: int, destination: int) -> None:
    """Sections 6.3 and 6.4. While a search lasts, the route's `hops` holds the ring's radius."""
    router, aodv, now = this_second(net, node), net.aodv, net.status.now
    if router.requests >= aodv.rreq_ratelimit:
        schedule(net, (now // SECOND + 1) * SECOND + 100 * MICROSECOND, REQUEST, node, destination)
        return
    router.requests += 1
    route = look_up(net, node, destination)
    ttl = aodv.ttl_start if route.state == ABSENT else min(route.hops + aodv.ttl_increment, aodv.net_diameter)
    if route.state == SEARCHING and ttl > aodv.ttl_threshold:
        ttl = aodv.net_diameter
    route.state, route.hops, route.expires = SEARCHING, ttl, now + aodv.path_discovery_time

    packet = new_request(net, node, destination, ttl)
    if route.sequence_valid:
        net.packets[packet].sequence, net.packets[packet].sequence_known = route.sequence, True
    router.last_broadcast = now
    send_after_jitter(net, node, packet)

    wait = 2 * aodv.node_traversal_time * (ttl + aodv.timeout_buffer)
    if ttl == aodv.net_diameter:
        wait = aodv.net_traversal_time << min(route.attempts, 16)
        route.attempts = min(route.attempts + 1, aodv.rreq_retries)
    net.retry_at[node, destination] = now + wait
    schedule(net, now + wait, REQUEST_TIMEOUT, node, destination)


@compiled
def request_timeout(net: Net, node: int, destination: int) -> None:
    if net.retry_at[node, destination] != net.status.now:  # answered, or asked again since
        return
    net.retry_at[node, destination] = 0
    route = look_up(net, node, destination)
    if route.state == VALID:
        release(net, node, destination, route.next_hop)
    elif route.state == SEARCHING and route.attempts < net.aodv.rreq_retries:
        originate_request(net, node, destination)
    else:
        delete(net, route)
        release(net, node, destination, NOBODY)


@compiled
def receive_request(net: Net, node: int, packet: int) -> None:
    """Section 6.5."""
    request = net.packets[packet]
    if net.flood_seen[request.flood, node]:
        return
    mark_seen(net, request.flood, node)
    back = learn_reverse_route(net, node, request)
    if request.destination == node:
        reply_as_destination(net, node, request, back)
        return

    route = look_up(net, node, request.destination)
    if route.state != ABSENT and route.next_hop == request.source:  # ns-3's guard against loops
        return
    is_fresh = route.sequence_valid and (not request.sequence_known or newer_by(route.sequence, request.sequence) >= 0)
    if is_fresh and route.state == VALID and not net.aodv.destination_only:
        reply_as_intermediate(net, node, request, back, route)
    elif request.ttl > 1:
        onward = copy_packet(net, packet)
        relayed = net.packets[onward]
        relayed.source, relayed.ttl, relayed.hops, relayed.relayed = (
            node,
            request.ttl - 1,
            request.hops + 1,
            True,
        )
        if is_fresh:
            relayed.sequence, relayed.sequence_known = route.sequence, True
        net.routers[node].last_broadcast = net.status.now
        send_after_jitter(net, node, onward)


@compiled
def learn_reverse_route(net: Net, node: int, request: Record) -> Record:
    aodv, now, hops = net.aodv, net.status.now, request.hops + 1
    back = look_up(net, node, request.origin)
    if not back.sequence_valid or newer_by(request.origin_sequence, back.sequence) > 0:
        back.sequence = request.origin_sequence
    if back.state == ABSENT:  # ns-3 updates an invalid entry too, but leaves it invalid
        back.state = VALID
    back.sequence_valid, back.next_hop, back.hops = True, request.source, hops
    back.expires = max(back.expires, now + 2 * aodv.net_traversal_time - 2 * hops * aodv.node_traversal_time)

    # ns-3 distrusts the previous hop's sequence number from here on, even if it is the originator.
    previous = look_up(net, node, request.source)
    previous.state, previous.next_hop, previous.hops, previous.attempts = VALID, request.source, 1, 0
    previous.sequence, previous.sequence_valid = request.origin_sequence, False
    previous.expires = now + aodv.active_route_timeout
    note_neighbour(net, node, request.source, hello_lifetime(net))
    return back


@compiled
def reply_as_destination(net: Net, node: int, request: Record, back: Record) -> None:
    """Section 6.6.1."""
    router = net.routers[node]
    if request.sequence_known and request.sequence == router.sequence + 1:
        router.sequence += 1
    lifetime = net.aodv.my_route_timeout
    send(
        net,
        node,
        new_reply(net, node, back.next_hop, back.hops, request.origin, node, router.sequence, 0, lifetime),
    )


@compiled
def reply_as_intermediate(net: Net, node: int, request: Record, back: Record, route: Record) -> None:
    """Sections 6.6.2 and 6.6.3."""
    add_precursor(net, route, back.next_hop)
    add_precursor(net, back, route.next_hop)
    reply = describe_route(net, node, route, request.destination, back, request.origin)
    net.packets[reply].wants_ack = route.hops == 1
    gratuitous = net.aodv.gratuitous_reply
    to_destination = describe_route(net, node, back, request.origin, route, request.destination) if gratuitous else 0
    send(net, node, reply)
    if gratuitous:
        send(net, node, to_destination)


@compiled
def describe_route(net: Net, node: int, route: Record, destination: int, towards: Record, to: int) -> int:
    """A reply that offers `route` to the node `to`, who lies along `towards`."""
    lifetime = route.expires - net.status.now
    return new_reply(net, node, towards.next_hop, towards.hops, to, destination, route.sequence, route.hops, lifetime)


@compiled
def receive_reply(net: Net, node: int, packet: int) -> None:
    """Section 6.7. As in ns-3, a reply is passed on even if it did not improve this node's route."""
    reply, now = net.packets[packet], net.status.now
    route, hops = look_up(net, node, reply.destination), reply.hops + 1
    lead = newer_by(reply.sequence, route.sequence)
    ends_search = reply.origin == node and route.state == SEARCHING
    is_better = lead > 0 or (lead == 0 and (route.state != VALID or hops < route.hops))
    if ends_search or is_better or not route.sequence_valid:
        replace(net, route, reply.source, hops, now + reply.lifetime)
        route.sequence, route.sequence_valid = reply.sequence, True
    if reply.wants_ack:
        send(net, node, new_packet(net, RREP_ACK, node, reply.source, 1, REPLY_ACK_SIZE))
    if reply.origin == node:
        if ends_search:
            net.retry_at[node, reply.destination] = 0
        release(net, node, reply.destination, route.next_hop)
        return

    back = look_up(net, node, reply.origin)
    if back.state == ABSENT or back.state == SEARCHING:
        return
    back.expires = max(back.expires, now + net.aodv.active_route_timeout)
    if route.state == VALID:
        add_precursor(net, route, back.next_hop)
        add_precursor(net, look_up(net, node, route.next_hop), back.next_hop)
        add_precursor(net, back, route.next_hop)
        add_precursor(net, look_up(net, node, back.next_hop), route.next_hop)
    if reply.ttl > 1:
        onward = new_reply(
            net,
            node,
            back.next_hop,
            reply.ttl - 1,
            reply.origin,
            reply.destination,
            reply.sequence,
            hops,
            reply.lifetime,
        )
        net.packets[onward].relayed = True
        send(net, node, onward)


@compiled
def receive_reply_ack(net: Net, node: int, sender: int) -> None:
    """Section 6.8. ns-3 never starts the acknowledgement timer, so nobody is blacklisted."""
    route = look_up(net, node, sender)
    route.state, route.attempts = VALID, 0
