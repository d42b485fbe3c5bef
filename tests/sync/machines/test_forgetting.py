"""Forgetting reaches every machine and the folder, and only a revival undoes it."""

import shutil

import pytest

from tests.stores import traces
from tests.sync.machines.driver import settle
from tests.sync.machines.sessions import TALK, learn
from trinitas.backups import archive
from trinitas.exchange.importer import Importer
from trinitas.exchange.input_files import InputFiles
from trinitas.memory import removal, writing
from trinitas.memory.digesting import digests
from trinitas.store import sync_tables

pytestmark = pytest.mark.sqlite_only

SECRET = "The cellar door opens with a quince."


@pytest.mark.slow
def test_forgetting_beats_an_edit_and_takes_what_the_other_machine_made_of_it(laptop, desktop):
    id = laptop.memory.capture(SECRET).id
    other = laptop.memory.capture("The attic is unlocked.").id
    settle(laptop, desktop)
    laptop.memory.forget(id, confirm=True)
    desktop.memory.update(id, content=f"{SECRET} Turn it twice.")
    desktop.memory.merge([id, other])
    desktop.sync()
    archive.keep_daily(desktop.memory.settings)

    laptop.sync()
    assert "quince" not in laptop.folder_text()
    settle(laptop, desktop)
    assert desktop.texts() == ["The attic is unlocked."]
    assert traces(desktop.db.parent, "quince") == traces(laptop.db.parent, "quince") == []
    assert traces(desktop.memory.settings.home, "quince") == []


def test_the_text_leaves_the_files_of_a_machine_that_is_off(machine, laptop, desktop, tmp_path):
    id = desktop.memory.capture(SECRET).id
    desktop.memory.capture("The attic is unlocked.")
    desktop.sync()
    (original,) = desktop.files()
    shutil.copy(original, tmp_path / "kept")
    shutil.copy(original, original.with_name(f"{original.stem}.sync-conflict-20260314-ABC.age"))
    laptop.sync()
    laptop.memory.forget(id, confirm=True)
    laptop.sync()
    assert "quince" not in laptop.folder_text()

    shutil.copy(tmp_path / "kept", original)  # as rsync brings it back
    laptop.sync()
    assert "quince" not in laptop.folder_text()
    third = machine("third")
    third.sync()
    assert third.texts() == laptop.texts() == ["The attic is unlocked."]


def test_a_forgotten_turn_leaves_the_digests_and_is_not_learnt_again(laptop, desktop):
    learn(laptop)
    settle(laptop, desktop)
    prompt = next(one for one in laptop.records() if "quokka" in one.content and one.is_turn)
    digests.rewrite(laptop.memory.store, laptop.memory.forget(prompt.id, confirm=True))
    expected = laptop.texts()
    laptop.sync()
    assert "quokka" not in laptop.folder_text()
    settle(laptop, desktop)
    assert desktop.texts() == expected
    assert any(one.type == "session" for one in desktop.records())
    assert learn(desktop).added == 0


def test_an_earlier_text_that_quoted_something_forgotten_leaves_the_folder(laptop, desktop):
    id = desktop.memory.capture(SECRET).id
    desktop.sync()
    note = desktop.memory.capture("Ask about the quince.").id
    for number in range(9):
        desktop.memory.capture(f"Note {number}.")
    settle(laptop, desktop)
    laptop.memory.update(note, content="Ask about the door.")
    laptop.memory.forget(id, confirm=True)
    laptop.sync()
    assert "quince" not in laptop.folder_text()


@pytest.mark.parametrize("year", [2026, 2099])
def test_a_forgotten_session_takes_the_turns_that_only_another_machine_had(laptop, desktop, year):
    learn(desktop, TALK[:2])
    settle(laptop, desktop)
    learn(desktop, TALK[2:], start=2, year=year)
    laptop.memory.forget(session_id="s1", confirm=True)
    settle(laptop, desktop)
    assert desktop.texts() == []
    assert "narwhal" not in desktop.folder_text()
    assert learn(desktop, TALK[:2]).added == learn(desktop, TALK[2:], start=2, year=year).added == 0


@pytest.mark.parametrize("is_said_again", [False, True])
def test_an_unseen_quotation_goes_and_what_is_said_again_stays(laptop, desktop, is_said_again):
    text = "The cellar door of the Zanzibar warehouse opens with a quince and two brass keys."
    id = laptop.memory.capture(text).id
    settle(laptop, desktop)
    desktop.memory.store_turn("s1", "assistant", f"As noted: {text}")
    laptop.memory.forget(id, confirm=True)
    if is_said_again:
        laptop.memory.store_turn("s2", "assistant", f"Read again: {text}")
    settle(laptop, desktop)
    assert desktop.texts() == [f"Read again: {text}"] * is_said_again


def test_a_sync_that_has_stopped_keeps_no_earlier_text(laptop):
    id = laptop.memory.capture(f'"{SECRET}"\n\tÄ\x1b\\').id
    laptop.sync()
    old, store = laptop.memory.get(id), laptop.memory.store
    with store.write() as tx:  # as a digest is written again, with no history
        writing.overwrite(tx, old, store.draft(None, type="note", content="Something else."))
    laptop.memory.forget(laptop.memory.capture("Anything.").id, confirm=True)
    assert traces(laptop.db.parent, "quince") == []


