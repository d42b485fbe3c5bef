"""A model judges which notes correct others. No conflict is claimed from words alone."""

import json
import re

import pytest

from tests.clients import run
from tests.lessons.talk import talk
from trinitas import Memory
from trinitas.errors import InvalidInput
from trinitas.hooks import context
from trinitas.reasoning.answers import BadAnswer
from trinitas.reasoning.distilling import Distiller
from trinitas.results.budget import count_tokens
from trinitas.sessions.relevance import Prompt
from trinitas.sessions.reminding import Sessions

OLD, NEW = "The session cache listens on port 6379.", "The session cache was moved to 7000."
QUESTION = "Which port does the session cache listen on?"


@pytest.fixture
def notes(memory):
    """The ids of a note and of its correction."""
    return memory.capture(OLD).id, memory.capture(NEW).id


def job_of(memory):
    return Distiller(memory).extract("lesson", or_pairs=True)


def judge(memory, verdict):
    """Give one verdict on all the pairs of the next job."""
    job = job_of(memory)
    numbers = re.findall(r"(?m)^(\d+): ", job.prompt)
    assert Distiller(memory).submit(job.id, {"pairs": {verdict: numbers}}).judged == len(numbers)


def marks(memory):
    return {hit.id: hit.newer for hit in memory.search(QUESTION) if hit.newer}


def conflicts(memory):
    return [(one.memory.id, one.other.id) for one in memory.concerns() if one.kind == "conflicting"]


def test_a_later_note_on_another_issue_is_no_correction(memory):
    asked_for = memory.capture("Issue 41 is fixed by retrying the upload.")
    assert memory.capture("Issue 42 is fixed by retrying the upload.").conflicts == []
    first = memory.search("How is issue 41 fixed?")[0]
    assert first.id == asked_for.id
    assert first.newer is None


@pytest.mark.slow
def test_capture_shows_the_similar_note_and_how_to_supersede_it(server):
    old = server.call("capture", content="The cache listens on port 6379.")
    assert "hint" not in old
    new = server.call("capture", content="The cache listens on port 7000.")
    assert [one["id"] for one in new["similar"]] == [old["id"]]
    assert "supersedes" in new["hint"]
    assert len(server.found("cache port")) == 2

    again = server.call("capture", content="The cache listens on port 7000.", supersedes=old["id"])
    assert again["id"] == new["id"]
    assert server.found("cache port") == ["The cache listens on port 7000."]


@pytest.mark.slow
def test_an_agent_judges_a_pair_through_the_tools(server):
    old, new = (server.call("capture", content=text)["id"] for text in (OLD, NEW))
    assert server.found(QUESTION) == [OLD, NEW]
    server.call("layer_submit", job_id=server.call("layer_extract")["job_id"], output={"items": []})
    job = server.call("layer_extract")
    assert f"later: {NEW}\n1: {OLD}\n" in job["prompt"]
    assert server.call("layer_extract") == job
    assert (
        server.call("layer_submit", job_id=job["job_id"], output={"pairs": {"corrects": [1]}})["judged"] == 1
    )

    found = server.call("search", query=QUESTION)["results"]
    assert [(one["id"], one.get("newer")) for one in found] == [(new, None), (old, new)]
    (listed,) = server.call("tidy")["items"]
    assert (listed["kind"], listed["id"], listed["later"]["id"]) == ("conflicting", old, new)
    assert server.call("layer_extract") == {"done": True}


def test_a_correction_is_told_first(memory):
    old, new = memory.capture(OLD, "decision").id, memory.capture(NEW).id
    judge(memory, "corrects")
    assert [hit.id for hit in memory.search("6379")] == [new, old]
    told = context.reminders(Sessions(memory).reminders(Prompt(QUESTION), []), 4000)[0]
    for text in (told, context.briefing(Sessions(memory).briefing(), 4000)[0]):
        assert text.index(NEW) < text.index(f"the later {new} says otherwise") < text.index(OLD)


@pytest.mark.slow
def test_a_pair_that_holds_is_not_marked_and_ends_the_hint(server, memory, notes):
    def has_hint():
        return "later_notes" in server.call("search", query="6379")["results"][0]

    assert has_hint()
    judge(memory, "hold")
    assert marks(memory) == {}
    assert conflicts(memory) == []
    assert not has_hint()
    assert job_of(memory) is None


def test_a_few_pairs_go_along_with_messages_and_cost_no_call(memory):
    talk(memory, "first", "Always run the linter.", "Done.")
    without = job_of(memory)
    assert "pairs" not in without.prompt
    Distiller(memory).submit(without.id, {"lessons": []})
    for number in range(30):
        memory.capture(f"The cache of shard{number // 2} listens on port {number}.")
    assert Distiller(memory).extract("lesson") is None

    talk(memory, "second", "Always run the linter.", "Done.")
    job = Distiller(memory).extract("lesson")
    assert 300 < count_tokens(job.prompt) - count_tokens(without.prompt) < 750
    lesson = {"lesson": "Run the linter.", "quotes": ["Always run the linter"]}
    made = Distiller(memory).submit(job.id, {"lessons": [lesson], "pairs": {"corrects": [1]}})
    assert (made.lessons, made.judged, len(conflicts(memory))) == (("Run the linter.",), 1, 1)


