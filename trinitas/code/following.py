"""Follow the files and symbols that a memory names, from when it was written to the checkout."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from trinitas.code import symbols
from trinitas.code.anchors import Anchor
from trinitas.code.changes import ADDED, DELETED, MOVED, Change, file_key, is_named_by
from trinitas.code.history import SHORT_HASH, History
from trinitas.code.working_tree import is_in_submodule

COMMITTED_WITHIN_SECONDS = 12 * 3600
"""What was added so soon after a memory was probably in the working tree already."""
_SUBJECT = re.compile(r"(.+?),? (?:was|is) ")


class Fate(NamedTuple):
    """What became of a file or a symbol, in words for the agent."""

    is_gone: bool
    text: str


def fates(history: History, anchor: Anchor) -> Iterator[Fate]:
    """Yield the fate of each name that existed when the memory was written, and is gone or has moved."""
    age = history.age_at(anchor.written)
    files = _from_the_root(history, anchor.files)
    confirmed_age = history.age_at(anchor.confirmed) if anchor.confirmed else age
    of_files = {path: trail for path in files if (trail := _trail_of_file(history, anchor, path, age))}
    later_paths = [move.new_path for trail in of_files.values() for move in trail if move.new_path]
    of_symbols = {
        name: trail
        for name in anchor.symbols
        if (trail := _trail_of_symbol(history, anchor, name, age, files, later_paths))
    }
    for name, trail in [*of_files.items(), *of_symbols.items()]:
        last, is_file = trail[-1], name in files
        end = next((one for one in trail if one.is_unlike or one.kind == DELETED), None)
        if not is_file and _went_with_its_file(trail, of_files.values()):
            continue
        if last.kind == DELETED and is_in_submodule(history.root, last.path):
            continue  # its folder has become another repository
        if end is None:
            if not (is_file and _was_split(trail, of_symbols.values())):
                yield Fate(False, _describe_move(name, trail, is_file=is_file))
        elif history.age_of(end.commit) < confirmed_age and not _was_confirmed_without(history, anchor, name):
            yield Fate(True, _describe_end(name, trail[: trail.index(end) + 1], is_file=is_file))


def lost_on_the_way(history: History, anchor: Anchor) -> Iterator[Fate]:
    """Yield the fate of the names that a memory's commit had, and that never reached the checkout's line.

    They went on their branch before it was merged, or on the branch onto which it was rebased.
    """
    commit, age = str(anchor.written.commit), history.age_at(anchor.written)
    lost = history.lost_between(commit, age)
    gone = [
        path
        for path in _from_the_root(history, anchor.files)
        for change in lost.get(file_key(path), ())
        if is_named_by(change.path, path) and not os.path.lexists(history.root / change.path)
        if history.lacks_file(path, change)
    ]
    gone += [name for name in anchor.symbols if name in lost and history.lacks_symbol(name, lost[name][0])]
    for name in gone:
        yield Fate(True, f"{name} was in commit {commit[:SHORT_HASH]}, and is not in this checkout")


def subjects(mark: str) -> list[list[str]]:
    """Return what each reason in a `stale` mark is about: a path or a symbol, and any later name of it."""
    return [found[1].split(", later ") for reason in mark.split("; ") if (found := _SUBJECT.match(reason))]


def _went_with_its_file(symbol: list[Change], files: Iterable[list[Change]]) -> bool:
    """Return whether a file's trail says all that there is to say of a symbol's."""
    if symbol[-1].kind == DELETED:
        return any(file[-1].kind == DELETED and file[-1].path == symbol[-1].path for file in files)
    is_renamed = any(change.new_name for change in symbol)
    return not is_renamed and any(file[-1].new_path == symbol[-1].new_path for file in files)


def _was_split(file: list[Change], of_symbols: Iterable[list[Change]]) -> bool:
    """Return whether a symbol of this file is now somewhere else than the most of it."""
    paths = {file[0].path, *(move.new_path for move in file)}
    new_homes = {symbol[-1].new_path for symbol in of_symbols if symbol[0].path in paths}
    return bool(new_homes - {None}) and file[-1].new_path not in new_homes


def missing_files(history: History, anchor: Anchor) -> list[str]:
    """Return the memory's files that were in the working tree when it was written, and are not now."""
    on_disk = _from_the_root(history, (anchor.confirmed or anchor.written).on_disk)
    return [path for path in on_disk if not os.path.lexists(history.root / path)]


def uncommitted_deletions(history: History, missing: list[str]) -> Iterator[Fate]:
    """Yield the fate of the missing files that HEAD still has. One that may have moved is left out."""
    statuses = history.git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all").split("\0")
    deleted = {line[3:] for line in statuses if "D" in line[:2]}
    new = [line[3:] for line in statuses if line[:1] in ("A", "?")]
    for path in missing:
        suffix = posixpath.splitext(path)[1]
        if path in deleted and not any(other.endswith(suffix) for other in new):
            yield Fate(True, f"{path} was deleted in the working tree")


def _from_the_root(history: History, paths: Iterable[str] | None) -> list[str]:
    return [path.removeprefix(f"{history.root.as_posix()}/") for path in paths or ()]


def _was_confirmed_without(history: History, anchor: Anchor, path: str) -> bool:
    """Return whether a file had already left the working tree when its memory was confirmed."""
    if anchor.confirmed is None or anchor.confirmed.on_disk is None:
        return False
    return path in _from_the_root(history, set(anchor.written.on_disk or ()) - set(anchor.confirmed.on_disk))


