"""Exports as OpenAI's Privacy Portal and mcp-memory-service really write them."""

import io
import json
import zipfile

import pytest

from tests.exchange.samples import CHATGPT
from tests.exchange.test_import import take
from trinitas import InvalidInput
from trinitas.exchange import input_files


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def chats(id):
    return zipped({"conversations-000.json": json.dumps([CHATGPT | {"id": id}]) + " " * 50_000})


def test_an_archive_in_an_archive_is_read_within_the_same_limits(memory, tmp_path, monkeypatch):
    portal = {
        "User Online Activity/Conversations_1.zip": chats("g1"),
        "Deeper.zip": zipped({"Conversations_2.zip": chats("g2")}),
        "Cut.zip": chats("g3")[:100],
    }
    outcome = take(memory, tmp_path / "portal.zip", zipped(portal))
    assert memory.session_ids() == ["g1"]
    assert outcome.failed == 1
    assert "Cut.zip" in outcome.failures[0]
    monkeypatch.setattr(input_files, "LARGEST_ARCHIVE_BYTES", 40_000)
    with pytest.raises(InvalidInput, match="limit"):
        take(memory, tmp_path / "portal.zip")


def test_in_a_folder_only_the_portal_s_archives_are_opened(memory, tmp_path):
    (folder := tmp_path / "unpacked").mkdir()
    (folder / "Conversations_1.zip").write_bytes(chats("g1"))
    (folder / "backup.zip").write_bytes(chats("g2"))
    take(memory, folder)
    assert memory.session_ids() == ["g1"]


def export(*rows):
    memories = [
        {"content": text, "content_hash": text[-1], "store": store, "metadata": {"superseded_by": successor}}
        for text, store, successor in rows
    ]
    return json.dumps({"export_metadata": {}, "memories": memories})


def current(memory, ns=None):
    return sorted(hit.content for hit in memory.search("queue", ns=ns))


def test_stores_become_namespaces_and_replaced_facts_are_not_current(memory, tmp_path):
    path = tmp_path / "export.json"
    take(memory, path, export(("queue A", "work", None)))
    rows = [("queue A", "work", "B"), ("queue B", "work", "C"), ("queue C", "work", None)]
    rows += [("queue D", "default", "gone"), ("queue E", "default", None)]
    for added in (4, 0):
        outcome = take(memory, path, export(*rows))
        assert (outcome.added, outcome.failed) == (added, 0)
        assert (current(memory, "work"), current(memory, memory.ns)) == (["queue C"], ["queue E"])
    all_three = {hit.content: hit for hit in memory.search("queue", ns="work", include_superseded=True)}
    assert all_three["queue A"].superseded_by == all_three["queue B"].id


def test_memories_that_supersede_each_other_leave_one_current(memory, tmp_path):
    rows = [("queue A", "work", "B"), ("queue B", "work", "A")]
    take(memory, tmp_path / "export.json", export(*rows), into="chosen")
    assert current(memory, "chosen") == ["queue B"]
