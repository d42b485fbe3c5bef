"""Write a session's digest: what was asked, what came of it, the files and commits, and what was left open.

It is made of the session's own words. A session's first and last prompts are often a greeting and thanks, so
the digest goes by where the work was done.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from trinitas import authors, hosts
from trinitas.errors import Forbidden, StoreError
from trinitas.events import checks
from trinitas.events.outcomes import FAILED
from trinitas.events.readers import prompts
from trinitas.memory.digesting import fixes, prose, sealed, session_log
from trinitas.memory.digesting.session_log import Exchange
from trinitas.memory.lessons import evidence
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import COMMAND, COMMIT, EDIT, PLAN, SCRIPTED, SESSION, Forgotten, Ongoing, Record
from trinitas.results import shapes
from trinitas.store import expiry, memories
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.text import structure

MOST_COMMITS = 4
MOST_FILES = 5
MOST_REFS = 30
RECENT_EVENTS = 12
LONGEST_OUTCOME = 300
NOTHING_OF_NOTE = "Nothing of note happened in this period."

_OPENS_REQUEST = r"(?m)(^\$|&&|;) (gh pr|glab mr) create\b"
_REQUEST_NUMBER = r"(?:/pull/|/merge_requests/|\bPR #)(\d+)"
_REQUEST_TITLE = r"""(?:--title|-t)[ =](["'])(.{1,200}?)\1"""


def refresh(store: ScopedStore, ns: str, session_id: str) -> None:
    """Bring a session's fixes, its digest and the evidence of the rules noted in it up to date."""
    with store.write(durable=False, within=ns) as tx:
        name, since = session_log.open_part(tx, ns, session_id)
        events = session_log.read(tx, ns, session_id, since=since)
        fixes.store_fixes(store, tx, events)
        _store_digest(store, tx, name, events)
    evidence.confirm_noted(store, list(filter(session_log.may_quote, events)))


def refresh_for(store: ScopedStore, record: Record) -> None:
    """As `refresh`, for a memory's session. What is written belongs to that memory's owner."""
    as_owner = store.scoped(token_name=record.token_name, client=record.client)
    if record.session_id:
        refresh(as_owner, record.ns, record.session_id)


def is_from_a_host(event: Record) -> bool:
    """Return whether an event came from a coding agent's transcript, so that its session is due a digest."""
    return bool(event.origin and hosts.get(event.origin).history_reader)


def rewrite(store: ScopedStore, outcome: Forgotten) -> None:
    """Make new digests of what is left of the sessions whose digests quoted something forgotten."""
    for ns, session_id in outcome.lost_digests:
        # Forgetting has succeeded, and the session's next event would do this too.
        with contextlib.suppress(Forbidden, StoreError):
            refresh(store, ns, session_id)


def follow_edit(store: ScopedStore, old: Record, new: Record) -> None:
    """Write a session's digest and fixes again, if an edit has changed what they may say of it.

    The edit has already retired those that quote the memory, so a failure here tells nothing wrong.
    """
    before, after = ((one.content, one.archived, one.superseded_by) for one in (old, new))
    if not (old.session_id and old.is_of_a_session) or before == after:
        return
    with contextlib.suppress(Forbidden, StoreError):
        with store.read() as tx:
            wanted = Filter.in_any_state([old.ns], session_id=old.session_id, types=(SESSION,))
            digest = next(iter(memories.newest(tx, wanted, 1)), None)
        if digest or is_from_a_host(old):  # a conversation that was stored turn by turn gets no digest
            sealed.follow_edit(store, old)
            refresh_for(store, digest or old)


def follow_replacement(store: ScopedStore, old: Record | None, successor: Record) -> None:
    """As `follow_edit`, if a memory has been superseded."""
    if old:
        follow_edit(store, old, replace(old, superseded_by=successor.id))


def within(tx: Transaction, digest: Record, since: datetime | None, until: datetime | None) -> Record:
    """Return a digest as it reads for only a period of its session."""
    is_as_written = expiry.is_sealed(digest) or session_log.is_reworded(tx, digest)
    if is_as_written or not (digest.session_id and (since or until)):
        return digest
    began = session_log.open_part(tx, digest.ns, digest.session_id)[1]
    since = max(since, began) if since and began else since or began
    ends_later = until and (digest.ended_at if isinstance(digest, Ongoing) else digest.created_at) > until
    session = Filter.in_any_state([digest.ns], session_id=digest.session_id)
    if not (ends_later or (since and memories.oldest(tx, session).created_at < since)):
        return digest
    part = _compose(session_log.read(tx, digest.ns, digest.session_id, since=since, until=until), digest)
    return replace(digest, content=part.text or NOTHING_OF_NOTE, refs=part.files)


def _store_digest(store: ScopedStore, tx: Transaction, name: bytes, events: list[Record]) -> None:
    digest = _compose(events, store.scope)
    if not digest.lines:
        return
    # The agent may have gone back to another branch at the end.
    changed_on = [event.branch for event in events if event.type in (EDIT, COMMIT)]
    last = replace(events[-1], branch=changed_on[-1]) if changed_on else events[-1]
    is_scripted = {event.is_scripted for event in events if event.role == "user"} == {True}
    session_log.put_derived(
        store,
        tx,
        name,
        last,
        digest.quoted,
        type=SESSION,
        content=digest.text,
        refs=digest.files,
        details=shapes.without_empty({"has_work": _has_work(events) or None, SCRIPTED: is_scripted or None}),
    )


def _compose(every_event: list[Record], writer: authors.Writer) -> "_Digest":
    """Return the digest of some events. That of a throwaway session has no lines."""
    digest = _Digest()
    events = list(filter(session_log.may_quote, every_event))
    exchanges = session_log.exchanges(every_event)
    asking = [exchange for exchange in exchanges if session_log.names_a_subject(exchange.prompt)]
    if not (_has_work(events) or asking):
        return digest
    edits = [event for event in events if event.type == EDIT]
    changes = Counter(path for event in edits for path in event.refs)
    digest.files = [path for path, _ in changes.most_common(MOST_REFS)]

    # The answer to a silenced request would pass for the answer to another.
    results = _results([one for one in exchanges if not (asking and one.has_lost_its_prompt)])
    answered, later = _requests(exchanges, asking or exchanges[:1], results[-1])
    digest.add_requests(answered, writer)
    digest.add_plan([event for event in events if event.type == PLAN])
    digest.add_results(results)
    digest.add_requests(later, writer, are_later=True)
    digest.add_commits([event for event in events if event.type == COMMIT])
    digest.add_pull_request(events)
    digest.add("Changed", prose.file_names(digest.files, MOST_FILES), edits)
    digest.add_open_ends(every_event, exchanges)  # a pass counts even if it was silenced
    return digest


def _has_work(events: list[Record]) -> bool:
    return any(event.type in (EDIT, COMMIT, PLAN) for event in events)


class _Digest:
    """The lines of a digest, and the events that they quote."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.quoted: list[Record] = []
        self.files: list[str] = []

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def add(self, label: str, text: str, quoted: Sequence[Record]) -> None:
        if text and all(map(session_log.may_quote, quoted)):
            self.lines.append(f"{label}: {text}")
            self.quoted += quoted

    def add_requests(self, some: list[Exchange], writer: authors.Writer, *, are_later: bool = False) -> None:
        """Add some exchanges' prompts. `are_later` says that the results above do not answer them."""
        for number, prompt in enumerate(one.prompt for one in some if one.prompt):
            label, longest = ("Later", 140) if are_later else ("Then", 140) if number else ("Asked", 200)
            if prompt.author != "user" or not authors.is_own(prompt, writer):
                label = "Script" if prompt.is_scripted else "Task"
            self.add(label, _request(prompts.request_in(prompt.content), longest), [prompt])

    def add_plan(self, plans: list[Record]) -> None:
        """Add the heading of the last plan that was approved."""
        if plans:
            self.add("Plan", _request(plans[-1].content.partition("\n")[0], 100), plans[-1:])

    def add_results(self, results: list[Exchange]) -> None:
        for label, exchange in zip(("Outcome", "Latest"), results, strict=False):
            if reply := exchange.closing_reply:
                self.add(label, prose.gist(reply.content, LONGEST_OUTCOME), [reply])

    def add_commits(self, commits: list[Record]) -> None:
        """Add the last few commits, newest first. Of those with one subject, the last counts."""
        commits = list({commit.content.partition("\n")[0]: commit for commit in commits}.values())[::-1]
        subjects = [_subject_of(commit) for commit in commits[:MOST_COMMITS]]
        more = f"; and {len(commits) - MOST_COMMITS} more" if len(commits) > MOST_COMMITS else ""
        self.add("Commits", "; ".join(subjects) + more, commits[:MOST_COMMITS])

    def add_pull_request(self, events: list[Record]) -> None:
        """Add the last pull request that was opened: its number if a reply gave that, or else its title."""
        opened = [one for one in events if one.type == COMMAND and re.search(_OPENS_REQUEST, one.content)]
        if opened and opened[-1].status != FAILED:
            replies = [one for one in events[events.index(opened[-1]) :] if one.role == "assistant"]
            for event in [*replies[:2], opened[-1]]:
                if found := re.search(_REQUEST_NUMBER if event.role else _REQUEST_TITLE, event.content):
                    self.add("Pull request", f"#{found[1]}" if event.role else found[2], [event])
                    return

    def add_open_ends(self, events: list[Record], exchanges: list[Exchange]) -> None:
        """Add a command that was still failing at the end, and what the last real reply left open."""
        recent = events[-RECENT_EVENTS:]
        runs = [one for one in recent if one.type == COMMAND and fixes.steps_of(one)]
        run = next((one for one in reversed(runs) if one.status), None)
        after = recent[recent.index(run) + 1 :] if run else []
        if run and run.status == FAILED and checks.find_pass(run, after) is None:
            command = shapes.one_line(checks.command_line(run), 80)
            error = shapes.one_line(" ".join(checks.error_lines(run)[:1]), 120)
            state = "was still failing" if run is runs[-1] else "failed, and no later run showed its result"
            self.add("Open", f"`{command}` {state}. {error}".strip(), [run])
        real = [one for one in exchanges if _work_in(one) or session_log.names_a_subject(one.prompt)]
        reply = real[-1].closing_reply if real else None
        sentence = prose.open_end(reply.content) if reply else None
        if reply and sentence:
            self.add("Open", shapes.one_line(sentence, 160), [reply])


def _results(exchanges: list[Exchange]) -> list[Exchange]:
    """Return the largest piece of work, or else the fullest answer, and the last change after that."""
    best = _best_outcome(exchanges)
    later = [one for one in exchanges[exchanges.index(best) + 1 :] if one.of_type(EDIT)]
    last = next((one for one in reversed(later) if all(_rank_as_outcome(one)[:2])), None)
    return [best, last] if last else [best]


def _requests(
    exchanges: list[Exchange], asking: list[Exchange], result: Exchange
) -> tuple[list[Exchange], list[Exchange]]:
    """Return the requests to quote: those up to the one that a result answers, and those after it.

    The others are the first, the last that led to work, and the one between that led to most.
    """
    end = exchanges.index(result) + 1
    # Work often follows a mere go-ahead, and then answers the request before that.
    answered = [one for one in exchanges[:end] if one in asking][-1:] if _work_in(result) else [result]
    working = [one for one in asking[1:] if _work_in(one)]
    chosen = [asking[0], *answered, *working[-1:], *sorted(working[:-1], key=_work_in)[-1:]]
    before, after = ([one for one in some if one in chosen] for some in (exchanges[:end], exchanges[end:]))
    return (before, after) if any(one.prompt for one in before) else (after, [])


def _best_outcome(exchanges: list[Exchange]) -> Exchange:
    """Return the exchange that ranks highest, and of equals the last.

    Ranking a reply is slow, so it starts with the most edits, and stops when none that is left can win.
    """
    first, *others = sorted(exchanges, key=lambda one: len(one.of_type(EDIT)))[::-1]
    best, best_rank = first, _rank_as_outcome(first)
    for exchange in others:
        if best_rank >= (True, True, len(exchange.of_type(EDIT)), LONGEST_OUTCOME // 100):
            break
        if (rank := _rank_as_outcome(exchange)) > best_rank:
            best, best_rank = exchange, rank
    return best


def _rank_as_outcome(exchange: Exchange) -> tuple[bool, bool, int, int]:
    """Return a key that prefers a real reply, then a finished one, then more edits, then more words."""
    reply, edits = exchange.closing_reply, len(exchange.of_type(EDIT))
    if reply is None:
        return False, False, edits, 0
    length = len(prose.gist(reply.content, LONGEST_OUTCOME))
    is_finished = reply is exchange.events[-1] and not prose.is_interim(reply.content)
    return length > 80, is_finished, edits, length // 100


def _work_in(exchange: Exchange) -> int:
    return len(exchange.of_type(EDIT)) + len(exchange.of_type(PLAN))


def _subject_of(commit: Record) -> str:
    subject = shapes.one_line(commit.content.splitlines()[0], 80)
    return f"{commit.details.get('commit', '')} {subject}".strip()


def _request(prompt: str, longest: int) -> str:
    text = re.sub(r"^Implement the following plan:\s*#* *(.*)", r"Implement: \1.", prompt[: 4 * longest])
    return shapes.one_line(re.sub(rf"(?m)^#+ |\*\*|{structure.FENCE_MARK}", "", text), longest)
