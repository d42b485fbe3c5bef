"""`search`, `timeline` and `memory_get` give what was asked for, or say that there is none."""

import pytest

from tests.cli.calling import use_tool
from trinitas.memory.digesting import digests
from trinitas.search.gathering import Effort
from trinitas.store import memories


def search(memory, query, mode="keyword", **filters):
    found = use_tool(memory, "search", {"query": query, "mode": mode, "filters": filters})
    return sorted(hit["content"] for hit in found["results"]), found.get("note", "")


def step(memory, content, time, branch=None, session="s", **fields):
    """Store a step of a session, as a transcript's reader would."""
    id = memory.store_turn(session, fields.pop("role", None) or "user", content, created_at=time).id
    record = memory.get(id)
    record.branch = branch
    if fields:
        record.role = None
    for name, value in fields.items():
        setattr(record, name, value)
    with memory.store.write() as tx:
        memories.update(tx, record)
    return id


@pytest.mark.parametrize("effort", [Effort(), Effort(whole_scope=0)])
def test_an_exact_name_in_keyword_mode_means_that_or_nothing(memory, effort):
    memory.engine.searcher.effort = effort
    name, prose = "getUserById is cached.", "We get user by id, with no cache."
    memory.store_turn("s", "user", name, created_at="2026-03-01")
    memory.store_turn("s", "assistant", prose, created_at="2026-03-05")
    assert search(memory, "getUserById") == search(memory, "get_user_by_id cache") == ([name], "")
    assert search(memory, "getUserById", date_from="2026-03-02") == ([], "Nothing searched has getUserById.")
    assert search(memory, "getUserById dropUser") == ([name], "Nothing searched has dropUser.")
    assert search(memory, "user by id")[0] == [prose, name]
    found, note = search(memory, "getUserById", "hybrid", date_from="2026-03-02")
    assert found == [prose]
    assert note.startswith("Nothing searched has getUserById.")


def test_a_name_is_found_inside_a_longer_one(memory):
    inside = ["See feature/POL-358-retry.", "The bug is at src/settings.py:12."]
    for text in [*inside, "POL 358 has settings, py or not."]:
        memory.create(text)
    assert search(memory, "POL-358 settings.py") == (inside, "")


def test_every_quoted_phrase_must_be_there(memory):
    both = "The dead letter queue is emptied every week."
    for text in (both, "A letter from the dead, every week.", "No dead letter is lost."):
        memory.create(text)
    assert search(memory, '"dead letter" "every week"')[0] == [both]
    assert search(memory, '"letter dead" queue') == ([], 'Nothing searched has "letter dead".')
    assert search(memory, "walrus") == ([], "Nothing found.")


def test_an_exact_name_is_found_in_a_former_wording(memory):
    id = memory.create("Call fetch_rates first.").id
    then = memory.get(id).updated_at
    while memory.update(id, content=f"Call load_rates first, {memory.get(id).version}.").updated_at == then:
        pass
    assert memory.search("fetch_rates", mode="keyword") == []
    assert [hit.id for hit in memory.search("fetch_rates", mode="keyword", as_of=then)] == [id]


def test_a_search_can_be_for_what_one_speaker_said(memory):
    memory.store_turn("s", "user", "Tabs, please.")
    memory.store_turn("s", "assistant", "Tabs it is.")
    memory.store_turn("t", "system", "Tabs are wide.", speaker="Ada")
    assert search(memory, "tabs", speaker="user")[0] == ["Tabs, please."]
    assert search(memory, "tabs", speaker="assistant")[0] == ["Tabs it is."]
    assert search(memory, "tabs", speaker="ada")[0] == ["Tabs are wide."]


def test_a_branch_can_be_named_by_a_part(memory):
    for day, branch in enumerate(["tax", "fix/tax-rates", "feat/Login", "fix/100%"], 1):
        step(memory, f"work on {branch}", f"2026-03-0{day}", branch, session=branch)
    assert search(memory, "work", branch="login") == (["work on feat/Login"], "")
    assert search(memory, "work", branch="tax") == (["work on tax"], "")
    assert search(memory, "work", branch="%") == (["work on fix/100%"], "")
    found, note = search(memory, "work", branch="fix/")
    assert len(found) == 2
    assert note.endswith("fix/100%, fix/tax-rates.")
    found, note = search(memory, "work", branch="walrus")
    assert found == []
    assert note.endswith("Branches: fix/100%, feat/Login, fix/tax-rates, tax.")
    assert use_tool(memory, "timeline", {"branch": "walrus"})["note"] == note


def test_hits_name_their_branch_once_in_a_run(memory):
    for number, branch in enumerate([None, "fix/tax", "fix/tax"]):
        step(memory, f"Rounding, case {number}", "2026-03-01", branch, session=str(number))
    hits = use_tool(memory, "search", {"query": "rounding", "detail": "brief"})["results"]
    assert [hit.get("branch", "as before") for hit in hits] == ["fix/tax", "as before", None]


@pytest.fixture
def night(memory):
    """The id of a command in a session that ran past midnight, and went on to another branch."""
    step(memory, "Lower the tax rate for books", "2026-03-01 23:00", "feat/books")
    command = step(memory, "make check", "2026-03-01 23:10", "feat/books", type="command")
    for number in range(9):
        step(memory, "Edited", f"2026-03-02 00:0{number}", "main", type="edit", refs=[f"{number}.py"])
    step(memory, "Books have the reduced rate now.", "2026-03-02 00:30", "main", role="assistant")
    digests.refresh(memory.store, memory.ns, "s")
    return command


def test_a_session_stands_on_each_day_and_branch_that_it_ran_on(memory, night):
    def listed(**arguments):
        items = use_tool(memory, "timeline", arguments)["items"]
        return [(item["type"], item["time"], item.get("ended")) for item in items]

    first_part = [("session", "2026-03-01 23:10", "2026-03-02 00:30")]
    assert listed(since="2026-03-01", until="2026-03-01") == listed(branch="books") == first_part
    assert listed(since="2026-03-02", until="2026-03-02") == [("session", "2026-03-02 00:30", None)]
    assert listed(until="2026-02-28") == listed(since="2026-03-03") == []


def test_memory_get_gives_the_text_first_and_the_turns_around_a_command(memory, night):
    (digest,) = memory.page(types=["session"])
    found = use_tool(memory, "memory_get", {"id": digest.id})
    assert list(found["item"])[:2] == ["id", "content"]
    assert len(found["item"]["links"]) == 3 < len(memory.links(digest.id))
    assert '"links"' in found["hint"]
    context = use_tool(memory, "memory_get", {"id": night, "context": 1})["context"]
    assert [turn["content"][:5] for turn in context] == ["Lower", "Books"]
    assert "timeline" in use_tool(memory, "memory_get", {"id": memory.create("x").id, "context": 1})["hint"]
