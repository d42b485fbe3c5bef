"""The readers of Cursor, Antigravity and claude-mem as functions of bytes. Each line becomes a record."""

import functools
import json
import tempfile
from pathlib import Path

from tests.hosts import chats
from trinitas import hosts
from trinitas.exchange.importer import Importer
from trinitas.exchange.input_files import InputFiles
from trinitas.files.json_fields import decoded, object_in
from trinitas.hosts.base import PastSession
from trinitas.learning import history

_CURSOR, _ANTIGRAVITY = hosts.get("cursor"), hosts.get("antigravity")
_FOLDER = Path("/nowhere/shop")


def _learnt(host, path, results=None):
    return history.items(
        history.Session(host, PastSession(path, str(_FOLDER), "s1", results=results), _FOLDER)
    )


def editor(home, data):
    first, *messages = data.split(b"\n")
    path = chats.write_editor_chat(_FOLDER, messages, path=home / "global/state.vscdb")
    with chats.database(path) as database:
        if len(data) % 4 == 0:
            database.execute("REPLACE INTO cursorDiskKV VALUES ('composerData:s1', ?)", (first,))
    return _learnt(_CURSOR, path)


def command_line(home, data):
    store = chats.write_cli_store(home, _FOLDER, data.split(b"\n"), root=None if len(data) % 8 else data)
    (transcript := home / "s1.jsonl").write_bytes(data)
    return _learnt(_CURSOR, transcript if len(data) % 2 else store, store)


def antigravity(home, data):
    (path := home / "transcript.jsonl").write_bytes(data)
    return _learnt(_ANTIGRAVITY, path)


def claude_mem(home, data):
    """The lines take the place of the rows' values, table by table."""
    tables = chats.claude_mem()
    for row, line in zip((row for rows in tables.values() for row in rows), data.split(b"\n"), strict=False):
        given = object_in(decoded(line))
        row |= {key: _as_column(given[key]) for key in row.keys() & given.keys()}
    return InputFiles(chats.write_claude_mem(home / "claude-mem.db", tables), ns="shop").items()


def _as_column(value):
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    return value.encode(errors="replace").decode() if isinstance(value, str) else json.dumps(value)


def _read(items_of, open_store, data):
    memory, _, folder = open_store()
    with tempfile.TemporaryDirectory(dir=folder.name) as home:
        Importer(memory.store, into="fuzz", dry_run=len(data) % 16 > 1).run(items_of(Path(home), data))


def targets(open_store):
    """Return each reader's target with its good inputs. `open_store` gives the store that they share."""
    older = {"conversation": chats.editor(_FOLDER), "generatingBubbleIds": ["b1"]}
    samples = {
        "cursor-editor": (editor, [[older, *chats.editor(_FOLDER)]]),
        "cursor-cli": (command_line, [chats.cli(_FOLDER), chats.as_transcript(chats.cli(_FOLDER))]),
        "antigravity": (antigravity, [chats.antigravity(_FOLDER)]),
        "claude-mem": (claude_mem, [[row for rows in chats.claude_mem().values() for row in rows]]),
    }
    return {
        name: (
            functools.partial(_read, read, open_store),
            ["\n".join(map(json.dumps, one)).encode() for one in seeds],
        )
        for name, (read, seeds) in samples.items()
    }
