"""Check anchors against a working tree without ever holding up the caller for long.

What git does not answer in time is read in the background: by a thread, and once the process ends, by this
module run as a program. The next check finds the answers in the history's file.
"""

import atexit
import contextlib
import contextvars
import functools
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from trinitas.code import branches, following, worktrees
from trinitas.code.anchors import Anchor
from trinitas.code.history import History, NeedsGit
from trinitas.code.working_tree import WorkingTree
from trinitas.files.private_files import make_folder
from trinitas.files.text_files import path_digest
from trinitas.git import git_files, runner

TIMEOUT_SECONDS = 1.5
RETRY_SECONDS = 30
"""So long after git has failed, it is asked again."""
CLAIM_SECONDS = 300
"""So long after a process took over a checkout's checks, it counts as dead."""
MOST_REASONS = 2
LONGEST_MARK = 200
MOST_REMEMBERED = 5000
MAIN_BRANCHES = ("main", "master", "trunk")


class Marks(NamedTuple):
    """What a check found. `Marked` describes the fields."""

    stale: str | None = None
    moved: str | None = None
    unmerged: str | None = None
    unchecked: str | None = None
    merged: str | None = None


class Checkout(NamedTuple):
    """Where the caller's code is."""

    root: Path
    git_folder: Path
    branch: str | None
    default_branch: str | None


class _Question(NamedTuple):
    """An anchor, with all else that its marks depend on besides HEAD."""

    anchor: Anchor
    side_branch: str | None
    tip: str | None
    """Of its branch, unless that is checked out here."""
    missing: tuple[str, ...]
    may_be_in: tuple[worktrees.Worktree, ...]


class _Unfinished(NamedTuple):
    """The questions that git had not answered when their caller left."""

    root: str
    git_folder: str
    file: str
    head: str
    questions: list[_Question]


_unfinished: dict[Path, _Unfinished] = {}
"""By the file of each history that is still being read."""


def check(
    anchors: Sequence[Anchor], checkout: Checkout, home: str, timeout: float | None = None
) -> list[Marks]:
    """Return the marks for each anchor. One that git cannot check within `timeout` is marked as such."""
    checker = _checker_for(checkout.root, checkout.git_folder, home)
    return checker.check(anchors, checkout, timeout or TIMEOUT_SECONDS)


@atexit.register
def hand_over() -> None:
    """Leave the unfinished checks to a process of their own, which ends with them. Call it before an exit."""
    while _unfinished:
        file, work = _unfinished.popitem()
        import tempfile  # slow to import

        with contextlib.suppress(OSError), tempfile.TemporaryFile() as request:
            if _claim(file):
                request.write(msgspec.msgpack.encode(work))
                request.seek(0)
                # -P, or Python would import from the working folder.
                command = [sys.executable, "-P", "-m", __name__]
                quiet = subprocess.DEVNULL
                subprocess.Popen(command, stdin=request, stdout=quiet, stderr=quiet, start_new_session=True)


def _claim(file: Path) -> bool:
    """Take the right to read on for a history, and return False if another process has it."""
    claim = file.with_suffix(".reading")
    if claim.exists() and abs(time.time() - claim.stat().st_mtime) < CLAIM_SECONDS:
        return False
    make_folder(claim.parent)
    claim.touch()
    return True


def _take_over() -> None:
    """Finish the checks that `hand_over` has put on standard input."""
    work = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=_Unfinished)
    try:
        checker = _Checker(Path(work.root), Path(work.git_folder), Path(work.file))
        checker.answer_with_git(work.head, work.questions)
    finally:
        Path(work.file).with_suffix(".reading").unlink(missing_ok=True)


