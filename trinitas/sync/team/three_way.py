"""Bring one stored memory into line with a checkout's files, without losing what was changed here.

It is a three-way merge, as in git. The base is what the files said at the last sync, which `LastSync` keeps
as digests. A field that only one side has changed since takes that side's value. Whatever is replaced goes
to the memory's history.
"""

from datetime import datetime
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from trinitas import times
from trinitas.memory import writing
from trinitas.records import Record
from trinitas.settings import Settings
from trinitas.store import history, links
from trinitas.store.database import Transaction
from trinitas.sync.team import versions as team_versions
from trinitas.sync.team.checkout import Checkout
from trinitas.sync.team.files import SHARED_FIELDS, Version, digest_of_fields, state_of

_TEXT = ("content", "details", "status")  # one would contradict the others if they came from different edits
_GROUPS = {"text": _TEXT} | {name: (name,) for name in SHARED_FIELDS if name not in (*_TEXT, "id")}


class LastSync(msgspec.Struct, omit_defaults=True):
    """What the store knows of a shared memory's files. It is kept as the stamp of the memory's source."""

    listing: str | None = None
    """A digest of the files' names and times. While it stays the same, they need not be read."""
    files: list[str] = []
    written: list[str] = []
    """Those of `files` that this store wrote."""
    base: dict[str, str] = {}
    """A digest of each group of fields, as the files gave it."""
    tree: str | None = None
    place: str | None = None
    """The checkout's working tree, and its tree and branch."""
    is_from_main: bool = False
    """A main branch had all these files."""
    is_hidden: bool = False
    """The memory is archived because the checkout does not have it."""
    withdrawn_on: str | None = None
    """For a forgotten memory, a digest of the side branch on which its files were last cleared."""

    @classmethod
    def parse(cls, stamp: str | None) -> Self:
        """Read a stamp. One that format 1 wrote, or that came with an export, tells nothing."""
        try:
            return msgspec.json.decode(stamp or "", type=cls)
        except msgspec.DecodeError:
            return cls()

    def stamp(self) -> str:
        return msgspec.json.encode(self).decode()

    def is_ahead_of(self, checkout: Checkout, names: set[str]) -> bool:
        """Whether a checkout is merely older than what the store has had from a main branch."""
        is_same_main = checkout.is_main and checkout.tree == self.tree
        return self.is_from_main and not is_same_main and names < set(self.files)

    def was_discarded_in(self, checkout: Checkout, names: set[str]) -> bool:
        """Whether files that this store wrote are missing from their own branch, as after `git clean`."""
        missing = set(self.files) - names
        is_same_place = checkout.place is not None and checkout.place == self.place
        return is_same_place and bool(missing) and missing <= set(self.written)

    def moved_to(self, checkout: Checkout, names: set[str], base: dict[str, str]) -> "LastSync":
        """The state after a sync with these files."""
        return LastSync(
            files=sorted(names),
            written=[name for name in self.written if name in names],
            base=base,
            tree=checkout.tree,
            place=checkout.place,
            is_from_main=checkout.is_main or (self.is_from_main and names == set(self.files)),
        )


def digests(shared: Record) -> dict[str, str]:
    """Return a digest of each group of a record's shared fields."""
    return {group: digest_of_fields(shared, names)[:8] for group, names in _GROUPS.items()}


def adopt(tx: Transaction, versions: list[Version], settings: Settings) -> Record:
    """Store a memory that is new here, with its earlier versions as its history."""
    *earlier, latest = (version.record for version in versions)
    record = replace(latest, version=len(versions), updated_at=min(latest.updated_at, times.now()))
    new = writing.insert(tx, writing.prepare(record, settings))
    _add_to_history(tx, earlier, new.key, 1)
    return new


def merge(tx: Transaction, mine: Record, versions: list[Version], last: LastSync, settings: Settings) -> bool:
    """Apply what the files have changed since the last sync, and return whether the memory changed."""
    latest = versions[-1]
    shared = team_versions.as_shared(tx, mine, settings)
    ours, theirs = digests(shared), digests(latest.record)
    former = history.versions(tx, mine.key, mine.version)
    base = last.base or _guess_base([shared, *former], versions)

    # An edit that was made on top of a version which this checkout lacks belongs with that version.
    has_lost_files = not set(last.files) <= {version.name for version in versions}
    theirs_wins = has_lost_files or latest.edited_by > last_edited(mine, former)
    changes: dict[str, Any] = {}
    for group, names in _GROUPS.items():
        is_changed_there = theirs[group] not in (ours[group], base.get(group))
        is_changed_here = ours[group] != base.get(group)
        if is_changed_there and (theirs_wins or not is_changed_here):
            changes |= {name: getattr(latest.record, name) for name in names}

    new = replace(mine, **changes)
    if changes:
        new.updated_at = min(max(latest.record.updated_at, mine.updated_at), times.now())
        new.origin = team_versions.ORIGIN
        new = writing.signed(mine, new, latest.record)
        if new.type != mine.type:  # or a file could make a rule of the user's words
            new.author = latest.record.author
    known = {state_of(shared), state_of(new), *map(state_of, former)}
    replaced = [mine] if changes else []
    replaced += [version.record for version in versions if version.state not in known]
    if replaced:
        _overwrite(tx, mine, new, replaced, settings)
    return bool(changes)


def hide(tx: Transaction, mine: Record, last: LastSync, settings: Settings) -> LastSync:
    """Archive a memory that this checkout does not have. It comes back when its files do."""
    if last.is_hidden or mine.archived:
        return replace(last, is_hidden=True, is_from_main=False)
    new = replace(mine, archived=True)
    _overwrite(tx, mine, new, [mine], settings)
    base = last.base or digests(team_versions.as_shared(tx, mine, settings))
    base = base | {"archived": digests(new)["archived"]}
    return replace(last, is_hidden=True, is_from_main=False, base=base)


def last_edited(record: Record, former: list[Record]) -> datetime:
    """Return when the shared fields last changed, which they do not with a pin. `former` is newest first."""
    edited_at, state = record.updated_at, state_of(record)
    for old in former:
        if state_of(old) != state:
            break
        edited_at = old.updated_at
    return edited_at


def _guess_base(newest_first: list[Record], versions: list[Version]) -> dict[str, str]:
    """Return the base of a memory that has no `LastSync`: its newest state that the files have too."""
    states = {version.state for version in versions}
    return next((digests(record) for record in newest_first if state_of(record) in states), {})


def _overwrite(tx: Transaction, old: Record, new: Record, replaced: list[Record], settings: Settings) -> None:
    _add_to_history(tx, replaced, old.key, old.version)
    draft = writing.prepare(replace(new, version=old.version + len(replaced)), settings)
    writing.retire_distilled(tx, old, writing.overwrite(tx, old, draft), settings)
    if new.superseded_by != old.superseded_by:
        links.remove_to(tx, old.key, links.SUPERSEDES)


def _add_to_history(tx: Transaction, records: list[Record], key: int, first_version: int) -> None:
    for version, old in enumerate(records, first_version):
        history.add(tx, replace(old, key=key, version=version))
