"""What is made from a memory follows it when it is silenced, corrected, replaced or restored."""

import pytest

from tests.hooks.sessions import QuickSession
from tests.repositories import repository
from trinitas import Memory
from trinitas.memory import tidying
from trinitas.memory.lessons import descriptions, evidence, listing
from trinitas.store import links
from trinitas.store.filters import Filter
from trinitas.tools import paging

ASKED = "Find out why the invoice totals are rounded wrongly"
WRONG = "The invoice totals are rounded by the walrus module, which runs twice for each invoice line."
RIGHT = WRONG.replace("walrus", "ledger")
REASON = "The fixture lacks the narwhal table, so I will add that table to the fixture now."


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := repository(tmp_path / "shop"))
    session = QuickSession(folder, "one")
    session.say("user", ASKED, cwd=str(folder))
    session.use("Bash", "OperationalError: no such table: refunds", failed=True, command="make check")
    session.say("assistant", REASON)
    session.use("Edit", "Done", file_path=str(folder / "totals.py"))
    session.use("Bash", "ok", command="make check")
    session.say("assistant", WRONG)
    session.send("Stop")
    return session


@pytest.fixture
def shop(session):
    with Memory() as memory:
        yield memory


def turn(shop, text):
    return next(one.id for one in shop.page(types=["turn"]) if one.content == text)


def only(shop, type):
    (found,) = shop.page(types=[type])
    return found


def told(session, name):
    """What a new session is told at its start, and at the same prompt."""
    later = QuickSession(session.folder, name)
    return later.send("SessionStart") + later.send("UserPromptSubmit", prompt=ASKED)


def go_on(session):
    session.say("user", "Now add credit notes to the export")
    session.use("Edit", "Done", file_path=str(session.folder / "credits.py"))
    session.send("Stop")


def test_a_silenced_reply_is_not_told_until_it_is_restored(session, shop):
    reply = turn(shop, WRONG)
    assert "walrus" in told(session, "before")
    shop.archive(reply)
    silenced = told(session, "silenced")
    assert "walrus" not in silenced
    assert "totals.py" in silenced
    shop.update(reply, archived=False)
    assert "walrus" in told(session, "restored")


def test_the_answer_to_a_silenced_prompt_is_not_given_to_the_prompt_before(session, shop):
    session.say("user", "Now move the zebra export to the new gateway")
    session.use("Edit", "Done", file_path=str(session.folder / "export.py"))
    session.say("assistant", RIGHT)
    session.send("Stop")
    shop.archive(turn(shop, "Now move the zebra export to the new gateway"))
    assert "zebra" not in only(shop, "session").content
    assert "walrus" in only(shop, "session").content


def test_a_fix_follows_what_it_quotes(shop):
    whole, reason = only(shop, "fix").content, turn(shop, REASON)
    assert "narwhal" in whole
    shop.archive(reason)
    assert only(shop, "fix").content == whole.partition(" The agent said")[0]
    shop.update(reason, archived=False, content=REASON.replace("narwhal", "refunds"))
    assert only(shop, "fix").content == whole.replace("narwhal", "refunds")


@pytest.mark.parametrize("type", ["edit", "command"])
def test_a_silenced_step_takes_its_fix_along_and_makes_no_false_claim(shop, type):
    whole, step = only(shop, "fix").content, shop.page(types=[type])[0].id
    shop.archive(step)
    assert shop.page(types=["fix"]) == []
    assert "failing" not in only(shop, "session").content
    shop.update(step, archived=False)
    assert only(shop, "fix").content == whole


@pytest.mark.parametrize("is_pinned", [False, True])
def test_a_corrected_turn_gives_a_new_digest_that_goes_on(session, shop, is_pinned):
    shop.update(only(shop, "session").id, pinned=is_pinned)
    shop.update(turn(shop, WRONG), content=RIGHT)
    briefing = told(session, "next")
    assert "ledger" in briefing
    assert "walrus" not in briefing
    go_on(session)
    digest = only(shop, "session")
    assert "ledger" in digest.content
    assert "credits.py" in digest.content
    assert digest.pinned == is_pinned


def test_a_replaced_turn_leaves_the_digest_until_that_is_undone(shop):
    reply = turn(shop, WRONG)
    tidying.replace(shop.store, reply, "Nothing is rounded twice.", None)
    assert "walrus" not in only(shop, "session").content
    shop.update(reply, superseded_by=None)
    assert "walrus" in only(shop, "session").content


