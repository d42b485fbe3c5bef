"""Find the namespace that has an event already, though it would go to another today.

Earlier versions put work outside git into `default`, a project can be given another name, and a hook sees
less of a session at a time than `learn` does. None of that may store an event twice.
"""

from trinitas.events.event import Event
from trinitas.memory import validation
from trinitas.memory.scope import DEFAULT
from trinitas.store import namespaces, sources
from trinitas.store.database import Transaction


class EarlierNamespaces:
    """Make a new one for each recording."""

    def __init__(self) -> None:
        self._by_session: dict[str, list[str]] = {}

    def of(self, tx: Transaction, event: Event) -> str | None:
        """Return another namespace than an event's own that has it, or had it until it was too old."""
        if event.session_id not in self._by_session:
            # A fork repeats events under another session's id.
            legacy = [DEFAULT] if tx.sees(DEFAULT) and sources.has_any(tx, DEFAULT) else []
            with_a_part = namespaces.of_session(tx, validation.name(event.session_id, "session_id"))
            self._by_session[event.session_id] = list(dict.fromkeys([*with_a_part, *legacy]))
        for ns in self._by_session[event.session_id]:
            if ns == event.ns:
                continue
            if sources.find(tx, ns, event.source_name):
                return ns
            if event.stand_in_name and sources.find(tx, ns, event.stand_in_name):
                return ns
        return None
