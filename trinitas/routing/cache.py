"""Keep a copy of a catalogue on disk: fresh for a day, then revalidated, and used stale while offline."""

import contextlib
import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar
from urllib.request import url2pathname

import httpx
import msgspec

from trinitas.files import downloads, text_files
from trinitas.files.private_files import atomic_write

FRESH_SECONDS = 86_400
RETRY_SECONDS = 600
FETCH_SECONDS = 8.0
SILENCE_SECONDS = 4.0
LARGEST_BYTES = 32 * 2**20

Parsed = TypeVar("Parsed")


class _Note(msgspec.Struct):
    """What is known of the copy, and of the last try to renew it."""

    fetched: float = 0
    tried: float = 0
    trouble: str | None = None
    validators: dict[str, str] = {}


class Copy(NamedTuple, Generic[Parsed]):
    data: Parsed | None
    account: str
    """Where it came from and how old it is, or why there is none."""


class Cached(Generic[Parsed]):
    def __init__(self, folder: Path, url: str, parse: Callable[[str], Parsed]) -> None:
        """`url` may also be a file's path, or "off". `parse` raises `ValueError` for what is no catalogue."""
        self._url, self._parse = url, parse
        self._is_remote = url.lower().startswith(("http://", "https://"))
        name = hashlib.sha256(url.encode(errors="replace")).hexdigest()[:16]
        local = Path(url2pathname(url[7:]) if url.startswith("file://") else url).expanduser()
        self._file = folder / f"{name}.json" if self._is_remote else local
        self._note_file = folder / f"{name}.note.json"
        self._held: tuple[float, Parsed] | None = None
        self._note = _Note()

    def get(self, may_fetch: bool) -> Copy[Parsed]:
        if self._url.lower() == "off":
            return Copy(None, "fetching is off")
        place = downloads.shown(self._url)
        if not self._is_remote:
            data = self._from_disk()
            if data is None or self._held is None:
                return Copy(None, f"{place} is missing or is no such catalogue")
            return Copy(data, f"{place}, saved {_ago(self._held[0])}")
        with contextlib.suppress(OSError, msgspec.DecodeError):  # another process may have renewed it
            self._note = msgspec.json.decode(self._note_file.read_bytes(), type=_Note)
        data, note, now = self._from_disk(), self._note, time.time()
        is_due = data is None or not 0 <= now - note.fetched < FRESH_SECONDS
        if may_fetch and is_due and not (note.trouble and 0 <= now - note.tried < RETRY_SECONDS):
            data = self._renew(data)
        if data is None:
            return Copy(
                None, f"{place} " + (f"failed ({note.trouble})" if note.trouble else "is not fetched yet")
            )
        stale = f"; a stale copy, as renewing it failed ({note.trouble})" if note.trouble else ""
        return Copy(data, f"{place}, fetched {_ago(note.fetched)}{stale}")

    def _from_disk(self) -> Parsed | None:
        with contextlib.suppress(OSError, ValueError):
            changed = self._file.stat().st_mtime
            if self._held is None or self._held[0] != changed:
                self._held = changed, self._parse(text_files.decode(self._file.read_bytes()))
        return self._held[1] if self._held else None

    def _renew(self, data: Parsed | None) -> Parsed | None:
        note = self._note
        note.tried = time.time()
        try:
            if fetched := self._fetch({} if data is None else note.validators):
                data = self._parse(text_files.decode(fetched[0]))  # before it may replace a good copy
                self._held, note.validators = (0, data), fetched[1]
                _save(self._file, fetched[0])
            note.fetched, note.trouble = note.tried, None
        except httpx.HTTPStatusError as error:
            note.trouble = f"HTTP {error.response.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            note.trouble = type(error).__name__
        except ValueError:
            note.trouble = "the answer is no such catalogue"
        _save(self._note_file, msgspec.json.encode(note))
        return data

    def _fetch(self, validators: dict[str, str]) -> tuple[bytes, dict[str, str]] | None:
        """None if the copy is still current."""
        deadline = time.monotonic() + FETCH_SECONDS
        with httpx.stream(
            "GET", self._url, headers=validators, timeout=SILENCE_SECONDS, follow_redirects=True
        ) as answer:
            if answer.status_code == httpx.codes.NOT_MODIFIED and validators:
                return None
            answer.raise_for_status()
            names = {"etag": "if-none-match", "last-modified": "if-modified-since"}
            found = {ask: answer.headers[told] for told, ask in names.items() if told in answer.headers}
            return downloads.body(answer, deadline, LARGEST_BYTES), found


def _save(path: Path, data: bytes) -> None:
    with contextlib.suppress(OSError), atomic_write(path) as file:  # what is in RAM serves where this fails
        file.write(data)


def _ago(then: float) -> str:
    minutes = max(time.time() - then, 0) / 60
    for unit, size in (("days", 1440), ("hours", 60), ("minutes", 1)):
        if minutes >= 2 * size:
            return f"{minutes / size:.0f} {unit} ago"
    return "just now"
