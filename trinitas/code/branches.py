"""Decide whether the work of another branch has reached the checkout, by a merge, a squash or a rebase."""

import functools
import itertools

from trinitas.code.anchors import Anchor, Moment
from trinitas.code.history import MOST_COMMITS, History

SHARE_OF_LINES = 0.8
"""Of a branch's changed lines. Conflicts and late fixes alter a few of them on the way in."""
MOST_FILES = 300
SECONDS_TO_A_COMMIT = 3600
"""Work is taken to begin so long before its commit."""

_Line = tuple[str, str]
"""A file's header in a diff, and a line that is added to it or removed."""


def is_unmerged(history: History, branch: str, tip: str | None, anchor: Anchor) -> bool:
    """Return whether a memory's branch is known not to have arrived. `tip` is None if it has no ref here."""
    written = anchor.written
    own_commit = None if history.has(written.commit) else written.commit
    if own_commit and _has_arrived(history, own_commit):  # the branch may have gone on since
        return False
    if tip:
        return not (_has_arrived(history, tip) or _went_on_after_arriving(history, branch, tip, written))

    def ask_git() -> bool:
        last_seen = _last_seen(history, branch, anchor)
        if last_seen:
            return not _has_arrived(history, last_seen)
        if own_commit and _exists(history, own_commit):
            return True
        # It is a teammate's branch that was never fetched. Any commit since may be its squash.
        return own_commit is not None and history.age_at(written) == 0

    return history.remembered(f"unmerged {branch} {own_commit} {anchor.last_commit}", ask_git, settles=False)


def is_merged(history: History, branch: str, tip: str | None, anchor: Anchor) -> bool:
    """Return whether a branch is known to have had commits of its own, and those have arrived."""

    def ask_git() -> bool:
        last = tip or _last_seen(history, branch, anchor)
        own = anchor.last_commit if history.has(last) else last  # or it may only be where the branch began
        return bool(own and _has_arrived(history, own))

    return history.remembered(f"merged {branch} {tip} {anchor.last_commit}", ask_git, settles=False)


def came_from_aside(history: History, branch: str | None, tip: str | None, anchor: Anchor) -> bool:
    """Return whether a memory's commit is not on the checkout's own line, though its work has arrived."""
    commit = anchor.written.commit
    if commit is None or history.has(commit):
        return False
    return _has_arrived(history, commit) or bool(
        branch
        and is_merged(history, branch, tip, anchor)
        and history.remembered(f"exists {commit}", lambda: _exists(history, commit))
    )


def has_left_no_trace(history: History, branch: str, anchor: Anchor) -> bool:
    """Return whether nothing shows what became of a deleted branch."""
    question = f"no trace {branch} {anchor.last_commit}"
    return history.remembered(question, lambda: not _last_seen(history, branch, anchor), settles=False)


def is_elsewhere(history: History, commit: str) -> bool:
    """Return whether the repository has a commit, and the checkout has neither it nor its changes."""
    return not history.has(commit) and history.remembered(
        f"elsewhere {commit}",
        lambda: _exists(history, commit) and not _has_arrived(history, commit),
        settles=False,
    )


def is_after_parting(history: History, tip: str, written: Moment) -> bool:
    """Return whether a main branch's work dates from the commits that the checkout lacks."""
    return not history.has(tip) and written.time >= _parted_at(history, history.head, tip)


@functools.lru_cache(maxsize=16)
def _parted_at(history: History, head: str, tip: str) -> float:
    lines = history.git("rev-list", "--timestamp", "--boundary", f"{head}..{tip}").splitlines()
    lacking = [int(line.split()[0]) for line in lines if "-" not in line]
    shared = [int(line.split()[0]) for line in lines if "-" in line]
    return max([min(lacking) - SECONDS_TO_A_COMMIT, *shared]) if lacking else float("inf")


def _has_arrived(history: History, commit: str) -> bool:
    """Return whether HEAD's history has a commit, or nearly all the changes that led to it."""

    def ask_git() -> bool:
        if not _exists(history, commit):
            return False
        head = str(history.head)
        base = history.git("merge-base", head, commit, may_miss=True).strip()
        if not base:  # a shallow clone cannot tell
            return history.git("rev-parse", "--is-shallow-repository").strip() == "true"
        diff = ("diff-tree", "-r", "--no-renames")
        files = history.git(*diff, "--name-only", "-z", base, commit).split("\0")[:-1][:MOST_FILES]
        if not files:
            return True
        patch = ("--literal-pathspecs", *diff, "--patch", "--unified=0")
        wanted = _changed_lines(history.git(*patch, base, commit, "--", *files))
        since = history.git("rev-list", "--no-merges", f"-n{MOST_COMMITS}", f"{base}..{head}")
        arrived = _changed_lines(history.git(*patch, "--stdin", "--", *files, stdin=since))
        return len(wanted & arrived) >= SHARE_OF_LINES * len(wanted)

    return history.has(commit) or history.remembered(f"arrived {commit}", ask_git)


def _went_on_after_arriving(history: History, branch: str, tip: str, written: Moment) -> bool:
    """Return whether the commit that a memory came with has arrived, though its branch has later ones."""

    def ask_git() -> bool:
        log = ("log", "-g", "--no-show-signature", "--ignore-missing", "--format=%H %gs")
        entries = history.git(*log, f"refs/heads/{branch}", "--").splitlines()[::-1]
        since = itertools.dropwhile(lambda entry: not entry.startswith(str(written.commit)), entries)
        made_there = (entry.split()[0] for entry in since if entry.partition(" ")[2].startswith("commit"))
        commit = next(made_there, tip)
        return commit != tip and _has_arrived(history, commit)

    return history.has(written.commit) and history.remembered(f"went on {branch} {written.commit}", ask_git)


def _changed_lines(patch: str) -> set[_Line]:
    """Return the lines that a patch adds or removes. Each file counts as one too, since it may be binary."""
    lines, header = set(), ""
    for line in patch.split("\n"):
        if line.startswith("diff "):
            header = line
            lines.add((header, ""))
        elif line.startswith(("+", "-")) and not line.startswith(("+++ ", "--- ")) and line[1:].strip():
            lines.add((header, line[0] + line[1:].strip()))
    return lines


def _exists(history: History, commit: str) -> bool:
    return history.git("cat-file", "--batch-check", stdin=commit).split()[1:2] == ["commit"]


def _last_seen(history: History, branch: str, anchor: Anchor) -> str | None:
    """Return where a deleted branch stood when this working tree left it, or else its last commit."""
    entries = history.git("log", "-g", "--no-show-signature", "--format=%H %gs", "HEAD", "--").splitlines()
    for entry, before in itertools.pairwise(entries):
        if f" checkout: moving from {branch} to " in entry:
            return before.split()[0]
    return anchor.last_commit if anchor.last_commit and _exists(history, anchor.last_commit) else None
