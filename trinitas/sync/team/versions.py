"""Turn a shared memory's files, and the user's edits of it, into changes that can be merged."""

import itertools
from collections.abc import Iterable, Iterator
from datetime import datetime

import msgspec
from msgspec.structs import replace

from trinitas.authors import TEAM
from trinitas.errors import Forbidden, InvalidInput
from trinitas.memory import conflicts, validation, writing
from trinitas.memory.layers import LAYERS
from trinitas.memory.lessons import listing
from trinitas.memory.lookup import ELSEWHERE
from trinitas.records import ANSWER, COMMAND, COMMIT, COMPACTION, EDIT, FIX, QUOTATION, READ, SESSION, Record
from trinitas.settings import Settings
from trinitas.store import memories, minds
from trinitas.store.database import Transaction
from trinitas.store.variants import Edit
from trinitas.sync import fields
from trinitas.sync.changes import Change
from trinitas.sync.fields import Fields
from trinitas.sync.team.files import SAFE_ID, SHARED_FIELDS, TeamFolder, Version, without_writer

ROAD = "team"
UNNAMED, YOU = "a teammate", "you"
"""Who made a change: one whose file has no name, and one that is not exported yet."""
_SUCCESSOR = "superseded_by"
_ONLY_IN_SESSIONS = ("turn", SESSION, READ, EDIT, COMMAND, COMMIT, ANSWER, COMPACTION, QUOTATION)


class Door:
    """What may pass between one namespace and git, in either direction, during one transaction."""

    def __init__(self, tx: Transaction, ns: str, settings: Settings) -> None:
        self._tx, self._ns, self._settings = tx, ns, replace(settings, redact_secrets=True)

    def may_share(self, record: Record) -> bool:
        """Return whether a memory can be in the project's files."""
        is_ours = record.ns == self._ns and record.origin != minds.VAULT and record.type not in LAYERS
        has_a_shared_form = record.is_turn or not _is_of_a_session(record)
        return is_ours and has_a_shared_form and not record.is_planted and bool(SAFE_ID.fullmatch(record.id))

    def shared(self, record: Record) -> Record:
        """Return a record as it may be in git: masked, with no marks and no other namespace."""
        record = conflicts.with_rivals(replace(record, details=listing.without_marks(record.details)), [])
        if record.is_turn:  # another store cannot know who said it, so there it is only a text
            title = f"From a teammate's session ({record.role})"
            record = replace(
                record, type="conversation", title=title, role=None, speaker=None, session_id=None
            )
        successors_ns = record.superseded_by and memories.namespace_of(self._tx, record.superseded_by)
        if successors_ns and successors_ns != self._ns:
            record = replace(record, superseded_by=ELSEWHERE)
        return writing.sanitized(record, self._settings)[0]

    def fields_of(self, record: Record) -> Fields:
        """Return the fields that a team gets of a memory."""
        return fields.of(self.shared(record), SHARED_FIELDS)

    def admitted(self, given: Record) -> Record:
        """Return a record from the files as it may be stored, or raise."""
        record = replace(given, ns=self._ns, origin=TEAM, author="repository")
        validation.optional_name(record.branch, "branch")
        validation.optional_name(record.superseded_by, _SUCCESSOR)
        if record.is_turn or _is_of_a_session(record := self.shared(record)):
            raise Forbidden(
                "a team's file cannot supply a session's turns, activity or digest, or a quotation"
            )
        if record.type in LAYERS:
            raise Forbidden(f"a team's file cannot write a memory of the type {record.type}")
        return record

    def merged(self, id: str, merged: Fields) -> Record:
        """Return the record that some fields come to. Files that pass one by one may not pass together."""
        try:
            return self.admitted(fields.record(id, merged))
        except (ValueError, TypeError, msgspec.ValidationError) as error:
            raise InvalidInput(str(error)) from None

    def read(
        self, folder: TeamFolder, id: str, names: Iterable[str], failures: list[str]
    ) -> list[Version] | None:
        """Return a memory's versions, or None if it was forgotten. A refused file goes to `failures`."""
        found = []
        for name in sorted(names):
            try:
                if (version := folder.read(id, name)) is None:
                    return None
                found.append(version._replace(record=self.admitted(version.record)))
            except (InvalidInput, Forbidden) as error:
                failures.append(f"{name}: {error}")
        return sorted(found, key=_time_of)

    def unexported(self, edits: list[Edit], filed: list[Change], by: str) -> Change | None:
        """Return some edits as one change, without what the `filed` changes have done since."""
        sets: Fields = {}
        replaces: dict[str, set[str]] = {}
        edited_at: dict[str, datetime] = {}
        for edit in edits:
            before, after = self.fields_of(edit.before), self.fields_of(edit.after)
            settled = conflicts.unsettled(edit.before, ROAD) - conflicts.unsettled(edit.after, ROAD)
            missing = set(edit.seen) - {change.name for change in filed}
            changed = set(_differences(before, after))
            # A new text drops the rivals of every field, but its author has chosen only the text.
            for field in sorted(changed if fields.TEXT in changed else changed | settled):
                setting = [change for change in filed if field in change.sets]
                sets[field] = after.get(field)
                edited_at[field] = edit.after.updated_at
                replaced = replaces.setdefault(field, set())
                replaced.update(missing)
                for one in _replaced_by(edit, setting, field, before.get(field)):
                    replaced.update([one.name], one.replaces.get(field, ()))
                news = (one for one in setting if one.name not in replaced and one.name not in edit.seen)
                if same := next((one for one in news if one.sets[field] == sets[field]), None):
                    del sets[field]  # another of the user's machines has exported it, for example
                    replaced.update([same.name], same.replaces.get(field, ()))  # by any further edit
        named = {field: tuple(sorted(replaces[field])) for field in sets if replaces[field]}
        if not sets:
            return None
        # A later tag must not make an earlier text the winner of a conflict.
        return Change("", edited_at.get(fields.TEXT) or max(edited_at.values()), by, sets, named)


