import json

import pytest

from tests.repositories import git, repository
from trinitas.results.budget import json_tokens

HANDOFF = {
    "task": "Move checkout to the new payment gateway",
    "status": "in_progress",
    "progress": "The client and its retries are done and tested. Refunds still call the old gateway. "
    "Sandbox webhooks arrive twice, which the handler does not expect yet.",
    "decisions": [
        "Send an idempotency key with every charge",
        "Keep the old gateway behind a flag, for a month",
    ],
    "files": ["src/payments/client.py", "src/payments/webhooks.py", "tests/test_payments.py"],
    "next_steps": ["Deduplicate webhooks by event id", "Port refunds", "Remove the flag"],
}


def item(server, id, **more):
    return server.call("memory_get", id=id, **more)["item"]


def test_a_correction_retires_the_old_fact_and_keeps_its_trail(server):
    first = server.call("capture", content="We deploy on Tuesdays")["id"]
    server.call("memory_update", id=first, pin=True)
    second = server.call("capture", content="We deploy on Thursdays", supersedes=first)["id"]
    assert server.found("deploy") == ["We deploy on Thursdays"]
    assert len(server.found("deploy", filters={"include_superseded": True})) == 2
    assert item(server, first)["superseded_by"] == second
    assert item(server, second)["pinned"]
    assert [(link["id"], link["relation"]) for link in item(server, second)["links"]] == [
        (first, "supersedes")
    ]

    server.call("capture", content="We deploy on Tuesdays", supersedes=second)
    assert server.found("deploy") == ["We deploy on Tuesdays"]
    assert "supersedes 'nope' names no memory" in server.refusal(
        "capture", content="lost?", supersedes="nope"
    )
    assert server.found("lost") == []


def test_capture_points_out_close_memories(model, start):
    by_words, by_meaning = start(env={"TRINITAS_EMBEDDINGS": "off"}), start()
    by_meaning.found("load the model")
    old = by_words.call("capture", content="The staging database runs on port 5432")
    by_words.call("capture", content="Lunch is at noon")
    assert old["similar"] == []
    assert [
        one["id"]
        for one in by_words.call("capture", content="The staging database runs on port 6543")["similar"]
    ] == [old["id"]]
    (close,) = by_meaning.call("capture", content="We eat our midday meal at twelve o'clock, as lunch")[
        "similar"
    ]
    assert close["content"] == "Lunch is at noon"


def test_a_repeat_adds_its_tags_and_outlives_an_expiry(server):
    id = server.call("capture", content="fact", tags=["a"], expires_at="2999-01-01")["id"]
    server.call("capture", content="fact", tags=["b", "A"])
    assert item(server, id)["tags"] == ["a", "b"]
    assert "expires_at" not in item(server, id)


def test_every_edit_keeps_the_former_version(server):
    server.ask("initialize", {"clientInfo": {"name": "editor"}})
    id = server.call("capture", content="one", title="Title")["id"]
    assert server.call("memory.update", id=id, content="two", importance="0.9", clear="title") == {"ok": True}
    got = server.call("memory.get", id=id, history=True)
    assert (got["item"]["content"], got["item"]["importance"], got["item"]["client"]) == (
        "two",
        0.9,
        "editor",
    )
    assert "title" not in got["item"]
    assert item(server, id, version=1)["title"] == "Title"
    assert [old["content"] for old in got["history"]] == ["one"]
    assert (server.found("one"), server.found("two")) == ([], ["two"])
    assert server.read(f"mem://default/{id}")["content"] == "two"
    assert "error" in server.ask("resources/read", {"uri": f"mem://other/{id}"})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "Nothing to change"),
        ({"importance": 7}, "importance must be a number from 0 to 1"),
        ({"clear": ["content"]}, "content must be a string"),
        ({"clear": ["id"]}, "id cannot be set"),
        ({"ns": "*"}, "for reading"),
        ({"role": "user"}, "belongs to dialog turns"),
        ({"superseded_by": "nope"}, "names no memory"),
    ],
)
def test_a_bad_edit_changes_nothing(server, changes, message):
    id = server.call("capture", content="fact")["id"]
    assert message in server.refusal("memory_update", id=id, **changes)
    assert item(server, id)["version"] == 1


def test_a_turn_comes_with_its_neighbours(server):
    ids = [
        server.call("store_dialog_turn", session_id="s", role="user", content=str(n))["id"] for n in range(5)
    ]
    for context, expected in ((2, ["0", "2", "3"]), (True, ["0", "2"])):
        assert [
            turn["content"] for turn in server.call("memory_get", id=ids[1], context=context)["context"]
        ] == expected


def test_a_huge_memory_is_read_in_parts_that_fit(server):
    stored = {"content": "用户 {x} " * 9000, "metadata": {"bulk": "Z" * 50_000}}
    id = server.call("capture", **stored)["id"]

    def read(**which):
        text, offset = "", 0
        while offset is not None:
            part = server.call("memory_get", id=id, offset=offset, max_chars=10**6, **which)
            assert json_tokens(part) <= 20_000
            text, offset = text + part["item"]["content"], part.get("next_offset")
        return text

    assert 'field "metadata"' in server.call("memory_get", id=id)["hint"]
    assert {"content": read(), "metadata": json.loads(read(field="metadata"))} == stored


