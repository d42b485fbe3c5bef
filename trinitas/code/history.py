"""What has happened to files and symbols on the way to the commit that is checked out.

Each commit's diff is read once, and only as far back as a check needs. What was learned is kept in a file, so
that a hook seldom has to start git. That file holds names from the code, and nothing from memories.
"""

import contextlib
import itertools
from collections.abc import Callable
from pathlib import Path

import msgspec

from trinitas.code import diffs
from trinitas.code.anchors import Moment
from trinitas.code.changes import ADDED, DELETED, Change
from trinitas.code.working_tree import WorkingTree
from trinitas.files.private_files import atomic_write
from trinitas.git import runner

MOST_COMMITS = 3000
COMMITS_AT_ONCE = 40
SHORT_HASH = 7
COPY_DISTANCES = (2, 8, 50)
"""A deleted file's copy is looked for among the files that are new since so many commits before."""


class NeedsGit(Exception):
    """The answer is not known yet, and git may not be started now."""


class _Saved(msgspec.Struct):
    commits: list[tuple[str, int]] = []
    """The line of first parents that ends at HEAD, newest first, with their times."""
    read: set[str] = set()
    changes: dict[str, msgspec.Raw] = {}
    """For each name, its encoded list of changes. Few are ever decoded."""
    answers: dict[str, bool] = {}
    """To questions about this HEAD."""
    settled: dict[str, str] = {}
    """The questions whose "yes" holds from some commit on, with that commit."""
    copies: dict[str, str | None] = {}
    """By a commit and the file that it deleted, the earlier copy of that file."""
    lost: dict[str, msgspec.Raw] = {}
    """By two commits, the encoded answer of `History.lost_between`."""


