"""A project has one namespace on every machine, unless it is left out."""

import contextlib
import os
import shutil
from types import SimpleNamespace

import pytest

from tests.repositories import git, repository
from tests.sync.machines.driver import Machine, settle
from tests.sync.machines.sessions import learn
from trinitas import Memory, environment
from trinitas.exchange.importer import Importer
from trinitas.learning import repository as learning
from trinitas.memory import conflicts
from trinitas.privacy.markers import MARKER
from trinitas.sync.machines import exclusions, sync
from trinitas.tools.callers import Callers

pytestmark = pytest.mark.sqlite_only

REMOTE = "https://example.invalid/acme/shop.git"
BLOG = "https://example.invalid/acme/blog.git"
TEMPLATE = "https://example.invalid/acme/starter.git"


@contextlib.contextmanager
def working(machine, folder):
    """Open a machine's store in a folder, with a home and a list of projects of its own."""
    place = str(machine.db.parent)
    variables = {**os.environ, "TRINITAS_HOME": f"{place}/data", "HOME": place, "USERPROFILE": place}
    with environment.use(variables, str(folder)), Memory(machine.db, use="brief") as memory:
        yield memory


def namespaces_after_syncing(*places):
    """Store a note in each place, sync, and return the namespace and the notes that each then sees."""
    for machine, folder in places:
        with working(machine, folder) as memory:
            memory.capture(f"From the {machine.db.parent.name}.")
    for machine, folder in places * 3:
        with working(machine, folder) as memory:
            sync.sync(memory)
    found = []
    for machine, folder in places:
        with working(machine, folder) as memory:
            found.append((memory.ns, sum(one.type == "note" for one in memory.page(ns=memory.ns))))
    return found


def made(folder):
    (repository(folder) / "name").write_text(str(folder))
    git(folder, "add", "name")
    git(folder, "commit", "--amend", "-m", "Start the shop")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["remote", "no remote", "older name", "older names", "plain"])
def test_a_project_has_one_namespace_whatever_its_path(laptop, desktop, kind):
    here, there = laptop.db.parent / "code/shop", desktop.db.parent / "work/store"
    if kind == "plain":
        there = desktop.db.parent / "code/shop"
        (here / "prices").mkdir(parents=True)
    else:
        made(here)
    shutil.copytree(here, there)
    older = {"older name": [(laptop, here)], "older names": [(laptop, here), (desktop, there)]}.get(kind, [])
    for machine, folder in older:
        with working(machine, folder) as memory:
            memory.capture("From before it had a remote.", "decision")
    for machine, folder in ((laptop, here), (desktop, there)) if kind != "plain" else ():
        if kind != "no remote":
            git(folder, "remote", "add", "origin", REMOTE)
        with working(machine, folder) as memory:
            Importer(memory.store).run(learning.unknown(learning.log(folder), set()))

    first, second = namespaces_after_syncing((laptop, here), (desktop, there))
    assert first == second == (first[0], 2)
    assert list(laptop.memory.namespaces()) == list(desktop.memory.namespaces()) == [first[0]]
    assert laptop.texts().count("Start the shop") == (kind != "plain")
    assert not any(map(conflicts.rivals, laptop.records()))


def test_two_projects_with_one_name_stay_apart(laptop, desktop):
    first, second = namespaces_after_syncing(
        *((one, made(one.db.parent / "api")) for one in (laptop, desktop))
    )
    assert first[0] != second[0]
    assert first[1] == second[1] == 1


@pytest.mark.parametrize("is_circle", [False, True])
def test_a_merge_of_namespaces_reaches_the_other_machine(laptop, desktop, is_circle):
    old, new = "old-0123abcd", "new-0123abcd"
    for ns in (old, new):
        laptop.memory.capture(f"In {ns}.", ns=ns)
    settle(laptop, desktop)
    laptop.memory.merge_namespaces(old, new)
    desktop.memory.capture("Written meanwhile.", ns=old)
    if is_circle:
        desktop.memory.merge_namespaces(new, old)
    settle(laptop, desktop)
    assert desktop.memory.namespaces() == {new: 3}


