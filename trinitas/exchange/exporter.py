"""Write memories out: losslessly as JSON or NDJSON, or as Markdown for people to read."""

import contextlib
import re
import shutil
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from trinitas import times
from trinitas.errors import InvalidInput, StoreError
from trinitas.exchange.formats import own_json, own_markdown
from trinitas.files import text_files
from trinitas.files.private_files import open_private
from trinitas.memory import lookup, old_secrets, validation
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import Record
from trinitas.results.budget import Json, json_tokens
from trinitas.store import distilled, history, links, memories, minds, runs, sources
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_CURSOR = re.compile(r"(\d{1,16})_(\d{1,16})(?:_([0-9a-f]{32})((?:[0-9a-f]{2})*))?")


class _Place(NamedTuple):
    """How far an export has got."""

    key: int = 0
    """The key of the last memory."""
    others: int = 0
    """How many reviews and Minds were given."""
    source: bytes = b""
    ns: str = ""
    """The last tombstone."""

    @classmethod
    def parse(cls, cursor: str | None) -> "_Place":
        if not cursor:
            return cls()
        parts = _CURSOR.fullmatch(cursor)
        if parts is None:
            raise InvalidInput("cursor is not one that export_dump gave. Pass the last nextCursor, or none.")
        key, others, source, ns = parts.groups("")
        return cls(int(key), int(others), bytes.fromhex(source), bytes.fromhex(ns).decode(errors="replace"))

    def cursor(self) -> str:
        tombstone = f"_{self.source.hex()}{self.ns.encode().hex()}" if self.source else ""
        return f"{self.key}_{self.others}{tombstone}"


