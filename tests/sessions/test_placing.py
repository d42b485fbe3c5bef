"""Work belongs to the project where it was done, whether a hook, `learn` or an import reads it."""

import json
import shutil
import time

import pytest
from click.testing import CliRunner

from tests.hosts.events import Session
from tests.hosts.histories import write_lines
from tests.repositories import git, repository
from trinitas import times
from trinitas.cli import namespaces as ns_command
from trinitas.exchange.importer import Importer
from trinitas.exchange.input_files import InputFiles
from trinitas.git import project as projects
from trinitas.learning.learner import Learner

SHOP = "https://example.invalid/acme/shop"
ASKED, ANSWERED = "Why does the basket total drift?", "It was rounded twice."


class Work(Session):
    """A session of Claude Code whose working folder can change."""

    def __init__(self, home, folder, id="one", **fields):
        super().__init__(folder, id)
        self.first_folder, self._fields = folder, fields
        self.transcript = home / ".claude/projects/any" / f"{id}.jsonl"
        self.transcript.parent.mkdir(parents=True, exist_ok=True)

    def write(self, **fields):
        super().write(**{"cwd": str(self.folder)} | self._fields | fields)

    def edit(self, file, asked=ASKED, then_in=None):
        self.say("user", asked)
        self.folder = then_in or self.folder
        self.use("Edit", "Updated", file_path=str(file))
        self.say("assistant", ANSWERED)
        return self

    def event(self, name, **fields):
        usual = {"session_id": self.id, "cwd": str(self.folder), "transcript_path": str(self.transcript)}
        return usual | {"hook_event_name": name} | fields


@pytest.fixture
def code(tmp_path):
    """A plain folder that holds the repositories `shop` and `blog`."""
    repository(tmp_path / "code/shop", SHOP)
    repository(tmp_path / "code/blog")
    return tmp_path / "code"


@pytest.fixture
def at(memory):
    return lambda folder: memory.in_project(projects.around(str(folder)))


@pytest.fixture
def held(at):
    """Gives what a folder's project holds of sessions."""

    def contents(folder):
        view = at(folder)
        return {one.content for one in view.page(ns=view.ns, types=["turn", "edit", "command", "compaction"])}

    return contents


@pytest.fixture
def hook(send, monkeypatch):
    def run(work, name, **fields):
        with monkeypatch.context() as patch:
            patch.setenv("CLAUDE_PROJECT_DIR", str(work.first_folder))
            return json.dumps(send("claude-code", work.event(name, **fields)))

    return run


@pytest.fixture
def learn(at):
    def run(folder, everywhere=False):
        learner = Learner(at(folder).store, dry_run=False, progress=lambda left: None)
        return learner.run(None if everywhere else folder)

    return run


@pytest.fixture(
    params=["hook", *(pytest.param(road, marks=pytest.mark.slow) for road in ("learn", "import"))]
)
def store(request, hook, learn, memory, code):
    """Stores a session by each road in turn. `learn` runs in the shop."""
    return {
        "hook": lambda work: hook(work, "Stop", last_assistant_message=ANSWERED),
        "learn": lambda work: learn(code / "shop"),
        "import": lambda work: Importer(memory.store).run(InputFiles(work.transcript).items()),
    }[request.param]


WHOLE = {ASKED, "Changed cart.py", ANSWERED}


@pytest.mark.parametrize("moves", [True, False])
def test_a_session_that_began_in_the_parent_folder(tmp_path, code, store, held, moves):
    store(Work(tmp_path, code).edit(code / "shop/cart.py", then_in=code / "shop" if moves else None))
    assert held(code / "shop") == WHOLE
    assert held(code) == set()


def test_a_session_that_goes_from_one_repository_to_another(tmp_path, code, store, held):
    work = Work(tmp_path, code / "blog").edit(code / "blog/post.md", "Write about walruses")
    work.edit(code / "shop/cart.py").say(
        "user", "The user asked about walruses and baskets.", isCompactSummary=True
    )
    store(work)
    assert held(code / "shop") == WHOLE
    assert held(code / "blog") == {"Write about walruses", "Changed post.md", ANSWERED}


def test_a_nested_repository_gets_its_own_changes(tmp_path, code, store, held):
    nested = repository(code / "shop/vendor/tax")
    work = Work(tmp_path, code / "shop").edit(code / "shop/cart.py")
    work.use("Edit", "Updated", file_path=str(nested / "rates.py"))
    store(work)
    assert held(nested) == {"Changed rates.py"}
    assert held(code / "shop") == WHOLE


