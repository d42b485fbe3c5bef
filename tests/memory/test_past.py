"""`as_of` gives what held at a time."""

import json
import time

import pytest

from trinitas import times


def a_moment():
    time.sleep(0.005)
    moment = times.iso(times.now())
    time.sleep(0.005)
    return moment


def held(memory, query, moment):
    found = [hit.content for hit in memory.search(query, as_of=moment)]
    assert [one.content for one in memory.recall(query, as_of=moment)] == found
    return found


def test_edits_and_replacements_are_undone(memory):
    before = a_moment()
    first = memory.capture("The queue is RabbitMQ.", "decision")
    created = a_moment()
    memory.update(first.id, content="Jobs travel by Kafka.")
    edited = a_moment()
    second = memory.capture("Jobs travel by SQS.", "decision", supersedes=first.id)
    replaced = a_moment()
    memory.update(second.id, archived=True)

    query = "queue jobs"
    assert held(memory, query, before) == held(memory, query, a_moment()) == []
    assert held(memory, "RabbitMQ", created) == ["The queue is RabbitMQ."]
    assert not held(memory, "Kafka", created)
    assert held(memory, query, edited) == ["Jobs travel by Kafka."]
    assert held(memory, query, replaced) == ["Jobs travel by SQS."]
    assert [(one.content, one.superseded_by) for one in memory.recall(as_of=edited)] == [
        ("Jobs travel by Kafka.", None)
    ]

    memory.forget(first.id, confirm=True)
    assert held(memory, "RabbitMQ Kafka", created) == held(memory, "RabbitMQ Kafka", edited) == []


def test_a_briefing_has_the_tasks_that_were_open_then(memory):
    task = memory.create_task("Move the queue")
    created = a_moment()
    memory.set_task_status(task.id, "done")
    assert [one.id for one in memory.recall(as_of=created)] == [task.id]
    assert not memory.recall()


@pytest.mark.slow
def test_imported_memories_go_by_their_dates(server, tmp_path):
    lines = [
        {"id": "old", "content": "The limit is 5.", "created_at": "2024-01-01", "superseded_by": "new"},
        {"id": "new", "content": "The limit is 9.", "created_at": "2025-01-01"},
        {
            "id": "brief",
            "content": "No limit in May.",
            "created_at": "2024-05-01",
            "expires_at": "2024-05-31",
        },
    ]
    text = "\n".join(json.dumps({"trinitas": 1, "type": "note"} | line) for line in lines)
    server.call("export_import", ndjson=text)

    def ids(day):
        return sorted(
            hit["id"] for hit in server.call("search", query="limit", filters={"as_of": day})["results"]
        )

    assert [ids(day) for day in ("2023-01-01", "2024-05-15", "2024-12-01", "2025-01-01")] == [
        [],
        ["brief", "old"],
        ["old"],
        ["new"],
    ]
    assert "as_of" in server.refusal("recall", as_of="some day")


def test_a_former_version_in_another_namespace_stays_hidden(memory):
    saved = memory.capture("The salary band is 90.", ns="private")
    moment = a_moment()
    memory.update(saved.id, ns="shared", content="Bands are reviewed yearly.")
    limited = memory.scoped(home="shared", allowed=("shared",))
    assert "band is 90" not in str(limited.search("salary band", as_of=moment))
