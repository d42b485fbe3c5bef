"""Which folders are one project, through moves, copies and changes of remote."""

import shutil
import time

import pytest
from click.testing import CliRunner

from tests.repositories import git, repository
from trinitas import Memory, environment, times
from trinitas.access import remote_callers
from trinitas.backups import archive
from trinitas.cli import learn as learn_command
from trinitas.cli import namespaces as ns_command
from trinitas.errors import InvalidInput
from trinitas.git import names, project
from trinitas.install import doctor
from trinitas.memory import writing
from trinitas.remote.remote import Remote
from trinitas.settings import Settings
from trinitas.store.grants import Grant

SHOP, MOVED, STARTER = (
    f"https://example.invalid/{path}" for path in ("acme/shop", "new/shop", "acme/starter")
)
RULE = "Prices are in pence."


@pytest.fixture
def at(memory):
    """Gives the store as a folder's project sees it."""
    return lambda folder: memory.in_project(project.around(str(folder)))


@pytest.fixture
def knows(at):
    return lambda folder: [hit.content for hit in at(folder).search("pence")] == [RULE]


@pytest.fixture
def ns(monkeypatch):
    def run(folder, *arguments):
        monkeypatch.chdir(folder)
        return CliRunner().invoke(ns_command.group, list(map(str, arguments)), catch_exceptions=False)

    return run


def clone(source, folder, remote):
    git(source.parent, "clone", source, folder)
    git(folder, "remote", "set-url", "origin", remote)
    return folder


def plain(folder):
    folder.mkdir(parents=True)
    return folder


def move_to_another_disk(old, new):
    shutil.copytree(old, new)
    shutil.rmtree(old)


def move_without_times(old, new):
    shutil.copytree(old, new, copy_function=shutil.copy)
    for folder in ("objects/info", "refs/tags"):
        (new / ".git" / folder).touch()
    shutil.rmtree(old)


@pytest.mark.parametrize("move", [shutil.move, move_to_another_disk, move_without_times])
def test_a_repository_keeps_its_memories_when_it_moves(tmp_path, at, knows, move):
    at(repository(tmp_path / "shop")).capture(RULE)
    move(tmp_path / "shop", tmp_path / "store")
    assert not knows(repository(tmp_path / "shop"))
    assert knows(tmp_path / "store")


def test_a_repository_keeps_its_memories_through_all_its_life(tmp_path, at, knows):
    shop = plain(tmp_path / "shop")
    at(shop).capture(RULE)
    steps = [
        "init -b main",
        "commit --allow-empty -m first",
        f"remote add origin {SHOP}",
        f"remote set-url origin {MOVED}",
        "commit --allow-empty --amend -m rewritten",
        "reflog expire --expire=now --all",
        "gc --prune=now",
        "remote remove origin",
    ]
    for step in steps:
        git(shop, *step.split())
        assert knows(shop), step


def test_clones_of_the_old_remote_and_the_new_one_follow_a_rename(tmp_path, at, knows):
    shop = repository(tmp_path / "shop", SHOP)
    at(shop).capture(RULE)
    second = clone(shop, tmp_path / "second", SHOP)
    assert knows(second)
    git(shop, "remote", "set-url", "origin", MOVED)
    assert knows(shop)
    assert knows(second)
    git(second, "remote", "set-url", "origin", MOVED)
    assert knows(second)
    assert knows(clone(shop, tmp_path / "third", MOVED))


@pytest.mark.parametrize("first_remote", [None, SHOP])
@pytest.mark.parametrize("remote", [None, STARTER])
def test_a_stranger_at_the_same_path_inherits_nothing(tmp_path, at, first_remote, remote):
    first = plain(tmp_path / "work")
    git(first, "init")
    git(first, "commit", "--allow-empty", "-m", "Start the shop")
    if first_remote:
        git(first, "remote", "add", "origin", first_remote)
    at(first).capture(RULE)
    shutil.rmtree(tmp_path / "work")
    briefing = at(repository(tmp_path / "work", remote)).recall()
    assert (list(briefing), briefing.note) == ([], None)


def test_projects_begun_from_one_template_stay_apart(tmp_path, at, knows):
    template = repository(tmp_path / "elsewhere/starter")
    for name in ("one", "two"):
        folder = clone(template, tmp_path / name, STARTER)
        assert not knows(folder)
        git(folder, "remote", "set-url", "origin", f"https://example.invalid/acme/{name}")
        at(folder).capture(RULE)
    assert at(tmp_path / "one").ns != at(tmp_path / "two").ns
    assert at(tmp_path / "two").recall().note is None


