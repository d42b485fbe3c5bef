"""When the running agent is asked to learn, and what is stored of that."""

import json
import os
import time

import pytest

from tests.clients import run
from tests.lessons.talk import read, talk
from tests.lessons.windows import HOSTS, Claude, Codex, Cursor, Gemini
from tests.remote.test_audience import Team, join
from tests.repositories import git
from trinitas import hosts
from trinitas.hooks import handler
from trinitas.reasoning.distilling import backlog

HOUR = 3600
each_host = pytest.mark.parametrize("host", HOSTS)


def chat(memory, messages=backlog.ENOUGH):
    texts = (text for n in range(messages) for text in (f"now rename the helper number {n}", "Done."))
    talk(memory, os.urandom(4).hex(), *texts)


@pytest.fixture
def clock(monkeypatch):
    """Gives each event its time. Add to `ahead` to let some pass."""
    answer, ahead = handler.answer, [0]
    monkeypatch.setattr(
        handler, "answer", lambda call, send: answer(call | {"time": time.time() + sum(ahead)}, send)
    )
    return ahead


@pytest.fixture
def window(send, project, shop, clock, monkeypatch):
    """Opens windows in a project that has enough to learn from."""
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "cli")
    chat(shop)
    return lambda host=Claude, **fields: host(send, project, **fields)


def is_asked(window, exchanges=2, **fields):
    return any("layer_extract" in (window.exchange(**fields) or "") for _ in range(exchanges))


def turns(memory, window):
    return [turn.content for turn in memory.recent_turns(window.session, 100)]


@each_host
def test_the_agent_is_asked_once_and_nothing_of_the_batch_is_stored(host, window, shop, clock):
    one = window(host)
    assert one.exchange("Which rate?", "Shall I take 7 percent?") is None
    assert "layer_submit" in one.exchange("Yes, take that", "It is 7 now.")
    assert one.answer("I learnt one lesson.") is None
    clock.append(100 * HOUR)
    assert one.exchange("Now the tests", "They pass.") is None
    said = ["Which rate?", "Shall I take 7 percent?", "Yes, take that", "It is 7 now."]
    assert sorted(turns(shop, one)) == sorted([*said, "Now the tests", "They pass."])


@pytest.mark.slow
@pytest.mark.parametrize("host", [Claude, Codex, Gemini])
def test_an_import_of_the_transcript_leaves_the_batch_out_too(host, window, tmp_path):
    one = window(host)
    if host is Gemini:
        one.write(sessionId=one.session, projectHash="0f")
    assert is_asked(one)
    one.answer("I learnt one lesson.")
    run("import", one.transcript, "--db", tmp_path / "new.db")
    exported = run("export", "--db", tmp_path / "new.db").stdout
    assert "It is lower now." in exported
    assert "learnt" not in exported


def test_what_follows_a_batch_without_a_prompt_is_a_reply_again(window, shop):
    one = window()
    assert one.exchange()
    one.answer("I learnt nothing.")
    one.said("user", "<task-notification>The build has ended</task-notification>")
    one.answer("The build passed.")
    assert sorted(turns(shop, one)) == ["It is lower now.", "Lower the tax rate", "The build passed."]


@pytest.mark.parametrize(
    "reply", ["Done. Shall I commit?", "**Which one?**\n\n1. The old\n2. The new", "可以吗\uff1f", ""]
)
def test_it_is_not_asked_until_the_user_has_an_answer(reply, window):
    one = window()
    assert one.exchange(answer=reply) is None
    assert one.exchange(answer="It now calls `/rates?country=de`.")


@pytest.mark.parametrize(
    "variable",
    [
        "TRINITAS_LEARN_IN_SESSION=off",
        "TRINITAS_READ_ONLY=on",
        "TRINITAS_HOOKS=off",
        "TRINITAS_TOOLS=memory",
        "CLAUDE_CODE_ENTRYPOINT=sdk-cli",
        "CLAUDE_CODE_SESSION_ATTENDED=0",
    ],
)
def test_a_setting_or_a_script_keeps_it_from_being_asked(variable, window, monkeypatch):
    with monkeypatch.context() as changed:
        changed.setenv(*variable.split("="))
        assert not is_asked(window())
    assert is_asked(window())


@pytest.mark.parametrize(
    ("host", "fields"),
    [
        (Claude, {"permission_mode": "plan"}),
        (Claude, {"background_tasks": [{"id": "build"}]}),
        (Claude, {"session_crons": [{"id": "poll"}]}),
        (Claude, {"agent_id": "helper"}),
        (Codex, {"agent_id": "helper"}),
        (Cursor, {"status": "aborted"}),
    ],
)
def test_it_is_not_asked_while_it_plans_waits_or_is_a_subagent(host, fields, window):
    one = window(host)
    assert not is_asked(one, **fields)
    assert is_asked(one)


