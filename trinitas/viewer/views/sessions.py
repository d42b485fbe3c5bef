"""A project's story: its timeline of sessions, and the steps of one. A session is an id in a namespace."""

import contextlib
from collections import Counter

from msgspec.structs import replace

from trinitas import hosts, times
from trinitas.errors import NotFound
from trinitas.memory import Memory, lookup, validation
from trinitas.memory.digesting import digests
from trinitas.records import COMMIT, EDIT, INSTRUCTION, QUOTATION, SESSION, Page, Record
from trinitas.results import shapes
from trinitas.results.budget import Json
from trinitas.store import expiry, memories, sessions
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.text import passages
from trinitas.text.query import parse
from trinitas.viewer import snippets
from trinitas.viewer.views.common import clipped, one_by_one, page_of, session_title

ENTRIES_PER_PAGE = 25
STEPS_PER_PAGE = 100
COMMITS_ON_A_CARD = 3
MAX_COMMITS = 200
MAX_EDITS = 2000
LINE_CHARACTERS = 240
DIGEST_CHARACTERS = 2000
STEP_CHARACTERS = 4000
_BEGINNING = (-(2**62), 0)
_ALWAYS = Filter()


def timeline(
    memory: Memory,
    ns: str | None = None,
    branch: str | None = None,
    since: str | None = None,
    until: str | None = None,
    only_sessions: bool = False,
    cursor: str | None = None,
) -> Json:
    """List a page of sessions, each at its last step, among the commits and notes that belong to none.

    Of a session that ran beyond the period, only the part within it is told.
    """
    wanted = Filter(
        namespaces=memory.scope.to_list(ns),
        branch=validation.optional_name(branch, "branch"),
        since=times.parse(since, "since"),
        until=times.parse(until, "until", through=True),
        except_type=INSTRUCTION,  # a file's many sections would push all the work off the first page
    )
    with memory.store.read() as tx:
        keys = sessions.latest_of_each(
            tx, wanted, Page.position(cursor), ENTRIES_PER_PAGE + 1, with_others=not only_sessions
        )
        return page_of(one_by_one(tx, keys), lambda record: _entry(tx, record, wanted), ENTRIES_PER_PAGE)


def session(memory: Memory, session_id: str, ns: str | None = None) -> Json:
    """Return a session's digest, host, branch, files and commits. Without `ns`, the latest of that id."""
    with memory.store.read() as tx:
        last = _last_step(memory, tx, session_id, ns)
        edits = memories.newest_refs(tx, replace(_steps_of(last), types=(EDIT,)), MAX_EDITS)
        changes = Counter(path for _, _, paths in edits for path in paths)
        files = [path for path, _ in changes.most_common()]
        return _summary(tx, last, MAX_COMMITS, _ALWAYS) | {"files": files, "last_id": last.id}


def steps(
    memory: Memory,
    session_id: str,
    ns: str | None = None,
    at: str | None = None,
    earlier: bool = False,
    cursor: str | None = None,
    hit: str | None = None,
    q: str = "",
) -> Json:
    """Return a page of a session's talk and activity, from its start or from the memory whose id is `at`.

    With `earlier`, it goes back from just before that memory. The step whose id is `hit` comes with its text
    as far as the passage that matches `q`, and with the matching `words`.
    """
    with memory.store.read() as tx:
        wanted = replace(_steps_of(_last_step(memory, tx, session_id, ns)), except_type=QUOTATION)
        position = Page.position(cursor)
        anchor = memories.by_id(tx, at) if at and position is None else None
        if anchor:
            position = (times.to_ms(anchor.created_at), anchor.key if earlier else anchor.key - 1)
        if earlier:
            records = memories.stream_newest(tx, wanted, STEPS_PER_PAGE + 1, before=position or _BEGINNING)
        else:
            records = one_by_one(
                tx, memories.keys_after(tx, wanted, position or _BEGINNING, STEPS_PER_PAGE + 1)
            )
        with contextlib.closing(records):
            return page_of(records, lambda one: _step(tx, one, q if one.id == hit else ""), STEPS_PER_PAGE)


