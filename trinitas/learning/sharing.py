"""Put the notes that a project has on this machine in the parcel for its team, with their links.

Sessions, files and what is made from them are left to `learn`, which has the transcripts to judge by.
"""

from trinitas import authors
from trinitas.exchange.importer import Importer
from trinitas.exchange.items import ImportedRecord, PendingLink
from trinitas.learning.outbox import MADE_BY_LEARN, Outbox, Parcel
from trinitas.memory import Memory
from trinitas.memory.lessons import evidence, listing
from trinitas.mirrors import parts
from trinitas.records import RULE_TYPES, Record
from trinitas.store import links, memories, sources
from trinitas.store.filters import Filter

_READ_FROM_FILES = (parts.REPOSITORY, *authors.FILE_ORIGINS)


def add_notes(outbox: Outbox, parcel: Parcel, memory: Memory) -> int:
    """Hold the present notes. Return how many quotations must wait until the server has their sessions."""
    with memory.store.read() as tx:
        notes = {
            one.key: one
            for one in memories.newest(tx, Filter(namespaces=[memory.ns], turns=False, activity=False))[::-1]
            if one.type not in MADE_BY_LEARN and one.origin not in _READ_FROM_FILES
            if one.details.get(listing.SHARED) is not False
        }
        ends = links.among(tx, list(notes))
    outbox.add(parcel, [*map(_to_send, notes.values())], Importer(memory.store))
    parcel.items += [PendingLink(notes[source].id, notes[target].id, name) for source, target, name in ends]
    if memory.scope.author != "user":  # a server takes no evidence from an agent
        return 0
    held = {one.record.id for one in parcel.items if isinstance(one, ImportedRecord)}
    lessons = {sources.of_id(one.id): one for one in notes.values() if one.type in RULE_TYPES}
    stored, _ = parcel.known(lessons)
    shared = [one for name, one in lessons.items() if name in stored or one.id in held]
    return sum(_add_evidence(parcel, memory, lesson) for lesson in shared)


def _add_evidence(parcel: Parcel, memory: Memory, lesson: Record) -> int:
    """Hold a lesson's quotations from messages that the team has already, and count the others."""
    waiting = 0
    with memory.store.read() as tx:
        quotations = evidence.of_lesson(tx, lesson)
        messages = [links.targets_of(tx, [one.key], links.DERIVED_FROM) for one in quotations]
        names = [{name for key in keys for name in sources.of_memory(tx, key)} for keys in messages]
    for quotation, of_message in zip(quotations, names, strict=True):
        stored, _ = parcel.known([sources.of_id(quotation.id), *of_message])
        if not stored:
            waiting += 1
        elif stored <= of_message:
            parcel.items += [
                _to_send(quotation),
                PendingLink(quotation.id, min(stored), links.DERIVED_FROM),
                PendingLink(quotation.id, lesson.id, links.SUPPORTS),
            ]
    return waiting


def _to_send(record: Record) -> ImportedRecord:
    return ImportedRecord(record, {sources.of_id(record.id): None}, has_own_id=True)