@pytest.mark.parametrize("pushed", ["never", "to the new remote", "to the old remote"])
def test_a_clone_under_the_template_s_name_is_new_unless_it_worked_on_that(
    tmp_path, at, knows, pushed, monkeypatch
):
    source = repository(tmp_path / "source")
    first, second = (clone(source, tmp_path / place / "starter", STARTER) for place in "ab")
    push = ("-c", f"remote.origin.pushurl={source}", "push", "origin", "HEAD:work")
    if pushed == "to the old remote":
        monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-03-14T09:30:00Z")  # also the time in a reflog
        git(first, *push)
    at(first).capture(RULE)
    assert knows(second)
    git(first, "remote", "set-url", "origin", SHOP)
    if pushed == "to the new remote":
        git(first, *push)
    assert (knows(first), knows(second)) == (pushed == "to the old remote", True)
    assert knows(first) or "trinitas ns merge" in at(first).search("pence").note


@pytest.mark.parametrize("remote", [None, STARTER])
def test_a_copy_of_a_template_is_told_how_to_merge(tmp_path, at, knows, ns, remote, monkeypatch, send):
    template, copy = repository(tmp_path / "starter", remote), tmp_path / "copy"
    at(template).capture(RULE)
    shutil.copytree(template, copy)
    at(copy)
    git(copy, "config", "remote.origin.url", MOVED)
    assert not knows(copy)
    assert knows(template)

    command = f"trinitas ns merge {at(template).ns} {at(copy).ns}"
    monkeypatch.chdir(copy)
    assert command in at(copy).search("pence").note
    assert command in str(send("claude-code", {"hook_event_name": "SessionStart", "cwd": str(copy)}))
    assert command in str(list(doctor._check_database(Settings.load())))
    ns(copy, *command.split()[2:])
    assert knows(copy)
    assert at(copy).recall().note is None


def test_what_a_running_server_stores_after_a_merge_follows(tmp_path, memory, at, knows):
    running = at(repository(tmp_path / "shop"))
    running.capture("Tabs, not spaces.")
    memory.merge_namespaces(running.ns, "acme")
    running.capture(RULE)
    assert knows(tmp_path / "shop")


def test_nothing_is_written_into_a_repository(tmp_path, at):
    shop = repository(tmp_path / "shop")
    before = {path: path.stat().st_mtime_ns for path in shop.rglob("*")}
    at(shop).capture(RULE)
    assert {path: path.stat().st_mtime_ns for path in shop.rglob("*")} == before


def test_a_damaged_registry_loses_no_project_that_has_stayed_put(tmp_path, home, at, knows):
    at(repository(tmp_path / "shop")).capture(RULE)
    (home / "projects.json").write_text("[{")
    assert knows(tmp_path / "shop")


@pytest.mark.sqlite_only
def test_a_backup_brings_back_which_folder_is_which_project(tmp_path, home, monkeypatch):
    monkeypatch.chdir(plain(tmp_path / "client"))
    with Memory() as memory:
        memory.capture(RULE)
    backup, _ = archive.back_up(Settings.load(), tmp_path / "backups")
    monkeypatch.chdir((tmp_path / "client").rename(tmp_path / "renamed"))
    shutil.rmtree(home)
    archive.restore(Settings.load(), backup)
    with Memory() as memory:
        assert memory.search("pence")


# What earlier versions stored


def stored_by_path(memory, folder, commit=None):
    """Store a rule as an earlier version did for a repository without a remote."""
    details = {"checkout": {"time": 0, "commit": commit}} if commit else {}
    draft = memory.store.draft(names.of_path(folder), type="note", content=RULE, details=details)
    with memory.store.write() as tx:
        writing.insert(tx, draft)
        tx.execute("UPDATE memories SET author = NULL")
    time.sleep(0.02)  # files get their times from a coarse clock


def own_commit(folder):
    git(folder, "commit", "--allow-empty", "-m", "Count in pence")
    return (folder / ".git/refs/heads/main").read_text().strip()


@pytest.mark.parametrize("remote", [None, SHOP])
@pytest.mark.parametrize("has_commit", [False, True])
def test_a_namespace_named_after_a_path_stays_found(tmp_path, memory, at, remote, has_commit):
    shop = repository(tmp_path / "shop", remote)
    stored_by_path(memory, shop, own_commit(shop) if has_commit else None)
    assert at(shop).ns == names.of_path(shop)


