"""The one write path. A record is checked and redacted by `prepare`, then stored and indexed by `insert`."""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from msgspec.structs import replace

from trinitas import authors, redaction, times
from trinitas.errors import Forbidden, InvalidInput
from trinitas.memory import layers, shared_edits, validation
from trinitas.memory.lessons import listing
from trinitas.records import FIX, QUOTATION, RULE_TYPES, SESSION, Record
from trinitas.redaction import private_sections
from trinitas.search import indexing
from trinitas.settings import Settings
from trinitas.store import distilled, history, links, memories, minds, pairs
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

_ID_LETTERS = b"abcdefghijklmnopqrstuvwxyz234567" * 8
_OPTIONAL_NAMES = ("agent_id", "session_id", "speaker", "status")
FREE_TEXT = ("content", "title", "tags", "refs", "metadata", "details")
_WORDS = ("content", "title", "metadata", "role", "speaker")
_ONE_LINE = ("type", "agent_id", "speaker", "status", "client", "branch")

Journal = list[tuple[Record | None, Record]]
"""Memories before and after they were written. A new one has nothing before."""
_journal: ContextVar[Journal | None] = ContextVar("journal", default=None)


class Draft(NamedTuple):
    """A memory that is ready to be written."""

    record: Record
    entry: indexing.Entry
    redacted: bool


def new_id() -> str:
    """A new id of 60 random bits: short for a model to repeat, and unique across a team's stores."""
    return os.urandom(12).translate(_ID_LETTERS).decode()


# Before the write. This is the slow part, so it is done while no lock is held.


def prepare(record: Record, settings: Settings) -> Draft:
    """Check, redact and analyse a record."""
    return analysed(*sanitized(record, settings))


def sanitized(record: Record, settings: Settings) -> tuple[Record, bool]:
    """The record as it may be stored, and whether anything in it had to be masked."""
    checked = _checked(record, settings.max_content_length)
    safe = _without_private(checked)
    if settings.redact_secrets:
        for name in ("ns", "session_id"):
            refuse_secret(getattr(safe, name), name)
        safe = masked(safe)
    return replace(safe, type=safe.type.lower()), safe != checked


def analysed(safe: Record, redacted: bool = False) -> Draft:
    """A draft of a record that is `sanitized` already."""
    return Draft(safe, indexing.analyse(safe), redacted)


def checked_session(session_id: str | None) -> str | None:
    """A session's id as it may be stored."""
    session_id = validation.optional_name(session_id, "session_id")
    refuse_secret(session_id, "session_id")
    return session_id


@functools.lru_cache(maxsize=256)  # every record of a session asks again; what raises is not kept
def refuse_secret(value: str | None, argument: str) -> None:
    """Raise if a name looks like a secret. Masking would merge it with others, and hide it from its owner."""
    if value and redaction.redact_known(value) != value:
        raise InvalidInput(
            f"{argument} looks like a secret key, and would be stored as it is. Choose another."
        )


# Inside the write.


@contextlib.contextmanager
def journalled() -> Iterator[Journal]:
    """Give a list of what this thread inserts and edits until the block ends."""
    journal: Journal = []
    token = _journal.set(journal)
    try:
        yield journal
    finally:
        _journal.reset(token)


def _note(old: Record | None, new: Record) -> None:
    if (journal := _journal.get()) is not None:
        journal.append((old, new))


def insert(tx: Transaction, draft: Draft, unindexed: list[Draft] | None = None) -> Record:
    """Store and index a new memory.

    For speed in bulk, pass a list as `unindexed`, and give it to `index_all` before the write ends.
    """
    if draft.record.origin != minds.VAULT:
        check_open(tx, draft.record.ns)
    memories.insert(tx, draft.record)
    _note(None, draft.record)
    if unindexed is None:
        index_all(tx, [draft])
    else:
        unindexed.append(draft)
    return draft.record


def index_all(tx: Transaction, drafts: list[Draft]) -> None:
    """Index these inserted drafts, and empty the list."""
    indexing.add(tx, [(draft.record, draft.entry) for draft in drafts])
    drafts.clear()


def edit(
    tx: Transaction,
    old: Record,
    settings: Settings,
    *,
    by: authors.Writer | None = None,
    with_distilled: bool = True,
    **changes: Any,
) -> Record:
    """Change a memory, and keep the version that it had. A change that changes nothing is not recorded.

    A change to its words needs `by`, whose memory it then is.
    """
    # A length limit that was lowered since must not freeze what was stored before.
    longest = max(settings.max_content_length, len(old.content))
    draft = prepare(replace(old, **changes), replace(settings, max_content_length=longest))
    if draft.record == old:
        return old
    check_editable(tx, old)
    check_open(tx, draft.record.ns)
    # Later than the version before, even if that one came from a clock that runs ahead.
    now = max(times.now(), old.updated_at + times.MILLISECOND)
    if old.key in tx.shown and (stored := memories.as_stored(tx, old.key)).version < old.version:
        history.add(tx, stored)
    history.add(tx, old)
    next_version = signed(old, replace(draft.record, version=old.version + 1, updated_at=now), by)
    new = overwrite(tx, old, draft._replace(record=next_version))
    _note(old, new)
    if with_distilled:
        retire_distilled(tx, old, new, settings)
        if new.archived and not old.archived:
            _silence_distilled(tx, new)
        if old.archived and not new.archived:
            _restore_distilled(tx, new, settings)
        if old.superseded_by and not new.superseded_by and new.content == old.content:
            _reinstate_distilled(tx, old, settings)
    return new


