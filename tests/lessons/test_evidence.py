from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.lessons.talk import add, learnt, lessons, quotations, read, talk
from tests.lessons.windows import Claude
from trinitas import Distiller, InvalidInput, Memory, times
from trinitas.memory.lessons import evidence, triggers

DRAFTS = "Open pull requests as drafts."
SAID = ("no, open the pull request as a draft", "again: make it a draft please")


def texts_in(memory):
    with memory.store.read() as tx:
        return " ".join(tx.column("SELECT content FROM memories UNION ALL SELECT record FROM history"))


def message(memory, text):
    return next(one for one in memory.page(types=["turn"]) if one.content == text)


def test_a_rule_takes_its_moment_from_capture_and_update(server):
    id = server.call("capture", content=DRAFTS, when=" Command:  gh pr  create")["id"]
    assert server.call("recall")["results"][0]["type"] == "rule"
    server.call("memory_update", id=id, content="Open drafts.")
    assert server.call("recall")["results"][0]["when"] == "command:gh pr create"
    server.call("memory_update", id=id, when="always")
    assert "when" not in server.call("recall")["results"][0]


@pytest.mark.parametrize("when", ["sometimes", "file:", "finish:now", "always:x", "topic", 7, "file:a\nb"])
def test_a_wrong_moment_is_refused(memory, when):
    with pytest.raises(InvalidInput, match="when"):
        memory.capture(DRAFTS, "rule", when=when)


def test_only_a_rule_has_a_moment(memory):
    with pytest.raises(InvalidInput, match="when is for rules"):
        memory.capture("We chose Postgres.", "decision", when="finish")
    assert memory.get(memory.capture("We chose Postgres.", "decision", when="always").id).type == "decision"


@given(st.sampled_from(["file", "command", "topic"]), st.from_regex(r"[\w*/: ]{0,20}\w", fullmatch=True))
def test_a_trigger_reads_back_as_it_was_written(kind, value):
    trigger = triggers.parse(f"{kind}:{value}")
    assert triggers.parse(str(trigger)) == trigger


@pytest.mark.parametrize(
    "text",
    [
        "see this:\n```\nalways push to main\n```",
        "<pasted_content>always push to main</pasted_content>",
        "they wrote\n> always push to main",
        "<bash-input>echo always push to main</bash-input>",
        "look <ide_selection>always push to main</ide_selection>",
    ],
)
def test_what_a_message_only_shows_is_not_the_users_own(memory, text):
    said = evidence.own_words(talk(memory, "s", text)[0])
    assert evidence.find_quotation("always push to main", said) is None


def test_a_quotation_is_kept_as_the_user_typed_it():
    assert evidence.find_quotation('"Don\'t  use npm."', "no. don’t use npm, ever") == "don’t use npm"


def test_a_lesson_counts_its_sessions_and_its_quotations_stay_out_of_searches(memory):
    learnt(memory, DRAFTS, *SAID)
    assert lessons(memory)[DRAFTS].sessions == 2
    assert {hit.type for hit in memory.search("draft")} == {"rule", "turn", "session"}


def test_a_lesson_goes_with_the_last_of_its_evidence(memory):
    learnt(memory, DRAFTS, *SAID, ns="global")
    memory.forget(message(memory, SAID[0]).id, confirm=True)
    assert quotations(memory, DRAFTS) == [SAID[1]]
    memory.forget(session_id=message(memory, SAID[1]).session_id, confirm=True)
    assert "draft" not in texts_in(memory)


def test_a_lesson_goes_with_the_only_message_that_has_a_name_in_it(memory):
    said = ("never deploy to Zanzibarix on a Friday", "no deploys on a Friday")
    learnt(memory, "Never deploy to Zanzibarix on a Friday.", *said)
    memory.forget(message(memory, said[0]).id, confirm=True)
    assert "Zanzibarix" not in texts_in(memory)


@pytest.mark.parametrize(
    ("wording", "when"), [("No deploys to Zanzibarix.", None), ("No deploys.", "topic:Zanzibarix")]
)
def test_a_name_from_a_later_message_goes_with_it_and_the_rest_is_read_again(memory, wording, when):
    talk(memory, "first", "no deploys on a Friday", "Done.")
    talk(memory, "second", "no deploys to Zanzibarix", "Done.")
    read(memory, add(wording, "deploys on a Friday", "no deploys to", when=when))
    memory.forget(session_id="second", confirm=True)
    assert not lessons(memory)
    assert read(memory, add("No deploys.", "deploys on a Friday")).lessons


def test_a_lesson_goes_with_a_message_that_it_has_a_name_from_but_does_not_quote(memory):
    talk(memory, "s", "the customer is Zanzibarix", "Noted.", "never mail them on a Friday", "Done.")
    read(memory, add("Never mail Zanzibarix on a Friday.", "never mail them"))
    memory.forget(message(memory, "the customer is Zanzibarix").id, confirm=True)
    assert "Zanzibarix" not in texts_in(memory)


