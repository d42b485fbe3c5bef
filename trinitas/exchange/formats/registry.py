"""The formats that can be imported. To add one, write its reader and list it here.

A host's transcripts need no entry: their reader belongs in `events/readers/`, and the host names it.
"""

from collections.abc import Iterable

from trinitas import hosts
from trinitas.events.readers.base import TranscriptReader
from trinitas.exchange.formats import chatgpt, claude_export, claude_mem, memory_servers, notes, own_json
from trinitas.exchange.formats.base import FileReader, JsonReader

AnyJsonReader = JsonReader | TranscriptReader


def json_readers() -> list[AnyJsonReader]:
    """Return a new reader for each JSON format. The first that recognises a record reads the whole file."""
    return [
        own_json.OwnExport(),
        memory_servers.MemoryManager(),
        chatgpt.ChatGpt(),
        claude_export.Claude(),
        *(host.transcript_reader() for host in hosts.every() if host.transcript_reader),
        memory_servers.KnowledgeGraph(),
        memory_servers.Tdai(),
        memory_servers.MemoryService(),
    ]


def file_readers() -> list[FileReader]:
    """Return a new reader for each format that is not JSON."""
    return [notes.MarkdownNotes(), claude_mem.ClaudeMem()]


def find_reader(readers: Iterable[AnyJsonReader], value: object) -> AnyJsonReader | None:
    """Return the first of `readers` that recognises a JSON value, or None."""
    if not isinstance(value, dict):
        return None
    return next((reader for reader in readers if reader.recognises(value)), None)
