"""Mask an older release's secrets in a backup, and leave the backup in its format.

Unlike the live store, it then has no originals, and its former versions are masked too.
"""

from typing import NamedTuple

import msgspec

from trinitas.memory import old_secrets, writing
from trinitas.records import Record
from trinitas.search import indexing
from trinitas.store import embedding_jobs, history, memories, meta, runs, tags
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter


class Secrets(NamedTuple):
    """What has to change in a copy of a store."""

    current: list[tuple[Record, Record]]
    """Memories as they are, and as they should be."""
    former: list[tuple[str, int, int]]
    """The masked JSON of former versions, each with its key and number."""
    runs: list[runs.Run]
    originals: list[int]
    """The keys of the memories that keep one."""

    def mask(self, copy: Transaction) -> None:
        """Make the changes."""
        is_old = not memories.have_authors(copy)
        for old, new in self.current:
            (_overwrite_in_old_format if is_old else old_secrets.overwrite)(copy, old, new)
        copy.execute_many("UPDATE history SET record = ? WHERE key = ? AND version = ?", self.former)
        for run in self.runs:
            runs.put(copy, run)
        for key in self.originals:
            history.erase_original(copy, key)


def found_in(copy: Transaction) -> Secrets:
    """Return the secrets in a copy of any format."""
    is_old = not memories.have_authors(copy)
    last = NO_LIMIT if is_old else meta.get(copy, meta.LAST_OLD_KEY)
    if not last or (is_old and meta.get(copy, meta.MASKED_AT_REVISION) == copy.catalog.revision()):
        return Secrets([], [], [], [])
    done, current = meta.get(copy, meta.MASKED_THROUGH), []
    keys = sorted(key for key in memories.keys(copy, Filter.in_any_state()) if done < key <= last)
    for start in range(0, len(keys), old_secrets.MEMORIES_IN_A_STEP):
        step = memories.by_keys_in_any_format(copy, keys[start : start + old_secrets.MEMORIES_IN_A_STEP])
        current += old_secrets.changes(copy, step, keys[start] - 1, last)
    former, originals = [], []
    query = "SELECT key, version, record FROM history WHERE key <= ?"
    for key, version, text in copy.stream(query, (last,)):
        if version == history.ORIGINAL:
            originals.append(key)
        elif masked := _masked_json(text):
            former.append((masked, key, version))
    return Secrets(current, former, [] if done else old_secrets.masked_runs(copy), originals)


def mark_as_masked(copy: Transaction) -> None:
    """Spare later purges the search, until an older release writes to this copy."""
    if not memories.have_authors(copy):
        meta.put(copy, meta.MASKED_AT_REVISION, int(str(copy.catalog.revision() or 0)))
    elif last := meta.get(copy, meta.LAST_OLD_KEY):
        meta.put(copy, meta.MASKED_THROUGH, last)


def _masked_json(text: str) -> str | None:
    """A former version with its secrets masked and no field added, or None if it has none."""
    old = msgspec.json.decode(text, type=Record)
    if (new := writing.masked(old)) == old:
        return None
    fields = msgspec.to_builtins(new)
    masked = {name: fields.get(name, value) for name, value in msgspec.json.decode(text).items()}
    return msgspec.json.encode(masked).decode()


def _overwrite_in_old_format(copy: Transaction, old: Record, new: Record) -> None:
    """Its release still finds the memory, by those of its terms that the masked text has too."""
    memories.update_in_old_format(copy, new)
    tags.remove(copy, [new.key])
    tags.add(copy, [new])
    embedding_jobs.restart(copy, new.key, len(new.content))
    public = set(" ".join(indexing.analyse(new).terms).split())
    terms = (copy.value("SELECT terms FROM words WHERE rowid = ?", (old.key,)) or "").split()
    kept = " ".join(term for term in terms if term.rpartition("_")[0] in public)
    copy.execute("UPDATE words SET terms = ? WHERE rowid = ?", (kept, old.key))