def heading(tx: Transaction, ns: str, session_id: str) -> Json:
    """Return a session's `title` and `digest`, or nothing if none of it is stored."""
    wanted = Filter.in_any_state([ns], session_id=session_id)
    for first in memories.oldest_after(tx, wanted, _BEGINNING, 1):
        return _heading(first, _digest_of(tx, first))
    return {}


def host_of(record: Record) -> str | None:
    """Return the name of the program that a turn or a step came from."""
    source = record.origin or record.client
    return hosts.get(source).name if source in hosts.IDS else source


def _last_step(memory: Memory, tx: Transaction, session_id: str, ns: str | None) -> Record:
    wanted = Filter.in_any_state(
        memory.scope.to_list(ns), session_id=validation.name(session_id, "session_id"), except_type=QUOTATION
    )
    found = memories.newest(tx, wanted, 1)
    if not found:
        raise NotFound("Nothing of this session is stored. It may have been forgotten, or never recorded.")
    return found[0]


def _steps_of(member: Record) -> Filter:
    """Return the filter for a memory's session. A step that was silenced still happened, so it passes."""
    return Filter.in_any_state([member.ns], session_id=member.session_id)


def _step(tx: Transaction, record: Record, query: str) -> Json:
    lookup.hide_successors(tx, [record])
    if not query.strip():
        return clipped(record, STEP_CHARACTERS)
    start, end = passages.best_for(record.content, parse(query, times.now()))
    words = {text for text, is_match in snippets.highlight(record.content[start:end], query) if is_match}
    return clipped(record, end + STEP_CHARACTERS) | {"words": sorted(words)}


def _entry(tx: Transaction, record: Record, period: Filter) -> Json:
    if record.session_id is None:
        return clipped(record, LINE_CHARACTERS)
    return _summary(tx, record, COMMITS_ON_A_CARD, period) | {"created_at": times.iso(record.created_at)}


def _digest_of(tx: Transaction, member: Record, period: Filter = _ALWAYS) -> Record | None:
    """Return a session's digest. If it went on after its talk expired, those of a period are joined."""
    found = memories.newest(tx, replace(_steps_of(member), types=(SESSION,)))[::-1]
    found = [one for one in found if not period.since or one.created_at >= period.since] or found[-1:]
    found = found[: 1 + sum(not period.until or one.created_at < period.until for one in found)]
    if len(found) < 2:
        return next(iter(found), None)
    files = dict.fromkeys(path for one in found for path in one.refs)
    return replace(found[0], content="\n".join(one.content for one in found), refs=list(files))


def _heading(first: Record, digest: Record | None) -> Json:
    if digest and expiry.is_sealed(digest):  # only it has the session's first words
        first = replace(first, content=digest.content.removeprefix("Asked: ").partition("\n")[0])
    title = shapes.one_line(session_title(first), LINE_CHARACTERS)
    return {"title": title, "digest": digest and clipped(digest, DIGEST_CHARACTERS)}


def _summary(tx: Transaction, member: Record, most_commits: int, period: Filter) -> Json:
    wanted = replace(_steps_of(member), since=period.since, until=period.until)
    tally = sessions.tally(tx, wanted)
    first = memories.oldest(tx, wanted)
    whole = _digest_of(tx, member, period) if SESSION in tally.by_type or period.until else None
    digest, commits = whole and digests.within(tx, whole, period.since, period.until), []
    if COMMIT in tally.by_type:
        commits = memories.newest(tx, replace(wanted, types=(COMMIT,)), most_commits)
    return _heading(first, digest) | {
        "ns": member.ns,
        "session_id": member.session_id,
        "is_part": digest is not whole,
        "host": host_of(first),
        "branch": member.branch or first.branch,
        "author": first.token_name,
        "first_at": times.iso(tally.first_at),
        "last_at": times.iso(tally.last_at),
        "counts": tally.by_type,
        "files": digest.refs if digest else [],
        "commits": [clipped(commit, LINE_CHARACTERS) for commit in reversed(commits)],
    }