def has_same_words(one: Record, other: Record) -> bool:
    """Whether two versions agree in all that their author answers for."""
    return all(getattr(one, name) == getattr(other, name) for name in _WORDS)


def signed(old: Record, new: Record, editor: authors.Writer | None) -> Record:
    """The next version of a memory with its author. Nobody keeps their name on another's words."""
    becomes_a_rule = new.type in RULE_TYPES and old.type not in RULE_TYPES  # it is then told as a wish
    if not becomes_a_rule and has_same_words(old, new):
        return new
    if editor is None:
        return replace(new, author=authors.least(old.author, "agent"))
    # Only a new text raises its author: a new title or speaker leaves the old words there.
    has_new_text = new.content != old.content and not (new.is_turn or new.is_activity)
    author = editor.author if has_new_text else authors.least(new.author, editor.author)
    if not has_new_text and authors.person_of(editor) != authors.person_of(old):
        author = authors.least(author, "agent")
    return replace(new, author=author, token_name=editor.token_name)


def signed_for_teammates(draft: Draft, sources: Sequence[Record]) -> Draft:
    """A draft that was made from other memories. If any is a teammate's, it does not become the caller's."""
    made = draft.record
    for source in sources:
        if source.author != "repository" and not authors.is_own(source, made):
            author = authors.least(made.author, "agent")
            return draft._replace(record=replace(made, author=author, token_name=source.token_name))
    return draft


def supersede(
    tx: Transaction, old: Record, new: Record, settings: Settings, *, with_distilled: bool = True
) -> Record:
    """Retire `old` and what was distilled from it in favour of `new`. Return `new`, which inherits a pin."""
    edit(tx, old, settings, with_distilled=with_distilled, superseded_by=new.id)
    links.add(tx, new.key, old.key, links.SUPERSEDES)
    return edit(tx, new, settings, pinned=True) if old.pinned else new


def move_successor_link(tx: Transaction, record: Record, successor_id: str | None) -> None:
    """Keep a memory's `supersedes` link true, when its `superseded_by` is about to be set or cleared."""
    if former := memories.by_id(tx, record.superseded_by or ""):
        links.remove(tx, former.key, record.key, links.SUPERSEDES)
    if successor := memories.by_id(tx, successor_id or ""):
        links.add(tx, successor.key, record.key, links.SUPERSEDES)


def retire_distilled(tx: Transaction, old: Record, new: Record, settings: Settings) -> None:
    """Supersede what was distilled from a memory, if an edit has reworded or superseded that memory."""
    was_just_superseded = new.superseded_by and not old.superseded_by
    if new.content == old.content and not was_just_superseded:
        return
    successor = new.superseded_by or new.id
    outdated = [item for item in layers.made_from(tx, old) if item.id != successor]
    outdated = [item for item in outdated if not layers.outlasts(item, old, new)]
    for item in outdated:
        _set_successor(tx, item, successor, settings)
    layers.reopen(tx, [item.key for item in outdated])
    distilled.unmark(tx, [old.key])


def _reinstate_distilled(tx: Transaction, superseded: Record, settings: Settings) -> None:
    """Bring back what was retired when a memory was superseded."""
    for item in layers.made_from(tx, superseded, superseded=True):
        if item.superseded_by == superseded.superseded_by:
            _set_successor(tx, item, _later_persona(tx, item), settings)


def _silence_distilled(tx: Transaction, source: Record) -> None:
    """Archive what was made from a memory, and note why. What somebody has archived by itself stays so.

    A summary stays, since people make one so that they can archive its sources. A quotation is always
    archived, and is shown or not with its message.
    """
    silenced = [
        item
        for item in layers.made_from(tx, source)
        if item.type not in (layers.SUMMARY, QUOTATION)
        and (not item.archived or links.targets_of(tx, [item.key], links.SILENCED_WITH))
    ]
    for item in silenced:
        links.add(tx, item.key, source.key, links.SILENCED_WITH)
        overwrite(tx, item, analysed(replace(item, archived=True)))
    layers.reopen(tx, [item.key for item in silenced])


def _restore_distilled(tx: Transaction, source: Record, settings: Settings) -> None:
    """Restore what was archived with a memory, unless another of its sources is still archived."""
    silenced = memories.by_keys(tx, links.sources_of(tx, source.key, links.SILENCED_WITH))
    links.remove_to(tx, source.key, links.SILENCED_WITH)
    links.remove_from(tx, source.key, links.SILENCED_WITH)
    for item in silenced:
        if not links.targets_of(tx, [item.key], links.SILENCED_WITH):
            successor = item.superseded_by or _later_persona(tx, item)
            restored = overwrite(tx, item, analysed(replace(item, archived=False)))
            _set_successor(tx, restored, successor, settings)


