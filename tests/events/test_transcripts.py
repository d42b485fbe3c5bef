import pytest

from tests.clients import run
from tests.exchange.samples import ANSWERED, ASKED, SAMPLES, code_line, lines
from tests.hosts.events import Session
from trinitas import Memory
from trinitas.events.event import Event
from trinitas.events.readers.claude_code import ClaudeCodeTranscript
from trinitas.exchange.input_files import InputFiles
from trinitas.hooks import transcript_tail
from trinitas.hooks.state import START

SKILL_CALL = (
    "<command-message>go</command-message><command-name>/go</command-name><command-args>on</command-args>"
)
MORE_LINES = lines(
    code_line("9", "user", SKILL_CALL, gitBranch="fix"),
    code_line("10", "user", [{"type": "text", "text": "a tool's output"}], toolUseResult={}),
    code_line(None, "assistant", "A line without an id.", timestamp=None),
)
TRANSCRIPT = f"{SAMPLES['session.jsonl'][0]}\n{MORE_LINES}\n"
SAID = [ASKED, ANSWERED, "/go on", "A line without an id."]


def stored_turns(path):
    with Memory(path) as memory:
        return [
            (turn.role, turn.content, turn.created_at, turn.branch, turn.origin)
            for turn in memory.recent_turns("s1", 100)
        ]


def events_in(items):
    return [item for _, item in items if isinstance(item, Event)]


@pytest.mark.parametrize("chunk_bytes", [1, transcript_tail.CHUNK_BYTES])
def test_hooks_and_import_read_the_same_turns(tmp_path, monkeypatch, chunk_bytes):
    monkeypatch.setattr(transcript_tail, "CHUNK_BYTES", chunk_bytes)
    (path := tmp_path / "s1.jsonl").write_text(TRANSCRIPT, encoding="utf-8")
    batches = transcript_tail.read(ClaudeCodeTranscript("s1"), path, START)
    hooked = [
        (one.source, one.role, one.content, one.created_at) for part, _ in batches for one in events_in(part)
    ]
    imported = [
        (one.source, one.role, one.content, one.created_at) for one in events_in(InputFiles(path).items())
    ]
    assert hooked == imported
    assert [content for _, _, content, _ in hooked] == SAID


def test_a_hook_passes_over_a_line_that_is_too_long(tmp_path, monkeypatch):
    monkeypatch.setattr(transcript_tail.json_values, "LONGEST_RECORD", 5000)
    (path := tmp_path / "s1.jsonl").write_text(f"{'x' * 12_000}\n{TRANSCRIPT}\n{'x' * 100}", "utf-8")
    ((batch, position),) = transcript_tail.read(ClaudeCodeTranscript("s1"), path, START)
    assert [one.content for one in events_in(batch)] == SAID
    assert position.offset == path.stat().st_size - 100  # the last one is still being written


def test_hooks_and_import_store_the_same_turns(tmp_path):
    session = Session(tmp_path / "shop", "s1", env={"TRINITAS_DB": str(tmp_path / "hooked.db")})
    session.transcript.write_text(TRANSCRIPT, encoding="utf-8")
    session.send("Stop")
    run("import", session.transcript, "--db", tmp_path / "imported.db")
    assert stored_turns(tmp_path / "hooked.db") == stored_turns(tmp_path / "imported.db") != []
    assert "0 added, 4 skipped" in run("import", session.transcript, "--db", tmp_path / "hooked.db").stdout


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("session.jsonl", "66887b4fc7e21ead6f4f67c7d8a199b5"),
        ("rollout-new.jsonl", "668619df6d2a41abefc9701741b5b840"),
    ],
)
def test_a_turn_keeps_the_source_that_existing_stores_know_it_by(tmp_path, name, expected):
    (tmp_path / name).write_text(SAMPLES[name][0], encoding="utf-8")
    reply = events_in(InputFiles(tmp_path / name).items())[-1]
    assert reply.source == expected
