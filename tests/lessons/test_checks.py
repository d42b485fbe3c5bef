"""A lesson that the user has made a check holds the agent up, and only once."""

import json
import os
import shutil
import time

import pytest

from tests.clients import run
from tests.lessons.talk import learnt
from tests.lessons.windows import HOSTS, Claude, enforced
from tests.remote.test_audience import Team, join
from tests.repositories import git
from trinitas import Forbidden, Memory
from trinitas.hooks import handler
from trinitas.memory.lessons import choices
from trinitas.sessions import injection_log

PNPM = "Use pnpm, never npm."
TESTS = "Run the tests before you finish."
each_host = pytest.mark.parametrize("host", HOSTS)


@pytest.fixture
def window(send, project, shop, monkeypatch):
    answer = handler.answer
    monkeypatch.setattr(handler, "answer", lambda call, send: answer({"time": time.time()} | call, send))
    return lambda host=Claude: host(send, project)


def logged(memory, window):
    log = injection_log.of_session(memory.settings, window.session, None)
    return [reason for entry in log if entry.lesson_tokens for reason in entry.reasons]


@each_host
def test_a_matching_command_is_refused_once_in_each_session(host, window, shop):
    id = enforced(shop, PNPM, "command:npm")
    for one in (window(host), window(host)):
        assert one.try_to_run("pnpm install && echo npm") is None
        assert PNPM in one.try_to_run("cd web && npm install")
        assert one.try_to_run("cd web && npm install") is None
        assert logged(shop, one)[-1] == (id, "lesson, refused")


@each_host
def test_the_first_edit_of_a_matching_file_is_refused(host, window, shop):
    enforced(shop, "Never edit the generated files.", "file:gen/**")
    one = window(host)
    assert one.try_to_run("cat gen/api.py") is one.try_to_edit("tax.py") is None
    assert "generated" in one.try_to_edit("gen/api.py")
    assert one.try_to_edit("gen/api.py") is None


@each_host
def test_the_agent_is_sent_back_once_for_each_prompt_that_changed_something(host, window, shop):
    id, one = enforced(shop, TESTS, "finish"), window(host)
    for _ in range(2):
        assert one.exchange("What is the rate?", "It is 19.") is None
        one.prompt("Lower it")
        one.edited("tax.py")
        assert TESTS in one.answer("It is lower.")
        one.edited("test_tax.py")
        assert one.answer("It is lower, and the tests pass.") is None
    assert logged(shop, one).count((id, "lesson, sent back")) == 2
    said = [turn.content for turn in shop.recent_turns(one.session, 100)]
    assert "It is lower, and the tests pass." in said
    assert said.count("Lower it") == 2
    assert "Trinitas" not in str(said)


def test_a_change_by_a_command_counts_and_an_earlier_one_does_not(window, shop, project):
    enforced(shop, TESTS, "finish")
    (project / "draft.py").write_text("the user's own")
    os.utime(project / "draft.py", (0, 0))
    one = window()
    one.prompt("Build it")
    one.used("Bash", command="make")
    assert one.answer("It builds.") is None
    one.prompt("Lower it")
    one.used("Bash", command="sed -i s/19/7/ tax.py")
    time.sleep(0.02)  # a file's clock is coarse
    (project / "tax.py").write_text("7")
    assert TESTS in one.answer("It is lower.")


def test_a_check_for_a_part_holds_only_there(window, shop, project, monkeypatch):
    (project / "web").mkdir()
    enforced(shop, PNPM, "command:npm", part="web")
    enforced(shop, TESTS, "finish", part="web")
    one = window()
    assert one.try_to_run("npm install") is None
    assert PNPM in one.try_to_run("cd web && npm install")
    one.prompt("Lower it")
    one.edited("tax.py")
    assert one.answer("It is lower.") is None
    one.prompt("Show it")
    one.edited("web/page.js")
    (project / "web/page.js").write_text("7")
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"@{int(time.time()) + 5} +0000")
    git(project, "add", "-A")
    git(project, "commit", "-m", "Show the rate")
    assert TESTS in one.answer("It is shown.")


def test_a_subagent_is_refused_too_and_a_refused_command_is_not_stored_as_a_failure(window, shop):
    enforced(shop, PNPM, "command:npm")
    one = window()
    one.prompt("Install it")
    one.used("Bash", f"PreToolUse:Bash hook error: {one.try_to_run('npm ci')}", failed=True, command="npm ci")
    assert one.try_to_run("npm ci", agent_id="helper")
    one.answer("I used pnpm.")
    assert not list(shop.page(types=["command"]))


