"""The packages of a monorepo: which one a caller works in, and which one a memory is for."""

import os
from pathlib import Path, PurePosixPath

from trinitas import environment
from trinitas.git import project as projects
from trinitas.git.project import Project
from trinitas.memory.lessons import triggers
from trinitas.memory.lessons.listing import PART
from trinitas.memory.mirror_checks import Checker
from trinitas.memory.scope import Scope
from trinitas.records import RULE, Record
from trinitas.search import markers
from trinitas.store.database import Namespaces
from trinitas.store.filters import Filter

NOTES_SEARCHED = 200
"""The notes of a part are looked for among so many of the newest."""
MOST_ON_ARRIVAL = 3
WHOLE_PROJECT = "./"
"""As one of a memory's `refs`. Any other folder, with its "/", names the memory's part."""
_MANIFESTS = (
    *("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "build.gradle"),
    *("build.gradle.kts", "composer.json", "Gemfile", "mix.exs", "pubspec.yaml"),
)
_HOLDERS_OF_PACKAGES = ("apps", "packages", "services", "libs", "crates")


def of_caller(scope: Scope) -> str | None:
    """Return the package that the caller's session began in, or None if that is no package."""
    return of_session(scope.project) if scope.project else scope.told_part


def of_session(project: Project) -> str | None:
    """As `of_caller`, for a project on this machine."""
    folder = environment.get("CLAUDE_PROJECT_DIR") or os.curdir
    return _package_of(project.root, "file", str(environment.folder() / folder))


def for_new(record: Record, scope: Scope) -> str | None:
    """Return the part that a captured memory is for, or None for the whole project.

    A rule that is hidden does more harm than one that is told in vain. So a rule, or a preference with a
    moment of its own, has a part only if its `refs` name the folder.
    """
    if record.ns != scope.ns or WHOLE_PROJECT in record.refs:
        return None
    if named := named_in(record):
        return named
    if record.type in (RULE, "persona") or triggers.WHEN in record.details:
        return None
    here, root = of_caller(scope), scope.project.root if scope.project else None
    paths = markers.files_in_refs(record.refs)
    if root is None:
        return here if here and all(path.startswith(f"{here}/") for path in paths) else None
    packages = {
        here if here and _exists(root / here / one) else _package_of(root, one, str(root)) for one in paths
    }
    return (packages or {here}).pop() if len(packages) <= 1 else None


def named_in(record: Record) -> str | None:
    """Return the one folder of the project that a memory's `refs` name, if they do."""
    folders = {PurePosixPath(ref) for ref in record.refs if ref.endswith("/") and ":" not in ref}
    folder = folders.pop() if len(folders) == 1 else PurePosixPath()
    return str(folder) if folder.name and not folder.is_absolute() and ".." not in folder.parts else None


def holds_at(record: Record, path: str | None) -> bool:
    """Return whether a memory bears on a file or a package. Everything bears on None, the whole project."""
    part, place = f"{record.details.get(PART)}/", f"{path}/"
    return not (path and record.details.get(PART)) or place.startswith(part) or part.startswith(place)


def decisions_at(checker: Checker, within: Namespaces, path: str) -> list[Record]:
    """Return the latest decisions of the part that holds a file, which a briefing elsewhere has left out."""
    wanted = Filter(namespaces=within, types=("decision",))
    found = checker.newest_in_force(wanted, NOTES_SEARCHED) if "/" in path else []
    return [one for one in found if one.details.get(PART) and holds_at(one, path)][:MOST_ON_ARRIVAL]


def _package_of(root: Path, file: str, start: str) -> str | None:
    """Return the innermost package that holds a file, whose path may begin at the folder `start`."""
    for folder in PurePosixPath(projects.path_from(root.as_posix(), file, start) or "").parents[:-1]:
        if str(folder.parent) in _HOLDERS_OF_PACKAGES or any(
            _exists(root / folder / one) for one in _MANIFESTS
        ):
            return str(folder)
    return None


_exists = os.path.lexists  # it never raises