@pytest.mark.parametrize(
    "place",
    [
        "code/shop.worktrees/tax",
        "code/shop/.claude/worktrees/tax",
        "code/shop-tax",
        ".cursor/worktrees/shop/x1",
    ],
)
def test_a_worktree_that_is_gone(tmp_path, code, at, store, held, place):
    at(code / "shop")
    store(Work(tmp_path, tmp_path / place, gitBranch="tax").edit(tmp_path / place / "cart.py"))
    assert held(code / "shop") == WHOLE


@pytest.mark.parametrize("above", ["my-worktrees", "worktrees", "old.worktrees/all"])
@pytest.mark.parametrize("place", ["shop.worktrees/tax", "shop/.claude/worktrees/tax"])
def test_the_folders_above_such_a_worktree_may_have_any_name(tmp_path, hook, held, above, place):
    shop, folder = repository(tmp_path / above / "shop"), tmp_path / above / place
    hook(Work(tmp_path, folder).edit(folder / "cart.py"), "Stop", last_assistant_message=ANSWERED)
    assert held(shop) == WHOLE


@pytest.mark.parametrize("name", ["shop", "client"])
def test_a_session_that_is_resumed_after_a_rename_that_nobody_saw(tmp_path, code, hook, held, name):
    (code / "client").mkdir()
    work = Work(tmp_path, code / name).edit(code / name / "cart.py")
    work.folder = work.first_folder = (code / name).rename(code / "renamed")
    hook(work, "Stop", last_assistant_message=ANSWERED)
    assert held(code / "renamed") == WHOLE


def test_a_deleted_folder_that_was_seen_keeps_its_session(tmp_path, code, at, hook, held):
    (code / "client").mkdir()
    at(code / "client")
    work = Work(tmp_path, code / "client").edit(code / "client/cart.py")
    (code / "client").rmdir()
    work.folder = work.first_folder = code / "shop"
    hook(work, "Stop", last_assistant_message=ANSWERED)
    assert held(code / "shop") == set()


@pytest.mark.parametrize("was_seen", [True, False])
def test_a_worktree_of_any_name_that_a_hook_has_seen_or_git_still_lists(
    tmp_path, code, at, hook, held, was_seen
):
    at(code / "shop")
    git(code / "shop", "worktree", "add", tmp_path / "elsewhere")
    work = Work(tmp_path, tmp_path / "elsewhere")
    if was_seen:
        hook(work, "SessionStart")
        git(code / "shop", "worktree", "remove", work.folder)
    else:
        shutil.rmtree(work.folder)
    hook(work.edit(work.folder / "cart.py"), "Stop", last_assistant_message=ANSWERED)
    assert held(code / "shop") == WHOLE


def rollout(home, folder, remote):
    meta = {"id": "thread", "cwd": str(folder), "git": {"repository_url": remote}}
    lines = [("session_meta", meta), ("event_msg", {"type": "user_message", "message": ASKED})]
    entries = [{"timestamp": "2026-05-12T08:00:00Z", "type": type, "payload": one} for type, one in lines]
    write_lines(home / ".codex/sessions/rollout-1.jsonl", entries)


def test_a_folder_that_is_gone_is_known_by_the_remote_in_its_transcript(tmp_path, code, learn, held):
    rollout(tmp_path, "/far/away/a1b2", f"{SHOP}.git")
    learn(code / "shop")
    assert held(code / "shop") == {ASKED}


def test_that_remote_may_be_spelled_with_an_alias(tmp_path, code, learn, held):
    (tmp_path / ".gitconfig").write_text('[url "https://example.invalid/"]\n\tinsteadOf = work:\n')
    git(code / "shop", "remote", "set-url", "origin", "work:acme/shop")
    rollout(tmp_path, "/far/away/a1b2", "work:acme/shop")
    learn(code / "shop")
    assert held(code / "shop") == {ASKED}


def test_an_earlier_clone_of_another_remote_at_the_same_path_stays_out(tmp_path, code, learn, held):
    rollout(tmp_path, code / "shop", "https://example.invalid/other/project")
    learn(code / "shop", everywhere=True)
    assert held(code / "shop") == set()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["shop-old", "tax", "blog.worktrees/tax"])
def test_a_removed_folder_of_another_project_stays_out(tmp_path, code, learn, held, name):
    Work(tmp_path, code / name, gitBranch="main").edit(code / name / "cart.py")
    learn(code / "shop", everywhere=True)
    assert held(code / "shop") == set()


