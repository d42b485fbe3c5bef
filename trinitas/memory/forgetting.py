"""Remove memories for good."""

import contextlib
from collections.abc import Sequence
from datetime import timedelta

from msgspec.structs import replace

from trinitas import times
from trinitas.errors import InvalidInput, StoreError
from trinitas.memory import checks, layers, removal
from trinitas.memory.core import Core
from trinitas.memory.scope import EVERY
from trinitas.records import SESSION, Forgotten
from trinitas.store import erasure, links, memories, runs
from trinitas.store.filters import Filter
from trinitas.times import When

SAMPLE = 3
MOST_EARLIER = 20


class Forgetting(Core):
    def forget(
        self,
        id: str | None = None,
        *,
        type: str | None = None,
        tags: Sequence[str] | None = None,
        date_before: When | None = None,
        session_id: str | None = None,
        ns: str | None = None,
        confirm: bool = False,
    ) -> Forgotten:
        """Erase a memory, or all that match, with their history and whatever was made from their text.

        Without `confirm` it only counts them. Backups and exports are not touched.
        """
        before = times.parse(date_before, "date_before")
        types, labels = checks.types(type), tuple(checks.labels(tags, "tags"))
        is_filtered = bool(types or labels or before or session_id or (ns and ns != EVERY))
        if bool(id) == is_filtered:
            raise InvalidInput(
                "Give either id, or a filter with at least one of type, tags, date_before, session_id and ns."
            )
        wanted = Filter.in_any_state(
            self.scope.to_list(ns) if ns or session_id else (self.ns,),
            types=types,
            tags=labels,
            session_id=checks.optional_name(session_id, "session_id"),
            until=before and before - timedelta(milliseconds=1),
        )
        with self._read() as tx:
            keys = [self._find(tx, id).key] if id else memories.keys(tx, wanted)
            # A handoff's earlier states are its history in all but name.
            keys += links.predecessors(tx, keys, replace(self._visible, types=("handoff",)))
            named, keys = (
                keys,
                links.with_dependants(tx, keys, (links.DERIVED_FROM, links.NOTE_ON), self._visible),
            )
            earlier = memories.by_keys(tx, links.predecessors(tx, keys, self._visible)[:MOST_EARLIER])
            if not confirm:
                sample = memories.by_keys(tx, list(dict.fromkeys(keys[: SAMPLE - 1] + keys[-1:])))
                return Forgotten(removed=0, matched=len(keys), sample=sample, earlier=earlier)
        if not (id or types or labels or before):  # a whole session or namespace, with its work in progress
            with self._write() as tx:
                runs.delete_unfinished(tx, wanted.namespaces, wanted.session_id)
                erasure.owe(tx)
        outcome = self._remove(keys, named)
        outcome.earlier = earlier
        return outcome

    def delete(self, id: str) -> Forgotten:
        """Erase one memory. Unlike `forget`, it spares the summaries and merges that were made from it."""
        with self._read() as tx:
            named = links.with_dependants(tx, [self._find(tx, id).key], (links.NOTE_ON,), self._visible)
            distilled = replace(self._visible, types=(*layers.LAYERS, SESSION))
            keys = links.with_dependants(tx, named, (links.DERIVED_FROM,), distilled)
        return self._remove(keys, named)

    def cleanup(self, ns: str | None = None) -> Forgotten:
        """Erase what has expired, and turns past their retention, in every namespace unless one is named."""
        namespaces = self.scope.to_list(ns)
        with self._read() as tx:
            keys = memories.keys(
                tx, Filter(namespaces=namespaces, archived=None, superseded=None, expired=True)
            )
            named = links.with_dependants(tx, keys, (links.NOTE_ON,), self._visible)
            keys = links.with_dependants(
                tx, named, (links.DERIVED_FROM,), replace(self._visible, types=layers.LAYERS)
            )
            old = removal.past_retention(tx, namespaces, self.settings.turn_retention_days)
        return self._remove(keys + old, named + old, lapsed=True)

    def _remove(self, keys: list[int], named: list[int], *, lapsed: bool = False) -> Forgotten:
        """Of `keys`, those that are not `named` fall with their sources."""
        self.scope.check_writable()
        if fallen := list(set(keys).difference(named)):
            with self._write() as tx:
                layers.reopen(tx, fallen)
        removed, erased = removal.remove(self.engine.database, keys, lapsed=lapsed), False
        with contextlib.suppress(StoreError):  # they are gone, and the erasure stays owed
            layers.mirror_personas(self.engine.database)
            erased = erasure.finish(self.engine.database)
        return Forgotten(removed=removed, matched=len(keys), erased=erased)