def _later_persona(tx: Transaction, item: Record) -> str | None:
    """The id of the persona that has taken the place of one that was out of force, if any has."""
    current = Filter(namespaces=[item.ns], types=("persona",)).own(item)
    return next((one.id for one in memories.newest(tx, current, 1)), None) if item.type == "persona" else None


def _set_successor(tx: Transaction, item: Record, successor: str | None, settings: Settings) -> None:
    if item.type in (SESSION, FIX) and item.version == 1:  # it is soon written again, and keeps no history
        overwrite(tx, item, analysed(replace(item, superseded_by=successor)))
    else:
        edit(tx, item, settings, with_distilled=False, superseded_by=successor)


def overwrite(tx: Transaction, old: Record, draft: Draft) -> Record:
    """Put a draft in a memory's place, under the same id, without adding to its history."""
    new = replace(draft.record, id=old.id, key=old.key)
    stored, row = shared_edits.spread(tx, old, new)
    memories.update(tx, row)
    if new.version == old.version and new.content != old.content:  # its former text is not to be kept
        history.erase_original(tx, old.key)
    indexing.update(tx, stored, row, draft.entry if row is new else indexing.analyse(row))
    if new.is_curated and (new.title, new.content) != (old.title, old.content):
        pairs.reset(tx, new.key)
    return new


def move(tx: Transaction, records: Sequence[Record], ns: str) -> None:
    """Put memories in another namespace without counting that as an edit."""
    moved = [shared_edits.spread(tx, record, replace(record, ns=ns))[1] for record in records]
    for record in moved:
        memories.update(tx, record)
    indexing.refresh(tx, moved)


def check_open(tx: Transaction, ns: str) -> None:
    """Raise `Forbidden` if a namespace is a read-only Mind."""
    if minds.is_read_only(tx, ns):
        raise Forbidden(f"The Mind {ns!r} is read-only. Write to another namespace.")


def check_may_change(record: Record, caller: authors.Writer) -> None:
    """Raise `Forbidden` for an agent's change to a check, or one to a teammate's rule but by the owner."""
    if record.details.get(listing.ENFORCED) and caller.author != "user":
        raise Forbidden(
            f"The user has made {record.id} a check, which only they can change, with `trinitas lessons`."
        )
    is_a_teammates = record.author != "repository" and not authors.is_own(record, caller)
    if record.type in RULE_TYPES and is_a_teammates and authors.person_of(caller) != authors.OWNER:
        raise Forbidden(
            f"The memory {record.id} is a teammate's rule, which only they can change, replace or erase. "
            "Store your own beside it."
        )


def check_editable(tx: Transaction, record: Record) -> None:
    """Raise if a memory mirrors a file, or is in a read-only Mind."""
    mind = minds.find(tx, record.ns) if record.origin == minds.VAULT else None
    if mind and mind.folder:
        raise InvalidInput(
            f"This memory mirrors the file {', '.join(record.refs)} in the Mind {record.ns!r}. "
            "Edit that file instead."
        )
    check_open(tx, record.ns)


def _checked(record: Record, longest: int) -> Record:
    """The record with each field validated and trimmed. `longest` limits its content."""
    importance = record.importance
    if importance is not None and not (isinstance(importance, int | float) and 0 <= importance <= 1):
        raise InvalidInput("importance must be a number from 0 to 1.")
    return replace(
        record,
        type=validation.name(record.type, "type"),
        content=validation.text(record.content, "content", longest),
        title=validation.text(record.title, "title", validation.LONGEST_LABEL).strip()
        if record.title
        else None,
        tags=validation.labels(record.tags, "tags"),
        refs=validation.labels(record.refs, "refs"),
        metadata=validation.json_object(record.metadata, "metadata", longest),
        details=validation.json_object(record.details, "details", 2 * longest),
        pinned=bool(record.pinned),
        archived=bool(record.archived),
        **{name: validation.optional_name(getattr(record, name), name) for name in _OPTIONAL_NAMES},
    )


def _without_private(record: Record) -> Record:
    """The record without its private sections. A field that they emptied gets its default."""
    given = {name: value for name in FREE_TEXT + _ONE_LINE if (value := getattr(record, name))}
    public = private_sections.strip_json(given)
    if public == given:
        return record
    if not public["content"]:
        raise InvalidInput("content is all inside <private> tags, so nothing was stored.")
    for name in public.keys() & _ONE_LINE:
        public[name] = public[name] or None
    record = replace(record, **public)
    return replace(
        record,
        type=record.type or "note",
        title=record.title or None,
        tags=validation.labels(record.tags, "tags"),
        refs=validation.labels(record.refs, "refs"),
    )


def masked(record: Record) -> Record:
    """The record with its secrets masked."""
    fields = {name: redaction.redact_json(value) for name in FREE_TEXT if (value := getattr(record, name))}
    fields |= {name: redaction.redact_known(value) for name in _ONE_LINE if (value := getattr(record, name))}
    for name in fields.keys() & {"tags", "refs"}:  # two may now be the same
        fields[name] = list(dict.fromkeys(fields[name]))
    return replace(record, **fields)