def _trail_of_file(history: History, anchor: Anchor, named: str, age: int) -> list[Change]:
    """Return the moves of a file, and its deletion if that came last. It is empty if the file is in place."""
    on_disk = anchor.written.on_disk
    was_on_disk = None if on_disk is None else named in _from_the_root(history, on_disk)
    # A name that was not found on disk may lack its folders.
    changes = [
        one
        for one in history.changes(file_key(named), age)
        if (one.path == named if was_on_disk else is_named_by(one.path, named))
    ]
    if not changes or not _existed(history, anchor, changes[0], was_on_disk):
        return []
    trail = _follow_file(history, changes, age)
    if not trail or (trail[0].kind == DELETED and os.path.lexists(history.root / trail[0].path)):
        return []  # it may only have been taken out of git
    return trail if was_on_disk or history.lacks_file(named, trail[0]) else []


def _follow_file(history: History, changes: list[Change], age: int = 0) -> list[Change]:
    """Return the last of a path's changes, unless that added it, and the like for each path it moved to."""
    trail: list[Change] = []
    while changes and changes[-1].kind != ADDED:
        last = changes[-1]
        if last.kind == DELETED and (copy := history.copy_of(last, age)):
            last = Change(last.commit, MOVED, last.path, copy)
        trail.append(last)
        changes = _changes_to_path(history, last.new_path, last) if last.new_path else []
    return trail


def _changes_to_path(history: History, path: str, after: Change) -> list[Change]:
    return [one for one in history.changes(file_key(path), history.age_of(after.commit)) if one.path == path]


def _trail_of_symbol(
    history: History, anchor: Anchor, name: str, age: int, files: list[str], later_paths: list[str]
) -> list[Change]:
    """Return a symbol's moves and renames, and its deletion if that came last.

    One that kept its name counts as moved only if the memory names its former file. `files` are those
    that the memory names, and `later_paths` is where they have moved since.
    """
    changes = history.changes(name, age)
    in_its_file = _changes_in(files, changes) or _changes_in(later_paths, changes)
    changes = in_its_file or changes  # other files may define the same name
    if not changes or changes[-1].kind == ADDED or not _existed(history, anchor, changes[0], None):
        return []
    trail = _follow_symbol(history, name, changes[-1])
    if any(one.kind == DELETED or one.new_name for one in trail):
        return trail
    if not (in_its_file and trail) or trail[-1].new_path == trail[0].path:
        return []
    return [] if symbols.is_defined_in(history.root / trail[0].path, name) else trail  # it may have had two


def _changes_in(files: list[str], changes: list[Change]) -> list[Change]:
    return [one for one in changes if any(is_named_by(one.path, path) for path in files)]


def _follow_symbol(history: History, name: str, first: Change) -> list[Change]:
    """Return what became of one definition. It stops before a name is lost that some code still has."""
    trail: list[Change] = []
    change: Change | None = first
    while change:
        if (change.kind == DELETED or change.new_name) and not history.lacks_symbol(name, change):
            break
        trail.append(change)
        if change.new_path is None:
            break
        name = change.new_name or name
        file_moves = _follow_file(history, _changes_to_path(history, change.new_path, change))
        paths = [change.new_path, *(move.new_path for move in file_moves if move.new_path)]
        later = history.changes(name, history.age_of(change.commit))
        change = next((one for one in later if one.kind != ADDED and one.path in paths), None)
        if change is None:
            trail += [move for move in file_moves if move.new_path]
    return trail


def _existed(history: History, anchor: Anchor, first: Change, was_on_disk: bool | None) -> bool:
    """Return whether a name existed when the memory was written, given the first change to it since.

    Work is committed after it is talked about, and a side branch's work arrives later still. So that change
    may only record what was already so.
    """
    if was_on_disk:
        return True
    written = anchor.written
    is_next_commit = history.age_of(first.commit) == history.age_at(written) - 1
    is_soon = history.time_of(first.commit) - written.time < COMMITTED_WITHIN_SECONDS
    came_by_merge = written.commit is not None and not history.has(written.commit)
    if first.kind == ADDED:
        may_have_been_there = came_by_merge or (was_on_disk is None and (is_next_commit or is_soon))
        return may_have_been_there and not anchor.tells_of_a_change
    return not (anchor.tells_of_a_change and (is_next_commit or came_by_merge))


def _describe_end(name: str, trail: list[Change], *, is_file: bool) -> str:
    """Say only what git shows. It cannot tell a symbol that was deleted from one that was written anew."""
    last = trail[-1]
    if is_file:
        return f"{trail[0].path} was deleted in {last.commit}"
    names = [name, *(change.new_name for change in trail if change.new_name)]
    subject = name if names[-1] == name else f"{name}, later {names[-1]},"
    text = f"{subject} is gone from {last.path} since {last.commit}"
    if last.is_unlike:
        return f"{text}, which added that name with other code to {last.new_path}"
    return f"{text}, which added {last.in_its_place} there" if last.in_its_place else text


def _describe_move(name: str, trail: list[Change], *, is_file: bool) -> str:
    first, last = trail[0], trail[-1]
    if is_file:
        return f"{first.path} is now {last.new_path}"
    new_names = [change.new_name for change in trail if change.new_name]
    if new_names:
        return f"{name} is now {new_names[-1]} in {last.new_path}"
    return f"{name} is now in {last.new_path}"
