"""A brief search gives answers, and spends no room on what cannot be one."""

import pytest

from tests.cli.calling import use_tool
from tests.clients import TRINITAS
from trinitas.text import excerpts, passages

FILLER = "The formatter was run over every package, and the imports were sorted again afterwards. "


def found(memory, query, **arguments):
    hits = use_tool(memory, "search", {"query": query, "detail": "brief", **arguments})["results"]
    return [hit["content"] for hit in hits]


def talk(memory, session, *texts):
    """Store a prompt, and the assistant's turns after it."""
    for number, text in enumerate(texts):
        memory.store_turn(session, "assistant" if number else "user", text)


def test_a_question_brings_the_reply_that_closed_it(memory):
    question, reply = "Why is retry_limit five?", "The provider drops the sixth."
    remarks = [f"Now let me read part {number}." for number in range(5)]
    talk(memory, "a", question, *remarks, reply, "Let me know more:")
    talk(memory, "a", "Next, the docs", "They are written.")
    assert found(memory, "retry limit") == [question, reply]
    assert found(memory, "retry limit", filters={"speaker": "user"}) == [question]
    assert found(memory, "retry_limit", mode="keyword") == [question]
    memory.archive(memory.search("provider")[0].id)
    assert found(memory, "retry limit") == [question]


def test_the_assistant_s_question_brings_the_user_s_answer(memory):
    talk(memory, "a", "Go on", "Shall invoices be rounded up?")
    memory.store_turn("a", "user", "No, never.")
    talk(memory, "b", "Invoices are rounded in three places, I think")
    hits = found(memory, "invoices rounded")
    assert hits[hits.index("Shall invoices be rounded up?") + 1] == "No, never."


@pytest.mark.parametrize(
    ("start", "rest"),
    [
        ("We dropped Redis for one reason:", "It lost writes."),
        ("We dropped Redis.", "Because it lost writes."),
        ("**Redis**", "It lost writes."),
    ],
)
def test_a_passage_finishes_its_thought(memory, start, rest):
    text = f"{FILLER * 5}{'Fine. ' * 3}\n{start}\n\n{rest}\n\n{FILLER * 5}".replace(rest, rest + " " * 40)
    assert rest not in text[slice(*passages.spans(text)[0])]
    memory.create(text)
    (hit,) = found(memory, "redis")
    assert hit.endswith(rest)


def test_neighbouring_passages_are_one_hit_and_a_long_memory_leaves_room_for_others(memory):
    parts = [f"Walrus {number}. {FILLER * 4}".strip() for number in range(60)]
    whole = "\n\n".join(parts[:2])
    memory.create(whole)
    assert found(memory, "walrus") == [whole]
    memory.create("\n\n".join(parts[2:] * 3))  # so long that a hit holds only its passage
    memory.create(f"{FILLER * 4} One walrus.")
    hits = found(memory, "walrus")
    assert sorted(hit.count("alrus") for hit in hits) == [1, 2, 2]


def test_what_cannot_answer_takes_no_room(memory):
    steps = [f"- Move the ledger's table number {number} to the new cluster" for number in range(6)]
    talk(memory, "a", "Go on", "Good. Let me check the ledger.", "\n".join(["The ledger plan", *steps]))
    memory.store_turn("b", "user", "\n".join(steps))
    hits = found(memory, "ledger plan", filters={"date_from": "2020-01-01"})
    assert [hit for hit in hits if "ledger" in hit] == ["\n".join(["The ledger plan", *steps])]


def test_a_long_turn_shows_the_lines_that_match_and_what_introduces_them(memory):
    lines = ["I read it all.", "We rejected:", "- Files", "- Redis", "It was too slow.", "On to the docs."]
    memory.store_turn("a", "assistant", "\n".join([*lines, "", FILLER * 5]))
    assert found(memory, "redis") == ["\n".join(lines[1:5])]
    assert found(memory, "rejected") == ["\n".join(lines[1:4])]


def test_a_repeat_with_one_change_is_kept(memory):
    for seconds in (30, 60):
        memory.store_turn(str(seconds), "user", f"{FILLER * 3}The timeout is {seconds} seconds.")
    assert len(found(memory, "timeout")) == 2


def test_pages_of_a_brief_recall_fit_together(memory):
    for number in range(30):
        talk(memory, str(number), f"Is otter {number} fed?", f"Yes, at {number} past.")
    whole = [hit.id for hit in memory.recall("otter", detail="brief", limit=50, max_tokens=9000)]
    pages = [memory.recall("otter", detail="brief", offset=start) for start in range(0, 50, 10)]
    assert [hit.id for page in pages for hit in page] == whole
    assert len(set(whole)) == 50


def test_a_result_says_when_nothing_fits_closely(model, memory):
    for number in range(9):
        memory.create(f"Refunds of kind {number} need a second approval.")
    assert memory.search("who approves refunds", detail="brief").note is None
    faint = memory.search("product warranty", detail="brief")
    assert (len(faint), faint.note) == (5, "Nothing fits closely.")


def test_layout_is_dropped_and_code_is_not():
    text = "**Why:** it is `**safe**`\n\n-----\n| a   | b |\n|---|---|\n    f(**a, **b)  # src/**/x/**"
    assert excerpts.compact(text) == "Why: it is `**safe**`\n| a | b |\n    f(**a, **b)  # src/**/x/**"


@pytest.mark.slow
def test_answers_and_notes_come_through_a_team_s_server(shop, start, listen, tmp_path, monkeypatch):
    root, branch = shop.scope.project.root, shop.scope.branch
    monkeypatch.chdir(tmp_path)
    team = listen("--http", "0", "--db", "team.db")
    monkeypatch.setenv("TRINITAS_TOKEN", team.token)
    agent = start(command=[TRINITAS, "serve", "--url", team.url("http"), "--detail", "brief"], cwd=root)
    said = {"user": "Why is retry_limit five?", "assistant": "The provider drops the sixth."}
    for role, content in said.items():
        agent.call("store_dialog_turn", session_id="s", role=role, content=content)
    hits = agent.call("search", query="retry limit", filters={"branch": branch[1:]})["results"]
    assert [(hit["content"], hit["branch"]) for hit in hits] == [(text, branch) for text in said.values()]
    nothing = agent.call("search", query="retry_limit", mode="keyword", filters={"speaker": "assistant"})
    assert (nothing["results"], nothing["note"]) == ([], "Nothing searched has retry_limit.")
    assert branch in agent.call("timeline", branch="walrus")["note"]
