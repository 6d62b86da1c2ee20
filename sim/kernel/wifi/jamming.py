"""Noise, sent as frames that are for nobody."""

from ....collectors.measuring.observations import NOBODY
from ....core.jit.runtime import compiled
from ...network import JAM_BYTES, JAM_GAP
from ..core.events import ACK_END, JAM, schedule
from ..core.state import Net
from .mac import radiate
from .radio import PREAMBLE, airtime


@compiled
def keep_jamming(net: Net, node: int) -> None:
    radio, now = net.radios[node], net.status.now
    radio.jamming = now < radio.jam_until
    if not radio.jamming:
        return
    if radio.locked_from + PREAMBLE <= now <= radio.locked_until:
        schedule(net, radio.locked_until + JAM_GAP, JAM, node, 0)
        return
    if radio.sending_until < now:
        radiate(net, node, airtime(net, JAM_BYTES))
        schedule(net, radio.sending_until, ACK_END, node, NOBODY)
    schedule(net, radio.sending_until + JAM_GAP, JAM, node, 0)