def test_sessions_follow_a_repository_that_moved_and_skip_a_stranger(tmp_path, code, at, learn, held):
    at(code / "blog")
    Work(tmp_path, code / "blog", timestamp=times.iso(times.now())).edit(code / "blog/cart.py")
    (code / "blog").rename(code / "journal")
    time.sleep(0.02)  # files get their times from a coarse clock
    learn(repository(code / "blog"))
    assert held(code / "blog") == set()
    learn(code / "journal")
    assert held(code / "journal") == WHOLE


def test_a_session_that_only_ran_commands_skips_a_stranger_too(tmp_path, code, at, learn, held):
    at(code / "blog")
    work = Work(tmp_path, code / "blog", timestamp=times.iso(times.now()))
    work.say("user", ASKED)
    work.use("Bash", "Done.", command="./invoice --all")
    (code / "blog").rename(code / "journal")
    time.sleep(0.02)
    learn(repository(code / "blog"), everywhere=True)
    assert held(code / "blog") == set()


def test_an_older_repository_that_is_moved_to_the_path_learns_nothing_of_it(tmp_path, code, at, learn, held):
    time.sleep(0.02)
    at(code / "blog")
    Work(tmp_path, code / "blog", timestamp=times.iso(times.now())).edit(code / "blog/cart.py")
    shutil.rmtree(code / "blog")
    time.sleep(0.02)
    learn((code / "shop").rename(code / "blog"))
    assert held(code / "blog") == set()


def test_a_submodule_is_a_project_of_its_own(tmp_path, code, hook, held):
    git(code / "shop", "-c", "protocol.file.allow=always", "submodule", "add", code / "blog", "site")
    hook(
        Work(tmp_path, code / "shop").edit(code / "shop/site/cart.py"),
        "Stop",
        last_assistant_message=ANSWERED,
    )
    assert held(code / "blog") == WHOLE


@pytest.mark.parametrize(
    "folder", ["C:\\code\\shop", "relative", "/no\0where", "/cut\ud83d", "/" + "x" * 5000, "~nobody/x"]
)
def test_an_odd_working_folder_loses_nothing(tmp_path, code, memory, hook, folder):
    work = Work(tmp_path, code / "shop", cwd=folder).edit(f"{folder}/cart.py")
    hook(work, "Stop", last_assistant_message=ANSWERED, cwd=folder)
    assert [turn.content for turn in memory.recent_turns("one")] == [ASKED, ANSWERED]


def test_a_stranger_does_not_learn_the_notes_that_were_kept_for_its_path(tmp_path, code, at, learn):
    at(code / "blog")
    (tmp_path / ".claude/projects/any/memory").mkdir(parents=True)
    (tmp_path / ".claude/projects/any/memory/walrus.md").write_text("Posts are about walruses.")
    shutil.rmtree(code / "blog")
    time.sleep(0.02)
    repository(code / "blog")
    Work(tmp_path, code / "blog", timestamp=times.iso(times.now())).edit(code / "blog/cart.py")
    learn(code / "blog")
    assert not at(code / "blog").search("walruses")


def test_scratch_files_settings_and_subfolders_take_no_work_away(tmp_path, hook, held):
    client, settings = tmp_path / "client", repository(tmp_path / ".claude/plans")
    (client / "offers").mkdir(parents=True)
    work = Work(tmp_path, client).edit(settings / "plan.md", then_in=client / "offers")
    work.folder = tmp_path.parents[-2]
    work.use("Bash", "", command="make")
    hook(work, "Stop", last_assistant_message=ANSWERED)
    assert held(client) == {ASKED, ANSWERED, "$ make"}


@pytest.mark.parametrize("moves", [True, False])
def test_looking_in_a_subfolder_makes_no_project_of_it(tmp_path, at, hook, held, moves):
    (docs := tmp_path / "client/docs").mkdir(parents=True)
    at(docs).search("offer")
    hook(Work(tmp_path, docs, "unused"), "SessionStart")
    work = Work(tmp_path, docs.parent).edit(docs / "offer.md", then_in=docs if moves else None)
    hook(work, "Stop", last_assistant_message=ANSWERED)
    assert held(docs.parent) == {ASKED, "Changed docs/offer.md", ANSWERED}


@pytest.mark.parametrize("use", ["note", "session", "past session"])
def test_a_subfolder_that_was_used_gets_its_work(tmp_path, at, hook, learn, held, use):
    (client := tmp_path / "clients/one").mkdir(parents=True)
    earlier = Work(tmp_path, client, "earlier")
    earlier.say("user", ASKED)
    {
        "note": lambda: at(client).capture("They pay late."),
        "session": lambda: hook(earlier, "Stop"),
        "past session": lambda: learn(client.parent, everywhere=True),
    }[use]()
    hook(Work(tmp_path, client.parent).edit(client / "cart.py"), "Stop", last_assistant_message=ANSWERED)
    assert held(client) == WHOLE


