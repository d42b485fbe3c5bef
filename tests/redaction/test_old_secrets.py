"""What an older release stored unmasked is masked after the upgrade, and is not lost."""

import contextlib
import gzip
import io
import json
import shutil
from pathlib import Path

import apsw
import pytest

from tests.stores import traces
from trinitas import Memory, Reviews
from trinitas.backups import archive
from trinitas.backups.store_copy import copy_store
from trinitas.exchange.exporter import Exporter
from trinitas.memory import editing, engine, old_secrets, undoing
from trinitas.settings import Settings
from trinitas.store import memories, meta
from trinitas.store.filters import Filter

SAMPLE = Path(__file__).parents[1] / "promises" / "format2" / "memory.db.gz"
NOTE = "Deploy with gh secret set DB --body Tr0ub4dor-x9 first"
TALK = [
    ("assistant", "What is the password for the staging database?"),
    ("user", "kumquat77-zebra"),
    ("assistant", "I have logged in with kumquat77-zebra now."),
]
SECRETS = ("Tr0ub4dor-x9", "kumquat77-zebra", "F0rmer-s3cret9")
TERMS = "first_9 tr0ub4dor_9"
LIVE = ["memory.db", "memory.db-wal", "memory.db-shm"]


@pytest.fixture(autouse=True)
def old_store(home, monkeypatch):
    monkeypatch.setattr(old_secrets, "MEMORIES_IN_A_STEP", 2)
    home.mkdir(exist_ok=True)
    (home / "memory.db").write_bytes(gzip.decompress(SAMPLE.read_bytes()))
    insert = """
        INSERT INTO memories (id, ns, type, content, role, session_id, version, created_at, updated_at,
            tags, refs, metadata, details, pinned, archived, digest)
        VALUES (?, 'old', ?, ?, ?, ?, ?, 1000, 9000000, '[]', '[]', '{}', '{}', 0, 0, x'00')
    """
    with contextlib.closing(apsw.Connection(str(home / "memory.db"))) as connection:
        connection.pragma("secure_delete", 1)  # as that release had it
        connection.execute(insert, ("note", "note", NOTE, None, None, 2))
        key, start = connection.last_insert_rowid(), "1970-01-01T00:00:01Z"
        former = {"id": "note", "ns": "old", "type": "note", "content": "vault login F0rmer-s3cret9"}
        former |= {"key": key, "created_at": start, "updated_at": start}
        connection.execute("INSERT INTO history VALUES (?, 1, ?)", (key, json.dumps(former)))
        for number, (role, text) in enumerate(TALK):
            connection.execute(insert, (f"turn{number}", "turn", text, role, "login", 1))


def exported(memory):
    Exporter(memory.store).write_ndjson(file := io.BytesIO())
    return file.getvalue().decode()


def test_nothing_that_is_told_has_them(monkeypatch):
    monkeypatch.setattr(engine, "MASKING_SECONDS", 60)
    with Memory(ns="old", use="brief") as memory:
        memory.reindex()  # the rows above came without their keywords
        then = memory.search("vault login", as_of="1970-01-01T00:10:00Z")
        assert then[0].content == "vault login [REDACTED:secret]"
        told = [memory.get("note"), *memory.history("note"), *memory.search("deploy staging logged")]
        told += memory.page(ns="old")
        assert "Deploy with gh secret set DB --body [REDACTED:secret] first" in str(told)
        assert not [secret for secret in SECRETS if secret in str(told)]
        with memory.store.read() as tx:  # the corrections that `learn` makes still apply to them
            assert len(memories.keys(tx, Filter(namespaces=["old"], is_of_older_format=True))) == 4


def test_an_export_does_not_wait_for_the_background_job(monkeypatch):
    monkeypatch.setattr(engine, "MASKING_SECONDS", 0)
    with Memory(use="brief") as memory:
        assert memory.get("note").content == NOTE
        assert not [secret for secret in SECRETS if secret in exported(memory)]


def test_with_redaction_off_it_is_all_there_until_it_is_forgotten(home):
    with Memory() as memory:
        memory.store.mask_old_secrets()
    with Memory(redact_secrets=False) as memory:
        assert memory.get("note").content == NOTE
        assert all(secret in exported(memory) for secret in SECRETS)
        memory.forget("note", confirm=True)
    (home / "memory.db.format2.bak").unlink()
    assert not traces(home, "Tr0ub4dor-x9")


