"""Give entries a summary and keyword tags, from their own words."""

import re

from msgspec.structs import replace

from trinitas.files import markdown
from trinitas.memory import writing
from trinitas.memory.core import Core
from trinitas.minds import NOTE_PREFIX
from trinitas.records import Record
from trinitas.results import shapes
from trinitas.store import memories, minds

BATCH = 50
TAGS = 5
SUMMARY_CHARACTERS = 240
READ_CHARACTERS = 20_000
_NOT_PROSE = re.compile(r"^```.*?(?:^```|\Z)|^#{1,6} [^\n]*|\[\[|\]\]", re.DOTALL | re.MULTILINE)


def describe_some(memory: Core) -> bool:
    """False once none is left."""
    database = memory.engine.database
    with database.read() as tx:
        waiting = memories.undescribed(tx, BATCH)
    if not waiting:
        return False
    drafts = [writing.analysed(_described(record)) for record in waiting]
    with database.write(durable=False) as tx:
        for old, draft in zip(waiting, drafts, strict=True):
            if memories.by_keys(tx, [old.key]) == [old]:  # not edited meanwhile
                writing.rewrite(tx, old, draft)
    return True


def summary_of(record: Record) -> str:
    """Its opening words stand in until the summary is made."""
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
    body = markdown.split(record.content[:READ_CHARACTERS])[1]
    return _NOT_PROSE.sub("", body).strip() or record.title or "(no text)"
