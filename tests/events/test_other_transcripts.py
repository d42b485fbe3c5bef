"""The transcripts of Codex, Gemini CLI, OpenCode and Copilot CLI."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.hosts import histories
from tests.hosts.histories import (
    ASKED,
    DONE,
    INJECTED,
    STORED,
    codex_line,
    codex_says,
    gemini_says,
    write_lines,
)
from trinitas import Memory, hosts
from trinitas.events.event import Event
from trinitas.events.readers.base import FROM_THE_HOST, INJECTED_TAG, OF_SUBAGENTS, REWOUND, without_blocks
from trinitas.exchange.importer import Importer
from trinitas.exchange.input_files import InputFiles
from trinitas.files import compressed
from trinitas.files.compressed import zstd
from trinitas.files.json_values import Value
from trinitas.learning.learner import Learner

FILES = {
    "codex": ("codex", ".codex/sessions/2026/03/14/rollout-s1.jsonl"),
    "older_codex": ("codex", ".codex/archived_sessions/rollout-s1.jsonl"),
    "gemini": ("gemini", ".gemini/tmp/shop/chats/session-s1.jsonl"),
    "copilot": ("copilot", ".copilot/session-state/s1/events.jsonl"),
}


def stored():
    with Memory() as memory:
        records = [one for one in memory.page(ns="*", limit=100) if one.type not in ("session", "fix")]
    return [
        (one.type, one.content) for one in sorted(records, key=lambda one: one.key) if one.origin != "git"
    ]


def texts():
    return [text for _, text in stored()]


def imported(*paths):
    with Memory() as memory:
        return [Importer(memory.store).run(InputFiles(path).items()) for path in paths][-1]


def learned(project):
    with Memory() as memory:
        return Learner(memory.store, dry_run=False, progress=lambda left: None).run(project)


def stop(host_id, path, project):
    name = "AfterAgent" if host_id == "gemini" else "Stop"
    return {"hook_event_name": name, "session_id": "s1", "cwd": str(project), "transcript_path": str(path)}


@pytest.mark.parametrize("sample", FILES)
def test_a_hook_stores_the_work_and_learn_finds_nothing_more(sample, project, tmp_path, send):
    host_id, name = FILES[sample]
    entries = getattr(histories, sample)(project)
    middle = len(entries) // 2 + (sample == "older_codex")
    for part in (entries[:middle], entries[middle:]):
        send(host_id, stop(host_id, write_lines(tmp_path / name, part), project))
    assert stored() == STORED
    again = learned(project)
    assert (again.sessions, dict(again.added), again.failures) == (1, {"commit": 1}, [])
    assert imported(tmp_path / name).added == 0
    with Memory() as memory:
        assert "after running `make migrate`" in memory.page(types=["fix"])[0].content


def test_opencodes_plugin_database_and_export_agree(project, tmp_path, send):
    histories.write_opencode_database(tmp_path / ".local/share/opencode/opencode.db", project)
    assert learned(project).sessions == 1
    assert stored() == STORED
    messages = histories.opencode(project)
    send(
        "opencode", {"hook_event_name": "Stop", "session_id": "s1", "cwd": str(project), "messages": messages}
    )
    export = {"info": {"id": "s1", "projectID": "p", "directory": str(project)}, "messages": messages}
    (tmp_path / "export.json").write_text(json.dumps(export, indent=2))
    assert imported(tmp_path / "export.json").skipped == len(STORED)
    assert stored() == STORED


def test_a_damaged_history_is_reported_and_hides_no_other(project, tmp_path):
    write_lines(tmp_path / FILES["copilot"][1], histories.copilot(project))
    write_lines(tmp_path / ".local/share/opencode/opencode.db", ["rubbish" * 100])
    (failure,) = learned(project).failures
    assert "OpenCode's database cannot be read" in failure
    assert stored() == STORED


def test_what_opencode_said_while_opted_out_stays_out(project, send):
    event = {"hook_event_name": "Stop", "session_id": "s1", "cwd": str(project)}
    private = histories.opencode(project)
    (project / ".trinitas-no-hooks").touch()
    send("opencode", event | {"messages": private})
    (project / ".trinitas-no-hooks").unlink()
    public = histories.opencode_message(9, "user", {"type": "text", "text": "On the record"})
    send("opencode", event | {"messages": [*private, public]})
    assert texts() == ["On the record"]


def test_a_codex_session_that_keeps_no_record_stores_nothing(project, send):
    event = {"session_id": "s1", "cwd": str(project), "transcript_path": None}
    send("codex", event | {"hook_event_name": "UserPromptSubmit", "prompt": ASKED})
    send("codex", event | {"hook_event_name": "Stop", "last_assistant_message": DONE})
    assert stored() == []


PARENT = [
    codex_line("session_meta", id="parent"),
    codex_says("user", "Why?", 1),
    codex_says("agent", "So.", 2),
]


@pytest.mark.parametrize("copied", [PARENT, [line | {"timestamp": histories.START + 60} for line in PARENT]])
@pytest.mark.parametrize("order", [1, -1])
def test_a_codex_fork_adds_only_its_own_turns(tmp_path, copied, order):
    fork = [codex_line("session_meta", 60, id="fork"), *copied, codex_says("user", "Why?", 70)]
    unrelated = [codex_line("session_meta", id="other"), PARENT[1]]
    paths = [write_lines(tmp_path / f"{id}.jsonl", one) for id, one in enumerate([PARENT, fork, unrelated])]
    imported(*paths[::order])
    with Memory() as memory:
        counts = {id: len(memory.recent_turns(id)) for id in memory.session_ids()}
    assert counts == {"parent": 2, "fork": 1, "other": 1}


@pytest.mark.parametrize("source", [{"subagent": "review"}, {"subagent": {"thread_spawn": {}}}])
def test_a_codex_subagents_thread_is_not_the_users(tmp_path, source):
    thread = [
        codex_line("session_meta", 60, id="sub", source=source),
        *PARENT,
        codex_says("user", "Task", 70),
    ]
    assert imported(write_lines(tmp_path / "sub.jsonl", thread)).added == 0


def test_codex_keeps_what_the_user_said_and_did_not_take_back(tmp_path):
    in_editor = "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nPlan it\n"
    entries = [
        *PARENT,
        codex_says("user", "Drop the table", 3),
        histories.codex_command("drop", "make drop", "", 0),
        codex_line("event_msg", 4, type="thread_rolled_back", num_turns=1),
        codex_says("user", in_editor, 5),
        codex_says("agent", "Here.\n<oai-mem-citation>\nnotes.md:1\n</oai-mem-citation>", 6),
        histories.codex_item("Plan", 7, text="Move it in two steps"),
        codex_says("user", "Implement the plan.", 8),
        codex_line("compacted", 9, message="Another language model started on this.\nThe table was moved."),
    ]
    imported(write_lines(tmp_path / "a.jsonl", entries))
    kept = ["Why?", "So.", "Plan it", "Here.", "Implement the plan.", "Move it in two steps"]
    assert texts() == [*kept, "The table was moved."]


def test_answers_to_codex_and_opencode_and_a_refusal_are_kept(tmp_path):
    questions = [{"id": "rate", "question": "Which rate?"}]
    call = {"name": "request_user_input", "arguments": json.dumps({"questions": questions})}
    answers = json.dumps({"answers": {"rate": {"answers": ["Seven"]}}})
    rollout = [
        PARENT[0],
        codex_line("response_item", type="function_call", call_id="c", **call),
        codex_line("response_item", type="function_call_output", call_id="c", output=answers),
    ]
    asked = histories.opencode_tool(1, "question", "", {"answers": [["Five"]]}, questions=questions)
    refused = histories.opencode_tool(2, "bash", "", command="make drop")
    refused["parts"][0]["state"] |= {
        "status": "error",
        "error": "The user rejected permission to use this tool with the following feedback: Keep the table",
    }
    imported(write_lines(tmp_path / "a.jsonl", rollout), write_lines(tmp_path / "b.jsonl", [asked, refused]))
    answered = "Which rate?\nThe user answered:"
    assert texts() == [f"{answered} Seven", f"{answered} Five", "Keep the table"]


def test_codexs_earliest_and_compressed_files_are_read(project, tmp_path):
    where = f"<environment_context>\n<cwd>{project}</cwd>\n</environment_context>"
    entries = [
        {"id": "early", "timestamp": "2025-08-01T10:00:00Z", "instructions": None},
        {"record_type": "state"},
        *({"type": "message", "role": "user", "content": text} for text in (where, ASKED)),
    ]
    packed = zstd.compress(write_lines(tmp_path / "plain.jsonl", entries).read_bytes())
    path = write_lines(tmp_path / ".codex/sessions/a.jsonl.zst", [])
    path.write_bytes(packed)
    assert learned(project).added["turn"] == 1
    assert imported(path.parent).skipped == 1
    with Memory() as memory:
        assert [(one.content, one.created_at.year) for one in memory.recent_turns("early")] == [(ASKED, 2025)]
    for damaged in (packed[:-9], b"rubbish"):
        path.write_bytes(damaged)
        assert "cannot be read" in imported(path).failures[0]
        assert "cannot be read" in learned(project).failures[0]


def test_gemini_keeps_what_the_user_said_and_did_not_take_back(tmp_path):
    attached = "\n--- Content from referenced files ---\nRATE = 0.19\n--- End of content ---"
    answers = json.dumps({"answers": {"0": "Seven"}})
    entries = [
        {"sessionId": "s1", "projectHash": "0f"},
        gemini_says("1", "user", f"Explain @tax.py{attached}"),
        gemini_says("2", "gemini", [{"text": "Hmm", "thought": True}, {"text": "It sets the rate."}]),
        gemini_says("3", "user", "Delete it"),
        gemini_says("4", "gemini", "Deleted."),
        {"$rewindTo": "3"},
        gemini_says("5", "info", "Update available"),
        *histories.gemini_call("6", "ask_user", answers, questions=[{"question": "Which rate?"}]),
        gemini_says("7", "user", "<state_snapshot>The rate is to be changed.</state_snapshot>"),
        gemini_says("8", "gemini", [{"text": "Got it. Thanks for the additional context!"}]),
        gemini_says("9", "gemini", [{"text": "It sets the rate."}]),
        {"$set": {"lastUpdated": 1}},
        gemini_says("10", "user", "Go on"),
    ]
    imported(write_lines(tmp_path / "a.jsonl", entries))
    said = ["Explain @tax.py", "It sets the rate.", "Which rate?\nThe user answered: Seven"]
    assert texts() == [*said, "The rate is to be changed.", "Go on"]


def test_geminis_older_chats_are_found_in_its_own_home(project, tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "elsewhere"))
    header, _, *messages = histories.gemini(project)
    path = write_lines(tmp_path / "elsewhere/.gemini/tmp/shop/chats/session-s1.json", [])
    path.write_text(json.dumps(header | {"messages": messages}, indent=2))
    (path.parents[1] / ".project_root").write_text(str(project))
    assert learned(project).sessions == 1
    assert stored() == STORED


@pytest.mark.parametrize(
    ("left", "right"), [("<", ">"), ("&lt;", "&gt;"), ("&amp;lt;", "&amp;gt;"), ("\\u003c", "\\u003e")]
)
def test_our_own_text_is_cut_however_it_is_escaped(left, right):
    block = INJECTED.replace("<", left).replace(">", right)
    assert without_blocks(f"a &lt; b {block}and c", [INJECTED_TAG]) == "a &lt; b and c"


def places_in(value):
    """Yield each container in a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