def _replaced_by(edit: Edit, setting: list[Change], field: str, former: object) -> Iterator[Change]:
    """Yield those changes of a field that an edit replaces: what its author saw, in a file or by its value.

    A value that another machine only disagrees with stays. So does a later return to the `former` value.
    """
    disputed = [rival for rival in conflicts.rivals(edit.after) if rival.road != ROAD]
    seen = set(map(without_writer, edit.seen))
    alike = {one.name for one in setting if one.sets[field] == former}
    for one in setting:
        if any(rival.is_same(field, one.sets[field]) for rival in disputed):
            continue
        is_a_return = not alike.isdisjoint(one.replaces.get(field, ()))
        is_later = bool(seen) or one.at > edit.before.updated_at  # only if no files are named must time tell
        if without_writer(one.name) in seen or (one.name in alike and not (is_a_return and is_later)):
            yield one


def changes_in(versions: list[Version]) -> list[Change]:
    """Return the change that each file makes. Its values are those of its record, which has been checked."""
    by_name = {one.name: one for one in versions}
    parents = {one.name: [by_name[name] for name in one.follows if name in by_name] for one in versions}
    # Format 1 named no files that it followed, and those that are named may be missing. The time must do.
    orphans = sorted((one for one in versions if not parents[one.name]), key=lambda one: bool(one.follows))
    parents |= {later.name: [earlier] for earlier, later in itertools.pairwise(orphans)}

    changes = []
    for version in versions:
        values, before = fields.of(version.record, SHARED_FIELDS), parents[version.name]
        replaces = {field: _with_twins(names, by_name) for field, names in version.replaces.items()}
        if not before or version.sets == ():
            changed = [*values, *(version.sets or ())]
        elif version.sets is not None:
            changed = list(version.sets)
        else:  # 0.1 and 0.2 wrote only whole records, and showed their user the latest
            changed = _differences(fields.of(max(before, key=_time_of).record, SHARED_FIELDS), values)
            # Only a file that says so takes a supersession back.
            changed = [one for one in changed if one != _SUCCESSOR or one in values]
            changed += [_SUCCESSOR] * version.reinstated
            replaces = dict.fromkeys(changed, _ancestors(version, parents))
        sets = {field: values.get(field) for field in changed}
        by = UNNAMED if version.by.casefold() in ("", YOU) else version.by
        changes.append(Change(version.name, version.record.updated_at, by, sets, replaces))
    return changes


def _with_twins(names: tuple[str, ...], present: Iterable[str]) -> tuple[str, ...]:
    """Return some files' names, with those of the files that make the same changes."""
    made = set(map(without_writer, names))
    return tuple(sorted({*names, *(name for name in present if without_writer(name) in made)}))


def _ancestors(version: Version, parents: dict[str, list[Version]]) -> tuple[str, ...]:
    found, unvisited = {version.name}, [version.name]
    while unvisited:
        new = {parent.name for parent in parents[unvisited.pop()]} - found
        found |= new
        unvisited += new
    return tuple(sorted(found - {version.name}))


def _differences(before: Fields, after: Fields) -> list[str]:
    return [field for field in before | after if before.get(field) != after.get(field)]


def _time_of(version: Version) -> datetime:
    return version.record.updated_at


def _is_of_a_session(record: Record) -> bool:
    """Return whether a memory tells what was said or done in a session. No file can vouch for that."""
    answers_failures = record.type == FIX and "errors" in record.details
    is_raw = record.is_turn or record.is_activity or record.speaker is not None
    return is_raw or answers_failures or record.type in _ONLY_IN_SESSIONS
