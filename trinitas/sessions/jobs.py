"""The background job that stores what hooks could not."""

from collections.abc import Iterator

from msgspec.structs import asdict

from trinitas.memory import Memory
from trinitas.memory.spool import Spool
from trinitas.sessions.reminding import Sessions

SPOOL_SECONDS = 5.0


def drain_spool(memory: Memory) -> Iterator[float]:
    """Store the turns that hooks left in the spool while the store was locked."""
    spool, sessions = Spool(memory.settings), Sessions(memory.scoped(project=None))
    while True:
        spool.drain(lambda spooled: sessions.record(**asdict(spooled)), SPOOL_SECONDS)
        yield SPOOL_SECONDS
