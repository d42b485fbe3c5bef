"""Take over a shared memory whose edits were not noted, as in an older store or on another machine."""

import msgspec
from msgspec.structs import replace

from trinitas.authors import TEAM
from trinitas.memory import shared_edits
from trinitas.records import Record
from trinitas.results import shapes
from trinitas.store.variants import Edit
from trinitas.sync.team.files import SHARED_FIELDS, Version, digest_of
from trinitas.sync.team.versions import Door

_TEXT = ("content", "details", "status")
_GROUPS = {"text": _TEXT} | {name: (name,) for name in SHARED_FIELDS if name not in (*_TEXT, "id")}


class _LastSync(msgspec.Struct):
    """The stamp that 0.2 gave a shared memory's source."""

    base: dict[str, str] = {}
    """A digest of each group of fields, as the files last gave it."""
    is_hidden: bool = False
    """It was archived because the checkout did not have it."""


def taken_over(
    door: Door, states: list[Record], stamp: str | None, versions: list[Version]
) -> tuple[Record, list[Edit]] | None:
    """Return a memory's row as it should be, and its unexported edits. None if only files can tell.

    `states` are the memory and its former versions, newest first.
    """
    try:
        last = msgspec.json.decode(stamp or "{}", type=_LastSync)
    except msgspec.DecodeError:  # that of 0.1
        last = _LastSync()
    if not (versions or last.base or len(states) == 1):
        return None
    row, filed = states[0], [door.fields_of(version.record) for version in versions]
    agreed = (
        one for one in states if _digests(door.shared(one)) == last.base or door.fields_of(one) in filed
    )
    before = next(agreed, None) or _before_own_edits(states, versions)
    # Hiding changed no time, unlike the user's own archiving.
    times_archived = {one.updated_at for one in states if one.archived}
    if last.is_hidden and any(one.updated_at in times_archived for one in states if not one.archived):
        row, before = replace(row, archived=False), replace(before, archived=False)
    edits = [Edit(before, row, [])] if before != row else []
    # Those releases wrote a checkout's files over the user's own memory.
    own = next((one for one in states if one.origin != TEAM), None)
    if own and row.origin == TEAM:
        own_edited = shared_edits.applied(own, before, row)
        row = replace(own_edited, ns=row.ns, origin=own.origin, pinned=row.pinned, archived=row.archived)
    return row, edits


def _before_own_edits(states: list[Record], versions: list[Version]) -> Record:
    """Return a memory's first state here, with the latest of its texts that the files have too.

    What only the files have may be from another machine, and must not count as taken back by this one.
    """
    filed = {version.record.content for version in versions}
    known = next((one for one in states if one.content in filed), states[-1])
    return replace(states[-1], content=known.content, details=known.details)


def _digests(shared: Record) -> dict[str, str]:
    values = msgspec.structs.asdict(shared)
    groups = {group: {name: values[name] for name in names} for group, names in _GROUPS.items()}
    return {group: digest_of(shapes.without_empty(some)) for group, some in groups.items()}
