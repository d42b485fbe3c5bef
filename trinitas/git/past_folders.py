"""Find the project that a session worked in, though its folder may be gone, or hold another project by now.

A folder that is gone is a project's if the registry or git still lists it, if the transcript names the
project's remote, or if it lay where tools put that project's worktrees. Any other is a project of its own.
The empty folder that is left of a worktree counts as gone.
"""

import itertools
import os
import re
from pathlib import Path

from msgspec.structs import replace

from trinitas.git import (
    folders,
    git_files,
    identity,
    marks,
    names,
    project,
    registry,
    remote_addresses,
    remotes,
)
from trinitas.git.project import Project
from trinitas.git.registry import Entry

_INSIDE_OR_BESIDE = re.compile(r"(?:/\.[\w-]+/|/\.?|[._-])worktrees(?=/)")
"""What follows a repository's path in `shop/.claude/worktrees`, `shop/.worktrees` and `shop.worktrees`."""
_ELSEWHERE = re.compile(
    r".*?/(?:\.codex/worktrees/[^/]+/(?P<last>[^/]+)|(?:\.?worktrees|conductor/workspaces)/(?P<first>[^/]+)/[^/]+)"
)
"""Where Codex, Cursor and Conductor put them, under the name of the repository's folder."""
_LEFTOVERS = (".DS_Store", ".claude", ".idea", ".vscode", "Thumbs.db")
"""Programs that have a folder open put these back into it."""


def project_of(
    folder: str, *, branch: str | None = None, remote: str | None = None, time: float | None = None
) -> Project | None:
    """Return the project that was in a folder at a time, or else last. Its `main_root` may still exist.

    `branch` and `remote`, as `host/path`, are what the transcript says that the folder had.
    """
    path = folders.real_if_absolute(folder)
    if path is None:
        return None
    if former := former_project(path, branch=branch, remote=remote, time=time):
        return former
    present = project.around(str(path))
    has_a_past = present and (present.git_folder or os.path.isdir(path))  # noqa: PTH112
    return _at_time(present, _name_of(remote), time) if has_a_past else present


def former_project(
    path: Path, *, branch: str | None = None, remote: str | None = None, time: float | None = None
) -> Project | None:
    """Return the project that a folder belonged to, if it is gone and anything shows that."""
    gone = _gone_folders(path)
    if not gone:
        return None
    return _listed(gone, time) or _with_remote(path, _name_of(remote)) or _by_layout(gone, branch)


def root_of_repository(path: Path) -> Path | None:
    """Return the root of the working tree that holds a folder, or held it."""
    if former := former_project(path):
        return former.root if former.has_git else None
    found = folders.working_tree(path)
    return found[0] if found else None


def was_on_this_machine(found: Project) -> bool:
    """Return False for a project whose folder is gone without a trace, as is one from another machine."""
    if not found.is_past or any(found.name in (one.name, one.given_name) for one in registry.read()):
        return True
    return len(found.root.parts) > 3 and os.path.isdir(found.root.parent)  # noqa: PTH112


def present_form_of(found: Project) -> Project | None:
    """Return a project as it is now, in another of its working trees if this one is gone."""
    now = project.around(str(found.main_root)) if found.is_past else found
    return now if now and now.name == found.name and not now.is_past else None


def _gone_folders(path: Path) -> list[Path]:
    """Return a folder and those above it, as far as they are gone. The last may be there, but empty."""
    gone = []
    for one in itertools.chain([path], path.parents):
        try:
            with os.scandir(one) as entries:
                is_empty = all(entry.name in _LEFTOVERS for entry in entries)
        except PermissionError:
            break
        except (OSError, ValueError):
            gone.append(one)
        else:
            return [*gone, one] if is_empty else gone
    return gone


def _name_of(remote: str | None) -> str | None:
    return names.of_address(remote_addresses.usual_spelling(remote)) if remote else None


def _past(entry: Entry, root: Path) -> Project:
    return replace(Project.of_entry(entry, root), is_past=True)


def _at_time(present: Project | None, remote_name: str | None, time: float | None) -> Project | None:
    """Return the project that had a present one's path at a time."""
    if present is None or time is None:
        return present
    holder = identity.holder_of(present.root, time)
    if holder and holder.name_in_use != present.name:
        return _past(holder, present.root)
    entry = project.entry_of(present)
    if remote_name and time < marks.made_at(entry.marks) and not _has_had_remote(entry, remote_name):
        return _with_remote(present.root, remote_name)
    return present


