"""A pasted hash or id finds what it names."""

import tracemalloc

import pytest

from tests.hosts.events import Session
from trinitas.events.readers.base import Entry
from trinitas.sessions import recording
from trinitas.sessions.relevance import Prompt
from trinitas.sessions.reminding import Sessions
from trinitas.tools import memory as tools

WHOLE = "9f3c2ab71d04e5566778899aabbccddeeff00112"
OTHER = "77aa01c5e9d04e5566778899aabbccddeeff00112"
SESSION = "0b7e3a52-61c4-4f0e-9d2a-5c81f3b6a7d9"
WAYS = ["{}", "What was the story of {}?"]


def found(memory, query, **options):
    return [hit.content for hit in memory.search(query, **options)]


def record(memory, role, text, **fields):
    recording.record(memory.store, [Entry("host", text[:50], SESSION).event(role, text, **fields)])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("pasted", [WHOLE[:7], WHOLE[:12], WHOLE, WHOLE.upper()])
def test_a_commit_is_found_by_any_form_of_its_hash(memory, way, pasted):
    memory.capture("The story of the basket is long.")
    record(memory, "", "Round once", type="commit", details={"commit": WHOLE[:7]})
    assert found(memory, way.format(pasted))[0] == "Round once"


def test_a_short_hash_may_be_all_digits(memory):
    record(memory, "", "Round once", type="commit", details={"commit": "1234567"})
    assert found(memory, "1234567")[0] == "Round once"


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("stored", "pasted"),
    [(WHOLE, WHOLE[:7]), (WHOLE[:8], WHOLE), (f"https://a.example/c/{WHOLE}", WHOLE[:9])],
)
def test_a_note_is_found_by_another_form_of_its_hash(memory, way, stored, pasted):
    memory.capture(f"The outage began with {stored}.")
    assert found(memory, way.format(pasted)) == [f"The outage began with {stored}."]


@pytest.mark.parametrize("other", [OTHER, WHOLE[:7] + OTHER[7:]])
def test_a_hash_does_not_find_another(model, memory, other):
    memory.capture(f"The outage began with {other}.")
    assert found(memory, WHOLE) == []


@pytest.mark.parametrize("way", WAYS)
def test_a_memory_is_found_by_its_id(memory, way):
    id = memory.capture("Refunds need a second approval.").id
    assert [one.id for one in memory.recall(way.format(id))] == [id]


@pytest.mark.parametrize("way", WAYS)
def test_a_session_is_found_by_its_id(memory, way):
    record(memory, "user", "Lower the tax rate for books")
    assert [hit.type for hit in memory.search(way.format(SESSION))] == ["session", "turn"]


@pytest.mark.parametrize("options", [{"ns": "elsewhere"}, {"type": "decision"}, {"file": "tax.py"}])
def test_what_is_named_must_pass_the_filters(memory, options):
    id = memory.capture(f"The outage began with {WHOLE}.").id
    record(memory, "", "Round once", type="commit", details={"commit": WHOLE[:7]})
    assert found(memory, f"{id} {WHOLE[:8]} {SESSION}", **options) == []


def test_an_id_does_not_reach_past_a_tokens_namespaces(memory):
    id = memory.capture("Salaries are due.", ns="payroll").id
    assert found(memory.scoped(allowed=("shop",)), id, ns="*") == []


def test_a_prompt_is_told_what_it_names(memory):
    id = memory.capture("Refunds need a second approval.").id
    record(memory, "", "Round once", type="commit", details={"commit": WHOLE[:7]})
    told = Sessions(memory).reminders(Prompt(f"revert {WHOLE}, see {id}", is_follow_up=True), [])
    assert [item["content"] for item in told[:2]] == ["Refunds need a second approval.", "Round once"]


@pytest.mark.sqlite_only
def test_a_prompt_that_is_only_a_hash_reaches_the_hook(shop):
    shop.capture(f"The outage began with {WHOLE}.")
    assert "The outage" in Session(shop.scope.project.root, "one").send("UserPromptSubmit", prompt=WHOLE[:7])


@pytest.mark.slow
@pytest.mark.parametrize(("detail", "as_of"), [("full", None), ("brief", None), ("full", "2100-01-01")])
def test_a_search_holds_only_the_passages_of_long_turns(memory, detail, as_of):
    texts = [f"{'. ' * 50_000}The walrus number {number} sleeps." for number in range(20)]
    for number, text in enumerate(texts):
        recording.record(memory.store, [Entry("host", str(number), f"s{number}").event("user", text)])
    memory.search("warm")
    tracemalloc.start()
    first, *_ = tools.search(
        memory, "walrus", limit=100, detail=detail, filters=tools.SearchFilters(as_of=as_of)
    )["results"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(map(len, texts)) / 2
    assert memory.get(first["id"]).content[first["offset"] :].startswith(first["content"])