@pytest.mark.parametrize("remote", [None, SHOP])
@pytest.mark.parametrize("has_commit", [False, True])
def test_such_a_namespace_does_not_go_to_a_stranger(tmp_path, memory, knows, remote, has_commit):
    shop = repository(tmp_path / "shop")
    stored_by_path(memory, shop, own_commit(shop) if has_commit else None)
    shutil.rmtree(shop)
    assert not knows(repository(shop, remote))


def test_nor_to_a_clone_of_that_stranger(tmp_path, memory, knows):
    shop = repository(tmp_path / "shop")
    stored_by_path(memory, shop, own_commit(shop))
    shutil.rmtree(shop)
    git(tmp_path, "clone", repository(shop), "clone")
    assert not knows(tmp_path / "clone")


@pytest.mark.parametrize(("is_store_older", "has_file"), [(False, False), (True, True)])
def test_turns_that_are_older_than_their_repository_stay_its_own(tmp_path, is_store_older, has_file):
    if is_store_older:
        Memory(tmp_path / "old.db").close()
        time.sleep(0.02)
    shop = repository(tmp_path / "older")
    if has_file:
        (shop / "cart.py").touch()
    with Memory(tmp_path / "old.db") as memory:
        edit = {"type": "edit", "content": "Changed cart.py", "refs": ["cart.py"], "session_id": "one"}
        draft = memory.store.draft(names.of_path(shop), created_at=times.parse("2020-05-01", "time"), **edit)
        with memory.store.write() as tx:
            writing.insert(tx, draft)
            tx.execute("UPDATE memories SET author = NULL")
        assert memory.in_project(project.around(str(shop))).ns == names.of_path(shop)


def test_a_repository_that_moved_before_the_upgrade_is_told_how_to_merge(tmp_path, memory, at):
    shop = repository(tmp_path / "shop")
    stored_by_path(memory, shop, own_commit(shop))
    assert names.of_path(shop) in at(shop.rename(tmp_path / "store")).recall().note


# Folders without git


def test_plain_folders_are_kept_apart_even_below_a_known_one(tmp_path, at, knows):
    one, two = plain(tmp_path / "clients/one"), plain(tmp_path / "clients/two")
    at(one.parent).capture("We have two clients.")
    at(one).capture(RULE)
    assert not knows(two)
    assert not knows(one.parent)
    assert knows(one.rename(tmp_path / "renamed"))
    assert not knows(plain(one))


def test_a_search_in_a_folder_of_repositories_covers_them_and_names_them(tmp_path, at):
    shop = at(repository(tmp_path / "code/shop"))
    shop.capture(RULE)
    at(repository(tmp_path / "code-old/blog")).capture("Posts cost ten pence.")
    found = at(tmp_path / "code").search("pence")
    assert [hit.content for hit in found] == [RULE]
    assert shop.ns in found.note


def test_a_note_from_that_folder_goes_to_the_repository_that_has_its_files(tmp_path, at):
    code, shop = tmp_path / "code", repository(tmp_path / "code/shop")
    for file in (shop / "cart.py", repository(code / "blog") / "post.md", code / "todo.txt"):
        file.touch()
    at(shop)

    def stored(*refs):
        note = at(code).get(at(code).capture(f"About {refs}", refs=refs).id)
        return note.ns, note.refs

    link = "https://example.invalid/1"
    assert stored("shop/cart.py:12", link) == (at(shop).ns, ["cart.py:12", link])
    assert stored(str(shop / "src/new.py")) == (at(shop).ns, ["src/new.py"])
    assert stored("cart.py") == (at(shop).ns, ["cart.py"])
    for other in ("blog/post.md", "todo.txt"):
        assert stored("shop/cart.py", other) == (at(code).ns, ["shop/cart.py", other])


def test_a_manifest_marks_the_top_of_a_plain_project(tmp_path, at, knows):
    source = plain(tmp_path / "tool/src")
    (source.parent / "pyproject.toml").touch()
    at(source.parent).capture(RULE)
    assert knows(source)


@pytest.mark.parametrize("folder", ["/", "/tmp", "~", "~/AppData/Local/AnthropicClaude/app-1.0"])
def test_a_folder_that_is_no_project_uses_default_and_searches_everything(tmp_path, at, knows, folder):
    at(plain(tmp_path / "client")).capture(RULE)
    assert at(folder).ns == "default"
    assert knows(folder)


@pytest.mark.slow
def test_claude_desktop_has_no_project_wherever_it_starts(tmp_path, start, monkeypatch):
    monkeypatch.chdir(plain(tmp_path / "app-1.0"))
    desktop = start()
    client = {"name": "claude-ai", "version": "0.1.0"}
    desktop.ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
    assert desktop.call("ping_mcp")["ns"] == "default"


