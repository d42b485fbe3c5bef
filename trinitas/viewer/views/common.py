"""What the views share: paging, a memory as a list item, and the caller's place in a project."""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Annotated

from protocol.arguments import about
from trinitas.files import markdown
from trinitas.memory import Memory
from trinitas.records import Hit, Page, Record
from trinitas.results import bylines, shapes
from trinitas.results.budget import Json
from trinitas.store import memories
from trinitas.store.database import Transaction
from trinitas.viewer import snippets

PAGE_SIZE = 40
SNIPPET_CHARACTERS = 320

Count = Annotated[int, about(minimum=0, maximum=2**31)]


def page_of(records: Iterator[Record], shape: Callable[[Record], Json], size: int = PAGE_SIZE) -> Json:
    """Return a page of items and the cursor of the next, with only one whole text loaded at a time."""
    items, last = [], []
    for record in itertools.islice(records, size):
        items.append(shape(record))
        last = [record]
    return {"items": items, "cursor": Page(last, has_more=next(records, None) is not None).cursor}


def one_by_one(tx: Transaction, keys: Iterable[int]) -> Generator[Record, None, None]:
    """Yield these memories, loading each only when it is asked for, since each may be large."""
    for key in keys:
        yield from memories.by_keys(tx, [key])


def session_title(first: Record) -> str:
    """Return the title of the session that begins with this memory: its imported one, or its first words."""
    return str(first.metadata.get("conversation") or first.content)


def card(record: Record, query: str = "") -> Json:
    """Return a memory as a list item, with the query highlighted in its title and excerpt."""
    fields = {
        name: value
        for name, value in shapes.compact(record).items()
        if name not in ("content", "metadata", "notes")
    }
    excerpt = _excerpt(record, query)
    return fields | {
        "whose": bylines.for_a_person(record),
        "superseded_by": bool(record.superseded_by),
        "title": record.title and snippets.highlight(record.title, query),
        "snippet": [] if record.content == record.title else snippets.highlight(excerpt, query),
    }


def clipped(record: Record, characters: int) -> Json:
    """Return a memory with the start of its text. If that is not all of it, `length` says how long it is."""
    item = shapes.compact(record) | {"content": record.content[:characters]}
    item.pop("metadata", None)
    length = len(record.content) if len(record.content) > characters else None
    commit = record.details.get("commit")
    return item | shapes.without_empty(
        {"length": length, "branch": record.branch, "commit": commit if isinstance(commit, str) else None}
    )


def in_project(memory: Memory, ns: str) -> Memory:
    """Return the store as an agent in a namespace sees it. The caller's checkout counts only in its own."""
    if ns == memory.scope.home:
        return memory
    return memory.scoped(home=ns, project=None, told_branch=None, told_commit=None)


def _excerpt(record: Record, query: str) -> str:
    """Return the start of a memory, or of its matching passage, with an ellipsis at each cut."""
    start = top = 0
    if isinstance(record, Hit) and len(record.content) > SNIPPET_CHARACTERS:
        start = record.passage[0] + snippets.lead_in(record.content[slice(*record.passage)], query)
    if start == 0:  # front matter says little of a note
        start = top = len(record.content) - len(markdown.split(record.content)[1])
    end = start + SNIPPET_CHARACTERS
    before = "…" if start > top else ""
    after = "…" if end < len(record.content) else ""
    return before + record.content[start:end].strip() + after