def set_excluded(machine, ns, is_excluded=True):
    with machine.memory.store.write() as tx:
        (exclusions.exclude if is_excluded else exclusions.include)(tx, ns)


def test_a_project_that_is_left_out_leaves_the_folder_and_stays_on_each_machine(laptop, desktop):
    desktop.memory.capture("Deploy on Mondays.")
    gone = desktop.memory.capture("To be forgotten.", ns="hush").id
    learn(desktop, ns="hush")
    settle(laptop, desktop)
    desktop.memory.capture("The quokka is late.", ns="hush")
    desktop.sync()
    set_excluded(laptop, "hush")
    laptop.memory.forget(gone, confirm=True)
    before = laptop.texts()
    for one in (laptop, desktop, laptop):
        one.sync()
        assert not any(word in one.folder_text() for word in ("hush", "quokka"))
    assert "Mondays" in laptop.folder_text()
    assert laptop.texts() == before
    assert set(desktop.texts()) == {*before, "The quokka is late."}

    set_excluded(desktop, "hush", False)
    settle(desktop, laptop)
    assert "The quokka is late." in laptop.texts()


@pytest.mark.parametrize("direction", [("hush", "shop"), ("shop", "hush")])
def test_merging_with_a_project_that_is_left_out_shows_nothing_of_it(laptop, desktop, direction):
    laptop.memory.capture("The quokka is late.", ns="hush")
    laptop.memory.capture("Deploy on Mondays.")
    set_excluded(laptop, "hush")
    for one in (laptop, desktop):
        one.sync()
    laptop.memory.merge_namespaces(*direction)
    for one in (laptop, desktop, laptop, desktop):
        one.sync()
        assert not any(word in one.folder_text() for word in ("hush", "quokka", "Mondays"))
    assert len(laptop.texts()) == 2
    set_excluded(laptop, direction[1], False)
    settle(laptop, desktop)
    assert len(desktop.texts()) == 2


def test_a_machine_keeps_and_withholds_what_was_merged_into_a_left_out_project_elsewhere(laptop, desktop):
    laptop.memory.capture("The quokka is late.", ns="hush")
    desktop.memory.capture("Deploy on Mondays.")
    set_excluded(laptop, "hush")
    for one in (desktop, laptop):
        one.sync()
    laptop.memory.merge_namespaces("shop", "hush")
    laptop.sync()
    desktop.memory.capture("Never on Fridays.")
    for one in (desktop, laptop, desktop):
        one.sync()
        assert "days" not in one.folder_text()
    assert desktop.texts() == ["Deploy on Mondays.", "Never on Fridays."]


def sync_in(*places):
    for machine, folder in places:
        with working(machine, folder) as memory:
            sync.sync(memory)


@pytest.mark.slow
@pytest.mark.parametrize("is_heard_in_time", [True, False])
def test_a_left_out_project_with_no_remote_is_left_out_at_another_path(laptop, desktop, is_heard_in_time):
    here, there = (laptop, made(laptop.db.parent / "code/hush")), (desktop, desktop.db.parent / "work/hush")
    git(desktop.db.parent, "clone", here[1], there[1])
    git(there[1], "remote", "remove", "origin")
    names = []
    for machine, folder in (here, there):
        with working(machine, folder) as memory:
            memory.capture(f"The quokka of the {machine.db.parent.name}.")
            names.append(memory.ns)
    set_excluded(laptop, names[0])
    sync_in(*((here, there) if is_heard_in_time else (there, here)))
    for place in (here, there) * 2:
        assert not any(word in laptop.folder_text() for word in ("quokka", "hush"))
        sync_in(place)
    assert [one.texts() for one in (laptop, desktop)] == [
        ["The quokka of the laptop."],
        ["The quokka of the desktop."],
    ]

    set_excluded(desktop, names[1], False)
    sync_in(*(there, here) * 3)
    assert len(laptop.texts()) == len(desktop.texts()) == 2
    assert len(laptop.memory.namespaces()) == 1


@pytest.mark.slow
def test_a_project_that_is_opted_out_is_left_out(laptop):
    here = made(laptop.db.parent / "client")
    (here / MARKER).touch()
    with working(laptop, here) as memory:
        memory.capture("The quokka pays late.")
        sync.sync(memory)
    (here / MARKER).unlink()
    sync_in((laptop, here))
    assert "quokka" not in laptop.folder_text()


