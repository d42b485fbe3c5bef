"""What travels between machines, and how edits merge."""

import shutil

import pytest

from protocol.call import Call, Peer
from tests.clients import run
from tests.sync.machines.driver import settle
from tests.sync.machines.sessions import TALK, learn
from trinitas.access import OWNER
from trinitas.backups import archive
from trinitas.exchange.exporter import Exporter
from trinitas.memory import conflicts, writing
from trinitas.memory.lessons import evidence
from trinitas.store import distilled
from trinitas.store.grants import Grant
from trinitas.tools.server import build_registry

pytestmark = pytest.mark.sqlite_only


def test_notes_edits_and_forgetting_reach_the_other_machine(laptop, desktop):
    kept = laptop.memory.capture("Refunds need a second approval.", "decision", ["money"]).id
    gone = laptop.memory.capture("The cellar door opens with a quince.").id
    laptop.memory.store_turn("s1", "user", "Why do refunds take so long?")
    assert laptop.sync().sent == 3
    assert desktop.sync().received == 3
    assert desktop.memory.search("approval")[0].id == kept

    desktop.memory.update(kept, content="Refunds need a third approval.")
    desktop.memory.forget(gone, confirm=True)
    desktop.sync()
    assert "quince" not in desktop.folder_text()
    settle(laptop, desktop)
    assert laptop.texts() == ["Refunds need a third approval.", "Why do refunds take so long?"]


def test_edits_of_different_fields_merge_and_those_of_one_field_are_both_kept(laptop, desktop):
    id = laptop.memory.capture("Deploy on Mondays.", tags=["old"]).id
    settle(laptop, desktop)
    laptop.memory.update(id, content="Deploy on Tuesdays.", tags=["ops"])
    desktop.memory.update(id, content="Deploy on Fridays.", title="Deploys")
    laptop.sync()
    assert desktop.sync().conflicts == 1
    settle(laptop, desktop)

    for one in (laptop, desktop):
        (note,) = one.records()
        (rival,) = conflicts.rivals(note)
        assert (note.title, note.tags, rival.road) == ("Deploys", ["ops"], "machines")
        assert {note.content, rival.value["content"]} == {"Deploy on Tuesdays.", "Deploy on Fridays."}


def test_only_the_owner_is_told_which_machines_disagree(laptop, desktop):
    id = laptop.memory.capture("Deploy on Mondays.").id
    settle(laptop, desktop)
    laptop.memory.update(id, content="Deploy on Tuesdays.")
    desktop.memory.update(id, content="Deploy on Fridays.")
    settle(laptop, desktop)
    (rival,) = conflicts.rivals(laptop.memory.get(id))
    registry = build_registry(laptop.memory)

    for grant in (OWNER, Grant("ann")):
        for tool, given in [
            ("memory_get", {"id": id}),
            ("memory_get", {"id": id, "field": "details"}),
            ("command_show", {"id": id}),
            ("export_dump", {}),
        ]:
            told = str(registry.run_tool(Call(Peer("http", grant)), registry.tool(tool), given))
            assert rival.value["content"] in told
            assert [name in told for name in (rival.by, rival.lost_to.by)] == [grant is OWNER] * 2


def test_a_lesson_keeps_its_author_its_quotation_and_what_was_read(laptop, desktop):
    learn(laptop)
    message = next(one for one in laptop.records() if one.content == TALK[2])
    lesson = laptop.memory.get(laptop.memory.capture("Explain each setting.", "rule", when="finish").id)
    with laptop.memory.store.write() as tx:
        evidence.add(laptop.memory.store, tx, lesson, message, "explain the narwhal setting")
    settle(laptop, desktop)
    with laptop.memory.store.write() as tx:  # neither of these changes a memory
        distilled.mark(tx, [message.key])
    laptop.memory.link(lesson.id, message.id, "related")
    settle(laptop, desktop)

    there = desktop.memory.get(lesson.id)
    with desktop.memory.store.read() as tx:
        assert [one.author for one in (there, *evidence.of_lesson(tx, there))] == ["user", "user"]
        assert distilled.is_marked(tx, desktop.memory.get(message.id).key)
    assert "related" in [link.relation for link in desktop.memory.links(lesson.id)]


def test_a_session_that_both_machines_learnt_is_stored_once(laptop, desktop):
    learn(laptop, TALK[:2])
    learn(desktop)
    expected = len(desktop.records())
    settle(laptop, desktop)
    assert len(laptop.records()) == expected
    assert not any(map(conflicts.rivals, laptop.records()))
    assert learn(laptop).added == 0


def test_a_digest_that_came_from_elsewhere_still_follows_its_session(laptop, desktop):
    for texts in (TALK[:1], TALK[:2]):
        learn(laptop, texts)
        settle(laptop, desktop)
    learn(desktop)
    settle(laptop, desktop)
    assert "ninety" in next(one.content for one in laptop.records() if one.type == "session")


