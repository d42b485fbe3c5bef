"""A store of format 2, whose keyword index has a row for each whole memory, on either engine."""

import pytest

from tests.conftest import POSTGRES
from tests.network import eventually
from tests.stores import traces
from trinitas import Memory
from trinitas.search import indexing
from trinitas.sessions.relevance import Prompt
from trinitas.sessions.reminding import Sessions
from trinitas.store import memories, meta
from trinitas.store.indexes import KeywordEntry

FILLER = "The formatter was run over every package, and the imports were sorted again afterwards. " * 5
ANSWER = "Webhooks from Zanzibar are retried five times, because the provider drops them under load."
LONG = f"{FILLER}\n\n{FILLER}\n\n{ANSWER}"
QUESTION = "How often are webhooks from Zanzibar retried?"

# Facts then ended in two floats.
SQLITE_BACK_TO_2 = [
    "UPDATE catalog SET facts = CAST(facts || zeroblob(8) AS BLOB)",
    "PRAGMA user_version = 2",
]
POSTGRES_BACK_TO_2 = [
    "UPDATE catalog SET facts = facts || int8send(0)",
    "ALTER TABLE words RENAME passage TO key",
    "ALTER TABLE postings RENAME passage TO key",
    "UPDATE store_format SET number = 2",
]


def make_old_store():
    """Store a long note among short ones as format 2 did, and return its id."""
    with Memory(use="brief") as memory:
        long = memory.create(LONG)
        for number in range(5):
            memory.create(f"Lunch is at {number}.")
        memory.reindex()
        with memory.store.write() as tx:
            tx.keywords.remove([long.key])
            tx.keywords.add([KeywordEntry(long.key, 1, " ".join(indexing.analyse(long).terms))])
            meta.put(tx, meta.INDEX_RULES, 2)
            tx.execute("ALTER TABLE memories DROP COLUMN author")
            for table in ("passages", "shared_edits", "variants", "checkouts"):
                tx.execute(f"DROP TABLE {table}")
            for statement in POSTGRES_BACK_TO_2 if POSTGRES else SQLITE_BACK_TO_2:
                tx.execute(statement)
    return long.id


def best_passage(memory, query, **options):
    hit = memory.search(query, detail="brief", **options)[0]
    return hit.content[slice(*hit.passage)]


def is_outdated(memory):
    with memory.store.read() as tx:
        return indexing.is_outdated(tx)


def test_a_hook_and_a_search_find_the_right_passage_before_anything_is_indexed_anew():
    make_old_store()
    with Memory(use="brief") as memory:
        (told,) = Sessions(memory).reminders(Prompt(QUESTION), [])
        assert ANSWER in told["content"]
        assert ANSWER in best_passage(memory, QUESTION)
        assert len(memory.search("lunch")) == 5
        assert is_outdated(memory)


def test_the_vectors_stay_valid_while_long_memories_are_cut_in_steps(model, monkeypatch):
    monkeypatch.setattr(indexing, "UPGRADE_BATCH", 2)
    make_old_store()
    with Memory(use="brief") as memory:
        assert memory.search(QUESTION).mode == "hybrid"
        assert not memory.store.upgrade_index()
        memory.create("A write comes between the steps.")
        while not memory.store.upgrade_index():
            pass
        assert memory.pending_embeddings() == 1
        assert ANSWER in best_passage(memory, "callback delivery attempts", mode="vector")


def test_an_open_store_finishes_the_upgrade_by_itself():
    make_old_store()
    with Memory() as memory:
        eventually(lambda: not is_outdated(memory))
        assert len(memory.search("formatter zanzibar", detail="brief")[0].pieces) > 1


@pytest.mark.parametrize("is_cut", [False, True])
def test_forgetting_takes_every_passage_out_of_the_index(home, is_cut):
    id = make_old_store()
    with Memory(use="brief") as memory:
        while is_cut and not memory.store.upgrade_index():
            pass
        memory.forget(id, confirm=True, purge_backups=True)
        with memory.store.read() as tx:
            assert memories.by_id(tx, id) is None
            assert tx.keywords.terms_starting("zanz", None, 1) == []
            assert tx.value("SELECT count(*) FROM words") == 5
            assert tx.value("SELECT count(*) FROM passages") == 0
    assert traces(home, "zanzibar") == []
