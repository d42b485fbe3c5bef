"""What the user rewinds goes, even if a hook has stored it."""

import json

import apsw
import pytest

from tests.events.test_other_transcripts import (
    FILES,
    codex_line,
    codex_says,
    gemini_says,
    imported,
    learned,
    stop,
    texts,
)
from tests.hosts import histories
from tests.hosts.histories import opencode_message, write_lines
from tests.sessions.test_fixes import BROKEN, GREEN, session_with, store_as_the_last_release
from trinitas import Memory
from trinitas.errors import StoreError
from trinitas.events import withdrawals
from trinitas.events.readers.base import Entry
from trinitas.hooks import backends, transcript_tail
from trinitas.sessions import recording

FIRST, UNDONE, INSTEAD = "Explain the tax rates", "Switch the basket to zeppelin", "Round the basket once"


class Chat:
    """A session of Claude Code whose entries name their parents."""

    def __init__(self, project, send, id="s1"):
        self.project, self.id, self._send = project, id, send
        self.path, self.entries, self.leaf = project.parent / f"{id}.jsonl", [], None

    def add(self, role, content):
        number = len(self.entries)
        entry = {"type": role, "uuid": f"{self.id}-{number}", "parentUuid": self.leaf, "sessionId": self.id}
        entry |= {"cwd": str(self.project), "timestamp": histories.START + number}
        self.entries.append(entry | {"message": {"content": content}})
        self.leaf = entry["uuid"]
        write_lines(self.path, self.entries[-1:])

    def use(self, tool, output, failed=False, **arguments):
        id = f"call{len(self.entries)}"
        self.add("assistant", [{"type": "tool_use", "id": id, "name": tool, "input": arguments}])
        self.add("user", [{"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}])

    def send(self, name="Stop", **fields):
        event = stop("claude-code", self.path, self.project) | {"last_assistant_message": ""}
        return self._send("claude-code", event | {"hook_event_name": name, "session_id": self.id} | fields)

    def work(self):
        """Adds the exchange that will be undone, and has a hook store it before the reply is written."""
        self.before_work = self.leaf
        self.add("user", UNDONE)
        self.use("Bash", BROKEN, failed=True, command="pytest zeppelin")
        self.use("Edit", "ok", file_path=str(self.project / "zeppelin.py"))
        self.use("Bash", GREEN, command="pytest zeppelin")
        self.send(last_assistant_message="The zeppelin is in.")

    def rewind(self, prompt=INSTEAD):
        self.leaf = self.before_work
        self.add("user", prompt)

    def fork(self):
        other = Chat(self.project, self._send, "fork")
        other.entries = [entry | {"sessionId": "fork"} for entry in self.entries]
        other.leaf, other.before_work = self.leaf, self.before_work
        write_lines(other.path, other.entries)
        return other


@pytest.fixture
def chat(project, send):
    chat = Chat(project, send)
    chat.add("user", FIRST)
    chat.add("assistant", "There are two.")
    chat.send()
    chat.work()
    return chat


def undone():
    """Returns the type and the session of each memory that tells of the undone work."""
    with Memory() as memory:
        found = [one for one in memory.page(ns="*", limit=100) if "zeppelin" in one.content]
    return {(one.type, one.session_id) for one in found}


def test_without_a_rewind_all_stays(chat):
    chat.add("user", INSTEAD)
    chat.send()
    assert {type for type, _ in undone()} == {"turn", "command", "edit", "fix", "session"}


@pytest.mark.parametrize("chunk_bytes", [600, transcript_tail.CHUNK_BYTES])
@pytest.mark.parametrize("event", ["Stop", "UserPromptSubmit"])
def test_a_rewound_turn_goes_with_all_that_was_made_from_it(chat, monkeypatch, event, chunk_bytes):
    monkeypatch.setattr(transcript_tail, "CHUNK_BYTES", chunk_bytes)
    chat.rewind()
    chat.send(event, prompt=INSTEAD)
    assert undone() == set()


def test_the_rest_of_the_session_stays(chat):
    chat.rewind()
    chat.send()
    assert texts() == [FIRST, "There are two.", INSTEAD]


def test_the_next_session_is_not_told_though_no_stop_followed(chat, project, send):
    chat.rewind()
    briefing = json.dumps(Chat(project, send, "next").send("SessionStart"))
    assert FIRST in briefing
    assert "zeppelin" not in briefing


def test_the_first_prompt_can_be_rewound(project, send):
    chat = Chat(project, send)
    chat.work()
    chat.rewind()
    chat.send()
    assert undone() == set()


def test_a_hosts_command_may_come_between_the_rewind_and_the_prompt(chat):
    chat.rewind("<command-name>/model</command-name>")
    chat.send()
    chat.add("user", INSTEAD)
    chat.send()
    assert undone() == set()


def test_an_import_mends_what_a_hook_stored(chat):
    chat.rewind()
    imported(chat.path)
    assert undone() == set()


def test_a_rewind_waits_in_the_spool(chat, project, send, monkeypatch):
    def locked(*arguments):
        raise StoreError("locked")

    with monkeypatch.context() as patch:
        patch.setattr(backends.LocalStore, "record", locked)
        chat.add("user", "Paint the zeppelin too")
        chat.send()
        chat.rewind()
        chat.send()
    Chat(project, send, "next").send("SessionStart")
    assert undone() == set()


@pytest.mark.parametrize("is_read_first", [True, False])
def test_a_fork_keeps_the_turn_that_its_parent_rewinds(chat, is_read_first):
    fork = chat.fork()
    if is_read_first:
        fork.send()
    chat.rewind()
    chat.send()
    fork.send()
    assert undone() == {(type, "fork") for type in ("turn", "command", "edit", "fix", "session")}


def test_a_fork_cannot_take_back_its_parents_turn(chat):
    before, fork = undone(), chat.fork()
    fork.rewind()
    fork.send()
    assert undone() == before


def test_a_turn_goes_once_both_have_rewound_it(chat):
    fork = chat.fork()
    fork.send()
    for one in (fork, chat):
        one.rewind()
        one.send()
    assert undone() == set()


@pytest.mark.parametrize(("token", "left"), [("ann", 0), ("bob", 1)])
def test_only_whoever_stored_a_turn_can_take_it_back(shop, token, left):
    event = Entry("claude-code", "a", "s1").event("user", UNDONE)
    recording.record(shop.store.scoped(token_name="ann"), [event])
    recording.record(shop.store.scoped(token_name=token), [withdrawals.of(event, "s1")])
    assert len(shop.recent_turns("s1")) == left


CODEX = [codex_line("session_meta", id="s1"), codex_says("user", FIRST, 1), codex_says("user", UNDONE, 2)]
ROLLBACK = codex_line("event_msg", 70, type="thread_rolled_back", num_turns=1)
GEMINI = [
    {"sessionId": "s1", "projectHash": "0f"},
    gemini_says("1", "user", FIRST),
    gemini_says("2", "user", UNDONE),
]


@pytest.mark.parametrize(
    ("host_id", "entries", "rewind"), [("codex", CODEX, ROLLBACK), ("gemini", GEMINI, {"$rewindTo": "2"})]
)
def test_a_rewind_that_a_host_logs(project, tmp_path, send, host_id, entries, rewind):
    for part in (entries, [rewind]):
        send(host_id, stop(host_id, write_lines(tmp_path / FILES[host_id][1], part), project))
    assert texts() == [FIRST]


def test_a_codex_fork_keeps_what_its_parent_rolls_back(tmp_path):
    parent = write_lines(tmp_path / "a.jsonl", CODEX)
    imported(parent, write_lines(tmp_path / "b.jsonl", [codex_line("session_meta", 60, id="fork"), *CODEX]))
    imported(write_lines(parent, [ROLLBACK]))
    assert ("turn", "fork") in undone()


def test_a_transcript_that_copilot_has_cut(project, tmp_path, send):
    def prompt(number, text):
        data = {"content": text}
        return {"type": "user.message", "id": text, "timestamp": histories.START + number, "data": data}

    path = tmp_path / FILES["copilot"][1]
    for last in (prompt(2, UNDONE), prompt(3, INSTEAD)):
        path.unlink(missing_ok=True)
        write_lines(path, [histories.copilot(project)[0], prompt(1, FIRST), last])
        send("copilot", stop("copilot", path, project))
    assert texts() == [FIRST, INSTEAD]


@pytest.mark.parametrize(
    ("revert", "numbers", "expected"),
    [({"messageID": "m1"}, [0, 1], [FIRST]), (None, [0, 2], [FIRST, INSTEAD]), (None, [0], [FIRST, UNDONE])],
    ids=["undone", "deleted", "an older copy"],
)
def test_what_opencode_has_reverted(project, send, revert, numbers, expected):
    messages = [
        opencode_message(number, "user", {"type": "text", "text": text}, id=f"m{number}")
        for number, text in enumerate([FIRST, UNDONE, INSTEAD])
    ]
    whole = {"info": {"revert": revert}, "messages": [messages[number] for number in numbers]}
    for sent in (messages[:2], [whole]):
        send(
            "opencode", {"hook_event_name": "Stop", "session_id": "s1", "cwd": str(project), "messages": sent}
        )
    assert texts() == expected


def test_learn_follows_a_revert_in_opencodes_database(project, tmp_path):
    path = tmp_path / ".local/share/opencode/opencode.db"
    histories.write_opencode_database(path, project)
    learned(project)
    change = """ALTER TABLE session ADD revert; UPDATE session SET revert = '{"messageID": "1"}';
        UPDATE message SET id = '' || id; UPDATE part SET message_id = '' || message_id"""
    apsw.Connection(str(path)).execute(change)
    learned(project)
    assert texts() == [histories.ASKED]


@pytest.mark.parametrize(
    ("line", "output", "fixes"), [("pytest | tail", GREEN, 1), ("pytest", "Command running in background", 0)]
)
def test_a_transcript_settles_an_old_fix(shop, monkeypatch, line, output, fixes):
    session = session_with(shop.scope.project.root, line, "")
    store_as_the_last_release(shop, monkeypatch, session)
    session.transcript.write_text(
        session.transcript.read_text().replace('"content": ""', f'"content": "{output}"')
    )
    imported(session.transcript)
    assert len(shop.page(types=["fix"])) == fixes