@pytest.mark.parametrize(
    ("host", "fields", "usual"),
    [
        (Codex, {"mode": "plan"}, {}),
        (Codex, {"trigger": "exec"}, {}),
        (Cursor, {"composer_mode": "plan"}, {"composer_mode": "agent"}),
    ],
)
def test_a_host_may_say_so_only_at_the_prompt(host, fields, usual, window):
    one = window(host)
    for _ in range(2):
        one.prompt("Think it over", **fields)
        assert one.answer("Here is the plan.") is None
    one.prompt("Do it", **usual)
    assert one.answer("It is done.")


def test_a_run_with_one_prompt_may_be_a_script_that_its_host_does_not_mark(window):
    one = window(Gemini)
    for _ in range(3):
        assert one.exchange() is None
        one.send("SessionStart", source="resume")
    assert not is_asked(window(Cursor, is_background_agent=True))


def test_a_session_that_keeps_something_out_is_not_asked(window):
    assert not is_asked(window(), prompt="Ship it to <private>Elm Street 12</private>")


@pytest.mark.parametrize(
    "change",
    [None, {"args": ["--read-only"]}, {"args": ["--tools=memory"]}, {"env": {"TRINITAS_READ_ONLY": "1"}}],
)
def test_it_is_not_asked_for_tools_that_it_lacks(change, window):
    one, file = window(), hosts.get("claude-code").servers_file
    working = file.read_text()
    entry = json.loads(working)["mcpServers"]["trinitas"]
    file.write_text(json.dumps({"mcpServers": {"trinitas": entry | change} if change else {}}))
    assert not is_asked(one)
    file.write_text(working)
    assert is_asked(one)


def test_it_is_not_asked_when_little_is_unread(window, shop):
    read(shop)
    assert not is_asked(window())


def test_a_second_window_waits_until_the_batch_is_done(window, shop):
    chat(shop, 200)
    first, second = window(), window(Codex)
    assert is_asked(first)
    assert not is_asked(second)
    read(shop)
    assert is_asked(second)


@pytest.mark.slow
def test_an_agent_that_never_answers_is_asked_ever_less_and_then_not_at_all(window, shop, clock):
    for hours in (1, 6, 24, 168):
        assert is_asked(window(), 1)
        clock.append((hours - 0.5) * HOUR)
        assert not is_asked(window(), 1)
        clock.append(HOUR)
    assert is_asked(window(), 1)
    clock.append(10_000 * HOUR)
    assert not is_asked(window(), 1)
    assert is_asked(window(Codex), 1)
    read(shop)
    assert not is_asked(window(), 1)
    chat(shop)
    assert is_asked(window(), 1)


@pytest.mark.slow
def test_the_doctor_names_a_host_that_is_no_longer_asked(window, shop, clock, project):
    def warnings():
        lines = run("doctor", cwd=project).stdout.splitlines()
        return [line.split()[:3] for line in lines if "stopped asking" in line]

    for host in (Codex, Claude, Claude, Claude, Claude):
        assert is_asked(window(host))
        clock.append(200 * HOUR)
    assert warnings() == []
    assert is_asked(window())
    assert warnings() == [["warning", "Claude", "Code"]]
    read(shop)
    assert warnings() == []


def test_damaged_files_do_not_get_a_session_asked_again(window, home):
    one = window()
    assert is_asked(one)
    for file in (home / "hooks").rglob("*.json"):
        file.write_text("{broken")
    assert not is_asked(one)


@pytest.mark.slow
def test_a_joined_project_is_asked_by_what_the_server_has(window, project, tmp_path, listen, endpoint, start):
    git(project, "remote", "add", "origin", "https://git.example.com/acme/shop.git")
    team = Team(tmp_path / "team", listen, endpoint)
    join(team.url, project)
    one = window()
    asked = [one.exchange(f"now rename the table number {n}") for n in range(backlog.ENOUGH)]
    assert [bool(request) for request in asked] == [False] * (backlog.ENOUGH - 1) + [True]
    bridge = start()
    job = bridge.call("layer_extract", layer="lesson")
    proposal = {"action": "add", "lesson": "Number the tables.", "quotes": ["rename the table number"]}
    bridge.call("layer_submit", job_id=job["job_id"], output=json.dumps({"lessons": [proposal]}))
    one.answer("I learnt one lesson.")
    assert "Number the tables." in team.contents()
    assert "I learnt one lesson." not in team.contents()
