"""Decide which project a repository or a plain folder is, and keep that in the registry.

A project is named once, after its remote or else its path, and keeps the name.

| What is seen | Which project it is |
|---|---|
| Known marks, here or at a path that no longer has them | The same |
| A known plain folder, after `git init` | The same |
| Something new with a remote | That of the remote's other clones |
| Something new without one, or a copy | A new one, with a name that no other has had |
| A known clone with another remote | The same, unless it may have left a template: see `_change_remote` |

Where two may be the same and nothing shows it, they stay apart, and are noted as `related`.
"""

import contextlib
import copy
import math
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from trinitas.git import marks, names, registry, remotes, runner
from trinitas.git.registry import Entry

NOTED_EVERY_SECONDS = 3600


class _Sighting(NamedTuple):
    """A repository or a plain folder, as it is now."""

    path: Path
    root: Path
    marks: list[str]
    remote: str | None = None

    @property
    def is_git(self) -> bool:
        return self.path != self.root


def of_repository(repository: Path, root: Path) -> Entry:
    """Return the entry of the repository with this git folder. `root` is one of its working trees."""
    return _entry(_Sighting(repository, root, marks.of_repository(repository), _remote_name(repository)))


def of_folder(folder: Path) -> Entry:
    """Return the entry of a plain folder."""
    return _entry(_Sighting(folder, folder, marks.of_folder(folder)))


def holder_of(root: Path, at: float | None = None) -> Entry | None:
    """Return the entry that had a working tree at this path at a time, or else last."""
    return next((holder for _, holder in holders_of([root], at)), None)


def holders_of(folders: Iterable[Path], at: float | None = None) -> Iterator[tuple[Path, Entry]]:
    """Yield those of some folders that have a `holder_of`, each with that."""
    entries = registry.read()
    for folder in folders:
        path = registry.as_text(folder)
        holders = [one for one in entries if path in one.roots and (at is None or one.roots[path] <= at)]
        if holders:
            yield folder, max(reversed(holders), key=lambda one: one.roots[path])


def roots_of(name: str) -> set[Path]:
    """Return the top folders that a project has had."""
    return {Path(root) for one in registry.read() if name in (one.name, one.given_name) for root in one.roots}


def entries_below(folder: Path) -> list[Entry]:
    """Return the entries of the projects that were last seen inside a folder, oldest first."""
    start = registry.as_text(folder) + os.sep
    return [one for one in registry.read() if one.path.startswith(start)]


def is_present(entry: Entry) -> bool:
    """Return whether an entry's repository or folder is still where it was last seen."""
    marks_of = marks.of_repository if entry.is_git else marks.of_folder
    return not set(entry.marks).isdisjoint(marks_of(Path(entry.path)))


def existing_commits(entry: Entry, commits: list[str]) -> set[str] | None:
    """Return those of some commits that an entry's repository has, or None if git cannot say."""
    if not entry.is_git:
        return set()
    repository, asked = Path(entry.path), "".join(f"{commit}\n" for commit in commits)
    command = (f"--git-dir={repository}", "cat-file", "--batch-check=%(objecttype)")
    try:
        answers = runner.run(repository, *command, stdin=asked, timeout=runner.QUICK_SECONDS).splitlines()
    except runner.GitFailed:
        return None
    return {commit for commit, answer in zip(commits, answers, strict=False) if answer == "commit"}


def give_name(entry: Entry, name: str | None) -> None:
    """Let a project use the namespace that the user names, or with None its own again."""
    with registry.changing(must_save=True) as entries:
        same = _same_in(entries, entry)
        same.given_name = name


def note_used(folder: Path) -> None:
    """Note that a plain folder has a session or a note, which makes it a project to the folders around it."""
    entry = holder_of(folder)
    if entry and not entry.is_used:
        with registry.changing() as entries:
            _same_in(entries, entry).is_used = True


def note_checked(entry: Entry, *, stranger_since: float | None, related: Sequence[str]) -> Entry:
    """Note that an entry was compared with a store.

    If it is a stranger to what the store has under its path, that gets its own entry and keeps the name.
    """
    with registry.changing() as entries:
        same = _same_in(entries, entry)
        if stranger_since is not None and not same.is_checked:
            name = names.of_path(Path(same.path))
            entries.insert(0, Entry(same.path, name, same.is_git, roots=dict.fromkeys(same.roots, 0)))
            same.roots = dict.fromkeys(same.roots, max(stranger_since, marks.made_at(same.marks)))
            new_name = names.unused(name, names_in(entries))
            for one in entries[1:]:  # itself, and its clones
                if one.name == name:
                    one.name, one.remote = new_name, new_name if one.remote == name else one.remote
        for name in related:
            _relate(same, name)
        same.is_checked = True
    return same


