"""Each host's transcript reader as a function of bytes, read in the ways of import, `learn` and the hooks."""

import contextlib
import functools
import json
from pathlib import Path

import msgspec

from tests.exchange.samples import code_line
from tests.hosts import histories
from trinitas import InvalidInput, hosts
from trinitas.events.event import Event, batches
from trinitas.events.report import Report
from trinitas.exchange.importer import Importer
from trinitas.hooks import transcript_tail
from trinitas.hooks.state import START
from trinitas.hosts.base import PastSession
from trinitas.learning import history
from trinitas.privacy.opt_out import OptOuts
from trinitas.privacy.screening import Screen
from trinitas.sessions import recording

HOSTS = {host.id: host for host in hosts.every() if host.transcript_reader}
"""Asking for the hosts imports their readers, which must happen while the fuzzer instruments imports."""
_FOLDER = Path("/nowhere/shop")
_REPORT = "The tax table is read in two places."
_NOTIFICATION = f"<task-notification><summary>Look</summary><result>{_REPORT}</result></task-notification>"


def read(host, open_store, data):
    memory, _, folder = open_store()
    path = Path(folder.name, "transcript.jsonl")

    # A hook reads half of the file, and the next one goes on from its saved position.
    position = START
    for written in (data[: len(data) // 2], data):
        path.write_bytes(written)
        for items, reached in transcript_tail.read(host.transcript_reader("s"), path, position):
            events = [item for _, item in items if isinstance(item, Event)]
            json.dumps(reached)
            judged = Screen(OptOuts(memory.settings)).judge(events)
            safe = recording.sendable([one for one, _ in judged], memory.settings, Report())
            msgspec.json.encode(list(batches(safe, None)))
            position = reached

    source = PastSession(path)
    with contextlib.suppress(InvalidInput):
        history.folder_of(host, source)
    items = history.items(history.Session(host, source, _FOLDER))
    Importer(memory.store, into="fuzz", dry_run=len(data) % 16 > 0).run(items)


def _claude_code_call(id, tool, output, failed=False, details=None, **arguments):
    result = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}
    return [
        code_line(id, "assistant", [{"type": "tool_use", "id": id, "name": tool, "input": arguments}]),
        code_line(f"{id} result", "user", [result], cwd=str(_FOLDER), toolUseResult=details),
    ]


_SESSIONS = {
    "claude-code": [
        [
            *_claude_code_call("a", "Bash", histories.ERROR, failed=True, command="make check | tail"),
            *_claude_code_call("b", "Edit", "Done", file_path="tax.py"),
            *_claude_code_call("c", "Bash", "[main 1a2b3c4] Tax", command="git commit -m 'Tax'"),
        ],
        [
            *_claude_code_call("a", "AskUserQuestion", "", details={"answers": {"Rate?": "7"}}),
            *_claude_code_call("b", "ExitPlanMode", "## Approved Plan\nLower it", plan="Lower it"),
            *_claude_code_call("c", "Task", _REPORT, description="Look"),
        ],
        [
            code_line("1", "user", histories.ASKED, parentUuid="0", origin={"kind": "human"}),
            code_line("2", "user", histories.INJECTED + "Again", parentUuid="0"),
            code_line("3", "user", _REPORT, isCompactSummary=True),
            code_line("4", "user", _NOTIFICATION),
            {"type": "queue-operation", "reason": "absorbed_mid_turn", "content": "And films"},
            {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "And films"}},
        ],
    ],
    "codex": [
        histories.codex(_FOLDER),
        histories.older_codex(_FOLDER),
        [
            histories.codex_line("session_meta", 9, id="fork", source="cli"),
            histories.codex_line("session_meta", id="s1"),
            histories.codex_says("user", histories.ASKED),
            histories.codex_line("event_msg", 9, type="thread_rolled_back", num_turns=1),
            histories.codex_line("compacted", 9, message=_REPORT),
            histories.codex_item("Plan", 9, text="Lower it"),
            histories.codex_says("user", "Implement the plan.", 9),
        ],
    ],
    "gemini": [
        histories.gemini(_FOLDER),
        [
            histories.gemini_says("1", "user", f"<state_snapshot>{_REPORT}</state_snapshot>"),
            {"$set": {"messages": [histories.gemini_says("2", "user", histories.ASKED)]}},
            *histories.gemini_call("3", "ask_user", '{"answers": {"0": "7"}}', questions=[{"question": "?"}]),
            {"$rewindTo": "3 result"},
        ],
    ],
    "opencode": [
        histories.opencode(_FOLDER),
        [
            histories.opencode_tool(1, "task", f"<task_result>{_REPORT}</task_result>", description="Look"),
            histories.opencode_tool(2, "question", "", {"answers": [["7"]]}, questions=[{"question": "?"}]),
            histories.opencode_message(3, "assistant", {"type": "text", "text": _REPORT}, summary=True),
        ],
    ],
    "copilot": [histories.copilot(_FOLDER)],
}


def targets(open_store):
    """Return each host's target with its good inputs. `open_store` gives the store that they share."""
    return {
        id: (
            functools.partial(read, host, open_store),
            ["\n".join(map(json.dumps, entries)).encode() for entries in _SESSIONS[id]],
        )
        for id, host in HOSTS.items()
    }
