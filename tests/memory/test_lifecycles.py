"""Random lifecycles against a model that is simple enough to be plainly right."""

import contextlib
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import apsw
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from trinitas import Memory, NotFound
from trinitas.memory import writing
from trinitas.search import indexing
from trinitas.store import memories

WORDS = ["apple", "birch", "cedar", "delta"]
NAMESPACES = ["one", "two", "global"]
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=2).map(" ".join)
tags = st.sampled_from(["red", "blue"])
namespaces = st.sampled_from(NAMESPACES)
picks = st.integers(0, 50)
has_memories = precondition(lambda self: self.model)


@dataclass
class Expected:
    content: str
    ns: str
    tags: list = field(default_factory=list)
    archived: bool = False
    expired: bool = False
    superseded_by: str | None = None
    former: list = field(default_factory=list)
    is_turn: bool = False

    @property
    def is_current(self):
        return not (self.archived or self.expired or self.superseded_by)


class Lifecycles(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        # The watcher has indexes of its own, which must follow as another process's would.
        self.memory, self.watcher = (Memory(Path(self.folder.name, "m.db")) for _ in range(2))
        self.model, self.gone = {}, []

    def teardown(self):
        self.memory.close()
        self.watcher.close()
        self.folder.cleanup()

    def pick(self, number):
        return list(self.model)[number % len(self.model)]

    def change(self, id, **changes):
        expected = self.model[id]
        if any(getattr(expected, name) != value for name, value in changes.items()):
            expected.former.insert(0, expected.content)
            vars(expected).update(changes)

    @rule(content=texts, ns=namespaces, stale=st.none() | picks)
    def capture(self, content, ns, stale):
        stale = self.pick(stale) if stale is not None and self.model else None
        twins = [
            id
            for id, one in self.model.items()
            if one.is_current and not one.is_turn and (one.content, one.ns) == (content, ns)
        ]
        saved = self.memory.capture(content, ns=ns, supersedes=stale)
        assert saved.duplicate == bool(twins) == (saved.id in twins)
        self.model.setdefault(saved.id, Expected(content, ns))
        while stale and self.model[stale].superseded_by in self.model:
            stale = self.model[stale].superseded_by
        if stale and stale != saved.id:
            self.change(stale, superseded_by=saved.id)

    @rule(content=texts, ns=namespaces)
    def say(self, content, ns):
        self.model[self.memory.store_turn("s", "user", content, ns=ns).id] = Expected(
            content, ns, is_turn=True
        )

    @has_memories
    @rule(
        number=picks,
        changes=st.fixed_dictionaries(
            {}, optional={"content": texts, "ns": namespaces, "archived": st.booleans()}
        ),
    )
    def update(self, number, changes):
        self.memory.update(id := self.pick(number), **changes)
        self.change(id, **changes)

    @has_memories
    @rule(number=picks, tag=tags, adding=st.booleans())
    def retag(self, number, tag, adding):
        had = self.model[id := self.pick(number)].tags
        (self.memory.add_tags if adding else self.memory.remove_tags)(id, [tag])
        self.change(
            id, tags=list(dict.fromkeys([*had, tag])) if adding else [one for one in had if one != tag]
        )

    @has_memories
    @rule(number=picks, expired=st.booleans())
    def expire(self, number, expired):
        self.memory.update(id := self.pick(number), expires_at="2020-01-01" if expired else None)
        self.change(id, expired=expired)

    @has_memories
    @rule(number=picks)
    def forget(self, number):
        id = self.pick(number)
        assert self.memory.forget(id, confirm=True).removed == 1
        self.gone.append(id)
        del self.model[id]

    @rule()
    def cleanup(self):
        expired = [id for id, one in self.model.items() if one.expired]
        assert self.memory.cleanup().removed == len(expired)
        self.gone += expired
        self.model = {id: one for id, one in self.model.items() if not one.expired}

    @invariant()
    def get_agrees(self):
        for id, one in self.model.items():
            got = self.watcher.get(id)
            assert (got.content, got.ns, got.tags, got.archived, got.superseded_by) == (
                one.content,
                one.ns,
                one.tags,
                one.archived,
                one.superseded_by,
            )
            assert [old.content for old in self.watcher.history(id)] == one.former
        for id in self.gone:
            with pytest.raises(NotFound):
                self.watcher.get(id)

    @invariant()
    def list_and_search_agree(self):
        current = {id: one for id, one in self.model.items() if one.is_current}
        assert [record.id for record in self.watcher.page()] == list(current)[::-1]
        assert {record.id for record in self.watcher.page(tags=["red"])} == {
            id for id in current if "red" in current[id].tags
        }
        for word in WORDS[:2]:
            hits = self.watcher.search(word, ns="one", limit=100)
            in_scope = {id: one for id, one in current.items() if one.ns != "two"}
            assert {hit.id for hit in hits if hit.why.startswith("words")} == {
                id for id in in_scope if word in in_scope[id].content
            }
            assert {hit.id for hit in hits} <= in_scope.keys()

    @invariant()
    def the_indexes_agree_with_the_table(self):
        def indexes():
            # A new connection: on a used one, FTS5 checks the index against a cached outline of it.
            with contextlib.closing(apsw.Connection(self.memory.settings.db)) as tx:
                assert tx.execute("PRAGMA integrity_check").get == "ok"
                return [
                    sorted(tx.execute(query))
                    for query in ("SELECT rowid, terms FROM words", "SELECT * FROM tags")
                ]

        kept = indexes()
        assert len(kept[0]) == len(self.model)
        if len(self.model) % 3 == 0:  # seldom, since a rebuild would also hide a stale catalog
            indexing.rebuild(self.memory.engine.database)
            assert indexes() == kept


TestLifecycles = pytest.mark.slow(Lifecycles.TestCase)
TestLifecycles.settings = settings(max_examples=25, stateful_step_count=25)


def test_a_decision_is_known_again_however_its_parts_were_laid_out(memory):
    parts = ("Orders database", "Checkout needs transactions.", "Use PostgreSQL:\n- one primary")
    id = memory.adr(*parts).id
    with memory.store.write() as tx:  # as 0.2 stored it
        old = memories.by_id(tx, id)
        writing.edit(tx, old, memory.settings, content=f"Decision: {parts[2]}\nContext: {parts[1]}")
    again = memory.adr(*parts, tags=["orders"])
    assert (again.id, again.duplicate, memory.get(id).tags) == (id, True, ["orders"])
    assert not memory.adr(*parts, consequences="More to run.").duplicate
