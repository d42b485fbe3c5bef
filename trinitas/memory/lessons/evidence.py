"""Which words are the user's own, and storing quotations of them as a lesson's evidence.

A model judges what the user meant. This module checks what they typed, so that a web page, a tool or a file
cannot put words in their mouth.
"""

import itertools
import re

from msgspec.structs import replace

from trinitas import authors
from trinitas.events.readers import prompts
from trinitas.events.readers.base import without_blocks
from trinitas.memory import writing
from trinitas.memory.lessons import listing, support
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import CHECKED, QUOTATION, RULE_TYPES, Record
from trinitas.store import links, memories, quotations
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.text import structure, words

LONGEST_MESSAGE = 20_000
"""Of a longer message, only this much at each end is looked at."""
LONGEST_QUOTATION = 400
LEAST_TERMS = 2
SHORT_LESSON = 6
"""A lesson of up to so many words, not counting such as "the", needs only one of them from the user."""
SHARE_SAID = 0.6
"""With no model to point at a quotation, this share of a rule's words must stand in one of the user's."""
_ADDRESS_OR_SHELL = r"(?a)[\w:/@.-]{0,100}\w\.[A-Za-z]{2,}[\w/.-]*|\d+(?:\.\d+){3}|\|\s*\w+|\$[({\w]\S*"
_MARKS = "'\"*"
_FORBIDDING = r"(?<!you )(?<!it )(?<!they )\b(?:never|don'?t|do not|(?:must|should)(?: not|n'?t)) (?:ever )?"
"""After "you", it is more often a complaint that something was left undone."""
_PLAIN_MARKS = str.maketrans("‘’“”`–—", "''\"\"'--")


def is_users_message(record: Record, reader: authors.Writer) -> bool:
    """Return whether a memory is a message that this person typed."""
    return record.role == "user" and record.author == "user" and authors.is_own(record, reader)


def own_words(message: Record) -> str:
    """Return a message on one line, without what it shows to be pasted, quoted or a shell command."""
    text = message.content
    if prompts.is_from_the_host(text):  # earlier releases stored such turns
        return ""
    text = prompts.unwrapped(prompts.without_output(text))
    text = structure.prose(without_blocks(text, prompts.PREFACE_TAGS))
    if len(text) > 2 * LONGEST_MESSAGE:
        text = f"{text[:LONGEST_MESSAGE]} … {text[-LONGEST_MESSAGE:]}"
    return "" if text.startswith("! ") else " ".join(re.sub(r"(?m)^ {0,3}>.*", "", text).split())


def find_quotation(quote: str, said: str) -> str | None:
    """Return a quotation as it stands in the user's words, or None if it is not there or is too short.

    Case, spacing, emphasis and quotation marks may differ, since models do not copy those well. A "never"
    that was cut off is put back.
    """
    wanted = " ".join(quote.translate(_PLAIN_MARKS).split()).strip("\"'.… ")[:LONGEST_QUOTATION]
    if len(words.terms(wanted)) < LEAST_TERMS:
        return None
    letters = f"[{_MARKS}]{{0,3}}".join(re.escape(letter) for letter in wanted if letter not in _MARKS)
    found = re.search(f"(?i)(?:{_FORBIDDING})?'?{letters}(?:'\\B)?", said.translate(_PLAIN_MARKS))
    return said[found.start() : found.end()] if found else None


def objection_to(wording: str, said: str, known: str = "") -> str | None:
    """Return why a lesson cannot be made from the user's words, or None if it can.

    `known` is the wording of a lesson of theirs that it builds on.
    """
    wanted, both = words.significant_terms(wording), f"{said} {known}"
    needed = LEAST_TERMS if len(wanted) > SHORT_LESSON else 1
    if not is_about(wording, said) or len(wanted.intersection(words.terms(both))) < needed:
        return "it shares too few words with the user's."
    code = [word for span in re.findall(structure.INLINE_CODE, wording) for word in span.strip("`").split()]
    code += re.findall(_ADDRESS_OR_SHELL, wording)
    if any(words.fold(word).strip("\"'`()[]<>.,;:!?") not in words.fold(both) for word in code):
        return "it names code or an address that the user did not."
    return "it asks for what the user forbade." if _is_forbidden(wording, said) else None