def note_predecessor(entry: Entry, root: Path, until: float) -> None:
    """Note that a project which was never seen had an entry's working tree until a time."""
    path = registry.as_text(root)
    with registry.changing() as entries:
        _same_in(entries, entry).roots[path] = math.nextafter(until, math.inf)
        name = names.unused(names.of_path(root), names_in(entries))
        entries.insert(0, Entry(entry.path, name, entry.is_git, roots={path: 0}, is_checked=True))


def _same_in(entries: list[Entry], entry: Entry) -> Entry:
    """Return an entry as the list has it. One that could not be saved is added."""
    for one in entries:
        if (one.path, one.marks) == (entry.path, entry.marks):
            return one
    entries.append(copy.deepcopy(entry))
    return entries[-1]


def _remote_name(repository: Path) -> str | None:
    if address := remotes.resolved(repository).address:
        return names.of_address(address)
    first, name = names.origin(repository, remotes.resolved)
    if any(remotes.resolved(first)):
        return name
    if first == repository:
        return None
    if first.name == ".git" and first.is_dir():  # a clone of a working tree, which may have moved there
        original = of_repository(first, first.parent)
        return shared_name(original)
    return name


def shared_name(entry: Entry) -> str:
    """Return the name that other clones give a project: its remote's, or its last remote's, or its own."""
    return entry.remote or next(reversed(entry.former_names), entry.name)


def _entry(seen: _Sighting) -> Entry:
    if not seen.marks:  # such as a worktree whose repository is gone
        return holder_of(seen.root) or Entry(str(seen.path), names.of_path(seen.path), seen.is_git)
    known = _at_its_path(registry.read(), seen)
    is_unchanged = known and (known.marks, known.remote) == (seen.marks, seen.remote)
    if (
        known
        and is_unchanged
        and holder_of(seen.root) is known
        and time.time() < known.seen_at + NOTED_EVERY_SECONDS
    ):
        return known
    with registry.changing() as entries:
        entry = (
            _at_its_path(entries, seen)
            or _moved(entries, seen)
            or _cloned_again(entries, seen)
            or _added(entries, seen)
        )
        if entry.remote != seen.remote:
            _change_remote(entries, entry, seen)
        _take_root(entries, entry, seen)
        entry.seen_at = time.time()
        entry.path, entry.marks, entry.is_git = registry.as_text(seen.path), seen.marks, seen.is_git
        entry.first_log_line = marks.first_log_line(seen.path) if seen.is_git else None
    return entry


def _at_its_path(entries: Sequence[Entry], seen: _Sighting) -> Entry | None:
    path = registry.as_text(seen.path)
    return next((one for one in entries if one.path == path and _marks_in_common(one, seen)), None)


def _marks_in_common(entry: Entry, seen: _Sighting) -> int:
    return len(set(entry.marks).intersection(seen.marks))


def _moved(entries: list[Entry], seen: _Sighting) -> Entry | None:
    """Return the entry of something that was last seen at another path, or as a plain folder."""
    for entry in _alike(entries, seen):
        is_at_another_path = entry.path != registry.as_text(seen.path)
        if is_at_another_path and (not is_present(entry) or _is_same_folder(entry, seen)):
            return entry
    if seen.is_git and not marks.was_cloned(seen.path):
        folder = marks.of_folder(seen.root)
        return next((one for one in entries if not one.is_git and one.marks == folder), None)
    return None


def _cloned_again(entries: list[Entry], seen: _Sighting) -> Entry | None:
    """Return the entry of an earlier clone of the same remote at the same path."""
    wanted = (registry.as_text(seen.path), seen.remote)
    return next((one for one in entries if seen.remote and (one.path, one.remote) == wanted), None)


def _alike(entries: list[Entry], seen: _Sighting) -> list[Entry]:
    """Return the entries that something may be a copy of, the likeliest first."""
    line = marks.first_log_line(seen.path) if seen.is_git else None
    alike = [
        one
        for one in reversed(entries)
        if _marks_in_common(one, seen) or (line and (one.first_log_line, one.remote) == (line, seen.remote))
    ]
    return sorted(alike, key=lambda one: -_marks_in_common(one, seen))


def _is_same_folder(entry: Entry, seen: _Sighting) -> bool:
    """Return whether two paths lead to one folder, as with a second mount or another case of letters."""
    with contextlib.suppress(OSError):
        return seen.path.samefile(entry.path)
    return False


