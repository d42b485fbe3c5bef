"""A session that had a forgotten memory loses what has a rare word of it. Other sessions keep their work."""

import json
import time

import pytest

from tests.clients import run
from tests.hosts.events import Session
from tests.repositories import repository
from trinitas.tools import memory as memory_tools

NOTE = "Our new client is Blorvex Holdings, on a special rate"
QUESTION = "Which new client has a special rate?"
HABIT = "Run the integration tests with docker compose up before merging to main"


@pytest.fixture
def hook(send):
    def send_event(session, name="Stop", **fields):
        event = {"hook_event_name": name, "session_id": session.id, "cwd": str(session.folder)}
        return json.dumps(send("claude-code", event | {"transcript_path": str(session.transcript)} | fields))

    return send_event


class Present(Session):
    """A session whose entries are dated now."""

    def write(self, **fields):
        time.sleep(0.002)
        super().write(**{"timestamp": time.time(), "cwd": str(self.folder)} | fields)


def texts(memory):
    return [record.content for record in memory.page(limit=100, ns="*")]


def with_word(memory, word):
    return [text for text in texts(memory) if word in text.lower()]


def id_of(memory, text):
    return next(record.id for record in memory.page(limit=100) if record.content == text)


@pytest.mark.parametrize("is_stored_first", [True, False])
@pytest.mark.parametrize(
    "how",
    [
        "told",
        "found",
        "found earlier",
        "wrote",
        "fork",
        pytest.param("told and imported", marks=pytest.mark.slow),
    ],
)
def test_a_session_that_had_a_note_loses_its_rare_words(shop, project, hook, how, is_stored_first):
    id, session = shop.capture(NOTE).id, Present(project, "one")
    if how in ("told", "fork", "told and imported"):
        assert "Blorvex" in hook(session, "UserPromptSubmit", prompt=QUESTION)
    session.say("user", QUESTION)
    if how.startswith("found"):
        session.use("mcp__trinitas__search", json.dumps({"results": [{"id": id, "content": NOTE}]}))
    if how == "wrote":
        session.use("Bash", f"{id}\n", command=f"trinitas remember '{NOTE}'")
    if how in ("found earlier", "fork"):
        session.say("assistant", "I know it.")
        hook(session)
        session = session.fork("two", keeps_ids=True) if how == "fork" else session
        session.say("user", "Then say it")
    session.use("Bash", "ok", command="mkdir blorvex")
    session.say("assistant", "That is Blorvex.")
    session.say("assistant", "The client pays monthly.")

    def store():
        run("import", session.transcript) if "imported" in how else hook(session)

    if is_stored_first:
        store()
    shop.forget(id, confirm=True)
    store()
    assert with_word(shop, "blorvex") == []
    assert "The client pays monthly." in texts(shop)


@pytest.mark.parametrize("is_stored_first", [True, False])
@pytest.mark.parametrize(
    ("note", "reply", "is_elsewhere"),
    [
        (HABIT, "Run the integration tests with docker compose up db, then pytest.", True),
        (HABIT, "Run the integration tests with docker compose up db, then pytest.", False),
        (HABIT, f"{HABIT}.", True),
        ("Use pnpm, not npm", "Here you use pnpm, not npm.", True),
        (NOTE, "The README names Blorvex.", False),
    ],
)
def test_a_session_that_never_had_a_note_keeps_its_reply(
    shop, project, tmp_path, hook, note, reply, is_elsewhere, is_stored_first
):
    id = shop.capture(note).id
    session = Present(repository(tmp_path / "blog") if is_elsewhere else project, "one")
    session.say("user", "How does it go?")
    session.say("assistant", reply)
    if is_stored_first:
        hook(session)
    shop.forget(id, confirm=True)
    hook(session)
    assert reply in texts(shop)


def test_a_session_that_began_afterwards_may_say_the_whole_note(shop, project, hook):
    shop.forget(shop.capture(HABIT).id, confirm=True)
    session = Present(project, "one")
    session.say("user", "How does it go?")
    session.say("assistant", HABIT)
    hook(session)
    assert HABIT in texts(shop)


def test_a_reply_that_stays_with_a_rare_word_is_named(shop, project, hook):
    id, session = shop.capture(NOTE).id, Present(project, "one")
    session.say("assistant", "The README names Blorvex.")
    hook(session)
    assert [record.content for record in shop.forget(id).also_in] == ["The README names Blorvex."]


@pytest.fixture
def purchase(shop, project, hook):
    """A stored session with a prompt to forget."""
    session = Present(project, "one")
    session.say("user", "Speed up the invoice export with pgbouncer")
    session.say("assistant", "It is quick now.")
    session.say("user", "We are buying Grindlewick, which has pgbouncer too")
    session.use("Bash", "ok", command="mkdir grindlewick")
    session.say("assistant", "Noted, Grindlewick it is.")
    session.say("user", "Go on")
    session.say("assistant", "I restarted pgbouncer.")
    hook(session)
    return id_of(shop, "We are buying Grindlewick, which has pgbouncer too")


def test_a_prompt_takes_the_rare_words_that_it_brought(shop, purchase):
    shop.forget(purchase, confirm=True)
    assert with_word(shop, "grindlewick") == []
    assert "I restarted pgbouncer." in texts(shop)


def test_a_digest_that_went_with_a_repeat_is_written_again(shop, project, hook):
    id, session = shop.capture(NOTE).id, Present(project, "one")
    hook(session, "UserPromptSubmit", prompt=QUESTION)
    session.say("user", QUESTION)
    session.say("assistant", "That is Blorvex.")
    hook(session)
    memory_tools.forget(shop, id, confirm=True)
    assert [record.content for record in shop.page() if record.type == "session"] == [f"Asked: {QUESTION}"]


def test_a_forgotten_session_goes_from_those_that_heard_of_it_at_second_hand(shop, project, hook):
    first, second, third = (Present(project, id) for id in ("one", "two", "three"))
    first.say("user", "The Quorvath acquisition closes in March for nine million")
    first.say("assistant", "Noted.")
    hook(first)
    for session, question in (
        (second, "When does the acquisition close, and for how many million?"),
        (third, "Remind me of yesterday's topic"),
    ):
        if session is third:
            shop.archive(next(one.id for one in shop.page() if one.content.startswith("Asked: The Quorvath")))
        assert "Quorvath" in hook(session, "SessionStart", source="startup")
        session.say("user", question)
        session.say("assistant", "Quorvath, in the spring.")
        hook(session)
    shop.forget(session_id="one", confirm=True)
    assert with_word(shop, "quorvath") == []