def test_handoffs_and_decisions_are_structured_and_read_as_markdown(server):
    server.call("handoff", **HANDOFF | {"progress": "Just begun."})
    handoff = item(server, server.call("handoff", **HANDOFF)["id"])
    assert handoff["details"]["next_steps"] == HANDOFF["next_steps"]
    assert "Next steps:\n- Deduplicate webhooks by event id\n- Port refunds" in handoff["content"]
    briefing = server.call("recall")
    assert [one["id"] for one in briefing["results"]] == [handoff["id"]]
    assert json_tokens(briefing) <= 500
    server.call("handoff", **HANDOFF | {"status": "done"})
    assert server.call("recall") == {"results": [], "truncated": False}
    assert "status must be one of" in server.refusal("handoff", **HANDOFF | {"status": "meh"})

    old = server.call("adr", title="Queue", context="Jobs pile up.", decision="Use Celery.")["id"]
    server.call(
        "adr",
        title="Queue",
        context="Cost.",
        decision="Use Dramatiq.",
        alternatives="RQ, with care",
        supersedes=old,
    )
    assert server.found("queue") == ["Decision: Use Dramatiq.\nContext: Cost.\nAlternatives: RQ, with care"]
    assert "decision is empty" in server.refusal("adr", title="t", context="c", decision="")


def test_each_branch_resumes_its_own_handoff(start, tmp_path):
    main = repository(tmp_path / "shop")
    for branch in ("a", "b"):
        git(main, "worktree", "add", tmp_path / branch)
    windows = {
        branch: start(cwd=folder)
        for branch, folder in {"main": main, "a": tmp_path / "a", "b": tmp_path / "b"}.items()
    }
    for branch, window in windows.items():
        window.call("handoff", task="Same name", status="in_progress", progress=f"on {branch}")
    for branch, window in windows.items():
        results = window.call("recall")["results"]
        assert (len(results), results[0]["branch"], results[0]["content"]) == (
            3,
            branch,
            f"Progress: on {branch}",
        )


def test_the_briefing_has_each_section_in_order(start):
    server = start("--ns", "shop")
    for number in range(15):
        server.call("capture", content=f"decision {number}", type="decision")
        server.call("memory_create", content=f"pinned {number}", pinned=True)
    server.call("capture", content="a plain note")
    server.call("capture", content="Prefers short answers", ns="global")
    server.call("task_update_status", id=server.call("task_create", title="closed")["id"], status="done")
    server.call("task_create", title="open")
    server.call("handoff", **HANDOFF)
    server.call("capture", content="A backend developer", type="persona")

    briefing = server.call("recall")
    kinds = ["persona", "note", "note", "note", "handoff", "task", "decision", "decision", "decision", "note"]
    assert [one["type"] for one in briefing["results"]] == kinds
    rest = server.call("recall", offset=briefing["next_offset"], limit=100)
    assert len({one["id"] for one in briefing["results"] + rest["results"]}) == 34
    assert not rest["truncated"]
    for prompt, expected in (("briefing", "Port refunds"), ("handoff", HANDOFF["task"])):
        assert (
            expected
            in server.ask("prompts/get", {"name": prompt})["result"]["messages"][0]["content"]["text"]
        )


@pytest.mark.parametrize("filler", ["plain words here ", "x[i]={0:1};", "用户身份验证"])
@pytest.mark.parametrize("budget", [50, 400, 1500])
def test_recall_fills_its_budget_with_whole_items_and_names_the_rest(server, filler, budget):
    texts = [f"needle {count} " + filler * count for count in (1, 3, 20, 40, 2000)]
    for text in texts:
        server.call("capture", content=text)
    found = server.call("recall", query="needle", max_tokens=budget)
    assert json_tokens(found) <= budget
    assert found["truncated"]
    assert all(one["content"] in texts for one in found["results"])
    assert f"{5 - len(found['results'])} too long" in found["hint"]
    if budget > 50:
        assert found["results"]
        assert found["left_out"]


def test_another_title_or_a_summary_is_no_duplicate(server):
    billing, analytics = (
        server.call("adr", title=title, context="ACID", decision="Postgres")
        for title in ("Billing", "Analytics")
    )
    assert billing["id"] != analytics["id"]
    assert server.call("adr", title="billing", context="ACID", decision="Postgres") == billing | {
        "duplicate": True
    }

    source = server.call("capture", content="Only line.")["id"]
    server.call("memory_summarize", id=source)
    server.call("memory_update", id=source, content="Other.")
    assert not server.call("capture", content="Only line.")["duplicate"]


def test_codex_is_sent_a_result_once(server):
    client = {"name": "codex-mcp-client", "version": "1"}
    server.ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
    result = server.ask("tools/call", {"name": "capture", "arguments": {"content": "Lunch is at noon"}})
    assert list(result["result"]) == ["content"]
    assert '"duplicate":false' in result["result"]["content"][0]["text"]