class _Checker:
    """Answers from what it knows, and leaves the rest to a thread that goes on after the caller has left."""

    def __init__(self, root: Path, git_folder: Path, file: Path) -> None:
        self._git_folder, self._file = git_folder, file
        self._history = History(root, file)
        self._lock = threading.Lock()
        self._is_overdue = False
        self._retry_at: float | None = None
        self._known: dict[tuple[str, _Question], Marks] = {}

    def check(self, anchors: Sequence[Anchor], checkout: Checkout, timeout: float) -> list[Marks]:
        head = git_files.head(self._git_folder)
        if head is None:
            return [Marks()] * len(anchors)
        if self._retry_at and self._retry_at <= time.monotonic():
            self._known, self._retry_at = {}, None
        names = {anchor.branch for anchor in anchors} - {checkout.branch}
        tips = {name: git_files.tip_of(self._git_folder, name) for name in names if name}
        others = worktrees.others(self._git_folder)
        questions = [
            _Question(
                anchor,
                _side_branch(anchor, checkout),
                tips.get(anchor.branch or ""),
                tuple(following.missing_files(self._history, anchor)),
                tuple(one for one in others if one.may_hold(anchor)),
            )
            for anchor in anchors
        ]
        # Another worktree's files change while nothing in a question does.
        unknown = [one for one in questions if one.may_be_in or (head, one) not in self._known]
        if unknown and self._lock.acquire(timeout=0 if self._is_overdue else timeout):
            self._find_out(head, unknown, timeout)
        if self._is_overdue:
            self._note_unfinished(head, unknown)
        return [self._known.get((head, one)) or self._without_git(one, "was too slow") for one in questions]

    def _note_unfinished(self, head: str, questions: list[_Question]) -> None:
        earlier = _unfinished.get(self._file)
        waiting = list(dict.fromkeys(questions + (earlier.questions if earlier else [])))[:MOST_REMEMBERED]
        places = map(str, (self._history.root, self._git_folder, self._file))
        _unfinished[self._file] = _Unfinished._make([*places, head, waiting])

    def _without_git(self, question: _Question, fault: str) -> Marks:
        """Return what the working tree alone shows, or else that the memory is unchecked."""
        if question.missing:
            return Marks(stale=_joined([f"{path} is not in the working tree" for path in question.missing]))
        has_its_files = all(os.path.lexists(self._history.root / path) for path in question.anchor.files)
        if has_its_files and not (question.anchor.symbols or question.side_branch or question.may_be_in):
            return Marks()
        return Marks(unchecked=f"git {fault}")

    def _find_out(self, head: str, questions: list[_Question], timeout: float) -> None:
        """Answer the questions, and then release the lock."""
        if len(self._known) > MOST_REMEMBERED:
            self._known = {}
        needs_git = False
        try:
            needs_git = not self._answer(head, questions)
        finally:
            if not needs_git:
                self._lock.release()
        if needs_git:
            work = functools.partial(self._answer_and_release, head, questions)
            thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
            thread.start()
            thread.join(timeout)
            self._is_overdue = thread.is_alive()

    def _answer_and_release(self, head: str, questions: list[_Question]) -> None:
        try:
            self.answer_with_git(head, questions)
        finally:
            self._is_overdue = False
            _unfinished.pop(self._file, None)
            self._lock.release()

    def answer_with_git(self, head: str, questions: list[_Question]) -> None:
        """Answer the questions, however long that takes, and save what was read."""
        symbols = {name for question in questions for name in question.anchor.symbols}
        self._history.working_tree = WorkingTree(self._history.root, symbols)
        try:
            self._answer(head, questions)
            self._history.save()
        finally:
            self._history.working_tree = None

    def _answer(self, head: str, questions: list[_Question]) -> bool:
        """Answer what can be answered, newest memory first. Return whether that was everything."""
        is_complete, uncommitted = True, worktrees.Uncommitted(self._history)
        for question in sorted(questions, key=lambda one: -one.anchor.written.time):
            try:
                self._history.move_to(head)
                absence = self._absence(question, uncommitted)
                self._known[head, question] = Marks(unmerged=absence) if absence else self._marks(question)
            except NeedsGit:
                is_complete = False
            except runner.GitFailed:
                self._known[head, question] = self._without_history(question)
                self._retry_at = time.monotonic() + RETRY_SECONDS
        return is_complete

    def _without_history(self, question: _Question) -> Marks:
        """Return the marks for a question that git failed on. A partial clone can still search its files."""
        tree = self._history.working_tree
        with contextlib.suppress(runner.GitFailed):
            if tree and runner.is_partial_clone(tree.root):
                fault, anchor = "lacks the history in this partial clone", question.anchor
                absent = [name for name in anchor.symbols if not tree.has_symbol(name, tree.expected_symbols)]
                if absent and not question.missing:
                    return Marks(unchecked=f"{absent[0][:80]} is not in the code, and git {fault}")
                only_files = msgspec.structs.replace(anchor, symbols=())
                return self._without_git(question._replace(anchor=only_files), fault)
        return self._without_git(question, "failed")

    def _absence(self, question: _Question, uncommitted: worktrees.Uncommitted) -> str | None:
        """Return where a memory's work is, if it is not in this checkout."""
        anchor, branch, tip, history = question.anchor, question.side_branch, question.tip, self._history
        is_work, commit = anchor.kind in ("work", "state"), anchor.written.commit
        if branch and branches.is_unmerged(history, branch, tip, anchor):
            return f"from branch {branch[:80]}, which has not reached this checkout"
        if is_work and commit and not branch:
            is_elsewhere = branches.is_elsewhere(history, commit)
            return f"commit {commit[:7]} has not reached this checkout" if is_elsewhere else None
        for worktree in question.may_be_in:
            if uncommitted.includes(anchor, worktree):
                return f"from uncommitted work in another worktree, {Path(worktree.root).name[:80]}"
        if is_work and tip and not branch and branches.is_after_parting(history, tip, anchor.written):
            return f"the later commits of {anchor.branch} have not reached this checkout"
        return None

    def _marks(self, question: _Question) -> Marks:
        anchor, branch, history = question.anchor, question.side_branch, self._history
        merged = unchecked = None
        if branch and anchor.kind == "state" and branches.is_merged(history, branch, question.tip, anchor):
            merged = "merged into this checkout"
        is_work_of_lost_branch = anchor.kind in ("work", "state") and not (
            question.tip or anchor.written.commit
        )
        if branch and is_work_of_lost_branch and branches.has_left_no_trace(history, branch, anchor):
            unchecked = "its branch is not here, and may not have been merged"
        fates = list(following.fates(history, anchor))
        if (anchor.files or anchor.symbols) and not (anchor.tells_of_a_change or anchor.confirmed):
            with contextlib.suppress(runner.GitFailed):  # the commit may have been pruned since
                if branches.came_from_aside(history, branch, question.tip, anchor):
                    fates += following.lost_on_the_way(history, anchor)
        uncommitted = [path for path in question.missing if not any(path in fate.text for fate in fates)]
        if uncommitted:
            with contextlib.suppress(runner.GitFailed):
                fates += following.uncommitted_deletions(history, uncommitted)
        return Marks(
            stale=_joined([fate.text for fate in fates if fate.is_gone]),
            moved=_joined([fate.text for fate in fates if not fate.is_gone]),
            unchecked=unchecked,
            merged=merged,
        )


def _side_branch(anchor: Anchor, checkout: Checkout) -> str | None:
    """Return a memory's branch, or None if it was written or confirmed on this branch or a main one."""
    trusted = {checkout.branch, checkout.default_branch, *MAIN_BRANCHES} - {None}
    is_adopted = anchor.confirmed and anchor.confirmed.branch in trusted
    return None if is_adopted or anchor.branch in trusted else anchor.branch


@functools.lru_cache(maxsize=8)
def _checker_for(root: Path, git_folder: Path, home: str) -> _Checker:
    name = path_digest(root, 16)
    return _Checker(root, git_folder, Path(home, "checkouts", f"{name}.msgpack"))


def _joined(reasons: list[str]) -> str | None:
    """Return the first few distinct reasons as one mark, or None if there are none."""
    if not reasons:
        return None
    distinct = list(dict.fromkeys(reason[:LONGEST_MARK] for reason in reasons))
    more = f"; and {len(distinct) - MOST_REASONS} more" if len(distinct) > MOST_REASONS else ""
    return "; ".join(distinct[:MOST_REASONS]) + more


if __name__ == "__main__":
    _take_over()
