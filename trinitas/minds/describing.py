"""Give entries a summary and keyword tags, from their own words."""

import re

from msgspec.structs import replace

from trinitas.files import markdown
from trinitas.memory import Memory, writing
from trinitas.minds import NOTE_PREFIX
from trinitas.records import Record
from trinitas.results import shapes
from trinitas.store import memories, minds

BATCH = 50
TAGS = 5
SUMMARY_CHARACTERS = 240
READ_CHARACTERS = 20_000
_NOT_PROSE = re.compile(r"^```.*?(?:^```|\Z)|^#{1,6} [^\n]*|\[\[|\]\]", re.DOTALL | re.MULTILINE)


def describe_some(memory: Memory) -> bool:
    """Describe a batch of entries. Return False if none was left."""
    with memory.store.read() as tx:
        waiting = memories.without_summary(tx, BATCH)
    if not waiting:
        return False
    drafts = [writing.analysed(_described(record)) for record in waiting]
    with memory.store.write(durable=False) as tx:
        for old, draft in zip(waiting, drafts, strict=True):
            if memories.by_keys(tx, [old.key]) == [old]:  # not edited since it was read
                writing.overwrite(tx, old, draft)
    return True


def summary_of(record: Record) -> str:
    """An entry's summary, or its opening words until that is made."""
    return str(record.details.get("summary") or shapes.one_line(_prose(record), SUMMARY_CHARACTERS))


def _described(record: Record) -> Record:
    from trinitas.search import sentences

    text, tags = _prose(record), record.tags
    is_note = record.origin == minds.NOTE or any(path.startswith(NOTE_PREFIX) for path in record.refs)
    # The tags that people chose for their own files are left as they are.
    if is_note or (not tags and record.type != "code"):
        found = sentences.key_words(record.title or "", text, TAGS)
        chosen = {tag.casefold() for tag in tags}
        tags = tags + [word for word in found if word not in chosen][: max(TAGS - len(tags), 0)]
    gist = text if record.type == "code" else sentences.summary([text], None)
    summary = shapes.one_line(gist, SUMMARY_CHARACTERS)
    return replace(record, tags=tags, details=record.details | {"summary": summary})


def _prose(record: Record) -> str:
    """The start of an entry without its front matter, code and headings."""
    body = markdown.split(record.content[:READ_CHARACTERS])[1]
    return _NOT_PROSE.sub("", body).strip() or record.title or "(no text)"