class Desk:
    """A machine whose project is at the same path as every other's, and whose files are carried by hand."""

    def __init__(self, tmp_path, name):
        self.machine = Machine(tmp_path / name, tmp_path / f"{name}-folder", joins=False)
        self.name, self._path, self.kept = name, tmp_path / "test", tmp_path / name / "kept"

    @contextlib.contextmanager
    def open(self):
        has_project = self.kept.exists()
        if has_project:
            self.kept.rename(self._path)
        with working(self.machine, self._path if has_project else self.kept.parent) as memory:
            yield memory
        if has_project:
            self._path.rename(self.kept)

    def join(self, other=None):
        with self.open():
            self.machine.join(other and other.machine.setup.key)

    def note(self, text=None):
        with self.open() as memory:
            memory.capture(text or self.name, "decision")

    def told(self):
        with self.open() as memory:
            return {one.content for one in memory.page(ns=memory.ns)}

    def sync(self, *others):
        with self.open() as memory:
            sync.sync(memory)
        for other in others:
            self.machine.carry_to(other.machine)


@pytest.fixture
def desks(home, tmp_path):
    both = Desk(tmp_path, "laptop"), Desk(tmp_path, "desktop")
    yield both
    for one in both:
        one.machine.memory.close()


def exchange(one, other):
    for _ in range(3):
        one.sync(other)
        other.sync(one)


@pytest.mark.slow
@pytest.mark.parametrize("is_same", [False, True])
@pytest.mark.parametrize("when", ["before joining", "later", "unheard"])
def test_repositories_at_one_path_are_one_only_with_the_same_first_commit(desks, when, is_same):
    one, other = desks

    def begin():
        shutil.copytree(one.kept, other.kept) if is_same else made(other.kept)
        other.note()

    made(one.kept)
    one.note()
    if when != "later":
        begin()
    one.join()
    other.join(one)
    if when == "unheard":
        other.sync()
    one.sync(other)
    other.sync(one)
    if when == "later":
        begin()
    assert is_same or other.told() == {"desktop"}
    exchange(one, other)
    for desk in desks:
        assert desk.told() == ({"laptop", "desktop"} if is_same else {desk.name})
        assert desk.machine.texts() == ["desktop", "laptop"]


@pytest.mark.slow
def test_a_project_stays_one_through_all_its_life(desks):
    one, other = desks
    one.join()
    other.join(one)
    for desk in desks:
        (desk.kept / "prices").mkdir(parents=True)
        desk.note()
    exchange(one, other)
    for step in (
        "init",
        "commit --allow-empty -m first",
        "commit --allow-empty --amend -m rewritten",
        f"remote add origin {REMOTE}",
        "remote set-url origin https://example.invalid/acme/store.git",
    ):
        git(one.kept, *step.split())
        one.sync(other)
        other.sync(one)
        assert one.told() == other.told() == {"laptop", "desktop"}, step


@pytest.mark.slow
@pytest.mark.parametrize("has_heard", [True, False])
def test_repositories_that_each_began_as_a_folder_at_one_path_stay_apart(desks, has_heard):
    one, other = desks
    one.join()
    other.join(one)
    for desk, hearers in ((one, [other] * has_heard), (other, [])):
        desk.kept.mkdir()
        desk.note()
        desk.sync(*hearers)
        git(desk.kept, "init")
        desk.sync(*hearers)
    exchange(one, other)
    assert (one.told(), other.told()) == ({"laptop"}, {"desktop"})


@pytest.mark.slow
def test_a_running_server_follows_its_project_when_the_sync_begins(desks):
    desk = desks[0]
    desk.kept.mkdir()
    desk.note()
    with desk.open() as running:
        desk.machine.join()
        sync.sync(running)
        running.capture("Stored under the old name.", "decision")
        sync.sync(running)
        call = SimpleNamespace(peer=SimpleNamespace(grant=None, transport="stdio"), client=None, roots=[])
        assert len(Callers(running).memory_for(call).recall()) == 2