WRONG_VALUES = (None, True, -1, 1e300, "", "\ud83d", "user", [], [None], [[]], {}, {"type": []}, {"text": 1})


@pytest.mark.parametrize("sample", [*FILES, "opencode"])
@settings(max_examples=40)
@given(data=st.data())
def test_a_field_of_the_wrong_shape_breaks_no_reader(sample, tmp_path, data):
    entries = getattr(histories, sample)(tmp_path)
    container, key = data.draw(st.sampled_from(list(places_in(entries))))
    container[key] = copy.deepcopy(data.draw(st.sampled_from(WRONG_VALUES)))
    transcript = hosts.get(sample.removeprefix("older_")).transcript_reader("s1", str(tmp_path))
    items = transcript.read(Value(*numbered) for numbered in enumerate(entries))
    contents = [item.content for _, item in items if isinstance(item, Event)]
    assert {ASKED, DONE} & set(contents), "one bad field may cost one turn, and not both"
    assert "recalled text" not in " ".join(contents)


@pytest.mark.parametrize("sample", ["codex", "gemini", "opencode", "copilot"])
def test_a_transcript_that_another_program_saved_again_reads_alike(sample, project, tmp_path):
    entries = getattr(histories, sample)(project)
    if sample == "opencode":  # as `opencode export` writes it
        entries = [{"info": {"projectID": "p", "directory": str(project)}, "messages": entries}]
    clean = "\r\n\r\n".join(map(json.dumps, entries))
    (path := tmp_path / "saved.jsonl").write_text(clean.replace(": 0}", ": 0.0}"), "utf-16", newline="")
    assert imported(path).failures == []
    assert stored() == STORED


