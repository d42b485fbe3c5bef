"""Nobody has judged whether a later note corrects an earlier one, so the later is put first or told too."""

import pytest

from tests.hosts.events import Session
from trinitas.tools import memory as tools

EARLIER = "The nightly database backup runs at 02:00 UTC."
LATER = "The nightly database backup runs at 04:30 UTC."
QUESTION = "When does the nightly database backup run?"


def found(memory, query, **options):
    return [hit.content for hit in memory.search(query, **options)]


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
def test_of_two_equal_matches_the_later_is_first_whatever_its_length(model, memory, mode):
    later = f"{LATER} See cron."
    for text in (EARLIER, later, "Lunch is at noon."):
        memory.capture(text)
    hits = memory.search(QUESTION, mode=mode)
    assert [hit.content for hit in hits] == [later, EARLIER]
    assert hits[0].score >= hits[1].score
    assert hits[1].newer is None


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
def test_a_note_on_another_issue_is_not_news_of_this_one(model, memory, mode):
    for number in (41, 42):
        memory.capture(f"Issue {number} is blocked by the slow review of the payment gateway's retry logic.")
    query = "Is issue 41 blocked by the slow review of the payment gateway's retry logic?"
    assert found(memory, query, mode=mode)[0].startswith("Issue 41")


def test_a_later_note_that_matches_far_worse_stays_behind(memory):
    for text in (EARLIER, "The backup disk was replaced, and the nightly report now goes to Ann."):
        memory.capture(text)
    assert found(memory, QUESTION)[0] == EARLIER


@pytest.fixture
def tell(shop):
    """Returns what one session's prompt hook says."""
    session = Session(shop.scope.project.root, "one")
    return lambda prompt: session.send("UserPromptSubmit", prompt=prompt)


def test_a_later_note_is_told_though_it_would_not_be_alone(shop, tell):
    later = "The nightly backup moved to half past four."
    question = "When does the nightly database backup run in UTC on weekdays?"
    shop.capture(EARLIER)
    shop.capture(later)
    told = tell(question)
    assert EARLIER in told
    assert later in told


def test_a_later_note_is_told_beyond_the_limit_of_notes(shop, tell):
    for region in ("Europe", "Asia", "Africa"):
        shop.capture(f"{EARLIER} That is in {region}.", importance=1)
    shop.capture(f"{LATER} That holds for every region since the last move.")
    assert LATER in tell(QUESTION)


def test_a_later_note_is_told_again_with_an_earlier_one_that_is_new_to_the_agent(shop, tell):
    shop.capture(EARLIER)
    shop.capture(f"{LATER} Ask Zbigniew about restores.")
    assert EARLIER not in tell("Ask Zbigniew about restores")
    told = tell(QUESTION)
    assert EARLIER in told
    assert LATER in told
    assert tell(QUESTION) == ""


def test_long_notes_are_shortened_so_that_the_later_fits_too(shop, tell):
    shop.capture(EARLIER + " It takes a while." * 45, importance=1)
    shop.capture(LATER + " It takes a while." * 45)
    tell("This first prompt leaves later ones less room")
    told = tell(QUESTION)
    assert EARLIER in told
    assert LATER in told


def test_the_newest_of_many_versions_is_told(shop, tell):
    for number in range(1, 16):
        shop.capture(f"The rate limit is {number}00 requests per minute.")
    assert "is 1500 requests" in tell("What is the rate limit in requests per minute?")


def test_a_later_note_is_told_though_it_lacks_the_names_in_the_prompt(shop, tell):
    shop.capture("Webhook timeout is 30 seconds, set in config/webhooks.yaml as WEBHOOK_TIMEOUT.")
    shop.capture("Correction: the webhook timeout is 60 seconds.")
    assert "60 seconds" in tell("What is WEBHOOK_TIMEOUT in config/webhooks.yaml?")


def test_a_longer_later_note_with_every_word_is_first(model, memory):
    later = "The staging database moved to host db-07."
    for text in ("The staging database is on host db-01.", later):
        memory.capture(text)
    assert found(memory, "which host has the staging database?")[0] == later


@pytest.mark.parametrize(
    ("event", "fields"),
    [("SessionStart", {}), ("SubagentStart", {}), ("PreToolUse", {"tool_input": {"file_path": "cron.py"}})],
)
def test_a_briefing_and_a_file_bring_the_later_note_too(shop, event, fields):
    shop.capture(EARLIER, "decision", refs=["cron.py"])
    shop.capture(LATER)
    shop.capture("Lunch is at noon.")
    told = Session(shop.scope.project.root, "one").send(event, **fields)
    assert EARLIER in told
    assert LATER in told
    assert "Lunch" not in told


FACTS = [
    ("Customer receipts are sent through SendGrid.", "All outgoing mail, receipts too, moved to Postmark."),
    ("Builds run on the Jenkins box.", "We retired Jenkins, and GitHub Actions does that work now."),
]


@pytest.mark.parametrize(("earlier", "later"), FACTS)
@pytest.mark.parametrize("tool", [tools.search, tools.recall])
@pytest.mark.parametrize("detail", ["full", "brief"])
def test_a_hit_brings_its_later_note_with_its_date(memory, tool, detail, earlier, later):
    for text in zip(*FACTS, strict=True):
        for one in text:
            memory.capture(one)
    (hit,) = tool(memory, earlier, limit=1, detail=detail)["results"]
    assert [(note["content"], "date" in note) for note in hit["later_notes"]] == [(later, True)]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("The job queue is RabbitMQ.", "Background work moved to SQS."),
        ("The cache listens on port 6379.", "Redis has been moved to 7000."),
    ],
)
def test_among_few_later_notes_a_faint_likeness_is_enough(model, memory, earlier, later):
    for text in (earlier, later, "Lunch is at noon."):
        memory.capture(text)
    (hit,) = tools.search(memory, earlier, limit=1)["results"]
    assert [note["content"] for note in hit["later_notes"]] == [later]


def test_a_briefing_from_recall_brings_the_later_note(memory):
    memory.capture(EARLIER, "decision")
    memory.capture(LATER)
    assert tools.recall(memory)["results"][0]["later_notes"][0]["content"] == LATER


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
def test_the_note_on_the_number_that_was_asked_for_is_first(model, memory, mode):
    for ns, name in enumerate(["Issue {}", "PR #{}", "Ticket POL-{}", "Version 1.{}"]):
        for number in (41, 42):
            memory.capture(f"{name.format(number)} is fixed in release 2.", ns=f"n{ns}")
        assert "41" in found(memory, f"Is {name.format(41)} fixed?", mode=mode, ns=f"n{ns}")[0]
