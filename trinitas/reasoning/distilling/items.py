"""Store what a model has made of a batch: atoms, scenarios, a persona, or the states of branches."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trinitas.memory import lookup, writing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.reasoning.answers import BadAnswer
from trinitas.reasoning.distilling import reading
from trinitas.reasoning.distilling.layer_prompts import Item
from trinitas.reasoning.distilling.reading import BranchState
from trinitas.records import DECISION_TAGS, STATE, Record
from trinitas.store import distilled, links, memories
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter


class Stored(NamedTuple):
    """The ids that some items were stored under, and how many memories they superseded."""

    ids: list[str]
    superseded: int


class ItemWriter:
    """Stores the items of one answer, as memories of one type. `shape` is that of the answer."""

    def __init__(self, store: ScopedStore, tx: Transaction, ns: str, type: str, shape: str) -> None:
        self._store, self._tx, self._ns, self._type, self._shape = store, tx, ns, type, shape

    def store(self, items: Sequence[Item], sources: list[Record], known: list[Record]) -> Stored:
        """Store each item that is not skipped, linked to the memories that it cites."""
        ids, superseded = [], 0
        for item in (item for item in items if not item.is_skipped):
            old = self._superseded_by(item, known)
            tags = [item.kind] if item.kind in DECISION_TAGS and self._type == "atom" else []
            new = self._insert(item.content, self._cited(item, sources, known), item.title, tags)
            if old and old.id != new.id:
                self._supersede(old, new)
                superseded += 1
            ids.append(new.id)
        return Stored(list(dict.fromkeys(ids)), superseded)

    def store_states(self, states: Sequence[BranchState], shown: list[Record]) -> None:
        """Store the state of each branch that a batch showed, unless a later one is known."""
        for one in states:
            turns = [
                turn
                for turn in shown
                if (turn.branch or reading.NO_BRANCH) == (one.branch or reading.NO_BRANCH)
            ]
            if not (one.state.strip() and any(turn.role == "assistant" for turn in turns)):
                continue  # a branch with no reply was only where a session began
            last = max(turns, key=memories.position_of)
            own = Filter(namespaces=[self._ns], types=("atom",), tags=(STATE,), branch=last.branch)
            earlier = [
                old
                for old in memories.newest(self._tx, own.own(self._store.scope))
                if old.branch == last.branch
            ]
            if all(old.created_at < last.created_at for old in earlier):
                new = self._insert(one.state, turns, None, [STATE])
                distilled.mark(self._tx, [new.key])  # it will pass, so it is nothing for a scenario
                for old in earlier:
                    self._supersede(old, new)

    def _cited(self, item: Item, sources: list[Record], known: list[Record]) -> list[Record]:
        """Return the memories that an item is derived from.

        A persona, or an item that cites none of the batch, counts as derived from the whole batch.
        """
        ids = item.sources or []
        if unknown := set(ids) - {one.id for one in sources + known}:
            raise BadAnswer(
                f"cites {min(unknown)[:40]!r}, which is not among this job's sources", self._shape
            )
        cited = [one for one in sources if one.id in ids]
        if self._type == "persona" or not cited:
            cited = sources
        elif any(one.origin and one.is_turn for one in cited):
            cited = _with_replies_around(cited, sources)
        return cited + [one for one in known if one.id in ids and one.id != item.supersedes]

    def _superseded_by(self, item: Item, known: list[Record]) -> Record | None:
        """Return the current memory that an item supersedes, if any."""
        wanted = Filter(namespaces=[self._ns], types=(self._type,))
        if self._type == "persona":
            return next(iter(memories.newest(self._tx, wanted, 1)), None)
        if not item.supersedes:
            return None
        is_known = any(one.id == item.supersedes for one in known)
        id = lookup.latest(self._tx, item.supersedes).id if is_known else item.supersedes
        if found := memories.newest(self._tx, replace(wanted, ids=[id])):
            return found[0]
        problem = f"supersedes {item.supersedes[:40]!r}, which is no current {self._type} of this namespace"
        raise BadAnswer(problem, self._shape)

    def _insert(self, content: str, cited: list[Record], title: str | None, tags: list[str]) -> Record:
        """Store an item, or reuse an identical memory, and link it to the memories that it cites."""
        draft = self._store.draft(
            self._ns, type=self._type, title=title, content=content.strip(), tags=tags, author="agent"
        )
        if self._type == "atom":  # it was so when and where it was said, and may have changed since
            last = max(cited, key=memories.position_of)
            draft = writing.analysed(replace(draft.record, created_at=last.created_at, branch=last.branch))
        new = None if STATE in tags else memories.duplicate_of(self._tx, draft.record, is_derived=True)
        new = new or writing.insert(self._tx, writing.signed_for_teammates(draft, cited))
        for source in cited:
            if source.key != new.key:
                links.add(self._tx, new.key, source.key, links.DERIVED_FROM)
        return new

    def _supersede(self, old: Record, new: Record) -> None:
        """Retire `old`. A rewritten scenario or persona keeps its sources, and a corrected atom does not."""
        if old.type != "atom":
            for source in links.targets_of(self._tx, [old.key], links.DERIVED_FROM):
                links.add(self._tx, new.key, source, links.DERIVED_FROM)
        elif new.created_at < old.created_at:  # history is read newest first
            old, new = new, old
        writing.supersede(self._tx, old, new, self._store.settings, with_distilled=False)


def _with_replies_around(cited: list[Record], shown: list[Record]) -> list[Record]:
    """Add to some turns the replies beside them. A prompt shows those with no id, so they cannot be cited."""
    keys = {turn.key for turn in cited}
    return [
        turn
        for turns in reading.by_session(shown)
        for place, turn in enumerate(turns)
        if turn.key in keys
        or (turn.role == "assistant" and any(one.key in keys for one in turns[max(place - 1, 0) : place + 2]))
    ]