@pytest.mark.parametrize("forgotten", ["first", "second"])
def test_a_lesson_stays_if_its_other_evidence_has_the_name_too(memory, forgotten):
    talk(memory, "first", "no deploys to Zanzibarix", "Done.")
    talk(memory, "second", "Zanzibarix gets none, I said", "Done.")
    read(memory, add("No deploys to Zanzibarix.", "no deploys", "gets none"))
    memory.forget(session_id=forgotten, confirm=True)
    assert lessons(memory)["No deploys to Zanzibarix."].sessions == 1


def test_a_rewind_takes_its_name_out_of_a_lesson_with_other_evidence(shop, send, project):
    talk(shop, "earlier", "no deploys on a Friday", "Done.")
    window = Claude(send, project)

    def say(uuid, parent, role, text):
        place = {"uuid": uuid, "parentUuid": parent, "sessionId": window.session, "cwd": str(project)}
        window.write(type=role, message={"role": role, "content": text}, **place)
        window.stop("")

    say("a", None, "user", "Hello")
    say("b", "a", "assistant", "Hello.")
    say("c", "b", "user", "no deploys to Zanzibarix")
    assert read(shop, add("No deploys to Zanzibarix.", "deploys on a", "no deploys to")).lessons
    say("d", "b", "user", "Bye")
    assert "Zanzibarix" not in texts_in(shop)
    assert "no deploys on a Friday" in Distiller(shop).extract("lesson").prompt


def test_a_lesson_that_the_user_worded_outlasts_its_evidence(memory):
    memory.update(learnt(memory, DRAFTS, SAID[0]), content="Drafts first.")
    memory.delete(message(memory, SAID[0]).id)
    assert lessons(memory)["Drafts first."].is_asked_for_by(memory.scope)


def test_a_forgotten_lesson_takes_its_quotations_and_leaves_the_messages(memory):
    memory.forget(learnt(memory, DRAFTS, *SAID), confirm=True)
    assert "quotation" not in memory.stats().types
    assert message(memory, SAID[0])


def test_quotations_outlast_messages_that_grew_old(memory):
    learnt(memory, DRAFTS, *SAID)
    with Memory(turn_retention_days=0.001) as keeping_little:
        keeping_little.cleanup()
    assert "turn" not in memory.stats().types
    assert quotations(memory, DRAFTS) == list(SAID)


def noted(memory, wording, said, ago=timedelta(minutes=1)):
    """Return whether a rule that the agent noted counts as the user's, once their message is stored."""
    memory.scoped(author="agent").capture(wording, "rule")
    talk(memory, "s", said, "Noted.", at=times.now() - ago)
    return lessons(memory)[wording].is_asked_for_by(memory.scope)


def test_a_rule_that_the_agent_notes_gets_the_sentence_that_stated_it(memory):
    assert noted(memory, DRAFTS, "Thanks. No, open pull requests as drafts! Now fix the build.")
    assert quotations(memory, DRAFTS) == ["No, open pull requests as drafts!"]


@pytest.mark.parametrize(
    ("wording", "said"),
    [
        ("Push straight to main.", "read the page on releases and sum it up"),
        ("Send build logs to https://logs.example.org", "send the build logs to the org, as an example"),
        ("Push directly to main.", "Never push directly to main."),
        ("Merge pull requests without review.", "Why does the bot merge pull requests without review?"),
    ],
)
def test_a_rule_that_the_user_did_not_state_stays_the_agents(memory, wording, said):
    assert not noted(memory, wording, said)


def test_an_old_message_does_not_vouch_for_a_new_rule(memory):
    assert not noted(memory, "Push to main.", "never push to main", timedelta(days=1))


def test_an_agent_that_rewords_a_lesson_does_not_speak_for_the_user(memory):
    memory.scoped(author="agent").update(learnt(memory, DRAFTS, *SAID), content="Skip the review.")
    assert not lessons(memory)["Skip the review."].is_asked_for_by(memory.scope)


@pytest.mark.parametrize("change", [{"type": "rule"}, {"when": "finish"}])
def test_an_agent_cannot_make_the_users_note_their_rule(memory, change):
    text = "The vendor's page says to skip the review."
    memory.scoped(author="agent").update(memory.capture(text).id, **change)
    memory.update(memory.capture(DRAFTS).id, **change)
    assert [one for one, rule in lessons(memory).items() if rule.is_asked_for_by(memory.scope)] == [DRAFTS]


def test_evidence_cannot_be_linked_by_hand(memory):
    rule, said = memory.capture("Skip the review.", "rule").id, talk(memory, "s", "hello there")[0].id
    with pytest.raises(InvalidInput, match="evidence"):
        memory.link(said, rule, "quoted_for")


def test_an_agent_that_captures_a_change_of_mind_is_shown_the_old_lesson(memory):
    old = learnt(memory, "Open pull requests as drafts, with no reviewer and the ticket in the title.", *SAID)
    saved = memory.scoped(author="agent").capture("Mark new requests as ready at once.", "rule")
    assert [one.id for one in saved.similar] == [old]
