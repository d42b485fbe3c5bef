"""Copy a lesson into the project's instruction file, and take that back.

The file is on this machine, while the lesson may be on a team's server. `Promoter` reaches the lesson through
the other views, wherever those run.
"""

import contextlib
import hashlib
import secrets
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from trinitas.errors import Conflict, InvalidInput, NotFound
from trinitas.memory import Memory
from trinitas.memory.lessons import promotion
from trinitas.memory.lessons.promotion import Proposal
from trinitas.results.budget import Json
from trinitas.viewer.views import edits, lessons

_written: dict[str, tuple[Proposal, Json | None]] = {}
"""Each promotion of this process, with the call that takes the lesson's mark away.

It stays here because the page must have no say in which file is written, or with what.
"""


def promote(memory: Memory, id: str, seen: str | None = None) -> Json:
    """Add a lesson to the instruction file. Without `seen`, only return the diff, and the `seen` for it."""
    return _promoter(memory).promote(id, seen)


def unpromote(memory: Memory, ticket: str) -> Json:
    """Take back the promotion that gave this ticket."""
    return _promoter(memory).unpromote(ticket)


class Promoter:
    """Promotes into the checkout of `memory`. `ask` calls a view that writes, by its name."""

    def __init__(self, memory: Memory, ask: Callable[[str, Json], Json]) -> None:
        self._store, self._ask = memory.store, ask

    def promote(self, id: str, seen: str | None = None) -> Json:
        shown = self._ask("preview_lesson", {"id": id, "change": {}})  # it refuses whoever may not write
        if not (self._store.scope.project and shown["is_here"]):
            raise InvalidInput("To promote a lesson, start the viewer in its project's folder.")
        with _naming_the_file():
            proposal = promotion.propose(self._store, [shown["before"]], None)
        state = (shown["seen"], proposal.file, proposal.before, proposal.diff)
        current = hashlib.sha256(repr(state).encode()).hexdigest()
        if seen is None:
            return {"file": proposal.name, "diff": proposal.diff, "seen": current}
        if seen != current:
            raise Conflict(
                f"The lesson or {proposal.name} has changed since the diff, so nothing was written."
            )
        if not proposal.lessons:
            raise InvalidInput(f"{proposal.name} has this lesson already.")
        mark = {"id": id, "change": {"promoted": proposal.name}, "seen": shown["seen"]}
        with _naming_the_file():
            promotion.write(self._store, proposal)
            try:
                answer = self._ask("change_lesson", mark)
            except Exception:
                promotion.take_back(proposal)
                raise
        ticket = secrets.token_hex(16)
        _written[ticket] = proposal, answer["undo"]
        return {"about": answer["about"], "undo": {"name": "unpromote", "values": {"ticket": ticket}}}

    def unpromote(self, ticket: str) -> Json:
        self._store.scope.check_writable()
        if not (self._store.scope.project and ticket in _written):
            raise NotFound("This viewer has no such promotion to undo. Delete the line in the file.")
        proposal, unmark = _written[ticket]
        with _naming_the_file():
            promotion.check_unchanged(proposal)
            if unmark:
                self._ask(unmark["name"], unmark["values"])
                _written[ticket] = proposal, None  # if the file fails, a second try can still do it
            promotion.take_back(proposal)
        del _written[ticket]
        return {"ok": True}


def _promoter(memory: Memory) -> Promoter:
    views: list[Any] = [lessons.preview_lesson, lessons.change_lesson, edits.undo]
    by_name = {view.__name__: view for view in views}
    return Promoter(memory, lambda name, arguments: by_name[name](memory, **msgspec.to_builtins(arguments)))


@contextlib.contextmanager
def _naming_the_file() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInput(f"{error.filename or 'The file'} cannot be used: {error.strerror}.") from None
