"""Work out how a checkout shows one shared memory, from its row, its files and the user's edits."""

from msgspec.structs import replace

from trinitas import times
from trinitas.authors import TEAM
from trinitas.memory import conflicts
from trinitas.memory.lessons import listing
from trinitas.records import CONFLICTS, RULE_TYPES, SHARED_BY, Record
from trinitas.store.variants import Edit
from trinitas.sync import changes, fields
from trinitas.sync.machines import items
from trinitas.sync.team.files import SHARED_FIELDS, Version
from trinitas.sync.team.versions import ROAD, UNNAMED, YOU, Door

_WORDS = {"type", "title", "content", "metadata"}
"""What a memory's author answers for."""


def is_own_rule(row: Record) -> bool:
    """Return whether a memory is a rule in the words of the user or their agent. No file changes one."""
    return row.type in RULE_TYPES and row.author != "repository"


def disputed(door: Door, row: Record, filed: list[changes.Change], absent: changes.Change | None) -> Record:
    """Return the user's own rule as it is stored, with a rival wherever the files say something else.

    A file's name for its writer proves nothing, so the user's other machines must bring their edits by their
    own sync. `absent` is the user's edits that the files lack. What those replace is no rival.
    """
    every = [*filed, absent] if absent else filed
    ours, in_use = door.fields_of(row), changes.merge(every).fields
    rivals: list[conflicts.Rival] = []
    for change in changes.trimmed(every):
        for name, value in change.sets.items():
            rival = conflicts.Rival(name, value, change.by, min(change.at, times.now()))
            is_void = name in fields.NEVER_IN_CONFLICT or (value is None and name in in_use)
            is_known = rival.is_same(name, ours.get(name)) or any(one.is_same(name, value) for one in rivals)
            if not (is_void or is_known or change.by == YOU):
                rivals.append(rival)
    return _with_rivals(row, filed, rivals)


def merged(door: Door, row: Record, filed: list[changes.Change], own: changes.Change | None) -> Record:
    """Return a memory as some files and the user's own change have it. What they leave alone is the row's."""
    every = [*filed, own] if own else filed
    result = changes.merge(every)
    theirs, ours = door.merged(row.id, result.fields), door.merged(row.id, door.fields_of(row))
    differing = [name for name in SHARED_FIELDS if _value(theirs, name) != _value(ours, name)]
    shown = replace(row, **{name: getattr(theirs, name) for name in differing})
    if differing:
        shown.updated_at = min(max(change.at for change in every), times.now())
    if _WORDS & set(differing):  # nobody keeps their name on others' words
        shown.author, shown.origin = "repository", TEAM
    if {"type", "content", "details"} & set(differing):  # nor does a check stay on with other terms
        kept = (listing.SHARED, CONFLICTS)
        shown.details = theirs.details | {key: row.details[key] for key in kept if key in row.details}
    if shown.author == "repository":
        writers = [one.by for one in filed if one.sets.get(fields.TEXT) == result.fields.get(fields.TEXT)]
        shown.details = shown.details | {SHARED_BY: writers[0] if writers else UNNAMED}
    return _with_rivals(shown, filed, result.rivals)


def with_earlier_author(shown: Record, not_arrived: list[Edit]) -> Record:
    """Give the user's words their author back, on a branch that their later edit has never reached."""
    if shown.author != "repository":
        return shown
    for was in (edit.before for edit in not_arrived if edit.file):
        if was.author != "repository" and all(getattr(was, name) == getattr(shown, name) for name in _WORDS):
            details = {key: value for key, value in shown.details.items() if key != SHARED_BY}
            return replace(shown, author=was.author, origin=was.origin, details=details)
    return shown


def unseen(
    door: Door, row: Record, shown: Record, versions: list[Version], absent: changes.Change | None
) -> list[conflicts.Rival]:
    """Return as rivals the values of a row that a checkout knows nothing of, such as another branch's.

    `absent` is the user's edits that its files lack. Such an edit is news even if it returns to an old value.
    """
    if shown == row:
        return []
    in_sight = [*fields.of(shown).items(), *((one.field, one.value) for one in conflicts.rivals(shown))]
    in_files = [pair for one in versions for pair in fields.of(one.record).items()]
    in_files = [(name, value) for name, value in in_files if not (absent and name in absent.sets)]
    masked, found = door.fields_of(row), []
    for name, value in fields.of(row).items():
        if name not in masked or value is True or name in fields.NEVER_IN_CONFLICT:
            continue  # it is not shared, or has no other value to conflict with, like a tag
        rival = conflicts.Rival(name, value, YOU, row.updated_at, items.ROAD)
        as_filed = replace(rival, value=masked[name])
        if not any(rival.is_same(*one) for one in in_sight) and not any(
            as_filed.is_same(*one) for one in (*in_sight, *in_files)
        ):
            found.append(rival)
    return found


def _with_rivals(shown: Record, filed: list[changes.Change], rivals: list[conflicts.Rival]) -> Record:
    """Return a memory with the rivals that its files give it."""
    # What the user's machines disagree about is the team's conflict, or settled, once the files have it.
    others = [one for one in conflicts.rivals(shown) if not _is_filed(one, filed)]
    return conflicts.marked(conflicts.with_rivals(shown, others), ROAD, rivals)


def _is_filed(rival: conflicts.Rival, filed: list[changes.Change]) -> bool:
    """Return whether the files have a rival. A value such as a status recurs, so an old one may not be it."""
    name = rival.field
    since = [one for one in filed if name == fields.TEXT or one.at >= rival.at]
    return any(rival.is_same(name, one.sets.get(name)) for one in (*since, *changes.trimmed(filed)))


def _value(record: Record, name: str) -> object:
    return sorted(getattr(record, name)) if name in ("tags", "refs") else getattr(record, name)