def _added(entries: list[Entry], seen: _Sighting) -> Entry:
    """Add the entry for something new."""
    entry = Entry(registry.as_text(seen.path), "", remote=seen.remote)
    _name_afresh(entries, entry, seen)
    for original in _alike(entries, seen):
        _relate(entry, original.name)
    # A plain folder leaves nothing to compare, and the user may have restored it or deleted its `.git`.
    before = holder_of(seen.root)
    if before and not (seen.is_git and before.is_git):
        _relate(entry, before.name)
    entries.append(entry)
    return entry


def _name_afresh(entries: list[Entry], entry: Entry, seen: _Sighting) -> None:
    """Give an entry the name of its remote's other clones, or else a new one."""
    others = [one for one in entries if one is not entry]
    wanted = seen.remote or names.of_path(seen.path)
    # These were clones of the remote, and took their memories to another. It may have been a template.
    left = {one.name for one in others if wanted in one.former_names and one.remote != wanted}
    clones = [one for one in others if seen.remote and seen.remote == (one.remote or one.name)]
    clones = [one for one in clones if one.name not in left or (one.remote and is_present(one))]
    clones.sort(key=lambda one: one.name != wanted)
    entry.name = clones[0].name if clones else names.unused(wanted, names_in(others))
    entry.salt = None if seen.remote else os.urandom(8).hex()
    for name in sorted(left) if seen.remote else ():
        _relate(entry, name)


def _change_remote(entries: list[Entry], entry: Entry, seen: _Sighting) -> None:
    """Follow a clone to its new remote, or to none.

    A renamed remote looks just like a new project that was begun from a template. That does no harm while
    no other clone shares the memories. If one does, this clone keeps them only if it is the oldest, and
    `_looks_renamed`, or if another clone has already taken them to the same remote.
    """
    old_name, old_remote = entry.name, shared_name(entry)
    sharing = [one for one in entries if one is entry or (one.name == old_name and is_present(one))]
    follows_another = any(one.remote == seen.remote for one in entries if one.name == old_name and one.remote)
    looks_renamed = entry.remote is None or _looks_renamed(entry, seen)
    if len(sharing) == 1 or follows_another or (sharing[0] is entry and looks_renamed):
        entry.former_names = [*(name for name in entry.former_names if name != old_remote), old_remote]
        if not (looks_renamed or follows_another or entry.salt):
            entry.salt = os.urandom(8).hex()
    else:
        _name_afresh(entries, entry, seen)
        entry.former_names = []
        _relate(entry, old_name)
    entry.remote = seen.remote
    # Two that left one remote for different ones were begun from a template.
    left = {one.name for one in entries if old_remote in one.former_names and one.remote != seen.remote}
    entry.related = [name for name in entry.related if name == old_name or name not in left]
    for clone in entries:
        if seen.remote and clone.remote == seen.remote:
            _relate(entry, clone.name)
            _relate(clone, entry.name)


def _looks_renamed(entry: Entry, seen: _Sighting) -> bool:
    """Return whether a new remote keeps the old one's last name, or its owner while the folder does.

    The latter is also true of a plain clone of the owner's template. So it counts only in a repository that
    the old remote was made from, or that has pushed to it.
    """
    old_remote = shared_name(entry)
    label = names.label_in(old_remote)
    if label == names.label_in(seen.remote or ""):
        return True
    address = remotes.resolved(seen.path).address
    has_same_owner = not address or names.of_address(f"{address.rpartition('/')[0]}/{label}") == old_remote
    if not (has_same_owner and label in (seen.root.name.lower(), seen.path.parent.name.lower())):
        return False
    return marks.was_started_here(seen.path) or marks.had_pushed_by(seen.path, entry.seen_at)


def _take_root(entries: list[Entry], entry: Entry, seen: _Sighting) -> None:
    """Note that an entry has a working tree at a path, and since when if another had it before."""
    root = registry.as_text(seen.root)
    others = [one for one in entries if one is not entry and root in one.roots]
    last = max(others, key=lambda one: one.roots[root], default=None)
    if last is None:
        entry.roots.setdefault(root, 0)
    elif entry.roots.get(root, -1) <= last.roots[root]:
        made_at = marks.made_at(seen.marks)
        is_made_here = not entry.roots and made_at > last.seen_at - marks.CLOCK_TICK_SECONDS
        arrival = made_at if is_made_here else marks.arrived_by(seen.root)
        entry.roots[root] = max(arrival, math.nextafter(last.roots[root], math.inf))


def _relate(entry: Entry, name: str | None) -> None:
    if name and name != entry.name and name not in entry.related:
        entry.related.append(name)


def names_in(entries: Sequence[Entry]) -> set[str]:
    """Return the names that some entries have, or had."""
    return {name for one in entries for name in (one.name, *one.former_names)}
