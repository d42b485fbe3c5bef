"""Find the project that a folder belongs to: a git repository, or else the folder itself."""

import contextlib
import os
import posixpath
import re
from pathlib import Path

import msgspec

from trinitas import environment
from trinitas.git import folders, git_files, identity, names, registry, remotes
from trinitas.git.registry import Entry


class Project(msgspec.Struct, frozen=True):
    """A working tree or a plain folder, and the project that it is."""

    name: str
    """On this machine. It lasts through a move and a new remote. `identity.py` says how."""
    shared_name: str
    """On a team's server. It is made from the remote's address, so it is the same on every machine."""
    root: Path
    """The top of this working tree or folder."""
    main_root: Path
    """The top of the repository's main working tree."""
    git_folder: Path | None = None
    """None for a folder without git, and for one that is gone."""
    former_names: tuple[str, ...] = ()
    """The shared names that it had with earlier remotes, oldest first."""
    is_named: bool = False
    """Whether the user gave it its name."""
    has_git: bool = False
    """Whether it is a repository, or was."""
    is_past: bool = False
    """Whether `root` is gone, or holds another project by now."""

    @classmethod
    def of_entry(cls, entry: Entry, root: Path, git_folder: Path | None = None) -> "Project":
        """Return the project that an entry of the registry stands for, in one of its working trees."""
        # A submodule's git folder is not in its working tree.
        main_root = root if git_folder == Path(entry.path) else entry.main_root
        return cls(
            name=entry.name_in_use,
            shared_name=entry.given_name or identity.shared_name(entry),
            root=root,
            main_root=main_root,
            git_folder=git_folder,
            former_names=() if entry.given_name else tuple(entry.former_names),
            is_named=bool(entry.given_name),
            has_git=entry.is_git,
            is_past=not entry.marks,
        )

    @property
    def unresolved_name(self) -> str | None:
        """The name that the bare text of its remote's URL gives, if that differs. Version 0.1 used it."""
        if self.git_folder is None or self.is_named:
            return None
        repository = git_files.common_folder(self.git_folder)
        name = names.origin(repository, remotes.as_written)[1]
        is_path_or_same = name in (names.of_path(repository), names.origin(repository, remotes.resolved)[1])
        return None if is_path_or_same else name

    @property
    def default_branch(self) -> str | None:
        """The default branch of the remote `origin`, if this clone knows it."""
        if self.git_folder is None:
            return None
        target = git_files.symbolic_ref(git_files.common_folder(self.git_folder), "refs/remotes/origin/HEAD")
        return target.removeprefix("refs/remotes/origin/") or None

    @property
    def branch(self) -> str | None:
        """The branch that is checked out now, or None if HEAD is detached or there is no git."""
        target = git_files.symbolic_ref(self.git_folder, "HEAD") if self.git_folder else ""
        return target.removeprefix("refs/heads/") if target.startswith("refs/heads/") else None


def callers_folder() -> str:
    """The folder that the caller's host has named as its project's, or else the working folder."""
    return environment.get("CLAUDE_PROJECT_DIR") or os.curdir


def current() -> Project | None:
    """The project that the caller works in, if any."""
    return around(callers_folder())


def around(folder: str) -> Project | None:
    """The project that contains a folder. Only a few have none, such as `/` and the home folder."""
    start = folders.real(folder)
    if start is None:
        return None
    if found := folders.working_tree(start):
        root, git_folder = found
        return Project.of_entry(_entry_at(root, git_folder), root, git_folder)
    top = folders.plain_top(start)
    return Project.of_entry(_entry_at(top, None), top) if top else None


def give_name(name: str | None) -> Project | None:
    """Name the caller's repository, or else the caller's very folder. None takes a name back."""
    found = current()
    if found and name and not found.has_git:
        folder = folders.real(callers_folder())
        identity.give_name(identity.of_folder(folder or found.root), name)
    elif found:
        identity.give_name(entry_of(found), name)
    return current()


def related_names(project: Project) -> list[str]:
    """Return the names of the projects that may be the same as this one."""
    entry = identity.holder_of(project.root)
    return entry.related if entry else []


def entry_of(project: Project) -> Entry:
    """Return what the registry has on a project."""
    return _entry_at(project.root, project.git_folder)


def is_anothers_name(name: str, project: Project) -> bool:
    """Return whether a project other than this one has a name, or had it, and is no clone of its remote."""
    others = (
        one for one in registry.read() if one.name != project.name and one.remote != project.shared_name
    )
    return any(name == one.name or name in one.former_names for one in others)


def _entry_at(root: Path, git_folder: Path | None) -> Entry:
    if git_folder is None:
        return identity.of_folder(root)
    return identity.of_repository(git_files.common_folder(git_folder), root)


def root_around(folder: str) -> Path | None:
    """The root of the git working tree that contains a folder, if any. It costs far less than `around`."""
    start = folders.real(folder)
    found = folders.working_tree(start) if start else None
    return found[0] if found else None


def path_from(root: str, path: str, folder: str) -> str | None:
    """Return a file's path from a project's root with "/" as separator, or None if it lies outside.

    A relative `path` starts at `folder`. The paths may be from another system.
    """
    if not path or any(character < " " for character in path):
        return None
    is_absolute = re.match(r"[/\\]|[A-Za-z]:", path)
    whole = path if is_absolute else f"{folder}/{path}"
    start = posixpath.normpath(root.replace("\\", "/")).rstrip("/") + "/"
    plain = posixpath.normpath(whole.replace("\\", "/"))
    if not plain.startswith(start):  # the root has had its links resolved
        with contextlib.suppress(OSError, ValueError):  # no file here can have this path
            plain = Path(os.path.realpath(environment.folder() / whole)).as_posix()
    return plain.removeprefix(start) if root and plain.startswith(start) else None
