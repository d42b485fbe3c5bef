"""Keep out what was said under an opt-out of version 0.1, which had no ledger.

Its hook only moved its position in Claude Code's transcript past those turns. So a turn that lies before that
position, and of which neither the store nor a team's server has a trace, was passed over. It is entered in
the ledger, once.
"""

import contextlib
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

from trinitas.events.event import Event
from trinitas.events.readers.claude_code import ClaudeCodeTranscript
from trinitas.events.spool import Spool
from trinitas.files.text_files import path_digest
from trinitas.memory.scoped_store import ScopedStore
from trinitas.privacy import opt_out, screening
from trinitas.settings import Settings
from trinitas.store import sources

CHECKSUM_BYTES = 64
START_BYTES = 100_000


class OldState(msgspec.Struct):
    """What version 0.1 kept of a session. Later versions have more than two numbers in `read_to`."""

    read_to: tuple[int, int]
    """An offset, and the checksum of the bytes before it."""
    is_off_the_record: bool = False


def state_in(path: Path) -> OldState | None:
    """Return the state in a file, if version 0.1 wrote it."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=OldState) if path.suffix == ".json" else None
    except (OSError, msgspec.DecodeError):
        return None


def enter(
    store: ScopedStore,
    transcripts: Iterable[Path],
    never_sent: Callable[[list[Event]], list[Event]] | None = None,
) -> None:
    """Enter in the ledger what version 0.1 passed over in these transcripts.

    `never_sent` returns those of some turns that no team's server has had.
    """
    settings, opt_outs = store.settings, opt_out.OptOuts(store.settings)
    states = {path: state_in(path) for path in settings.hooks_folder.glob("*.json")}
    waiting = {path: state for path, state in states.items() if state and not opt_outs.has(_name_of(path))}
    for transcript in transcripts if waiting else ():
        own, behind = _state_path(transcript, settings), {}
        with contextlib.suppress(OSError), transcript.open("rb") as file:
            for path in [own] if states.get(own) else list(_states_that_fit(file, waiting)):
                if state := waiting.get(path):
                    behind[path] = _turns_behind(file, state, transcript.stem)
        for path, turns in behind.items():
            passed_over = never_sent(_unknown(store, turns)) if never_sent else _unknown(store, turns)
            with contextlib.suppress(OSError):
                opt_outs.enter(name for turn in passed_over for name in opt_out.names_of(turn))
                if passed_over:
                    opt_outs.enter(opt_out.names_of_origin(transcript.stem, passed_over[0].folder))
                opt_outs.enter([_name_of(path)] if path == own else [])


def enter_sessions(settings: Settings, transcripts: list[Path]) -> None:
    """Enter in the ledger that something may have been kept out of these transcripts' sessions."""
    opt_out.OptOuts(settings).enter(opt_out.name_of_session(path.stem) for path in transcripts)


def originals_of(transcript: Path, settings: Settings) -> list[Path]:
    """Return the transcripts beside one that version 0.1 has read, and of which this one may be a fork."""
    old = [path for path in transcript.parent.glob("*.jsonl") if state_in(_state_path(path, settings))]
    return [path for path in old if _first_times(path) & _first_times(transcript)]


def _first_times(transcript: Path) -> set[bytes]:
    with contextlib.suppress(OSError), transcript.open("rb") as file:
        return set(re.findall(rb'"timestamp": ?([^,}]+)', file.read(START_BYTES)))
    return set()


def _state_path(transcript: Path, settings: Settings) -> Path:
    return settings.hooks_folder / f"{path_digest(f'{settings.db} {transcript.stem}', 16)}.json"


def _name_of(state_path: Path) -> bytes:
    return sources.foreign("old state", state_path.name)


def _states_that_fit(file: BinaryIO, states: dict[Path, OldState]) -> Iterator[Path]:
    """Yield the states whose position is in a transcript. It may be a copy, or for another store."""
    for path, state in states.items():
        offset, checksum = state.read_to
        start = file.seek(max(offset - CHECKSUM_BYTES, 0))
        if offset > 0 and zlib.crc32(file.read(offset - start)) == checksum:
            yield path


def _turns_behind(file: BinaryIO, state: OldState, session_id: str) -> list[Event]:
    """Return the turns of the kinds that version 0.1 stored, as far as it has stored or passed over them."""
    file.seek(0)
    data = file.read(-1 if state.is_off_the_record else state.read_to[0])
    events = ClaudeCodeTranscript(session_id).events_in(data)
    return [event for event in events if event.role == "assistant" or screening.is_prompt(event)]


def _unknown(store: ScopedStore, turns: list[Event]) -> list[Event]:
    """Return the turns that are not stored, spooled or forgotten."""
    spooled = {event.source for event in Spool(store.settings).events()}
    with store.read() as tx:
        namespaces = sources.namespaces(tx)

        def is_known(name: bytes | None) -> bool:
            return bool(name and any(sources.find(tx, ns, name) for ns in namespaces))

        return [
            turn
            for turn in turns
            if not (turn.source in spooled or is_known(turn.source_name) or is_known(turn.stand_in_name))
        ]
