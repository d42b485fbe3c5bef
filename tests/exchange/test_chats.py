import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.clients import run
from tests.exchange import exports
from tests.exchange.exports import NO_PARENT, TIMETABLE, claude_calls, claude_chat, claude_says, markup
from tests.exchange.test_import import stored, take
from trinitas.exchange.formats import chatgpt, chats
from trinitas.exchange.items import PICTURES


@pytest.fixture
def read(memory, tmp_path):
    """Imports an export, and gives what is stored and how much was left out."""

    def read_export(*values):
        outcome = take(memory, tmp_path / "export.json", json.dumps(values))
        assert outcome.failures == []
        left_out = {reason: omissions.count for reason, omissions in outcome.left_out.items()}
        return [one.content for one in stored(memory)], left_out

    return read_export


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        (f"Ask {markup('entity', json.dumps(['city', 'Tromsø', 'Norway']))}.", "Ask Tromsø."),
        (f"It sails {markup('cite', 'turn0search1', 'turn1view0')}.", "It sails."),
        (f"It sails. {markup('filecite', 'turn0file0')}Daily.", "It sails. Daily."),
        (f"See {markup('url', 'fares', 'https://example.com')}", "See [fares](https://example.com)"),
        (f"So {markup('genui', json.dumps({'math_block_widget': {'content': 'x^2'}}))}", "So x^2"),
        (f"Look{markup('image_group', '{}')}{markup('entity', '[broken')}", "Look"),
        ("\ue203It sails.\ue204 It is red【4:0†source】.", "It sails. It is red."),
        ("It was stopped \ue200cite\ue202turn0", "It was stopped"),
        (':::writing{variant="email" id="1"}\nDear all,\nno boats.\n:::\nOK?', "Dear all,\nno boats.\nOK?"),
        ("Icons \uf8ff \ue0b0 \ue200 \ue201 \ue203 and 【brackets】 stay", None),
    ],
)
def test_markup_becomes_what_the_reader_saw(written, seen):
    assert chatgpt.without_markup(written) == (seen or written)


def test_a_canvas_is_stored_as_its_text(read, memory):
    contents, left_out = read(exports.CANVAS_CHAT)
    assert contents == [
        "Write the timetable.",
        TIMETABLE,
        "The first boat leaves at 6:25.",
        "No boats\nin winter.",
        "Say which months.",
        "Lives on an island.",
        "Ask Fjord Line.",
    ]
    assert left_out == {chats.ATTACHMENTS: 1, chats.TOOL_CALLS: 1}
    assert stored(memory)[1].metadata == {"conversation": "Ferries", "document": "Timetable"}


def test_artifacts_and_files_are_stored_with_their_edits(read, memory):
    contents, left_out = read(exports.ARTIFACT_CHAT)
    edits = ["The first boat leaves at 6:25 (weekdays).", "Adults pay 4.\nDogs pay 1.", "Dogs pay 2."]
    assert contents == ["Write the timetable.", "Both are ready.", TIMETABLE, *edits]
    assert left_out == {chats.ATTACHMENTS: 1, chats.THINKING: 1, chats.TOOL_CALLS: 1, PICTURES: 2}
    assert [one.metadata["document"] for one in stored(memory)[2:]] == 2 * ["Timetable"] + 2 * ["fares.txt"]


def test_an_artifact_in_an_older_export_loses_its_tags(read):
    text = '<antThinking>Hm.</antThinking>Here: <antArtifact identifier="a">Bikes go free.</antArtifact>'
    assert read(claude_chat(claude_says("a", None, "assistant", text)))[0] == ["Here: Bikes go free."]


def test_an_edit_brings_nothing_out_of_a_private_section(read):
    made = claude_calls("artifacts", id="a", content="Crew:\n<private>\nOle earns 5.\n</private>")
    edit = claude_calls("artifacts", id="a", old_str="5", new_str="6")
    assert set(read(claude_chat(claude_says("a", None, "assistant", made, edit)))[0]) == {"Crew:"}


def test_the_documents_of_a_forgotten_conversation_stay_away(read, memory):
    first = exports.ARTIFACT_CHAT["chat_messages"][0]
    read(claude_chat(first, claude_says("b", "a", "assistant", "Both are ready.")))
    memory.forget(session_id="k1", confirm=True)
    assert read(exports.ARTIFACT_CHAT)[0] == []


def test_projects_and_memory_follow_a_later_export(read):
    example = exports.PROJECT | {"uuid": "p2", "is_starter_project": True}
    kept = ["Pier two is dry at low tide.", "Runs a ferry.", "Is redoing the piers."]
    contents, left_out = read(exports.PROJECT, example, exports.MEMORIES)
    assert contents == ["Give times in 24 hours.", *kept]
    assert list(left_out.values()) == [1, 1]
    assert read(exports.PROJECT | {"prompt_template": "Be brief."})[0] == ["Be brief.", *kept]


def said(id, parent, minute):
    return claude_says(id, parent, "human", id, created_at=f"2026-03-14T09:{minute:02}:00Z")


@pytest.mark.parametrize(
    ("messages", "leaf", "branch"),
    [
        ([("a", NO_PARENT, 0), ("c", "a", 2), ("b", "a", 1)], None, "ac"),
        ([("a", NO_PARENT, 0), ("b", "a", 1), ("c", "a", 2)], "b", "ab"),
        ([("a", NO_PARENT, 0), ("b", "a", 1), ("c", "a", 1)], "gone", "ac"),
        ([("a", NO_PARENT, 0), ("b", "a", 1), ("c", NO_PARENT, 2), ("d", "c", 3)], None, "cd"),
        ([("a", NO_PARENT, 0), ("c", "b", 0), ("b", "a", 0)], None, "abc"),
        ([("a", None, 0), ("b", None, 1), ("c", None, 2)], "b", "abc"),
        ([("a", None, 0), ("b", None, 1), ("c", "gone", 2), ("d", "c", 3)], None, "abcd"),
    ],
)
def test_the_branch_that_the_user_ended_on(read, messages, leaf, branch):
    contents, left_out = read(claude_chat(*(said(*one) for one in messages), current_leaf_message_uuid=leaf))
    assert "".join(contents) == branch
    assert left_out.get(chats.OTHER_BRANCHES, 0) == len(messages) - len(branch)


@given(st.dictionaries(st.sampled_from("abcd"), st.sampled_from("abcde"), min_size=1))
def test_any_parents_give_a_branch_with_no_message_twice(parents):
    branch = chats.branch_to(leaf := next(iter(parents)), parents)
    assert branch[-1] == leaf
    assert len(set(branch)) == len(branch)
    assert [parents[id] for id in branch[1:]] == branch[:-1]


def test_the_command_says_what_it_left_out_and_where(tmp_path):
    (folder := tmp_path / "export" / ".obsidian").mkdir(parents=True)
    (folder.parent / "conversations.json").write_text(json.dumps([exports.ARTIFACT_CHAT]))
    printed = run("import", folder.parent).stdout
    assert f"  {PICTURES}: 2\n    see conversations.json, line 1\n" in printed
    assert "see .obsidian" in printed
