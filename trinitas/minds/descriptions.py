"""Give the entries of Minds a summary and keyword tags, both extracted from their text."""

import re

from msgspec.structs import replace

from trinitas.files import markdown
from trinitas.memory import Memory, writing
from trinitas.mirrors.places import NOTE_PREFIX
from trinitas.records import Record
from trinitas.results import shapes
from trinitas.store import memories, minds
from trinitas.text import structure

BATCH_SIZE = 50
MAX_TAGS = 5
SUMMARY_CHARACTERS = 240
READ_CHARACTERS = 20_000


def describe_some(memory: Memory) -> bool:
    """Summarise and tag one batch of entries. Return False if none was waiting."""
    with memory.store.read() as tx:
        pending = memories.without_summary(tx, BATCH_SIZE)
    if not pending:
        return False
    drafts = [writing.analysed(_with_summary_and_tags(record)) for record in pending]
    with memory.store.write(durable=False) as tx:
        for old, draft in zip(pending, drafts, strict=True):
            if memories.by_keys(tx, [old.key]) == [old]:  # not edited or forgotten since it was read
                writing.overwrite(tx, old, draft)
    return True


def summary_of(record: Record) -> str:
    """Return an entry's summary, or its opening words if it has none yet."""
    return str(record.details.get("summary") or shapes.one_line(_prose(record), SUMMARY_CHARACTERS))


def _with_summary_and_tags(record: Record) -> Record:
    """Return a copy of an entry with a summary, and with keyword tags if it should get them."""
    from trinitas.text import sentences  # it imports numpy, which a server's handshake does without

    text, tags = _prose(record), record.tags
    is_note = record.origin == minds.NOTE or any(path.startswith(NOTE_PREFIX) for path in record.refs)
    # The tags that people chose for their own files are left as they are.
    if is_note or (not tags and record.type != "code"):
        keywords = sentences.key_words(record.title or "", text, MAX_TAGS)
        existing = {tag.casefold() for tag in tags}
        new_tags = [word for word in keywords if word not in existing]
        room = max(MAX_TAGS - len(tags), 0)
        tags = tags + new_tags[:room]
    extract = text if record.type == "code" else sentences.summary([text], None)
    summary = shapes.one_line(extract, SUMMARY_CHARACTERS)
    return replace(record, tags=tags, details=record.details | {"summary": summary})


def _prose(record: Record) -> str:
    """The start of an entry without its front matter, code and headings."""
    body = markdown.split(record.content[:READ_CHARACTERS])[1]
    text = "".join(section.text for section in structure.sections(structure.prose(body)))
    return re.sub(r"\[\[|\]\]", "", text).strip() or record.title or "(no text)"
