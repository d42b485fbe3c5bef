"""The formats that can be imported. To add one, write its reader and list it here.

A host's transcripts need no entry: their reader belongs in that host's module in `hosts.known`.
"""

from collections.abc import Iterable

from trinitas.exchange.formats import chatgpt, claude_export, notes, own, servers, transcripts
from trinitas.exchange.formats.reader import FileReader, JsonReader


def json_readers() -> list[JsonReader]:
    """Return a new reader for each JSON format. The first that recognises a record reads the whole file."""
    return [
        own.OwnExport(),
        servers.MemoryManager(),
        chatgpt.ChatGpt(),
        claude_export.Claude(),
        *transcripts.readers(),
        servers.KnowledgeGraph(),
        servers.Tdai(),
        servers.MemoryService(),
    ]


def file_readers() -> list[FileReader]:
    """Return a new reader for each format that is not JSON."""
    return [notes.MarkdownNotes()]


def find_reader(readers: Iterable[JsonReader], value: object) -> JsonReader | None:
    """Return the first of `readers` that recognises a JSON value, or None."""
    if not isinstance(value, dict):
        return None
    return next((reader for reader in readers if reader.recognises(value)), None)