def test_a_digest_that_was_silenced_itself_waits_and_then_catches_up(session, shop):
    digest = only(shop, "session").id
    shop.archive(digest)
    shop.archive(turn(shop, WRONG))
    go_on(session)
    assert shop.page(types=["session"]) == []
    shop.update(digest, archived=False)
    assert "credits.py" in only(shop, "session").content
    assert "walrus" not in only(shop, "session").content


def test_a_digest_or_fix_in_the_users_own_words_keeps_them_and_is_still_told(session, shop):
    shop.update(only(shop, "session").id, content="Rounding was mended.")
    shop.update(only(shop, "fix").id, content="Run the migrations first.")
    go_on(session)
    assert only(shop, "session").content == "Rounding was mended."
    failure = {"tool_name": "Bash", "tool_input": {"command": "make check"}}
    failure["error"] = "OperationalError: no such table: refunds"
    assert "migrations first" in QuickSession(session.folder, "next").send("PostToolUseFailure", **failure)


def test_a_digest_stays_its_sessions_when_a_teammate_silences_a_turn(shop):
    before = only(shop, "session")
    shop.scoped(token_name="user:bob", client="viewer").archive(turn(shop, WRONG))
    after = only(shop, "session")
    assert (after.token_name, after.client) == (before.token_name, before.client)
    assert after.content.startswith("Asked: ")


def distil(memory, type, *sources):
    id = memory.create(f"A distilled {type} of {sources}.", type).id
    for source in sources:
        memory.link(id, source, links.DERIVED_FROM)
    return id


def test_distilled_memories_come_back_once_all_their_sources_have(memory):
    first, second = (memory.capture(text).id for text in (WRONG, REASON))
    atom, unwanted = distil(memory, "atom", first, second), distil(memory, "atom", first)
    scenario = distil(memory, "scenario", atom)
    memory.archive(unwanted)

    def silenced():
        return [memory.get(id).archived for id in (atom, scenario, unwanted)]

    memory.archive(first)
    memory.archive(second)
    memory.update(first, archived=False)
    assert silenced() == [True, True, True]
    memory.update(second, archived=False)
    assert silenced() == [False, False, True]
    memory.update(first, superseded_by=second)
    memory.update(first, superseded_by=None)
    assert [memory.get(id).superseded_by for id in (atom, scenario)] == [None, None]


def test_a_restored_persona_gives_way_to_one_that_was_distilled_meanwhile(memory):
    note = memory.capture(WRONG).id
    distil(memory, "persona", note)
    memory.archive(note)
    newer = distil(memory, "persona")
    memory.update(note, archived=False)
    assert only(memory, "persona").id == newer


def test_a_summary_stands_in_for_an_archived_source_but_not_for_a_corrected_one(memory):
    first, second = (memory.capture(text).id for text in (WRONG, REASON))
    summary, merged = memory.summarize(first).id, memory.merge([first, second]).id
    memory.archive(first)
    assert [memory.get(id).archived for id in (summary, merged)] == [False, False]
    memory.update(first, archived=False, content=f"{WRONG} It is slow too.")
    assert only(memory, "summary").id == summary
    memory.update(first, content=RIGHT)
    assert memory.page(types=["summary"]) == []


def test_a_lesson_does_not_quote_a_silenced_message(shop):
    message, lesson = shop.get(turn(shop, ASKED)), shop.get(shop.capture("Look for causes.", "rule").id)
    with shop.store.write() as tx:
        evidence.add(shop.store, tx, lesson, message, "Find out why")

    def quoted():
        with shop.store.read() as tx:
            listed = [one.content for one in evidence.of_lesson(tx, lesson)]
            (described,) = descriptions.of(shop.store, tx, listing.find(tx, Filter()))
        listed += [one["content"] for one in described["quotations"]]
        return listed + [link["title"] for link in paging._links_of(shop, lesson) if link["title"]]

    shop.archive(message.id)
    assert quoted() == []
    shop.update(message.id, archived=False)
    assert quoted() == ["Find out why"] * 3


def test_a_conversation_that_has_no_digest_gets_none_from_an_edit(memory):
    asked = memory.store_turn("chat", "user", "Lower the tax rate for books to seven percent")
    reply = memory.store_turn("chat", "assistant", "Books are now taxed at the reduced rate.")
    memory.update(asked.id, content="Lower the tax rate for books to five percent")
    memory.archive(reply.id)
    assert memory.stats().types.keys() == {"turn"}
