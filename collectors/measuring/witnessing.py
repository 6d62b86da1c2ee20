"""What a node can say of a neighbour from all that it hears, whoever a packet is for."""

from ...core.jit.runtime import Record, inlined, record_type
from .observations import SECOND, sequence_lead

STALE_AFTER = 2 * SECOND
"""No copy of a request is under way for that long."""
KNOWLEDGE = record_type(
    last_packet="i8",  # the latest from this neighbour, to tell a retry
    newest="u4",  # its sequence number, from any message
    requested="u4",  # the same from its own requests, and as that stood some time ago
    candidate="u4",
    settled="u4",
    requested_at="i8",
    candidate_at="i8",
    stale_at="i8",
    stale="u4",
)
"""What one node remembers of another."""


@inlined
def is_retry(of_sender: Record, entry: Record) -> bool:
    packet = ((entry.sequence * 4096 + entry.origin) * 4096 + entry.destination) * 8 + entry.kind
    repeats, of_sender.last_packet = packet == of_sender.last_packet, packet
    return repeats


@inlined
def note_sequence(known: Record, sequence: int) -> bool:
    """Whether it is newer than any before."""
    is_ahead = sequence_lead(sequence, known.newest) > 0
    known.newest = sequence if is_ahead else known.newest
    return is_ahead


@inlined
def is_first_stale_copy(of_origin: Record, entry: Record) -> bool:
    now, sequence = entry.time, entry.origin_sequence
    if now - of_origin.requested_at > STALE_AFTER:
        of_origin.settled = of_origin.candidate = of_origin.requested
        of_origin.candidate_at = now
    elif now - of_origin.candidate_at > STALE_AFTER:
        of_origin.settled, of_origin.candidate, of_origin.candidate_at = of_origin.candidate, of_origin.requested, now
    if sequence > of_origin.requested:
        of_origin.requested, of_origin.requested_at = sequence, now
        note_sequence(of_origin, sequence)
    if sequence > of_origin.settled or (sequence == of_origin.stale and now - of_origin.stale_at < STALE_AFTER):
        return False
    of_origin.stale, of_origin.stale_at = sequence, now
    return True
