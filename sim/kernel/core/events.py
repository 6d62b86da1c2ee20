"""The event queue: a four-way heap of keys. Events at the same time run by kind, in this order, then by node."""

from ....core.jit.runtime import compiled, inlined
from .pools import check_room
from .state import Net

MOVE, FRAME_END, ACK_END, ACK_TIMEOUT, LINK_FAILED, HOOK, HOLD = range(7)
HELLO_TIMER, NEIGHBOUR_TIMER, REQUEST, REQUEST_TIMEOUT, SEND, SEND_ACK, ACCESS, TUNNEL_END, JAM = range(7, 16)

# One integer comparison orders two events. 47 bits of nanoseconds outlast the longest run.
NODE_BITS, KIND_BITS, LAST_TIME = 11, 4, 2**47 - 1
VACANT = 2**63 - 1


@compiled
def schedule(net: Net, time: int, kind: int, node: int, subject: int) -> None:
    """`subject` is a packet or another node, depending on `kind`."""
    heap, position = net.events, net.status.events
    check_room(net, len(heap) - position - 4)
    net.status.events += 1
    key = (min(time, LAST_TIME) << KIND_BITS | kind) << NODE_BITS | node
    while position > 0 and heap[(position - 1) >> 2].key > key:
        parent = (position - 1) >> 2
        heap[position].key, heap[position].subject = heap[parent].key, heap[parent].subject
        position = parent
    heap[position].key, heap[position].subject = key, subject


@compiled
def first_time(net: Net) -> int:
    return net.events[0].key >> (KIND_BITS + NODE_BITS)


@inlined
def take_first(net: Net) -> tuple[int, int, int]:
    """Remove the first event, and return its kind, node and subject."""
    heap = net.events
    first, first_subject = heap[0].key, heap[0].subject
    net.status.events -= 1
    last, position = net.status.events, 0
    key, subject = heap[last].key, heap[last].subject
    heap[last].key = VACANT
    while 4 * position + 1 < last:
        # Arithmetic in place of branches, which no processor could predict here.
        child = 4 * position + 1
        a, b, c, d = heap[child].key, heap[child + 1].key, heap[child + 2].key, heap[child + 3].key
        left, right = child + (b < a), child + 2 + (d < c)
        child = left + (right - left) * (min(c, d) < min(a, b))
        least = min(min(a, b), min(c, d))
        if least >= key:
            break
        heap[position].key, heap[position].subject = least, heap[child].subject
        position = child
    if last:
        heap[position].key, heap[position].subject = key, subject
    return first >> NODE_BITS & (2**KIND_BITS - 1), first & (2**NODE_BITS - 1), first_subject