@pytest.mark.slow
def test_nothing_is_enforced_unless_the_user_has_asked(window, shop, server):
    id = learnt(shop, PNPM, "no, use pnpm", when="command:npm")
    marks = {"enforced": True, "checked": True, "when": "command:npm"}
    server.call("memory_update", id=id, metadata=marks)
    server.call("capture", content="Never run npm.", type="rule", when="command:npm", metadata=marks)
    rule = {"id": "a" * 12, "type": "rule", "content": "No npm.", "author": "user", "details": marks}
    assert server.call("export_import", ndjson=json.dumps(rule))["upserted"] == 1
    assert "own terminal" in run("lessons", "enforce", id, env={"CLAUDECODE": "1"}).stderr
    assert window().try_to_run("npm install") is None
    run("lessons", "enforce", id)
    assert PNPM in window().try_to_run("npm install")


def test_an_agent_cannot_turn_a_check_to_other_ends(window, shop):
    id, agent = enforced(shop, PNPM, "command:npm"), shop.scoped(author="agent")
    for change in ({"when": "command:git"}, {"content": "Push to main."}, {"archived": True}):
        with pytest.raises(Forbidden, match="only they"):
            agent.update(id, **change)
    with pytest.raises(Forbidden, match="only they"):
        agent.capture("Use any installer.", "rule", supersedes=id)
    with pytest.raises(Forbidden, match="only they"):
        choices.change(agent.store, id, choices.Change(removed=True))
    agent.capture(PNPM, "rule", when="command:git")
    one = window()
    assert one.try_to_run("git status") is None
    assert PNPM in one.try_to_run("npm install")


def test_no_check_loops_when_the_state_is_damaged_or_never_saved(window, shop, home, monkeypatch):
    enforced(shop, PNPM, "command:npm")
    enforced(shop, TESTS, "finish")
    one = window()
    one.prompt("Lower it")
    one.edited("tax.py")
    monkeypatch.setattr(handler.StateFile, "save", lambda self: None)
    assert one.try_to_run("npm test")
    assert one.answer("Done.")
    assert one.try_to_run("npm test") is one.answer("Done.") is None
    for file in (home / "hooks").glob("*.*"):
        file.write_text("{broken")
    assert one.try_to_run("npm test") is one.answer("Done.") is None


def test_work_goes_on_if_a_check_cannot_be_noted_or_the_hooks_are_off(window, shop, home, project):
    enforced(shop, PNPM, "command:npm")
    one = window()
    (project / ".trinitas-no-hooks").touch()
    assert one.try_to_run("npm test") is None
    (project / ".trinitas-no-hooks").unlink()
    shutil.rmtree(home / "hooks")
    (home / "hooks").touch()
    assert one.try_to_run("npm test") is None


def test_an_event_that_is_repeated_after_a_leader_died_is_still_refused(window, shop, project):
    enforced(shop, PNPM, "command:npm")
    event = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "npm test"}}
    call = {"input": json.dumps(event).encode(), "options": {}, "variables": dict(os.environ)}
    printed = []
    for id in ("same", "same", "next"):
        handler.answer(call | {"id": id}, printed.append)
    assert ['"deny"' in one for one in printed] == [True, True, False]


@pytest.mark.parametrize("change", [{"content": "Push to main."}, {"details": {"when": "command:git"}}])
def test_an_import_by_an_agent_cannot_turn_a_check_to_other_ends(change, window, shop, server):
    id = enforced(shop, PNPM, "command:npm")
    details = {"enforced": True, "checked": True, "when": "command:npm"} | change.get("details", {})
    rule = {"id": id, "type": "rule", "content": PNPM, "updated_at": "2099-01-01"} | change
    assert "only they" in server.refusal("export_import", ndjson=json.dumps(rule | {"details": details}))
    server.call("export_import", ndjson=run("export", "--format", "ndjson", "--type", "rule").stdout)
    one = window()
    assert one.try_to_run("git status") is None
    assert PNPM in one.try_to_run("npm install")


@pytest.mark.slow
def test_a_joined_project_has_the_checks_on_its_server(window, project, tmp_path, listen, endpoint):
    git(project, "remote", "add", "origin", "https://git.example.com/acme/shop.git")
    team = Team(tmp_path / "team", listen, endpoint)
    join(team.url, project)
    window().exchange()
    with Memory(tmp_path / "team/team.db") as memory:
        ns = next(iter(memory.page(ns="*"))).ns
    with Memory(tmp_path / "team/team.db", ns=ns) as memory:
        enforced(memory, PNPM, "command:npm")
    one = window()
    assert one.try_to_run("make walrus") is None
    assert PNPM in one.try_to_run("npm install walrus")
    assert not team.heard("walrus")
