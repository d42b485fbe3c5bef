"""Check what a file gives before any of it is stored: where it goes, and what only a file can get wrong."""

import re
import sys
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from trinitas import authors, redaction
from trinitas.errors import Forbidden, InvalidInput
from trinitas.exchange.items import CommitFiles, ImportedRecord, OtherItem, PendingLink, Tombstone
from trinitas.files.json_values import Problem
from trinitas.git import past_folders
from trinitas.git.project import Project
from trinitas.memory import namespaces, validation, writing
from trinitas.memory.lessons import listing
from trinitas.memory.scoped_store import ScopedStore
from trinitas.reasoning import reviews
from trinitas.records import RULE_TYPES, Record, Role
from trinitas.redaction import masking
from trinitas.store import memories, sources
from trinitas.store.database import Transaction
from trinitas.store.runs import Run

HIGHEST_VERSION = 2**31
ID = re.compile(r"[\w.:@+=-]{1,128}")
PROVENANCE = ("client", "token_name", "branch", "origin")
_ROLES = get_args(Role)


class Validator:
    """Checks the items of one import. `into` overrides the namespaces that they name."""

    def __init__(self, store: ScopedStore, into: str | None) -> None:
        self._store, self._settings, self._scope = store, store.settings, store.scope
        self._into = self._scope.to_write(into) if into else None
        self.projects: dict[Project, str] = {}
        """Those that items have come from, with their namespaces."""
        self._namespaces: dict[tuple[str, Project | None], str] = {}

    def placed(self, item: ImportedRecord | OtherItem | Problem) -> ImportedRecord | OtherItem:
        """The item, in its namespace. A record still has to be `sanitized`, which is slow."""
        if isinstance(item, Problem):
            raise InvalidInput(item.cause)
        if isinstance(item, PendingLink):
            return item._replace(relation=redaction.redact(validation.name(item.relation, "relation")))
        if isinstance(item, Run):
            return self._checked_run(item)
        if isinstance(item, CommitFiles):  # these are checked and masked with their commit
            return item
        if isinstance(item, Tombstone) and item.ns == sources.NO_NAMESPACE and not self._scope.is_limited:
            return item
        if not isinstance(item, ImportedRecord):
            return item._replace(ns=self.namespace(item.ns))
        item.record.ns = self.namespace(item.record.ns, past_folders.project_of(item.folder or ""))
        if item.has_own_id and not ID.fullmatch(item.record.id):
            raise InvalidInput("id must be up to 128 letters, digits and marks such as - and _.")
        writing.refuse_secret(item.record.id, "id")
        return item

    def namespace(self, named: str, found: Project | None = None) -> str:
        """The namespace for an item that names this one, or is from this project.

        What comes from another machine's folder goes to the caller's namespace.
        """
        if (named, found) not in self._namespaces:
            ns = self._into or named
            if not ns and found and past_folders.was_on_this_machine(found):
                ns = self.projects[found] = namespaces.of_project(self._store, found)
            ns = self._scope.to_write(ns)
            writing.refuse_secret(ns, "ns")
            self._namespaces[named, found] = ns
        return self._namespaces[named, found]

    def sanitized(self, tx: Transaction, imported: ImportedRecord) -> ImportedRecord:
        """Check and redact a record and its history, in place."""
        record, settings = self._checked(tx, imported.record), self._settings
        for number, old in enumerate(imported.history):
            old = replace(self._checked(tx, old), id=record.id, ns=self.namespace(old.ns))
            imported.history[number] = writing.sanitized(old, settings)[0]
            record.version = max(record.version, old.version + 1)
        imported.record = writing.sanitized(record, settings)[0]
        return imported

    def _checked(self, tx: Transaction, record: Record) -> Record:
        if record.role is not None and not (record.role in _ROLES and record.session_id):
            raise InvalidInput(f"A turn needs a session_id, and a role among {', '.join(_ROLES)}.")
        if not 1 <= record.version < HIGHEST_VERSION:
            raise InvalidInput("version must be a whole number of at least 1.")
        for name in (*PROVENANCE, "superseded_by"):
            if value := getattr(record, name):
                setattr(record, name, redaction.redact_known(validation.name(value, name)))
        record.author = authors.least(record.author, self._scope.author)
        if self._scope.author != "user":
            record.details = _with_stored_marks(tx, record)
        if authors.person_of(self._scope) != authors.OWNER:  # only the owner can write in another's name
            record.token_name = self._scope.token_name
        if self._scope.allowed is not None:
            for id in filter(None, (record.id, record.superseded_by)):
                taken_in = memories.namespace_of(tx, id)
                if taken_in is not None and not tx.sees(taken_in):
                    raise Forbidden(f"The id {id!r} cannot be used with this token.")
        return record

    def _checked_run(self, run: Run) -> Run:
        longest = 4 * self._settings.max_content_length
        state = validation.json_object(run.state, "state", longest)
        try:
            msgspec.convert(state, reviews.State)
        except msgspec.ValidationError as error:
            raise InvalidInput(f"This review's state is wrong: {error}") from None
        return replace(
            run,
            id=validation.name(run.id, "id"),
            ns=self.namespace(run.ns),
            session_id=writing.checked_session(run.session_id),
            outcome=validation.optional_name(run.outcome, "outcome"),
            state=masking.masked(state, self._settings),
        )


def _with_stored_marks(tx: Transaction, record: Record) -> dict[str, Any]:
    """Return a record's `details` with a lesson's marks as the store has them, and not as an agent claims."""
    given = validation.json_object(record.details, "details", sys.maxsize)
    stored = memories.by_id(tx, record.id) if given or record.type in RULE_TYPES else None
    kept = stored.details if stored and stored.content == record.content else {}
    marks = {key: kept[key] for key in listing.MARKS if key in kept}
    return listing.without_marks(given) | marks