@pytest.mark.slow
def test_a_deleted_database_is_filled_again_under_the_name_in_use(desks):
    desk = desks[0]
    desk.kept.mkdir()
    desk.join()
    desk.note()
    desk.sync()
    desk.machine.memory.close()
    desk.machine.db.unlink()
    desk.sync()
    assert desk.told() == {"laptop"}


@pytest.mark.slow
def test_leaving_a_project_out_spares_a_stranger_at_its_path(desks):
    one, other = desks
    for desk in desks:
        made(desk.kept)
        desk.note(f"Decided at the {desk.name}.")
    with one.open() as memory:
        one.machine.join(excluded=[memory.ns])
    other.join(one)
    exchange(one, other)
    assert other.machine.texts() == ["Decided at the desktop."]
    assert len(one.machine.texts()) == 2


@pytest.mark.slow
@pytest.mark.parametrize("when", ["before joining", "after syncing"])
@pytest.mark.parametrize("remote", [TEMPLATE, BLOG, REMOTE], ids=["template", "sibling", "same"])
def test_a_project_that_has_left_its_template_goes_by_its_own_remote(desks, when, remote):
    one, other = desks
    for desk in desks:
        repository(desk.kept, TEMPLATE)
        desk.note()
    if when == "after syncing":
        one.join()
        other.join(one)
        exchange(one, other)
    for desk, its_remote in ((one, REMOTE), (other, remote)):
        git(desk.kept, "remote", "set-url", "origin", its_remote)
        desk.note(f"{desk.name} again")
    if when == "before joining":
        one.join()
        other.join(one)
    exchange(one, other)
    for desk in desks:
        writers = desks if remote == REMOTE else [desk]
        assert desk.told() == {writer.name + end for writer in writers for end in ("", " again")}


@pytest.mark.slow
def test_a_remote_that_has_moved_stays_one_project_with_a_clone_of_the_old_one(desks):
    one, other = desks
    for desk in desks:
        repository(desk.kept, REMOTE)
        desk.note()
    git(one.kept, "remote", "set-url", "origin", "https://example.invalid/moved/shop.git")
    one.join()
    other.join(one)
    exchange(one, other)
    assert one.told() == other.told() == {"laptop", "desktop"}


@pytest.mark.slow
def test_plain_folders_at_one_path_stay_apart_if_they_hold_other_things(desks):
    one, other = desks
    one.join()
    other.join(one)
    for desk in desks:
        (desk.kept / desk.name).mkdir(parents=True)
        (desk.kept / "README.md").touch()
        desk.note()
    exchange(one, other)
    assert (one.told(), other.told()) == ({"laptop"}, {"desktop"})


@pytest.mark.slow
@pytest.mark.parametrize(("owner", "is_renamed"), [("acme", True), ("ann", False)])
def test_a_clone_that_keeps_its_folder_name_is_renamed_only_under_the_same_owner(desks, owner, is_renamed):
    one, other = desks
    for desk in desks:
        repository(desk.kept, "https://example.invalid/acme/test.git")  # as a desk's folder is called
        desk.note()
    git(one.kept, "remote", "set-url", "origin", f"https://example.invalid/{owner}/blog.git")
    one.join()
    other.join(one)
    exchange(one, other)
    for desk in desks:
        assert desk.told() == ({"laptop", "desktop"} if is_renamed else {desk.name})


@pytest.mark.slow
def test_a_project_with_no_remote_has_its_memories_as_soon_as_it_is_on_a_new_machine(desks):
    one, other = desks
    made(one.kept)
    one.note()
    one.join()
    other.join(one)
    exchange(one, other)
    shutil.copytree(one.kept, other.kept)
    assert other.told() == {"laptop"}
    other.note()
    exchange(one, other)
    assert one.told() == other.told() == {"laptop", "desktop"}


def test_a_program_that_stays_open_follows_its_project(tmp_path, monkeypatch):
    (tmp_path / "shop").mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    with Memory() as memory, Memory() as other:
        agent = memory.scoped(author="agent")
        memory.capture("Before the move.")
        other.merge_namespaces(other.ns, "moved")
        assert memory.get(agent.capture("After the move.").id).ns == memory.ns == "moved"
