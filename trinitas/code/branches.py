"""Decide whether the work of another branch has reached the checkout, by a merge, a squash or a rebase."""

import itertools

from trinitas.code.anchors import Moment
from trinitas.code.history import MOST_COMMITS, History

SHARE_OF_LINES = 0.8
"""Of a branch's changed lines. Conflicts and late fixes alter a few of them on the way in."""
MOST_FILES = 300

_Line = tuple[str, str]
"""A file's header in a diff, and a line that is added to it or removed."""


def is_unmerged(history: History, branch: str, tip: str | None, written: Moment) -> bool:
    """Return whether a memory's branch is known not to have arrived. `tip` is None if it has no ref here."""
    own_commit = None if history.has(written.commit) else written.commit
    if own_commit and _has_arrived(history, own_commit):  # the branch may have gone on since
        return False
    if tip:
        return not (_has_arrived(history, tip) or _went_on_after_arriving(history, branch, tip, written))

    def ask_git() -> bool:
        last_seen = _last_checked_out(history, branch)
        if last_seen:
            return not _has_arrived(history, last_seen)
        if own_commit and _exists(history, own_commit):
            return True
        # It is a teammate's branch that was never fetched. Any commit since may be its squash.
        return own_commit is not None and history.age_at(written) == 0

    return history.remembered(f"unmerged {branch} {own_commit}", ask_git, settles=False)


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


def _last_checked_out(history: History, branch: str) -> str | None:
    """Return where a deleted branch stood when this working tree last left it, from the reflog."""
    entries = history.git("log", "-g", "--no-show-signature", "--format=%H %gs", "HEAD", "--").splitlines()
    for entry, before in itertools.pairwise(entries):
        if f" checkout: moving from {branch} to " in entry:
            return before.split()[0]
    return None