def is_about(wording: str, said: str) -> bool:
    """Return whether the user's words have any word of a lesson's."""
    return not words.significant_terms(wording).isdisjoint(words.terms(said))


def _is_forbidden(wording: str, said: str) -> bool:
    """Return whether a lesson is, word for word, what follows an English "never" or "don't"."""
    asked = _gist(wording)
    clauses = re.findall(rf"(?i){_FORBIDDING}([^,;]+?)(?=[,;]|[.:!?]\s|$)", said.translate(_PLAIN_MARKS))
    return any(_gist(clause)[: len(asked)] == asked for clause in clauses)


def _gist(text: str) -> list[str]:
    return words.terms_of(words.tokens(re.sub(r"(?i)\b(?:always|please|an?|the)\b", "", text)))[0]


def of_lesson(tx: Transaction, lesson: Record) -> list[Record]:
    """Return a lesson's quotations that the caller may see, oldest first, but none of a silenced message."""
    newest_first = quotations.of_lessons(tx, [lesson.key]).get(lesson.key, [])
    return memories.by_keys(tx, newest_first[::-1])


def add(store: ScopedStore, tx: Transaction, lesson: Record, message: Record, text: str) -> None:
    """Store some words of a message as evidence for a lesson, unless the lesson quotes that message."""
    if message.key in support.messages_of(tx, [lesson.key]):
        return
    place = {"session_id": message.session_id, "created_at": message.created_at}
    record = store.new_record(message.ns, type=QUOTATION, content=text, archived=True, **place)
    record = replace(record, author="user", client=message.client, branch=message.branch)
    key = writing.insert(tx, writing.prepare(record, store.settings)).key
    links.add(tx, key, message.key, links.DERIVED_FROM)
    links.add(tx, key, lesson.key, links.SUPPORTS)


def mark_as_checked(store: ScopedStore, tx: Transaction, lesson: Record) -> None:
    """Note that a lesson's wording has been held against a quotation."""
    if CHECKED not in lesson.details:
        checked = replace(lesson, details=lesson.details | {CHECKED: True})
        writing.overwrite(tx, lesson, writing.prepare(checked, store.settings))


def confirm_noted(store: ScopedStore, events: list[Record]) -> None:
    """Give evidence to each rule that an agent noted in answer to a message among a session's events.

    The agent notes it before the message is stored. One in other words waits for the next reading.
    """
    messages = [event for event in events if is_users_message(event, store.scope)]
    with store.read() as tx:
        if not (messages and _noted_from(store, tx, messages)):
            return
    with store.write(durable=False) as tx:
        messages = memories.by_keys(tx, [message.key for message in messages])
        for rule, message, text in _noted_from(store, tx, messages) if messages else ():
            add(store, tx, rule, message, text)
            mark_as_checked(store, tx, rule)


def _noted_from(
    store: ScopedStore, tx: Transaction, messages: list[Record]
) -> list[tuple[Record, Record, str]]:
    """Return each unchecked rule that says what one of these messages does, that message, and its words."""
    noted = Filter(namespaces=store.scope.to_search(messages[0].ns), types=RULE_TYPES, by_user=False)
    found = []
    for rule in memories.newest(tx, noted.own(store.scope), listing.MOST):
        message = None if CHECKED in rule.details else support.last_before(messages, rule)
        text = _closest_sentences(rule.content, own_words(message)) if message else None
        if message and text and not support.is_spent(tx, message):
            found.append((rule, message, text))
    return found


def _closest_sentences(wording: str, said: str) -> str | None:
    """Return the sentence, or else the two in a row, that say most of a rule. None if there are none."""
    wanted = words.significant_terms(wording)
    # Whether a question states a rule is for the next reading to judge.
    sentences = [one for one in structure.sentences(said) if not one.rstrip().endswith(("?", "？"))]
    pairs = [first + second for first, second in itertools.pairwise(sentences) if first + second in said]
    candidates = [text.strip()[:LONGEST_QUOTATION] for text in sentences + pairs]
    best = max(candidates, key=lambda text: len(wanted & words.significant_terms(text)), default="")
    shared = len(wanted & words.significant_terms(best))
    is_close = shared >= max(SHARE_SAID * len(wanted), min(LEAST_TERMS, len(wanted)))
    return best if is_close and not objection_to(wording, best) else None