def test_facts_from_sessions_are_paired_by_when_they_were_said(memory):
    distiller = Distiller(memory)
    said = talk(memory, "one", "Put it on port 6379.", "Done.", "Move it to 7000.", "Done.", branch="main")
    items = [{"content": NEW, "sources": [said[2].id]}, {"content": OLD, "sources": [said[0].id]}]
    state = {"branch": "main", "state": "The session cache listens now."}
    new, old = distiller.submit(job_of(memory).id, {"items": items, "branches": [state]}).ids
    assert job_of(memory).sources == [new, old]
    judge(memory, "corrects")
    assert marks(memory) == {old: new}


def test_an_atom_is_not_paired_with_the_note_that_it_repeats(memory):
    memory.capture(OLD)
    Distiller(memory).submit(Distiller(memory).extract("atom").id, {"items": ["The session cache has 6379."]})
    assert job_of(memory) is None


def test_a_verdict_can_be_undone_or_turned_round(memory, notes):
    old, new = notes
    judge(memory, "corrects")
    assert [one.id for one in memory.capture(OLD).conflicts] == [new]
    assert marks(memory) == {new: old}
    memory.confirm(new)
    assert (marks(memory), conflicts(memory), job_of(memory)) == ({}, [], None)


@pytest.mark.parametrize("which", [0, 1])
def test_a_verdict_lapses_when_a_note_is_reworded(memory, notes, which):
    judge(memory, "corrects")
    memory.update(notes[which], tags=["cache"])
    assert conflicts(memory) == [notes]
    memory.update(notes[which], content="The session cache has a password.")
    assert (marks(memory), conflicts(memory)) == ({}, [])
    assert "password" in job_of(memory).prompt


@pytest.mark.parametrize("end", ["forget", "archive"])
def test_a_verdict_goes_with_its_correction(memory, notes, end):
    judge(memory, "corrects")
    memory.forget(notes[1], confirm=True) if end == "forget" else memory.archive(notes[1])
    assert [(hit.id, hit.newer) for hit in memory.search(QUESTION)] == [(notes[0], None)]
    assert conflicts(memory) == []


def test_an_answer_about_a_note_that_has_changed_is_refused(memory, notes):
    job = job_of(memory)
    memory.update(notes[1], content="The session cache has a password.")
    with pytest.raises(InvalidInput, match="since changed"):
        Distiller(memory).submit(job.id, {"pairs": {"corrects": [1]}})
    assert marks(memory) == {}


@pytest.mark.slow
def test_a_verdict_travels_in_an_export_but_does_not_outlive_its_wording(memory, notes, tmp_path):
    judge(memory, "corrects")
    file, other = str(tmp_path / "all.json"), str(tmp_path / "other.db")
    assert run("export", file).returncode == run("import", file, "--db", other).returncode == 0
    with Memory(other, ns=memory.ns) as copy:
        assert (marks(copy), job_of(copy)) == ({notes[0]: notes[1]}, None)
    memory.update(notes[1], content="The session cache has a password.")
    assert run("import", file).returncode == 0
    assert marks(memory) == {}


@pytest.mark.parametrize(("author", "is_marked"), [("agent", False), ("user", True)])
def test_only_the_user_demotes_what_is_pinned(memory, author, is_marked):
    old = memory.pin(memory.capture(OLD).id).id
    new = memory.scoped(author=author).capture(NEW).id
    judge(memory, "corrects")
    assert marks(memory) == ({old: new} if is_marked else {})
    assert memory.search(QUESTION)[0].id == (new if is_marked else old)
    assert conflicts(memory) == [(old, new)]


def test_a_teammate_judges_neither_your_pairs_nor_your_rules(memory):
    teammate = memory.scoped(author="agent", token_name="bob")
    memory.capture("The session cache must listen on localhost.", "rule")
    for text in (OLD, NEW):
        memory.pin(memory.capture(text).id)
    teammate.capture("The session cache listens on every address.")
    assert job_of(teammate) is None
    assert len(job_of(memory).sources) == 2


@pytest.mark.parametrize(
    "pairs", [{"corrects": [1, 2]}, {"corrects": [1], "hold": [1]}, {"corrects": ["one"]}, {"yes": [1]}, [1]]
)
def test_a_bad_verdict_stores_nothing_of_the_answer(memory, notes, pairs):
    talk(memory, "one", "Always run the linter.", "Done.")
    job = job_of(memory)
    with pytest.raises(BadAnswer):
        Distiller(memory).submit(job.id, json.dumps({"items": ["A linter is used."], "pairs": pairs}))
    assert (marks(memory), memory.page(types=["atom"])) == ({}, [])
    assert job_of(memory).prompt == job.prompt


def test_pairs_that_get_no_verdict_are_not_asked_for_ever(memory, notes):
    for session in ("one", "two"):
        talk(memory, session, "Always run the linter.", "Done.")
        assert OLD in job_of(memory).prompt
        Distiller(memory).submit(job_of(memory).id, {"lessons": []})
    assert job_of(memory) is None

    memory.update(notes[1], content="The session cache has a password.")
    for _ in range(3):
        with pytest.raises(BadAnswer):
            Distiller(memory).submit(job_of(memory).id, {"pairs": {}})
    assert job_of(memory) is None


@pytest.mark.slow
def test_a_correction_in_other_words_is_paired_by_meaning(model, memory):
    old = memory.capture("Passwords are hashed with bcrypt, cost 10.").id
    memory.capture("The office plants are watered on Fridays.")
    new = memory.capture("Credentials use argon2id after the audit.").id
    assert job_of(memory).sources == [new, old]
