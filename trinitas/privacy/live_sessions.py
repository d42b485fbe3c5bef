"""Let the tools know what the hooks have seen of the sessions that are going on.

A tool cannot tell which session calls it. So each session's hooks keep a `LiveSession` in a file, and a call
is held against all those of its project. One lapses when its session ends, or has long been silent.
"""

import contextlib
import json
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from trinitas.errors import Forbidden
from trinitas.files.private_files import atomic_write
from trinitas.files.text_files import path_digest
from trinitas.git.project import Project
from trinitas.privacy.hidden_terms import HiddenTerms, folder_of_key, keyed_digest
from trinitas.redaction import private_sections
from trinitas.settings import Settings
from trinitas.text import distinctive

LAPSE_SECONDS = 6 * 3600
_NOT_FREE_TEXT = frozenset(
    """id from_id to_id source_ids supersedes superseded_by by around review_id job_id cursor requestState
    type types status role since until ts""".split()
)
"""The arguments that the agent cannot word otherwise."""
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class LiveSession(msgspec.Struct):
    """What the tools must know of one session. It holds no text."""

    id: str
    began_in: set[str] = set()
    """The top folders for which its host may have started the server."""
    works_in: set[str] = set()
    """The top folders of the projects that its latest exchange has been in."""
    changed: set[str] = set()
    """And of those in which it has changed a file."""
    is_in: str = ""
    """The top folder of the project that it is about, as long as it has changed nothing."""
    is_opted_out: bool = False
    """Whether that exchange has been in an opted-out folder."""
    is_working: bool = False
    """Whether the agent has yet to stop."""
    private: set[str] = set()
    """The keyed digests of the terms of its private sections."""
    hidden: set[str] = set()
    """The same for all that was kept out of it."""
    key_folder: str = ""
    """A server may have another home folder than the hooks."""

    def add_terms(self, *all_terms: HiddenTerms) -> None:
        """Take over what some keyed terms hide, and give up what the user has typed openly."""
        for terms in all_terms:
            self.private |= terms.private
            self.hidden |= terms.hidden
        for terms in all_terms if self.hidden else ():
            self.private -= terms.typed()
            self.hidden -= terms.typed()
        with contextlib.suppress(OSError):
            self.key_folder = str(folder_of_key()) if self.hidden else ""

    def hides(self, text: str) -> bool:
        """Return whether a text repeats something that was kept out of the session."""
        digest = keyed_digest(self.id, Path(self.key_folder) if self.key_folder else None)
        return bool(self.hidden) and any(digest(piece) in self.hidden for piece in distinctive.pieces(text))


def load(settings: Settings, session_id: str) -> LiveSession | None:
    """Return what earlier hooks have saved of a session, unless that has lapsed."""
    return _read(_path_of(settings, session_id))


def save(settings: Settings, session: LiveSession) -> None:
    """Write a session's file. Most tool calls change nothing in it, and only keep it from lapsing."""
    path = _path_of(settings, session.id)
    with contextlib.suppress(OSError):
        if _read(path) == session:
            os.utime(path)
            return
        with atomic_write(path, durable=False) as file:
            file.write(json.dumps(msgspec.to_builtins(session)).encode())  # a folder's name may not be UTF-8


def end(settings: Settings, session_id: str) -> None:
    with contextlib.suppress(OSError):
        _path_of(settings, session_id).unlink()


def delete_lapsed(settings: Settings) -> None:
    for path in _folder(settings).glob("*.json"):
        with contextlib.suppress(OSError):
            if _has_lapsed(path):
                path.unlink()


def calling(settings: Settings, project: Project | None) -> list[LiveSession]:
    """Return the sessions from which a call to a project's server may come: all at work, and the latest."""
    sessions = [one for one in _every(settings) if project and str(project.root) in one.began_in]
    return [one for one in sessions if one.is_working or one is sessions[-1]]


def sole_place_of_work(settings: Settings, project: Project | None) -> str | None:
    """Return the top folder that all the sessions which may be calling are at work in, if there is one."""
    working = [one for one in calling(settings, project) if one.is_working]
    tops = {top for one in working for top in one.changed or [one.is_in]}
    return tops.pop() if len(tops) == 1 and not any(one.is_opted_out for one in working) else None


def refuse_repeats(settings: Settings, project: Project | None, arguments: Any, *, is_sent: bool) -> None:
    """Raise `Forbidden` if an agent's arguments repeat a private section of a session in its project.

    If they are to be sent to a team's server, they may not repeat what was opted out or forgotten either.
    """
    for session in _every(settings):
        hidden = session.hidden if is_sent else session.private
        if not hidden or (project and str(project.root) not in session.began_in | session.works_in):
            continue
        digest = keyed_digest(session.id, Path(session.key_folder) if session.key_folder else None)
        texts = list(texts_in(arguments))
        pieces = {piece for text in texts for piece in distinctive.pieces(text)}
        if repeated := [piece for piece in pieces if digest(piece) in hidden]:
            raise Forbidden(
                f"Nothing was stored or sent, because this repeats what the user keeps private: "
                f"{distinctive.listed(repeated, ' '.join(texts))}. Say it without that."
            )


def texts_in(arguments: Any) -> Iterator[str]:
    """Yield the public text of each argument. Metadata may hold it in a key or as a number."""
    for name, value in arguments.items() if isinstance(arguments, dict) else ():
        if name not in _NOT_FREE_TEXT and isinstance(value, str | list | dict):
            public = private_sections.strip_json(value)
            text = public if isinstance(public, str) else json.dumps(public, ensure_ascii=False)
            yield re.sub(_UUID, "", text)


def _every(settings: Settings) -> list[LiveSession]:
    """Return the sessions that have not lapsed, the latest last."""
    found = []
    for path in _folder(settings).glob("*.json"):
        with contextlib.suppress(OSError):
            if session := _read(path):
                found.append((path.stat().st_mtime_ns, session))
    return [session for _, session in sorted(found, key=lambda pair: pair[0])]


def _read(path: Path) -> LiveSession | None:
    with contextlib.suppress(OSError, ValueError):
        if not _has_lapsed(path):
            return msgspec.convert(json.loads(path.read_bytes()), LiveSession)
    return None


def _has_lapsed(path: Path) -> bool:
    return time.time() - path.stat().st_mtime >= LAPSE_SECONDS


def _path_of(settings: Settings, session_id: str) -> Path:
    return _folder(settings) / f"{path_digest(session_id, 16)}.json"


def _folder(settings: Settings) -> Path:
    return settings.hooks_folder / "live"