def test_an_import_counts_what_was_rewound_and_what_others_said(project, tmp_path):
    undone = codex_line("event_msg", type="thread_rolled_back", num_turns=1)
    write_lines(tmp_path / "all/a.jsonl", [*histories.codex(project), codex_says("user", "Undo me"), undone])
    subagent = codex_line("session_meta", id="s2", source={"subagent": "review"})
    write_lines(tmp_path / "all/b.jsonl", [subagent, codex_says("user", "Review it")])
    write_lines(tmp_path / "all/c.jsonl", histories.copilot(project))
    left_out = {
        reason: (one.count, *one.places) for reason, one in imported(tmp_path / "all").left_out.items()
    }
    assert left_out == {REWOUND: (1, "a.jsonl"), OF_SUBAGENTS: (1, "b.jsonl"), FROM_THE_HOST: (1, "c.jsonl")}


def test_a_compressed_transcript_has_a_limit(project, tmp_path, monkeypatch):
    monkeypatch.setattr(compressed, "LARGEST_UNPACKED_BYTES", 100)
    packed = zstd.compress(b" " * 50) + zstd.compress(b" " * 60)
    (path := tmp_path / "a.jsonl.zst").write_bytes(packed)
    assert "unpacks to more than the limit" in imported(path).failures[0]
    with path.open("rb") as file, pytest.raises(compressed.Damaged):
        compressed.unpacked(path.name, file)  # before anything is parsed


def test_copilots_headless_run_is_a_scripts_until_a_person_resumes_it(tmp_path):
    def run_with(system_message):
        return [
            ("user.message", {"content": "Tidy the changelog."}),
            (
                "system.message",
                {"role": "system", "content": f"You are a terminal assistant. {system_message}"},
            ),
            ("assistant.message", {"content": "Done."}),
        ]

    events = [
        ("session.start", {"sessionId": "s1"}),
        *run_with("You are running in non-interactive mode and cannot ask.\n\n# Tone"),
        ("session.resume", {}),
        *run_with("You are an interactive tool.\n\nAGENTS.md: You are running in non-interactive mode"),
    ]
    entries = [{"type": kind, "id": f"e{number}", "data": data} for number, (kind, data) in enumerate(events)]
    transcript = hosts.get("copilot").transcript_reader("s1", str(tmp_path))
    read = [event for _, event in transcript.read(Value(*numbered) for numbered in enumerate(entries))]
    assert [event.is_scripted for event in read if event.role] == [True, True, False, False]
