from concurrent.futures import ThreadPoolExecutor

import pytest


def create(server, content="a fact", **fields):
    return server.call("memory.create", content=content, **fields)["id"]


def listed(server, **filters):
    return [one["content"] for one in server.call("memory_list", **filters)["items"]]


def test_labels_flags_and_links(server):
    id, other = create(server, agentId="bot", tags="a,b", ns="elsewhere"), create(server, "other")
    for tool, arguments in [
        ("memory.tags.add", {"tags": ["c"]}),
        ("memory.tags.remove", {"tags": ["A"]}),
        ("memory.refs.add", {"refs": ["x.py", "y.py"]}),
        ("memory.refs.remove", {"refs": ["x.py"]}),
        ("memory.pin", {}),
    ]:
        assert server.call(tool, id=id, **arguments) == {"ok": True}
    server.call("memory.link", fromId=other, toId=id, relation="explains")
    got = server.call("memory_get", id=id)["item"]
    assert (got["tags"], got["refs"], got["pinned"]) == (["b", "c"], ["y.py"], True)
    assert got["links"] == [
        {"id": other, "relation": "explains", "direction": "in", "title": "other", "by": "agent"}
    ]
    assert (
        listed(server, pinned=True)
        == listed(server, agent_id="bot")
        == listed(server, tags=["c"])
        == ["a fact"]
    )
    server.call("memory_unpin", id=id)
    assert listed(server, pinned=True) == []
    assert "same memory" in server.refusal("memory_link", from_id=id, to_id=id)


def test_archiving_deleting_and_cleaning_up(server):
    id = create(server, ns="elsewhere")
    create(server, "expired", expires_at="2020-01-01", ns="third")
    for hide in ("memory_archive", "memory_delete"):
        server.call(hide, id=id)
        assert (listed(server), listed(server, archived=True)) == ([], ["a fact"])
        assert server.call("memory_search", query="fact")["items"] == []
        server.call("memory_unarchive", id=id)
        assert len(server.call("memory_search", query="fact")["items"]) == 1
    assert [server.call("memory_cleanup", ns=ns)["removed"] for ns in ("elsewhere", None, None)] == [0, 1, 0]
    assert server.call("memory_delete", id=id, hard=True) == {"removed": 1}
    assert server.read("trinitas://stats")["total"] == 0


def test_a_merge_unites_labels_and_outlives_the_deletion_of_its_sources(server):
    ids = [
        create(server, "Use pnpm. Node is 22.", tags=["a"], refs=["x"]),
        create(server, "Use pnpm.", tags=["b"], refs=["y"]),
    ]
    merged = server.call("memory_merge", source_ids=ids, target_title="Tooling")["id"]
    thread = server.call("memory_summarize_thread", source_ids=ids)["id"]
    assert {link["id"] for link in server.call("memory_get", id=thread)["item"]["links"]} == set(ids)
    assert "at least 2" in server.refusal("memory_merge", source_ids=[ids[0], ids[0]])
    for id in ids:
        server.call("memory_delete", id=id, hard=True)
    got = server.call("memory_get", id=merged)["item"]
    assert (got["title"], got["content"], got["tags"], got["refs"]) == (
        "Tooling",
        "Use pnpm. Node is 22.",
        ["a", "b"],
        ["x", "y"],
    )


@pytest.mark.parametrize("padding", [0, 7000])
def test_paging_neither_skips_nor_repeats_while_others_write(server, memory, padding):
    ids = [
        memory.store_turn("s", "user", "x" + " y" * padding, created_at="2024-01-01").id for _ in range(30)
    ]
    seen, cursor = [], None
    while not seen or cursor:
        page = server.call("memory_list", limit=13, cursor=cursor)
        seen, cursor = seen + [one["id"] for one in page["items"]], page.get("nextCursor")
        memory.create("newer")
        memory.delete(seen[-1])
    assert seen == ids[::-1]
    assert "cursor is not one" in server.refusal("memory_list", cursor="x")
    assert listed(server, before="2025-01-01", types=["note"]) == listed(server, after="2999-01-01") == []


def test_two_processes_tag_one_memory(start):
    servers = [start(), start()]
    id = create(servers[0])
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(
                lambda n: [servers[n].call("memory_tags_add", id=id, tags=[f"{n}-{m}"]) for m in range(20)],
                (0, 1),
            )
        )
    assert len(servers[0].call("memory_get", id=id)["item"]["tags"]) == 40


def test_tasks(server):
    first, second = (server.call("task.create", title=title)["id"] for title in ("first", "second"))
    server.call("task.update_status", id=first, status="waiting", note="asked finance")
    server.call("task.add_note", id=first, note="asked again")
    server.call("task_update_status", id=second, status="Done")
    waiting, done = server.call("task.list")["items"]
    assert (waiting["status"], waiting["notes"], done["status"]) == (
        "waiting",
        ["asked finance", "asked again"],
        "Done",
    )
    assert [step["status"] for step in waiting["history"]] == ["todo", "waiting"]
    assert server.call("task_list", status="done")["items"] == [done]
    assert server.call("task_list", limit=1) == {"items": [waiting], "truncated": True, "next_offset": 1}
    assert "not a task" in server.refusal("task_update_status", id=create(server), status="done")
    assert "title is empty" in server.refusal("task_create", title="")
    assert server.call("forget", id=first, confirm=True)["removed"] == 3


def test_stats(server):
    create(server, tags=["a", "b"], agent_id="bot")
    create(server, "x", tags=["a"], type="error", ns="other", pinned=True)
    server.call("store_dialog_turn", session_id="s", role="user", content="y", created_at="2020-01-01T00:00Z")
    stats = server.read("trinitas://stats")
    expected = {
        "total": 3,
        "pinned": 1,
        "sessions": 1,
        "types": {"error": 1, "note": 1, "turn": 1},
        "tags": {"a": 2, "b": 1},
        "namespaces": {"default": 2, "other": 1},
        "agents": {"bot": 1},
        "first_at": "2020-01-01T00:00:00Z",
        "content_bytes": 8,
    }
    assert expected.items() <= stats.items()
    assert stats["file_bytes"] > 0
    assert [one["content"] for one in server.read("trinitas://recent")["items"]] == ["x", "a fact", "y"]


def test_a_task_s_notes_follow_it_and_the_newest_are_shown(server):
    id = server.call("task_create", title="old", ns="p")["id"]
    notes = [
        server.call("task_add_note", id=id, note=f"{number} " + "word " * 50)["id"] for number in range(40)
    ]
    server.call("memory_archive", id=notes[-1])
    server.call("memory_update", id=id, ns="q", title="new")
    assert server.call("forget", filter={"ns": "p"})["matched"] == 0
    (task,) = server.call("task_list")["items"]
    assert task["content"] == "new"
    assert task["notes"][-1].startswith("38 ")
    assert "memory_get" in task["hint"]


def test_the_ends_of_time(server):
    create(server)
    assert (
        listed(server, before="0001-01-01T00:00:00Z")
        == listed(server, after="9999-12-31T23:59:59.999Z")
        == []
    )
