"""Cache a catalogue on disk: it is fresh for a day, then revalidated, and used stale while offline."""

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
READ_TIMEOUT_SECONDS = 4.0
MAX_BYTES = 32 * 2**20
# Each response header, with the request header that sends its value back in a conditional GET.
_VALIDATOR_HEADERS = {"etag": "if-none-match", "last-modified": "if-modified-since"}

Parsed = TypeVar("Parsed")


class _FetchState(msgspec.Struct):
    """When the catalogue was last fetched, and how the last attempt went. It is saved beside the cache."""

    fetched: float = 0
    tried: float = 0
    error: str | None = msgspec.field(default=None, name="trouble")
    validators: dict[str, str] = {}


class _Download(NamedTuple):
    body: bytes
    validators: dict[str, str]


class Loaded(NamedTuple, Generic[Parsed]):
    data: Parsed | None
    source: str
    """Where the data came from and how old it is, or why there is none."""


class CachedCatalogue(Generic[Parsed]):
    """One catalogue, from a URL or a local file. With the URL "off" there is none.

    `parse` must raise `ValueError` for text that is not such a catalogue.
    """

    def __init__(self, folder: Path, url: str, parse: Callable[[str], Parsed]) -> None:
        self._url = url
        self._parse = parse
        self._is_remote = url.lower().startswith(("http://", "https://"))
        name = hashlib.sha256(url.encode(errors="replace")).hexdigest()[:16]
        self._file = folder / f"{name}.json" if self._is_remote else _local_path(url)
        self._state_file = folder / f"{name}.note.json"
        self._state = _FetchState()
        self._data: Parsed | None = None
        self._mtime = 0.0  # of the file that `_data` was parsed from

    def get(self, may_fetch: bool) -> Loaded[Parsed]:
        """Return the catalogue, downloading it first if that is due and `may_fetch` allows it."""
        if self._url.lower() == "off":
            return Loaded(None, "fetching is off")
        self._read_file()
        if not self._is_remote:
            return Loaded(self._data, self._describe_local())
        self._read_state()
        if may_fetch and self._is_refresh_due():
            self._refresh()
        return Loaded(self._data, self._describe_remote())

    def _read_file(self) -> None:
        """Parse the file if it has changed. If it cannot be read, the last good data stays in use."""
        with contextlib.suppress(OSError, ValueError):
            mtime = self._file.stat().st_mtime
            if self._data is None or mtime != self._mtime:
                self._data = self._parse(text_files.decode(self._file.read_bytes()))
                self._mtime = mtime

    def _read_state(self) -> None:
        """Reload the fetch state, since another process may have refreshed the cache."""
        with contextlib.suppress(OSError, msgspec.DecodeError):
            self._state = msgspec.json.decode(self._state_file.read_bytes(), type=_FetchState)

    def _is_refresh_due(self) -> bool:
        state, now = self._state, time.time()
        is_fresh = self._data is not None and 0 <= now - state.fetched < FRESH_SECONDS
        failed_recently = bool(state.error) and 0 <= now - state.tried < RETRY_SECONDS
        return not is_fresh and not failed_recently

    def _refresh(self) -> None:
        """Download the catalogue. A failure is recorded in the fetch state, and not raised."""
        state = self._state
        state.tried = time.time()
        try:
            download = self._download({} if self._data is None else state.validators)
            if download:
                # Parse first, so that a bad download cannot replace a good file.
                self._data = self._parse(text_files.decode(download.body))
                self._mtime = 0.0
                state.validators = download.validators
                _save(self._file, download.body)
            state.fetched = state.tried
            state.error = None
        except httpx.HTTPStatusError as error:
            state.error = f"HTTP {error.response.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            state.error = type(error).__name__
        except ValueError:
            state.error = "the answer is no such catalogue"
        _save(self._state_file, msgspec.json.encode(state))

    def _download(self, validators: dict[str, str]) -> _Download | None:
        """Return the server's version, or None if ours is still current."""
        deadline = time.monotonic() + FETCH_SECONDS
        with httpx.stream(
            "GET", self._url, headers=validators, timeout=READ_TIMEOUT_SECONDS, follow_redirects=True
        ) as response:
            if response.status_code == httpx.codes.NOT_MODIFIED and validators:
                return None
            response.raise_for_status()
            new_validators = {
                request_header: response.headers[response_header]
                for response_header, request_header in _VALIDATOR_HEADERS.items()
                if response_header in response.headers
            }
            return _Download(downloads.body(response, deadline, MAX_BYTES), new_validators)

    def _describe_local(self) -> str:
        path = downloads.shown(self._url)
        if self._data is None:
            return f"{path} is missing or is no such catalogue"
        return f"{path}, saved {_ago(self._mtime)}"

    def _describe_remote(self) -> str:
        url, error = downloads.shown(self._url), self._state.error
        if self._data is None:
            return f"{url} failed ({error})" if error else f"{url} is not fetched yet"
        stale = f"; a stale copy, as renewing it failed ({error})" if error else ""
        return f"{url}, fetched {_ago(self._state.fetched)}{stale}"


def _local_path(url: str) -> Path:
    if url.startswith("file://"):
        url = url2pathname(url.removeprefix("file://"))
    return Path(url).expanduser()


def _save(path: Path, data: bytes) -> None:
    """Write a file if possible. Without it, the data in memory still serves this process."""
    with contextlib.suppress(OSError), atomic_write(path) as file:
        file.write(data)


def _ago(timestamp: float) -> str:
    minutes = max(time.time() - timestamp, 0) / 60
    for unit, size in (("days", 1440), ("hours", 60), ("minutes", 1)):
        if minutes >= 2 * size:
            return f"{minutes / size:.0f} {unit} ago"
    return "just now"