class Exporter:
    """Exports memories in any state. Each `write_` method reads one snapshot and returns a count."""

    def __init__(self, store: ScopedStore, ns: str | None = None, types: Sequence[str] | None = None) -> None:
        self._store = store.as_stored()
        self._wanted = Filter.in_any_state(store.scope.to_list(ns), types=validation.types(types))
        with contextlib.suppress(StoreError):  # on a full disk, each memory is still masked by itself
            store.mask_old_secrets()

    def write_ndjson(self, file: BinaryIO) -> int:
        """Write a line of JSON for each record."""
        return self._write_lines(file, b"", b"\n", b"\n")

    def write_json(self, file: BinaryIO) -> int:
        """Write one JSON object that has a list of the records."""
        now = times.iso(times.now())
        file.write(f'{{"trinitas":{own_json.VERSION},"exported_at":"{now}","records":['.encode())
        count = self._write_lines(file, b"\n", b",\n", b"\n")
        file.write(b"]}\n")
        return count

    def write_markdown(self, file: BinaryIO) -> int:
        """Write all memories as one Markdown text."""
        count, last_path = 0, None
        for path, record in self._with_paths():
            text = _as_markdown(record, starts_page=path != last_path)
            file.write(text.encode() + b"\n")
            count, last_path = count + 1, path
        return count

    def write_markdown_folder(self, folder: Path) -> int:
        """Write a Markdown file for each memory or conversation into an empty folder, or nothing at all."""
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InvalidInput(f"{folder} is not an empty folder. Name a new one.")
        count = 0
        begun: set[Path] = set()
        try:
            for path, record in self._with_paths():
                text = _as_markdown(record, starts_page=path not in begun)
                begun.add(path)
                with open(folder / path, "ab", opener=open_private) as file:
                    file.write(text.encode())
                count += 1
        except BaseException:
            for namespace in {path.parts[0] for path in begun}:
                shutil.rmtree(folder / namespace, ignore_errors=True)
            raise
        return count

    def page(self, cursor: str | None, budget: int) -> tuple[list[str], str | None]:
        """As many lines as fit a budget of tokens, but at least one, and the cursor of the next page."""
        lines: list[str] = []
        after = _Place.parse(cursor)
        with self._store.read() as tx, contextlib.closing(self._lines(tx, after)) as following:
            for place, line in following:
                text = _encoded(line).decode()
                budget -= json_tokens(text)
                if budget < 0 and lines:
                    return lines, after.cursor()
                lines.append(text)
                after = place
        return lines, None

    def _write_lines(self, file: BinaryIO, before: bytes, between: bytes, after: bytes) -> int:
        """Write all lines, with these bytes around them if there are any, and count the memories."""
        count, has_begun = 0, False
        with contextlib.closing(self._all_lines()) as lines:
            for line in lines:
                file.write((between if has_begun else before) + _encoded(line))
                count += "kind" not in line
                has_begun = True
        if has_begun:
            file.write(after)
        return count

    def _all_lines(self) -> Generator[Json, None, None]:
        with self._store.read() as tx, contextlib.closing(self._lines(tx, _Place())) as lines:
            yield from (line for _, line in lines)

    def _all_records(self) -> Generator[Record, None, None]:
        with self._store.read() as tx:
            yield from self._records(tx, 0)

    def _lines(self, tx: Transaction, place: _Place) -> Generator[tuple[_Place, Json], None, None]:
        """Yield each line after a place, with its own: memories, reviews and Minds, then tombstones."""
        if not (place.others or place.source):
            with contextlib.closing(self._records(tx, place.key)) as records:
                for record in records:
                    place = _Place(record.key)
                    yield place, self._memory_line(tx, record)
        if not place.source:
            for line in self._other_lines(tx)[place.others :]:
                place = _Place(place.key, place.others + 1)
                yield place, own_json.other_line(line)
        if not self._wanted.types:
            for one in sources.tombstones_after(tx, self._wanted.namespaces, place.ns, place.source):
                yield place._replace(source=one.source, ns=one.ns), own_json.tombstone_line(one)

    def _records(self, tx: Transaction, after_key: int) -> Generator[Record, None, None]:
        with contextlib.closing(memories.stream_after_key(tx, after_key, self._wanted)) as records:
            for record in records:
                lookup.hide_successors(tx, [record])
                yield old_secrets.shown(tx, record, self._store.settings)

    def _memory_line(self, tx: Transaction, record: Record) -> Json:
        former = history.versions(tx, record.key, record.version) if record.version > 1 else []
        former = [old_secrets.shown(tx, one, self._store.settings) for one in former]
        lookup.hide_successors(tx, former)
        reviews = runs.find(tx, "review", None, outcome=record.key) if record.type == "review" else []
        return own_json.memory_line(
            record,
            links.of(tx, record.key, self._wanted, only_earlier=True),
            former[::-1],
            sources.of_memory(tx, record.key),
            distilled=distilled.is_marked(tx, record.key),
            review=own_json.run_fields(reviews[0]) if reviews else None,
        )

    def _other_lines(self, tx: Transaction) -> list[Json]:
        namespaces, types = self._wanted.namespaces, self._wanted.types
        unfinished = [run for run in runs.find(tx, "review", namespaces) if not run.outcome]
        lines = list(map(own_json.run_fields, unfinished)) if not types or "review" in types else []
        if not types:
            added = (mind for mind in minds.every(tx) if namespaces is None or mind.ns in namespaces)
            lines += [{"kind": "mind", "ns": mind.ns, "read_only": mind.read_only} for mind in added]
        return lines

    def _with_paths(self) -> Iterator[tuple[Path, Record]]:
        """Yield each memory with the path of its Markdown file. The turns of a session share one."""
        with contextlib.closing(self._all_records()) as records:
            for record in records:
                folder = Path(text_files.distinct_name(record.ns))
                if record.is_turn:
                    name = text_files.distinct_name(str(record.session_id))
                    yield folder / "conversations" / f"{name}.md", record
                else:
                    label = text_files.file_name((record.title or record.content)[:50])
                    name = f"{label} {text_files.file_name(record.id)}"
                    yield folder / text_files.file_name(record.type) / f"{name}.md", record


class PagedExporter(Exporter):
    """Writes the export of another store, from the results of its `page`. That is not one snapshot."""

    def __init__(self, page: Callable[[str | None], tuple[list[str], str | None]]) -> None:
        self._page, self._first = page, page(None)  # if the store is away, nothing is written

    def _all_lines(self) -> Generator[Json, None, None]:
        lines, cursor = self._first
        yield from map(msgspec.json.decode, lines)
        while cursor:
            lines, cursor = self._page(cursor)
            yield from map(msgspec.json.decode, lines)

    def _all_records(self) -> Generator[Record, None, None]:
        return (own_json.record_of(line) for line in self._all_lines() if "kind" not in line)


def _as_markdown(record: Record, *, starts_page: bool) -> str:
    if not record.is_turn:
        return own_markdown.page(record)
    start = own_markdown.conversation_start(record) if starts_page else ""
    return start + own_markdown.section(record)


def _encoded(line: Json) -> bytes:
    """A line as JSON, with the characters escaped that could control a terminal or split the line."""
    data = msgspec.json.encode(line)
    if data.isascii():
        return data.replace(b"\x7f", b"\\u007f")
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", data.decode()).encode()