def test_a_session_in_two_projects_has_one_digest_once_they_are_merged(tmp_path, code, at, memory, learn):
    Work(tmp_path, code / "blog").edit(code / "blog/post.md").edit(code / "shop/cart.py")
    learn(code / "shop")
    memory.merge_namespaces(at(code / "blog").ns, at(code / "shop").ns)
    assert len(memory.page(types=["session"])) == 1


def test_what_default_has_is_not_stored_again(tmp_path, code, memory, learn, held):
    work = Work(tmp_path, code).edit(code / "shop/cart.py")
    Importer(memory.store, into="default").run(InputFiles(work.transcript).items())
    learn(code / "shop")
    assert held(code / "shop") == set()


def test_a_repository_takes_its_sessions_out_of_default(tmp_path, code, memory, held):
    both = Work(tmp_path, code, "both").edit(code / "shop/tax.py", "Tax").edit(code / "blog/post.md", "Post")
    for work in (both, Work(tmp_path, code).edit(code / "shop/cart.py")):
        Importer(memory.store, into="default").run(InputFiles(work.transcript).items())
    memory.capture("Invoices go to Berta.", "rule", ns="default")
    said = CliRunner().invoke(ns_command.group, ["merge", "default", "--folder", str(code / "shop")]).output
    assert held(code / "shop") == WHOLE
    assert "worked elsewhere: both." in said
    assert "default keeps its 1." in said


def test_what_was_forgotten_in_default_stays_forgotten(tmp_path, code, memory, learn, held):
    work = Work(tmp_path, code).edit(code / "shop/cart.py")
    Importer(memory.store, into="default").run(InputFiles(work.transcript).items())
    memory.forget(session_id="one", confirm=True)
    learn(code / "shop")
    assert held(code / "shop") == set()


def test_reminders_in_a_parent_folder_come_from_the_project_at_hand(tmp_path, code, at, hook):
    at(code / "shop").capture("Never round before the last step.", "decision", refs=["cart.py"])
    at(code / "shop").capture("Refunds over 500 euros need a second approval.", "decision")
    work = Work(tmp_path, code)
    reading = {"tool_name": "Read", "tool_input": {"file_path": "shop/cart.py"}}
    assert "Never round" in hook(work, "PreToolUse", **reading)
    hook(work.edit(code / "shop/cart.py"), "Stop", last_assistant_message=ANSWERED)
    assert "second approval" in hook(
        work, "UserPromptSubmit", prompt="Do refunds over 500 euros need approval?"
    )


def test_a_command_belongs_to_the_repository_that_it_went_to(tmp_path, code, store, held):
    work = Work(tmp_path, code)
    work.say("user", ASKED)
    work.use("Bash", "3 passed", command="cd shop && pytest")
    work.say("assistant", ANSWERED)
    store(work)
    assert held(code / "shop") == {ASKED, "$ cd shop && pytest", ANSWERED}


def test_a_prompt_that_is_stored_before_its_work_follows_that(code, send, held):
    usual = {"conversation_id": "one", "workspace_roots": [str(code)], "cursor_version": "2"}
    for prompt, file in (("Write about walruses", "blog/post.md"), (ASKED, "shop/cart.py")):
        writing = {"tool_name": "Write", "tool_input": {"file_path": str(code / file)}}
        send("cursor", usual | {"hook_event_name": "beforeSubmitPrompt", "prompt": prompt})
        send("cursor", usual | {"hook_event_name": "postToolUse"} | writing)
        send("cursor", usual | {"hook_event_name": "afterAgentResponse", "text": f"Done with {file}."})
    assert held(code / "shop") == {ASKED, "Changed cart.py", "Done with shop/cart.py."}
    assert held(code) == set()


def test_a_prompt_of_a_plain_project_stays_there(tmp_path, send, held):
    (tmp_path / "client").mkdir()
    usual = {"conversation_id": "one", "workspace_roots": [str(tmp_path / "client")], "cursor_version": "2"}
    send("cursor", usual | {"hook_event_name": "beforeSubmitPrompt", "prompt": ASKED})
    send("cursor", usual | {"hook_event_name": "afterAgentResponse", "text": ANSWERED})
    assert held(tmp_path / "client") == {ASKED, ANSWERED}


