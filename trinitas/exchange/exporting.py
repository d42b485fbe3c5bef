"""Write memories out: losslessly as JSON or NDJSON, or as Markdown for people to read."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import msgspec

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.exchange.formats import own
from trinitas.files import text_files
from trinitas.files.private_files import open_private
from trinitas.memory import checks, lookup
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record
from trinitas.results import shapes
from trinitas.results.budget import Json, json_tokens
from trinitas.store import distilled, history, links, memories, minds, runs, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

PAGE = 100


class Exporter:
    """Exports memories in any state. Each `write_` method reads one snapshot and returns a count."""

    def __init__(self, store: ScopedStore, ns: str | None = None, types: Sequence[str] | None = None) -> None:
        self._store = store
        self._wanted = Filter.in_any_state(store.scope.to_list(ns), types=checks.types(types))

    def write_ndjson(self, file: BinaryIO) -> int:
        """Write a line of JSON for each record."""
        return self._write_lines(file, b"", b"\n", b"\n")

    def write_json(self, file: BinaryIO) -> int:
        """Write one JSON object that has a list of the records."""
        file.write(
            b'{"trinitas":%d,"exported_at":"%b","records":[' % (own.VERSION, times.iso(times.now()).encode())
        )
        count = self._write_lines(file, b"\n", b",\n", b"\n")
        file.write(b"]}\n")
        return count

    def write_markdown(self, file: BinaryIO) -> int:
        """Write all memories as one Markdown text."""
        count = 0
        for _, text in self._pages():
            file.write(text.encode() + b"\n")
            count += 1
        return count

    def write_markdown_folder(self, folder: Path) -> int:
        """Write a Markdown file for each memory or conversation into an empty folder."""
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InvalidInput(f"{folder} is not an empty folder. Name a new one.")
        count = 0
        for path, text in self._pages():
            with open(folder / path, "ab", opener=open_private) as file:
                file.write(text.encode())
            count += 1
        return count

    def page(self, cursor: str | None, budget: int) -> tuple[list[str], str | None]:
        """As many lines as fit a budget of tokens, but at least one, and the cursor of the next page."""
        if cursor and not re.fullmatch(r"\d{1,16}_\d{1,16}", cursor):
            raise InvalidInput("cursor is not one that export_dump gave. Pass the last nextCursor, or none.")
        lines: list[str] = []
        after = (0, 0) if not cursor else (int(cursor.partition("_")[0]), int(cursor.partition("_")[2]))
        with self._store.read() as tx:
            for place, line in self._lines(tx, after):
                text = _encoded(line).decode()
                if (budget := budget - json_tokens(text)) < 0 and lines:
                    return lines, "{}_{}".format(*after)
                lines.append(text)
                after = place
        return lines, None

    def _write_lines(self, file: BinaryIO, before: bytes, between: bytes, after: bytes) -> int:
        count, has_begun = 0, False
        with self._store.read() as tx:
            for _, line in self._lines(tx, (0, 0)):
                file.write((between if has_begun else before) + _encoded(line))
                count, has_begun = count + ("kind" not in line), True
        file.write(after * has_begun)
        return count

    def _lines(self, tx: Transaction, after: tuple[int, int]) -> Iterator[tuple[tuple[int, int], Json]]:
        """Each after its place: the last memory's key, and how many of the other lines have been given."""
        key, others = after
        for record in () if others else self._records(tx, key):
            key = record.key
            yield (key, 0), self._memory_line(tx, record)
        for number, line in enumerate(self._other_lines(tx)[others:], others + 1):
            yield (key, number), own.other_line(line)

    def _records(self, tx: Transaction, key: int = 0) -> Iterator[Record]:
        while page := memories.after_key(tx, key, PAGE, self._wanted):
            lookup.hide_successors(tx, page)
            yield from page
            key = page[-1].key

    def _memory_line(self, tx: Transaction, record: Record) -> Json:
        former = history.versions(tx, record.key, record.version) if record.version > 1 else []
        lookup.hide_successors(tx, former)
        reviews = runs.find(tx, "review", None, outcome=record.key) if record.type == "review" else []
        return own.memory_line(
            record,
            links.of(tx, record.key, self._wanted, only_earlier=True),
            former[::-1],
            sources.of_memory(tx, record.key),
            distilled=distilled.is_marked(tx, record.key),
            review=reviews and own.run_fields(reviews[0]),
        )

    def _other_lines(self, tx: Transaction) -> list[Json]:
        namespaces, types = self._wanted.namespaces, self._wanted.types
        unfinished = [run for run in runs.find(tx, "review", namespaces) if not run.outcome]
        lines = list(map(own.run_fields, unfinished)) if not types or "review" in types else []
        if not types:
            added = (mind for mind in minds.every(tx) if namespaces is None or mind.ns in namespaces)
            lines += [{"kind": "mind", "ns": mind.ns, "read_only": mind.read_only} for mind in added]
            lines += [
                shapes.without_empty({"kind": "forgotten", "ns": ns, "source": source.hex(), "stamp": stamp})
                for ns, source, stamp in sources.tombstones(tx, namespaces)
            ]
        return lines

    def _pages(self) -> Iterator[tuple[Path, str]]:
        """Each memory's file and text. The turns of a session share a file."""
        from trinitas.exchange.formats import notes

        begun: set[Path] = set()
        with self._store.read() as tx:
            for record in self._records(tx):
                folder = Path(text_files.distinct_name(record.ns))
                if not record.is_turn:
                    name = f"{(record.title or record.content)[:50]} {record.id}"
                    name = " ".join(map(text_files.file_name, name.rsplit(" ", 1)))
                    yield folder / text_files.file_name(record.type) / f"{name}.md", notes.page(record)
                    continue
                path = folder / "conversations" / f"{text_files.distinct_name(str(record.session_id))}.md"
                yield path, notes.turn_in_transcript(record, opens=path not in begun)
                begun.add(path)


def _encoded(line: Json) -> bytes:
    """A line as JSON, with three more characters escaped at which many programs split lines."""
    data = msgspec.json.encode(line)
    for separator in "" if data.isascii() else "\x85\u2028\u2029":
        data = data.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return data