def test_a_repository_of_dotfiles_holds_only_what_it_tracks(tmp_path, at, knows):
    (plain(tmp_path / ".config/editor") / "init").touch()
    git(tmp_path, "init")
    git(tmp_path, "add", ".config")
    at(tmp_path).capture(RULE)
    assert knows(tmp_path / ".config/editor")
    assert not knows(plain(tmp_path / "client"))


def test_folders_that_are_given_one_name_share_their_memories(tmp_path, at, knows, ns):
    notes, shop = plain(tmp_path / "notes"), repository(tmp_path / "shop", SHOP)
    for folder in (notes, shop):
        ns(folder, "name", "acme")
    at(plain(notes / "2026")).capture(RULE)
    assert knows(shop)
    assert not knows(clone(shop, tmp_path / "clone", SHOP))
    assert knows(notes.rename(tmp_path / "renamed") / "2026")
    ns(shop, "name", "--clear")
    assert not knows(shop)


def test_one_session_can_be_moved_out_of_default(tmp_path, memory, ns):
    for id in ("one", "two"):
        memory.store_turn(id, "user", RULE)
    ns(tmp_path, "merge", "default", "client", "--session", "one")
    assert memory.namespaces() == {"client": 1, "default": 1}


@pytest.fixture
def old_rule(memory):
    """The id of a rule that an earlier version stored in a folder without git."""
    id = memory.capture(RULE, "rule", ns="default").id
    with memory.store.write() as tx:
        tx.execute("UPDATE memories SET author = NULL")
    return id


def test_a_plain_folder_is_told_where_its_old_rules_are(tmp_path, old_rule, send):
    event = {"hook_event_name": "SessionStart", "session_id": "one", "cwd": str(plain(tmp_path / "client"))}
    assert "ns merge default" in str(send("claude-code", event))


def test_a_search_in_a_repository_names_them_only_if_it_finds_nothing(tmp_path, at, old_rule):
    shop = at(repository(tmp_path / "shop"))
    assert "ns merge default" in shop.search("pence").note
    shop.capture("Posts cost ten pence.")
    assert "ns merge default" not in (shop.search("pence").note or "")


def test_learn_names_them_in_a_repository(tmp_path, old_rule, monkeypatch):
    monkeypatch.chdir(repository(tmp_path / "shop"))
    assert "ns merge default" in CliRunner().invoke(learn_command.learn).output


def test_what_is_stored_in_default_today_needs_no_merge(tmp_path, memory, at):
    memory.capture(RULE, "rule", ns="default")
    assert "ns merge" not in at(plain(tmp_path / "client")).search("pence").note


def test_an_old_rule_is_moved_by_id(tmp_path, old_rule, knows, ns):
    client = plain(tmp_path / "client")
    with pytest.raises(InvalidInput, match="is in 'default'"):
        ns(client, "merge", "other", "--id", old_rule)
    ns(client, "merge", "default", "--id", old_rule)
    assert knows(client)


# On a team's server


@pytest.fixture
def on_server(memory, tmp_path):
    """Gives the server's store as a person sees it, from a clone on a machine of their own."""

    def view(person, folder):
        with environment.use(
            {"HOME": str(tmp_path), "TRINITAS_HOME": str(tmp_path / f".{person}")}, str(folder)
        ):
            headers = Remote("http://localhost", Settings.load()).project_headers(project.current())
        told = {name.lower(): value for name, value in headers.items()}
        seen = remote_callers.view_for(memory, Grant(person, None, False, 0), {}, told)
        return seen.scoped(home=remote_callers.told_namespace(seen, told))

    return view


def test_a_team_follows_a_renamed_remote(tmp_path, on_server):
    alices = repository(tmp_path / "alice", SHOP)
    bobs = clone(alices, tmp_path / "bob", SHOP)
    on_server("alice", alices).capture(RULE)
    git(alices, "remote", "set-url", "origin", MOVED)
    clones = {"alice": alices, "bob": bobs, "carol": clone(alices, tmp_path / "carol", MOVED)}
    assert {on_server(*one).ns for one in clones.items()} == set(on_server("bob", bobs).namespaces())


def test_a_team_s_template_keeps_its_memories_to_itself(tmp_path, on_server):
    template = repository(tmp_path / "starter", STARTER)
    on_server("alice", template).capture(RULE)
    bobs = clone(template, tmp_path / "bob", STARTER)
    on_server("bob", bobs)
    git(bobs, "remote", "set-url", "origin", SHOP)
    found = on_server("bob", bobs).search("pence")
    assert not found
    assert "trinitas ns merge" in found.note