class History:
    """One working tree's history, as far as it has been read."""

    def __init__(self, root: Path, file: Path) -> None:
        self.root = root
        self.working_tree: WorkingTree | None = None
        """It is set only while git may be run."""
        self._file = file
        self._saved = _Saved()
        with contextlib.suppress(OSError, msgspec.DecodeError):
            self._saved = msgspec.msgpack.decode(file.read_bytes(), type=_Saved)
        self._ages = self._ages_by_hash()
        self._read_back_to = 0

    @property
    def head(self) -> str | None:
        return self._saved.commits[0][0] if self._saved.commits else None

    def git(self, *arguments: str, stdin: str = "", may_miss: bool = False) -> str:
        """Run git in the working tree. Raise `NeedsGit` unless that is allowed now."""
        return runner.run(self._working_tree().root, *arguments, stdin=stdin, may_miss=may_miss)

    def move_to(self, head: str) -> None:
        """Follow the checkout to another commit."""
        if head == self.head:
            return
        lines = self.git("rev-list", "--first-parent", "--timestamp", f"-n{MOST_COMMITS}", head).splitlines()
        self._saved.commits = [(commit, int(time)) for time, commit in map(str.split, lines)]
        self._saved.answers = {}
        self._ages, self._read_back_to = self._ages_by_hash(), 0

    def has(self, commit: str | None) -> bool:
        """Return whether a commit is HEAD or one of its first parents."""
        return (commit or "")[:SHORT_HASH] in self._ages

    def age_of(self, commit: str) -> int:
        """Return how many commits have followed this one."""
        return self._ages[commit[:SHORT_HASH]]

    def age_at(self, moment: Moment) -> int:
        """Return how many commits have been made since a moment."""
        if moment.commit and self.has(moment.commit):
            return self.age_of(moment.commit)
        commits = self._saved.commits
        return next((age for age, (_, time) in enumerate(commits) if time <= moment.time), len(commits))

    def time_of(self, commit: str) -> int:
        return self._saved.commits[self.age_of(commit)][1]

    def changes(self, name: str, age: int) -> list[Change]:
        """Return what the last `age` commits did to a symbol or a `file_key`, oldest first."""
        self._read_diffs(age)
        since = [one for one in self._all_changes(name) if self._ages.get(one.commit, age) < age]
        return sorted(since, key=lambda change: -self.age_of(change.commit))

    def copy_of(self, deletion: Change, age: int) -> str | None:
        """Return the file that was copied from one before its deletion. It is known to be `age` old."""
        name, saved = f"{deletion.commit} {deletion.path}", self._saved
        if name not in saved.copies:
            deleted = self.age_of(deletion.commit)
            wanted = {age, *(deleted + distance for distance in COPY_DISTANCES)}
            ages = sorted({min(one, len(saved.commits) - 1) for one in wanted if one > deleted + 1})
            root, earlier = self._working_tree().root, [saved.commits[one][0] for one in ages]
            saved.copies[name] = diffs.earlier_copy(root, deletion.path, saved.commits[deleted][0], earlier)
        return saved.copies[name]

    def lost_between(self, commit: str, age: int) -> dict[str, list[Change]]:
        """Return by name what a commit off the line has, and the line has not had since it was `age` old."""
        saved = self._saved
        base = saved.commits[min(age, len(saved.commits) - 1)][0]
        if (pair := f"{commit} {base}") not in saved.lost:
            whole = self.git("rev-parse", f"{commit}^{{commit}}").strip()
            found: dict[str, list[Change]] = {}
            for name, change in diffs.changes_in(self.root, [(base, whole)]):
                if change.kind != ADDED and not self.changes(name, age):
                    found.setdefault(name, []).append(change)
            saved.lost[pair] = msgspec.Raw(msgspec.msgpack.encode(found))
        return msgspec.msgpack.decode(saved.lost[pair], type=dict[str, list[Change]])

    def lacks_file(self, named: str, since: Change) -> bool:
        """Return whether no tracked file has this name. `since` is the change that took one away."""
        return self.remembered(
            f"file {named} {since.commit}", lambda: not self._working_tree().has_file(named)
        )

    def lacks_symbol(self, name: str, since: Change) -> bool:
        """Return whether no code has this name any more."""

        def ask_git() -> bool:
            tree = self._working_tree()
            return not tree.has_symbol(name, filter(self._has_gone_somewhere, tree.expected_symbols))

        return self.remembered(f"symbol {name} {since.commit}", ask_git)

    def remembered(self, question: str, answer: Callable[[], bool], *, settles: bool = True) -> bool:
        """Return the answer to a question about this HEAD, working it out only once."""
        saved = self._saved
        if self.has(saved.settled.get(question)):
            return True
        if question not in saved.answers:
            saved.answers[question] = answer()
        if saved.answers[question] and settles:
            saved.settled[question] = str(self.head)
        return saved.answers[question]

    def save(self) -> None:
        with contextlib.suppress(OSError), atomic_write(self._file) as file:  # it can be worked out again
            file.write(msgspec.msgpack.encode(self._saved))

    def _working_tree(self) -> WorkingTree:
        if self.working_tree is None:
            raise NeedsGit
        return self.working_tree

    def _has_gone_somewhere(self, name: str) -> bool:
        return any(change.kind == DELETED or change.new_name for change in self._all_changes(name))

    def _ages_by_hash(self) -> dict[str, int]:
        return {commit[:SHORT_HASH]: age for age, (commit, _) in enumerate(self._saved.commits)}

    def _all_changes(self, name: str) -> list[Change]:
        encoded = self._saved.changes.get(name)
        return msgspec.msgpack.decode(encoded, type=list[Change]) if encoded else []

    def _read_diffs(self, age: int) -> None:
        """Read those of the last `age` commits that are still unread. The oldest has no parent to compare."""
        if age <= self._read_back_to:
            return
        hashes = [commit for commit, _ in self._saved.commits[: age + 1]]
        unread = [pair for pair in itertools.pairwise(hashes) if pair[0] not in self._saved.read]
        if unread and self.working_tree is None:
            raise NeedsGit
        for start in range(0, len(unread), COMMITS_AT_ONCE):
            self._add(unread[start : start + COMMITS_AT_ONCE])
        self._read_back_to = age

    def _add(self, commits: list[tuple[str, str]]) -> None:
        by_name: dict[str, list[Change]] = {}
        for name, change in diffs.changes_in(self.root, commits):
            change.commit = change.commit[:SHORT_HASH]
            by_name.setdefault(name, []).append(change)
        for name, changes in by_name.items():
            self._saved.changes[name] = msgspec.Raw(msgspec.msgpack.encode(self._all_changes(name) + changes))
        self._saved.read.update(commit for commit, _ in commits)
        self.save()  # a hook may have to leave before the rest is read
