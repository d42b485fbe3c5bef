"""Find the memories about one file: under its path and its former paths, and without its namesakes'."""

import contextlib
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from trinitas import environment
from trinitas.git import identity, project
from trinitas.memory import validation
from trinitas.memory.scope import Scope
from trinitas.records import COMMIT, EDIT, Record
from trinitas.search import markers
from trinitas.store import memories, namespaces
from trinitas.store.database import Namespaces, Transaction
from trinitas.store.filters import Filter

MOST_MEMORIES = 5000
MOST_RENAMES = 20


class FilePast:
    """The memories about a file. Its path may be absolute, start at the project's root, or lack folders."""

    def __init__(self, tx: Transaction, scope: Scope, file: str, within: Namespaces) -> None:
        given = validation.text(file, "file", validation.LONGEST_LABEL).strip().replace("\\", "/")
        self._tx, self._within, self._path = tx, within, given.removeprefix("./")
        if re.match(r"/|[A-Za-z]:/|~/", given):
            self._place(scope, f"{environment.home()}{given[1:]}" if given[0] == "~" else given)
        self._numbers = namespaces.numbers(tx, self._within)
        self._keys = self._keys_with(markers.of_file(self._path))
        self._is_whole = self._path != given or self._is_at_the_root(scope)
        self._renames = self._earlier_paths()

    def candidates(self, *, with_reads: bool = False) -> Filter:
        """Return a filter for all with the file's names. A marker has no folders, so ask `has` of each."""
        terms = [markers.of_file(path) for _, path, _ in self._renames]
        terms += map(markers.of_read, self._paths()) if with_reads else []
        keys = {*self._keys, *(key for term in terms for key in self._keys_with(term))}
        return Filter(namespaces=self._within, keys=sorted(keys))

    def note_candidates(self) -> Filter:
        """As `candidates`, for notes and decisions alone."""
        find, terms = self._tx.keywords.curated_with, set(map(markers.of_file, self._paths()))
        keys = {key for term in terms for key in find([term], self._numbers, MOST_MEMORIES)}
        return Filter(namespaces=self._within, keys=sorted(keys))

    def has(self, record: Record) -> bool:
        """Return whether a memory is about the file. Another file may have taken a former path since."""
        return markers.names_file(record, self._path, is_whole=self._is_whole) or any(
            record.ns == ns and record.created_at <= until and markers.names_file(record, path, is_whole=True)
            for ns, path, until in self._renames
        )

    def _paths(self) -> list[str]:
        return [self._path, *(path for _, path, _ in self._renames)]

    def _keys_with(self, term: str) -> list[int]:
        return self._tx.keywords.keys_with([term], self._numbers, MOST_MEMORIES)

    def _roots(self, scope: Scope, names: Namespaces) -> Iterator[tuple[str, Path]]:
        """Yield the top folders on this machine of the projects of some namespaces."""
        for ns in names or ():
            if scope.project and ns == scope.ns:
                yield from ((ns, root) for root in (scope.project.root, scope.project.main_root))
            yield from ((ns, root) for root in identity.roots_of(ns))

    def _place(self, scope: Scope, absolute: str) -> None:
        """Take the path from the innermost project that holds it. With all in sight, keep to that one."""
        roots = list(self._roots(scope, self._within or namespaces.every(self._tx)))
        roots += [(scope.ns, scope.project.root)] if scope.project and self._within else []
        for ns, root in sorted(roots, key=lambda one: -len(one[1].parts)):
            if path := project.path_from(str(root), absolute, str(root)):
                self._path, self._within = path, self._within or (ns,)
                return

    def _is_at_the_root(self, scope: Scope) -> bool:
        """Return whether a file has, or had, just this path. If none has, the path lacks its folders."""
        on_disk = (root / self._path for _, root in self._roots(scope, self._within))
        work = Filter.in_any_state(self._within, keys=self._keys, types=(COMMIT, EDIT))
        return any(map(os.path.isfile, on_disk)) or memories.any_with_ref(self._tx, work, self._path)

    def _earlier_paths(self) -> list[tuple[str, str, datetime]]:
        """Return the namespace, the former path and the time of each rename that led to the file."""
        found: list[tuple[str, str, datetime]] = []
        wanted, path, is_whole = Filter.in_any_state(self._within), self._path, self._is_whole
        while len(found) < MOST_RENAMES:
            commits = replace(wanted, keys=self._keys_with(markers.of_rename(path)))
            with contextlib.closing(memories.stream_newest(self._tx, commits)) as records:
                renames = (
                    (commit.ns, old, commit.created_at)
                    for commit in records
                    for new, old in markers.renames_in(commit).items()
                    if new == path or (not is_whole and new.endswith(f"/{path}"))
                )
                rename = next((one for one in renames if one not in found), None)
            if rename is None:
                break
            found.append(rename)
            wanted, path, is_whole = Filter.in_any_state(rename[:1], until=rename[2]), rename[1], True
        return found