def test_with_redaction_off_the_text_that_is_shown_can_be_edited():
    with Memory() as memory:
        memory.store.mask_old_secrets()
    with Memory(redact_secrets=False) as memory:
        shown, fields = {"content": memory.get("note").content}, {"content": f"{NOTE} of all"}
        assert editing.update(memory.store, "note", fields, shown).content == f"{NOTE} of all"


def test_a_copy_of_the_store_keeps_the_originals_and_hides_them_too(tmp_path):
    with Memory() as memory:
        memory.store.mask_old_secrets()
    copy_store(memory.settings, Settings.load(db=str(tmp_path / "copy.db")))
    for is_redacting in (True, False):
        with Memory(tmp_path / "copy.db", redact_secrets=is_redacting) as copy:
            assert {secret in exported(copy) for secret in SECRETS} == {not is_redacting}


def test_an_undo_brings_no_secret_back():
    with Memory() as memory:
        memory.store.mask_old_secrets()
        before = memory.get("note")
        with undoing.recorded(memory.store, before) as receipt:
            memory.update("note", content="Deploy by hand")
        undoing.undo(memory.store, receipt)
        assert memory.get("note").content == before.content
        assert not [secret for secret in SECRETS if secret in exported(memory)]


def test_an_unfinished_review_is_masked_and_can_go_on(monkeypatch):
    monkeypatch.setattr(engine, "MASKING_SECONDS", 0)
    with Memory(redact_secrets=False) as memory:
        begun = Reviews.over(memory).begin(NOTE, "Review the deployment")
        with memory.store.read() as tx:
            assert not meta.get(tx, meta.MASKED_THROUGH)
    with Memory() as memory:
        memory.store.mask_old_secrets()
        [review] = Reviews.over(memory).find(begun.id)
    begun.state.content = NOTE.replace("Tr0ub4dor-x9", "[REDACTED:secret]")
    assert review.state == begun.state


def traces_in_backups(home):
    """The secrets, and the words that they are indexed by, in every file but the live database."""
    others = shutil.copytree(home, home.parent / "others", ignore=lambda *_: LIVE)
    found = traces(others, *SECRETS, "kumquat77", "tr0ub4dor")
    shutil.rmtree(others)
    return found


def back_up_as_it_is(folder):
    return archive.back_up(Settings.load(redact_secrets=False), folder)[0]


@pytest.mark.slow
def test_the_automatic_backups_lose_them_and_keep_their_format(home):
    archive.keep_daily(Settings.load(redact_secrets=False))
    with contextlib.closing(apsw.Connection(str(home / "memory.db"))) as old:
        old.execute(
            "INSERT INTO words (rowid, terms) SELECT key, ? FROM memories WHERE id = 'note'", (TERMS,)
        )
    with Memory() as memory:
        memory.store.mask_old_secrets()
    assert traces_in_backups(home) == []
    with contextlib.closing(apsw.Connection(str(home / "memory.db.format2.bak"))) as old:
        assert old.pragma("user_version") == 2
        query = "SELECT content FROM memories WHERE id = 'note' AND key IN (SELECT rowid FROM words(?))"
        assert old.execute(query, ("first_9",)).get == NOTE.replace("Tr0ub4dor-x9", "[REDACTED:secret]")


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0, 60])
def test_a_later_daily_backup_lacks_them_and_restoring_it_loses_no_original(home, monkeypatch, seconds):
    monkeypatch.setattr(engine, "MASKING_SECONDS", seconds)
    Memory(use="brief").close()
    archive.keep_daily(Settings.load())
    assert traces(home / "backups", *SECRETS) == []
    with Memory() as memory:
        memory.store.mask_old_secrets()
    archive.restore(Settings.load(), *(home / "backups").glob("daily-*"))
    assert traces_in_backups(home) == []
    with Memory(redact_secrets=False) as memory:
        assert memory.get("note").content == NOTE


@pytest.mark.slow
def test_the_users_own_backup_loses_them_only_when_asked(home, tmp_path):
    folder = back_up_as_it_is(tmp_path / "disk")
    with Memory() as memory:
        memory.store.mask_old_secrets()
    assert len(traces(folder, *SECRETS)) == len(SECRETS)
    with Memory() as memory:
        assert memory.purge_backups().purged == [str(folder)]
        assert memory.purge_backups().purged == []
    assert traces(folder, *SECRETS) == []


@pytest.mark.slow
def test_a_restored_backup_is_masked_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "MASKING_SECONDS", 0)
    folder = back_up_as_it_is(tmp_path / "disk")
    Memory(use="brief").close()
    archive.restore(Settings.load(), folder)
    with Memory(use="viewing") as memory:
        assert not [secret for secret in SECRETS if secret in str(memory.page(ns="old"))]