@pytest.mark.parametrize(
    "place", ["code/shop.worktrees/tax", "code/shop/.claude/worktrees/tax", "code/shop-tax"]
)
def test_a_worktree_whose_empty_folder_is_left(tmp_path, code, at, store, held, place):
    at(code / "shop")
    (tmp_path / place).mkdir(parents=True)
    store(Work(tmp_path, tmp_path / place, gitBranch="tax").edit(tmp_path / place / "cart.py"))
    assert held(code / "shop") == WHOLE


@pytest.mark.parametrize(("is_made_again", "expected"), [(False, WHOLE), (True, set())])
def test_an_emptied_worktree_of_any_name_unless_its_folder_is_new(
    tmp_path, code, at, hook, held, is_made_again, expected
):
    folder = tmp_path / "elsewhere"
    git(code / "shop", "worktree", "add", folder)
    at(folder)
    time.sleep(0.02)
    for file in folder.iterdir():
        file.unlink()
    git(code / "shop", "worktree", "prune")
    if is_made_again:
        folder.rmdir()
        folder.mkdir()
    at(folder)
    hook(Work(tmp_path, folder).edit(folder / "cart.py"), "Stop", last_assistant_message=ANSWERED)
    assert held(code / "shop") == expected


def test_an_emptied_worktree_of_a_project_that_opted_out_stays_out(tmp_path, code, at, memory, learn):
    at(code / "shop")
    (code / "shop/.trinitas-no-hooks").touch()
    (code / "shop-tax").mkdir()
    work = Work(tmp_path, code / "shop-tax", gitBranch="tax").edit(code / "shop-tax/cart.py")
    Importer(memory.store).run(InputFiles(work.transcript).items())
    assert memory.recent_turns("one") == []


def make_again(folder, *files):
    """Put a new repository with these files in the place of one that Trinitas has not seen."""
    shutil.rmtree(folder)
    time.sleep(0.02)  # files get their times from a coarse clock
    repository(folder)
    for name in files:
        (folder / name).touch()
    return folder


def test_a_project_that_was_never_seen_leaves_nothing_to_the_next(tmp_path, code, memory, learn, held):
    Work(tmp_path, code / "blog").edit(code / "blog/cart.py").edit(code / "blog/README.md")
    Work(tmp_path, code / "blog", "talk").say("user", "Only talk.")
    make_again(code / "blog", "README.md", "post.md")
    Work(tmp_path, code / "blog", "new", timestamp=times.iso(times.now())).say("user", "Start a blog.")
    learn(code / "blog", everywhere=True)
    assert held(code / "blog") == {"Start a blog."}
    assert memory.recent_turns("one")[0].content == ASKED


@pytest.mark.parametrize("evidence", ["file", "history", "branch", "copied"])
def test_a_project_that_is_cloned_again_keeps_its_transcripts(tmp_path, code, learn, held, evidence):
    work = Work(tmp_path, code / "blog", gitBranch="tax").edit(code / "blog/cart.py")
    blog = make_again(code / "blog", "post.md", *["cart.py"] * (evidence in ("file", "history")))
    if evidence == "history":
        for step in ("add cart.py", "commit -m add", "rm cart.py", "commit -m remove"):
            git(blog, *step.split())
    elif evidence == "branch":
        git(blog, "branch", "tax")
    elif evidence == "copied":
        shutil.copy2(work.transcript.rename(tmp_path / "elsewhere"), work.transcript)
    learn(blog)
    assert held(blog) == WHOLE


def test_what_an_earlier_release_took_for_the_users_words_is_corrected(tmp_path, code, memory, learn):
    work = Work(tmp_path, code / "shop")
    as_stored = ["<bash-input>ls</bash-input>", "Drop the coupons table.", ASKED]
    for number in range(len(as_stored)):
        work.say("user", f"Prompt {number}")
    learn(code / "shop")
    with memory.store.write() as tx:
        for number, text in enumerate(as_stored):
            tx.execute("UPDATE memories SET content = ? WHERE content = ?", (text, f"Prompt {number}"))
        tx.execute("UPDATE memories SET author = NULL")
    lines = [json.loads(line) for line in work.transcript.read_text().splitlines()]
    for line, text in zip(lines, as_stored, strict=True):
        line["message"]["content"] = text
    lines[1]["toolUseResult"] = {}
    work.transcript.unlink()
    write_lines(work.transcript, lines)
    learn(code / "shop")
    turns = [(turn.content, turn.author) for turn in memory.recent_turns("one")]
    assert turns == [("! ls", "user"), ("Drop the coupons table.", "tool"), (ASKED, "user")]
