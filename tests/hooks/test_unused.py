import json
import os
import time

import pytest

from tests.clients import run
from tests.hooks.sessions import QuickSession
from trinitas.cli.quiet import quiet_memories
from trinitas.cli.stores import Stores
from trinitas.memory import unused

NOTE = "Refunds over 500 euros need a second approval in Quaxmire."
PROMPT = "Do refunds over 500 euros need a second approval?"


class Agent(QuickSession):
    def write(self, **fields):
        super().write(**{"timestamp": time.time() + 0.01} | fields)

    def is_told(self, work=lambda agent: None, prompt=PROMPT):
        """Have an exchange, and return whether the note came up in it."""
        told = self.send("UserPromptSubmit", prompt=prompt)
        self.say("user", prompt)
        work(self)
        self.say("assistant", "Refunds over 500 euros are done.")
        self.send("Stop")
        return "[" in told and "Quaxmire" in told


@pytest.fixture
def agent(shop):
    """Make a new session. What it says is not stored, so that the note is all that there is to tell."""
    quiet = {"TRINITAS_READ_ONLY": "true"}
    return lambda **env: Agent(shop.scope.project.root, os.urandom(4).hex(), env=quiet | env)


@pytest.fixture
def note(shop):
    return shop.capture(NOTE).id


def ignore(agent, times=unused.SESSIONS_TO_GO_QUIET):
    for _ in range(times):
        assert agent().is_told()


@pytest.mark.slow
def test_an_unused_note_goes_quiet_and_the_user_sees_and_undoes_that(shop, agent, note, home):
    ignore(agent)
    assert not agent().is_told()
    assert shop.search("refunds approval")[0].id == note
    assert not any(
        b"quaxmire" in one.read_bytes().lower() for one in home.glob("hooks/**/*") if one.is_file()
    )
    assert f"{note}  in reminders  {NOTE}" in run("report").stdout
    assert [item["id"] for item in json.loads(run("quiet", "--json").stdout)["items"]] == [note]
    assert "is not quiet" in run("unquiet", "../nonsense").stderr
    assert "either ids or --all" in run("unquiet").stderr
    run("unquiet", "--all")
    ignore(agent, unused.SESSIONS_TO_GO_QUIET + 1)
    assert quiet_memories(Stores(shop)) == []


@pytest.mark.parametrize(
    "use",
    [
        lambda agent: agent.say("assistant", "I will ask in Quaxmire."),
        lambda agent: agent.use("Bash", "ok", command="quaxmire approve"),
        lambda agent: agent.use("Edit", "ok", file_path="a.py", old_string="a", new_string="ask(QUAXMIRE)"),
    ],
)
def test_one_use_keeps_it_told(agent, note, use):
    assert agent().is_told(use)
    ignore(agent, unused.SESSIONS_TO_GO_QUIET + 1)


def test_a_warning_never_goes_quiet(shop, agent):
    shop.capture(NOTE, "error")
    ignore(agent, unused.SESSIONS_TO_GO_QUIET + 1)


def test_a_word_that_the_session_had_already_is_no_use(agent, note):
    for _ in range(unused.SESSIONS_TO_GO_QUIET):
        one = agent()
        one.is_told(lambda one: one.use("Bash", "quaxmire.py", command="ls"), prompt="Hello")
        assert one.is_told(lambda one: one.say("assistant", "Quaxmire is there."))
    assert not agent().is_told()


def test_a_word_that_sessions_say_anyway_is_no_use(shop, agent):
    def run_it(one):
        one.use("Bash", "ok", command="quaxmire build")

    earlier = shop.capture(NOTE.replace("Quaxmire", "writing")).id
    for _ in range(3):
        agent().is_told(run_it)
    shop.delete(earlier)
    shop.capture(f"{NOTE} Ask Zorblat.")
    assert [agent().is_told(run_it) for _ in range(5)] == [True] * 4 + [False]


def age(home):
    for file in home.glob("hooks/unused/*"):
        os.utime(file, (0, 0))


@pytest.mark.parametrize("way", ["fetch", "edit", "pin", "time"])
def test_what_brings_it_back(shop, agent, note, home, way):
    ignore(agent)
    assert quiet_memories(Stores(shop))
    if way == "fetch":
        agent().is_told(lambda one: one.use("mcp__trinitas__memory_get", NOTE, id=note))
    elif way == "time":
        age(home)
        agent().send("SessionStart")
    else:
        shop.update(note, **{"pinned": True} if way == "pin" else {"content": f"{NOTE} Always."})
    assert quiet_memories(Stores(shop)) == []
    assert agent().is_told()


@pytest.mark.parametrize("type", ["rule", "preference", "decision", "task", "handoff"])
def test_what_leaves_no_trace_is_not_counted(type):
    item = {"id": "a", "type": "note", "why": "briefing"}
    assert unused.may_go_quiet(item)
    assert not unused.may_go_quiet(item | {"type": type})
    assert not unused.may_go_quiet(item | {"type": "atom", "tags": [type]})


def test_a_branch_keeps_its_line_in_the_briefing():
    assert not unused.may_go_quiet({"type": "session", "why": "briefing"})
    assert unused.may_go_quiet({"type": "session", "why": "prompt, by words"})


def test_a_quiet_note_is_told_with_the_one_that_it_corrects(shop, agent, note):
    ignore(agent)
    item = {"id": note, "type": "note", "created_at": unused.Tallies(shop.settings).get(note).edition}
    earlier = item | {"id": "earlier", "newer": note}
    without_quiet = unused.Tallies(shop.settings).without_quiet
    assert without_quiet([item]) == []
    assert without_quiet([earlier, item]) == [earlier, item]
    assert without_quiet([item | {"why": "briefing"}])


def test_only_a_persons_sessions_that_answered_count_and_each_once(agent, note):
    ignore(agent, unused.SESSIONS_TO_GO_QUIET - 2)
    agent(CLAUDE_CODE_ENTRYPOINT="sdk-cli").is_told()
    left = agent()
    assert left.send("UserPromptSubmit", prompt=PROMPT)
    left.say("user", PROMPT)
    left.send("SessionEnd")
    long = agent()
    for _ in range(3):
        long.is_told()
    assert agent().is_told()
    assert not agent().is_told()


def test_forgetting_takes_the_counts_along_even_in_mid_session(shop, agent, note, home):
    ignore(agent, 1)
    assert list(home.glob("hooks/unused/*"))
    agent().is_told(lambda one: shop.forget(note, confirm=True))
    assert not list(home.glob("hooks/unused/*"))