@pytest.mark.slow
def test_memories_that_were_once_copied_by_hand_stay_single(machine, laptop, tmp_path):
    id = laptop.memory.capture("Deploy on Mondays.").id
    learn(laptop)
    with (tmp_path / "all.ndjson").open("wb") as file:
        Exporter(laptop.memory.store).write_ndjson(file)
    desktop = machine("desktop")
    assert run("import", tmp_path / "all.ndjson", "--mine", "--db", desktop.db).returncode == 0
    laptop.memory.pin(id)
    expected = laptop.texts()
    settle(laptop, desktop)
    assert desktop.texts() == expected
    assert desktop.memory.get(id).pinned


def test_copies_of_this_machines_files_stay_here(laptop, desktop):
    store = laptop.memory.store
    with store.write() as tx:
        for fields in ({"origin": "team"}, {"origin": "vault"}, {"details": {"mirror": {"places": []}}}):
            writing.insert(tx, store.draft(None, type="note", content="From a file.", **fields))
    assert (laptop.sync().sent, desktop.sync().received) == (0, 0)


def test_what_lapses_on_one_machine_stays_on_the_other_and_does_not_come_back(machine):
    desktop, laptop = machine("desktop"), machine("laptop", turn_retention_days=30)
    learn(desktop, year=2020)
    expected = desktop.texts()
    settle(desktop, laptop)
    laptop.memory.cleanup()
    for file in desktop.files():
        shutil.copy(file, file.with_suffix(".copy.age"))
    for one in (laptop, desktop, laptop):
        one.sync()
    assert ([one.type for one in laptop.records()], desktop.texts()) == (["session"], expected)


def test_a_memory_that_one_machine_keeps_for_ever_survives_its_expiry_on_the_other(laptop, desktop):
    id = laptop.memory.capture("The freeze lasts a week.", expires_at="2100-01-01").id
    settle(laptop, desktop)
    laptop.memory.update(id, expires_at="2020-01-01")
    laptop.sync()
    laptop.memory.cleanup()
    desktop.memory.update(id, expires_at=None)
    settle(laptop, desktop)
    assert laptop.memory.get(id).expires_at is None


def test_a_restored_backup_and_a_deleted_database_catch_up(laptop, desktop):
    id = laptop.memory.capture("Deploy on Mondays.", tags=["old"]).id
    settle(laptop, desktop)
    backup, _ = archive.back_up(laptop.memory.settings)
    laptop.memory.update(id, content="Deploy on Fridays.", tags=[])
    laptop.memory.capture("Written after the backup.")
    settle(laptop, desktop)
    expected = laptop.state()

    archive.restore(laptop.memory.settings, backup)
    settle(laptop, desktop)
    assert laptop.state() == expected
    laptop.memory.close()
    laptop.db.unlink()
    laptop.open()
    settle(laptop, desktop)
    assert laptop.state() == expected


@pytest.mark.slow
def test_a_cloned_data_folder_syncs_with_its_original(machine, laptop, tmp_path):
    laptop.memory.capture("Before the clone.")
    laptop.sync()
    laptop.memory.close()
    shutil.copytree(tmp_path / "laptop", tmp_path / "clone")
    laptop.open()
    clone = machine("clone", joins=False)
    for number in range(12):
        (laptop, clone)[number % 2].memory.capture(f"Note {number}.")
        (laptop, clone)[number % 3 % 2].sync()
    settle(laptop, clone, machine("third"))
    assert len(clone.texts()) == 13


def test_secrets_from_a_machine_that_does_not_mask_them_are_masked_on_arrival(machine):
    laptop, desktop = machine("laptop", redact_secrets=False), machine("desktop")
    laptop.memory.capture("The token is ghp_" + "a1B2" * 9)
    laptop.sync()
    assert desktop.sync().received == 1
    assert "a1B2" not in desktop.texts()[0]


def test_a_digest_follows_a_turn_that_is_silenced_on_one_machine_and_corrected_on_another(laptop, desktop):
    def digests():
        settle(laptop, desktop)
        found = [digest for one in (laptop, desktop) for digest in one.memory.page(types=["session"])]
        assert len(found) == 2
        assert not any(map(conflicts.rivals, found))
        (text,) = {digest.content for digest in found}
        return text

    learn(laptop, TALK[:2])
    assert "forty" in digests()
    reply = laptop.memory.page(types=["turn"])[0].id
    desktop.memory.archive(reply)
    assert "forty" not in digests()
    laptop.memory.update(reply, archived=False)
    assert "forty" in digests()
    desktop.memory.update(reply, content=TALK[1].replace("forty", "fifty"))
    assert "fifty" in digests()
    learn(laptop, TALK[2:], start=2)
    assert "ninety" in digests()
