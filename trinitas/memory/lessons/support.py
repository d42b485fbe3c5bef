"""What happens to a lesson when its evidence goes, and to the evidence when the user removes the lesson."""

from collections.abc import Sequence
from datetime import timedelta

from trinitas import authors
from trinitas.memory.forgetting import clues, tombstones
from trinitas.memory.lessons import listing, triggers
from trinitas.records import QUOTATION, RULE_TYPES, Record
from trinitas.store import distilled, links, memories, namespaces
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

LONGEST_ANSWER = timedelta(hours=1)
"""A rule that an agent notes later than this after a message is not taken to come from it."""
_SPENT = "lesson removed"


def messages_of(tx: Transaction, lessons: Sequence[int]) -> list[int]:
    """Return the keys of the messages that these lessons quote."""
    quoted = [key for lesson in lessons for key in links.sources_of(tx, lesson, links.SUPPORTS)]
    return links.targets_of(tx, quoted, links.DERIVED_FROM) if quoted else []


def last_before(messages: list[Record], rule: Record) -> Record | None:
    """Return the message that an agent was answering as it wrote a rule. `messages` come oldest first."""
    earlier = [
        one for one in messages if rule.updated_at - LONGEST_ANSWER < one.created_at <= rule.updated_at
    ]
    return earlier[-1] if earlier else None


def resting_only_on(tx: Transaction, going: Sequence[int]) -> list[int]:
    """Return the lessons that have all their evidence, or a name, from these memories alone.

    One that the user wrote needs no evidence.
    """
    supported = links.targets_of(tx, going, links.SUPPORTS)
    if not supported:
        return []
    gone = set(going)
    lessons = memories.newest(tx, Filter.in_any_state(keys=supported, types=RULE_TYPES, by_user=False))
    return [
        one.key
        for one in lessons
        if one.key not in gone
        and (gone.issuperset(links.sources_of(tx, one.key, links.SUPPORTS)) or _names_from(tx, one, gone))
    ]


def _names_from(tx: Transaction, lesson: Record, gone: set[int]) -> bool:
    """Return whether a lesson or its `when` has a rare word that the user said only in `gone` messages."""
    lost = memories.by_keys(tx, list(gone.intersection(messages_of(tx, [lesson.key]))))
    said = {term for message in lost for term in clues.terms_of(message.content)}
    names = clues.rare_words(f"{lesson.content} {triggers.in_details(lesson.details).value}")
    index = clues.Index(tx, namespaces.every(tx), gone)
    return any(
        name and said.issuperset(name) and all(one.author != "user" for one in index.holders(name))
        for name in names
    )


def spend(tx: Transaction, erased: Sequence[int]) -> None:
    """Mark the messages behind the lessons and quotations that the user erases. They teach nothing again."""
    for one in memories.newest(tx, Filter.in_any_state(keys=erased, types=(*RULE_TYPES, QUOTATION))):
        if one.type == QUOTATION:
            messages = memories.by_keys(tx, links.targets_of(tx, [one.key], links.DERIVED_FROM))
        else:
            messages = memories.by_keys(tx, messages_of(tx, [one.key])) or _answered_by(tx, one)
        for message in messages:
            tombstones.set_mark(tx, tombstones.of_turn(message).hex(), _SPENT, True)


def is_spent(tx: Transaction, message: Record) -> bool:
    """Return whether a message is evidence for a lesson that the user has erased or archived."""
    if tombstones.has_mark(tx, tombstones.of_turn(message).hex(), _SPENT):
        return True
    supported = links.targets_of(tx, links.sources_of(tx, message.key, links.DERIVED_FROM), links.SUPPORTS)
    archived = memories.newest(tx, Filter(keys=supported, archived=True)) if supported else []
    return any(listing.RETIRED not in rule.details for rule in archived)


def reopen(tx: Transaction, going: Sequence[int]) -> None:
    """Have messages read again whose lessons go only because of other memories, so that they are not lost."""
    lessons = memories.keys(tx, Filter.in_any_state(keys=going, types=RULE_TYPES)) if going else []
    distilled.unmark(tx, messages_of(tx, lessons))


def _answered_by(tx: Transaction, rule: Record) -> list[Record]:
    """Return the message that a rule with no quotation was most likely noted from, if an agent noted it."""
    before = Filter(
        turns=True,
        by_user=True,
        person=authors.person_of(rule),
        since=rule.created_at - LONGEST_ANSWER,
        until=rule.created_at,
    )
    return memories.newest(tx, before, 1) if rule.author == "agent" else []