@pytest.mark.parametrize("direction", [("shop", "site"), ("site", "shop")])
def test_the_kept_part_of_a_session_survives_a_merge_with_the_forgotten_one(
    machine, laptop, desktop, direction
):
    learn(laptop, TALK[:2])
    learn(laptop, TALK[2:], start=2, ns="site")
    laptop.memory.capture("Deploy on Mondays.")
    settle(laptop, desktop)
    laptop.memory.forget(session_id="s1", ns="shop", confirm=True)
    laptop.memory.merge_namespaces(*direction)
    settle(laptop, desktop, machine("third"))
    assert set(TALK) & set(desktop.texts()) == set(TALK[2:])


def test_a_session_may_go_on_after_it_was_forgotten(laptop, desktop):
    laptop.memory.store_turn("s1", "user", SECRET)
    settle(laptop, desktop)
    laptop.memory.forget(session_id="s1", confirm=True)
    laptop.memory.store_turn("s1", "user", "Start again.")
    settle(laptop, desktop)
    assert desktop.texts() == ["Start again."]


def test_what_was_forgotten_before_the_sync_began_goes_from_the_other_machine(machine, laptop):
    desktop = machine("desktop", joins=False)
    for one in (laptop, desktop):
        learn(one)
    desktop.memory.forget(session_id="s1", confirm=True)
    laptop.sync()
    desktop.join(laptop.setup.key)
    settle(desktop, laptop)
    assert laptop.texts() == []
    assert "quokka" not in laptop.folder_text()


def test_forgetting_a_session_spares_the_same_words_in_another(laptop, desktop):
    learn(laptop, TALK[:2])
    learn(laptop, TALK[:2], session="s2", year=2025)
    settle(laptop, desktop)
    laptop.memory.forget(session_id="s1", confirm=True)
    expected = laptop.texts()
    settle(laptop, desktop)
    assert TALK[0] in desktop.texts()
    assert desktop.texts() == expected


def test_deleting_keeps_a_summary_and_taking_back_leaves_no_tombstone(laptop, desktop):
    ids = [laptop.memory.capture(text).id for text in (SECRET, "The attic is unlocked.")]
    summary = laptop.memory.summarize(ids).id
    learn(laptop, ["Go on."])
    settle(laptop, desktop)
    laptop.memory.delete(ids[0])
    with laptop.memory.store.write() as tx:  # as a rewind does
        removal.remove_with_sources(tx, [one for one in laptop.records() if one.is_turn])
    settle(laptop, desktop)
    assert {one.id for one in desktop.records()} == {ids[1], summary}
    assert learn(desktop, ["Go on."]).added == 1
    settle(laptop, desktop)
    assert "Go on." in laptop.texts()


def test_a_revived_session_returns_everywhere_and_can_be_forgotten_again(machine, laptop, desktop):
    learn(laptop)
    settle(laptop, desktop)
    laptop.memory.forget(session_id="s1", confirm=True)
    settle(laptop, desktop)
    learn(desktop, revive=True)
    settle(laptop, desktop, machine("third"))
    assert set(TALK) <= set(laptop.texts())
    laptop.memory.forget(session_id="s1", confirm=True)
    settle(laptop, desktop)
    assert desktop.texts() == []


@pytest.mark.slow
@pytest.mark.parametrize("revive", [False, True])
def test_a_restore_brings_back_what_was_forgotten_only_if_asked(laptop, desktop, tmp_path, revive):
    id = laptop.memory.capture(SECRET).id
    learn(laptop)
    settle(laptop, desktop)
    before = laptop.texts()
    backup, _ = archive.back_up(laptop.memory.settings, tmp_path / "backups")
    desktop.memory.forget(id, confirm=True)
    desktop.memory.forget(session_id="s1", confirm=True)
    settle(laptop, desktop)
    archive.restore(laptop.memory.settings, backup, revive=revive)
    settle(laptop, desktop)
    assert desktop.texts() == (before if revive else [])


@pytest.mark.parametrize("is_known", [True, False])
def test_a_deleted_import_keeps_its_summary_if_its_tombstone_comes_first(machine, laptop, tmp_path, is_known):
    desktop = machine("desktop", "carried")
    (tmp_path / "cellar.md").write_text(SECRET)
    Importer(laptop.memory.store).run(InputFiles(tmp_path / "cellar.md").items())
    (note,) = laptop.records()
    attic = laptop.memory.capture("The attic is unlocked.").id
    summary = laptop.memory.summarize([note.id, attic]).id
    laptop.sync()
    laptop.carry_to(desktop)
    late = [] if is_known else [file.rename(tmp_path / file.name) for file in desktop.files()]
    desktop.sync()
    laptop.memory.delete(note.id)
    before = set(laptop.files())
    laptop.sync()

    (file,) = set(laptop.files()) - before
    parcel = laptop.setup.open().read(file.name)
    parcel.entries = [one for one in parcel.entries if one.name[0] == sync_tables.TOMBSTONE and one.ns]
    desktop.setup.open().write(parcel)  # a large sync is cut into several files
    for files in ([], late, laptop.files()):
        laptop.carry_to(desktop, files)
        desktop.sync()
    assert {one.id for one in desktop.records()} == {attic, summary}