def _listed(gone: list[Path], time: float | None) -> Project | None:
    """Return the project that the registry has seen in one of these folders, or whose git lists one."""
    is_left = os.path.lexists(gone[-1])
    for folder, holder in identity.holders_of(gone[:-1] if is_left else gone, time):
        if holder.is_git or folder == gone[0]:
            return _past(holder, folder)
    if is_left and marks.is_unused(gone[-1]):  # it was made again, for whatever comes next
        gone, is_left = gone[:-1], False
    for entry in _repositories() if gone else ():
        if is_left and registry.as_text(gone[-1]) in entry.roots and gone[-1] != entry.main_root:
            return _past(entry, gone[-1])
        for worktree in Path(entry.path).glob("worktrees/*"):
            root = Path(os.path.normpath(worktree / git_files.read(worktree, "gitdir"))).parent
            if root in gone:
                return _past(entry, root)
    return None


def _with_remote(root: Path, remote_name: str | None) -> Project | None:
    if remote_name is None:
        return None
    clones = [one for one in _repositories() if one.remote == remote_name]
    clones += [one for one in _repositories() if _has_had_remote(one, remote_name)]
    return (
        _past(clones[0], root)
        if clones
        else Project(remote_name, remote_name, root, root, has_git=True, is_past=True)
    )


def _has_had_remote(entry: Entry, remote_name: str) -> bool:
    """Return whether a repository has or had a remote. A transcript may spell it with an SSH alias."""
    if remote_name in (entry.name, entry.remote, *entry.former_names):
        return True
    return remote_name == names.origin(Path(entry.path), remotes.as_written)[1]


def _by_layout(gone: list[Path], branch: str | None) -> Project | None:
    """Return the project whose worktree a folder was, going by where it lay and what it was called."""
    path = gone[0].as_posix()
    for found in _INSIDE_OR_BESIDE.finditer(path):
        main, rest = path[: found.start()], path[found.end() + 1 :]
        # A worktree may be named after a branch that has a slash.
        name = branch if branch and f"{rest}/".startswith(f"{branch}/") else rest.partition("/")[0]
        root = Path(path[: found.end()], name)
        if main and root in gone and (entry := _repository_at(Path(main))):
            return _past(entry, root)
    for found in filter(None, (_ELSEWHERE.fullmatch(one.as_posix()) for one in gone)):
        label = found["last"] or found["first"]
        named = [one for one in _repositories() if one.main_root.name == label]
        if entry := _only_one(named) or _only_one([one for one in named if _has_branch(one, branch)]):
            return _past(entry, Path(found[0]))
    return _beside(gone[-1], branch) if branch else None


def _beside(root: Path, branch: str) -> Project | None:
    """Return the project beside a folder that is named after its branch, as `shop-tax` or `tax` are."""
    endings = {branch.replace("/", "-"), branch.rpartition("/")[2]}
    for ending in endings:
        if found := re.fullmatch(rf"(.+)[._-]{re.escape(ending)}", root.name):
            entry = _repository_at(root.with_name(found[1])) if found[1].strip(".") else None
            if entry:
                return _past(entry, root)
    beside = [one for one in _repositories() if one.main_root.parent == root.parent]
    entry = _only_one([one for one in beside if root.name in endings and _has_branch(one, branch)])
    return _past(entry, root) if entry else None


def _repository_at(root: Path) -> Entry | None:
    """Return the entry of the repository that is at a path, or that was there last."""
    found = project.around(str(root)) if git_files.git_folder_of(root) else None
    entry = project.entry_of(found) if found else identity.holder_of(root)
    return entry if entry and entry.is_git else None


def _repositories() -> list[Entry]:
    return [entry for entry in reversed(registry.read()) if entry.is_git]


def _has_branch(entry: Entry, branch: str | None) -> bool:
    return bool(branch and branch not in ("main", "master") and git_files.tip_of(Path(entry.path), branch))


def _only_one(entries: list[Entry]) -> Entry | None:
    """Return the first of some entries, if they are all one project."""
    return entries[0] if len({entry.name for entry in entries}) == 1 else None
