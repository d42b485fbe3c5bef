"""Where the work on each recent branch stands: a model's account of that, or else the gist of a digest."""

from datetime import timedelta

from msgspec.structs import replace

from trinitas import authors
from trinitas.records import SESSION, STATE, Record
from trinitas.results import shapes
from trinitas.store import memories
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

SESSIONS_SEARCHED = 60
MOST_OF_OWN_BRANCH = 2
MOST_LINES = 4
RECENT = timedelta(days=7)
"""Counted back from the last work and not from today, so that a holiday empties no briefing."""

# The lines of a digest that are told, each with its length in a full state and in a short one.
_REQUEST = dict.fromkeys(("Plan", "Asked", "Task", "Script"), (110, 80))
_RESULT = dict.fromkeys(("Latest", "Outcome"), (240, 110))
_FACTS = {"Later": (110, 80), "Commits": (130, 110), "Pull request": (70, 60)}
_FACTS |= {"Changed": (70, 0), "Open": (160, 90)}
_LONGEST_OF_OTHER_TEXT = (600, 240)


def find(tx: Transaction, among: Filter, branch: str | None) -> list[Record]:
    """Return the state of the caller's branch, and then a short one for each other branch, newest first.

    Each is one memory with a shorter text, so it is forgotten, checked and attributed as that one is.
    """
    digests = replace(among, types=(SESSION,), scripted=False)
    recent = memories.newest(tx, digests, SESSIONS_SEARCHED)
    if len(recent) == SESSIONS_SEARCHED:  # they may all be runs that their host does not mark
        recent += memories.newest(tx, replace(digests, has_work=True), MOST_LINES)
        recent += memories.newest(tx, replace(digests, branch=branch), MOST_LINES)
    states = memories.newest(tx, replace(among, types=("atom",), tags=(STATE,)), SESSIONS_SEARCHED)
    unique = {one.id: one for one in recent if not any(_covers(state, one) for state in states)}
    found = sorted([*states, *unique.values()], key=lambda one: one.created_at, reverse=True)
    worked = [one for one in found if one.type != SESSION or one.details.get("has_work")]
    # A session that only talked has changed no state. The very last may hold a plan, or a review.
    found = [one for one in found if one is found[0] or one in worked or not worked]
    since = (worked or found)[0].created_at - RECENT if found else None

    own = [one for one in found if one.branch == branch][:MOST_OF_OWN_BRANCH]
    latest = {one.branch: one for one in (worked or found)[::-1]}
    others = [one for one in found if one.branch != branch and one in (found[0], latest.get(one.branch))]
    rest = [one for one in own[1:] + others if since and one.created_at >= since]
    chosen = (own[:1] + rest)[:MOST_LINES]
    if len(chosen) < MOST_LINES - 1:
        chosen += memories.newest(tx, replace(digests, scripted=True), 1)
    full = latest.get(branch) or next(iter(own), None)
    return [
        replace(one, content=_gist(one, one is full, one is full or one not in own[1:])) for one in chosen
    ]


def _covers(state: Record, digest: Record) -> bool:
    """Return whether a state was distilled from a session, or from a later one of its person and branch."""
    places = {(one.ns, one.branch, authors.person_of(one)) for one in (state, digest)}
    return len(places) == 1 and state.created_at >= digest.created_at


def _gist(record: Record, is_full: bool, is_last: bool) -> str:
    """Return what was asked and what came of it. What is open counts only from a branch's last session."""
    lines = dict(line.partition(": ")[::2] for line in record.content.splitlines())  # the last of each label
    request, result = ([label for label in some if label in lines][:1] for some in (_REQUEST, _RESULT))
    size = 0 if is_full else 1
    if record.type != SESSION or not (request or result):
        return shapes.one_line(record.content, _LONGEST_OF_OTHER_TEXT[size])
    if "Then" in lines:  # the result answers the last request, and would mislead beside the first alone
        request = [*request, "Then"] if is_full else ["Then"]
    has_commits = "Commits" in lines
    left_out = {"Changed": has_commits, "Open": not is_last}
    if has_commits and not is_full:  # commits say it in fewer words
        left_out |= dict.fromkeys([*request, *result, "Later"], True)
    lengths = _REQUEST | {"Then": _REQUEST["Asked"]} | _RESULT | _FACTS
    told = {
        label: shapes.one_line(lines[label], lengths[label][size])
        for label in (*request, *result, *_FACTS)
        if label in lines and lengths[label][size] and not left_out.get(label)
    }
    if any(told.get("Open", "\n") in told.get(label, "") for label in result):
        del told["Open"]
    return "\n".join(f"{label}: {text}" for label, text in told.items())
