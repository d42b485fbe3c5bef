"""Check what a model proposes about lessons against what the user typed, and carry out what holds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.memory import lookup, writing
from trinitas.memory.lessons import evidence, listing, support, triggers
from trinitas.memory.scope import GLOBAL
from trinitas.memory.scoped_store import ScopedStore
from trinitas.reasoning import answers
from trinitas.reasoning.distilling.reading import Proposal
from trinitas.records import CHECKED, RULE, RULE_TYPES, Record
from trinitas.store import memories
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.text import words

MOST_QUOTES = 30


class Merged(NamedTuple):
    """The lessons that were given evidence, those of them that are new, and why proposals were refused."""

    touched: list[Record]
    new: list[Record]
    refused: list[str]


class _Refused(Exception):
    """A proposal does not hold. It is raised before anything is written, so that the others still count."""


class _Quoted(NamedTuple):
    message: Record
    text: str


class Merger:
    """Merges the proposals of one answer. `shown` and `known` are what its prompt showed."""

    def __init__(
        self, store: ScopedStore, tx: Transaction, ns: str, shown: list[Record], known: list[Record]
    ) -> None:
        self._store, self._tx, self._ns = store, tx, ns
        messages = [turn for turn in shown if evidence.is_users_message(turn, store.scope)]
        self._messages = sorted(messages, key=memories.position_of, reverse=True)
        self._said = {message.key: evidence.own_words(message) for message in messages}
        self._known_ids = {one.id for one in known if one.type in RULE_TYPES}
        self._merged = Merged([], [], [])

    def merge(self, proposals: Sequence[Proposal]) -> Merged:
        """Carry out each proposal that holds."""
        for number, proposal in enumerate(proposals):
            try:
                self._carry_out(proposal)
            except _Refused as reason:
                self._merged.refused.append(f"lessons[{number}]: {reason}")
        return self._merged

    def _carry_out(self, proposal: Proposal) -> None:
        quoted = self._quotations(proposal)
        if proposal.action == "add":
            self._add(proposal, quoted)
            return
        old = self._named_by(proposal)
        if proposal.action == "reinforce":
            self._reinforce(old, quoted)
        elif proposal.action == "reword":
            self._reinforce(self._reworded(old, proposal, quoted), quoted)
        elif proposal.action == "replace":
            self._check_overturns(old, quoted)
            new = self._add(proposal, quoted, instead_of=old)
            if new.key != old.key:
                writing.supersede(self._tx, old, new, self._store.settings)
        else:
            self._check_overturns(old, quoted)
            if not evidence.is_about(old.content, self._words_in(quoted)):
                raise _Refused("that lesson shares no word with the user's.")
            details = old.details | {listing.RETIRED: True}
            writing.edit(self._tx, old, self._store.settings, archived=True, details=details)

    # Checks

    def _quotations(self, proposal: Proposal) -> list[_Quoted]:
        """Return the message that each quote is from: the newest that has it, and no earlier quote."""
        found: dict[int, _Quoted] = {}
        for quote in answers.texts(proposal.quotes)[:MOST_QUOTES]:
            for message in self._messages:
                text = evidence.find_quotation(quote, self._said[message.key])
                if text and message.key not in found:
                    found[message.key] = _Quoted(message, text)
                    break
        if not found:
            raise _Refused("none of its quotes is two words or more of what the user typed.")
        usable = [one for one in found.values() if not support.is_spent(self._tx, one.message)]
        if not usable:
            raise _Refused("the user has removed the lesson that came from those words.")
        return usable

    def _named_by(self, proposal: Proposal) -> Record:
        """Return the lesson that a proposal is about, as earlier proposals have left it."""
        if proposal.id not in self._known_ids:
            raise _Refused("its id is not that of a known lesson.")
        lesson = lookup.find(self._tx, str(proposal.id))
        if lesson.archived or lesson.superseded_by:
            raise _Refused("that lesson was dropped.")
        return lesson

    def _check_rests_on(self, wording: str, quoted: list[_Quoted], earlier_wording: str = "") -> None:
        if reason := evidence.objection_to(wording, self._words_in(quoted), earlier_wording):
            raise _Refused(reason)

    def _check_overturns(self, old: Record, quoted: list[_Quoted]) -> None:
        """Raise unless the words are later than the lesson, since history is read newest first."""
        if old.details.get(listing.ENFORCED):
            raise _Refused("the user has made that lesson a check, which only they can change.")
        (lesson,) = listing.of(self._tx, [old])
        stated = old.updated_at if old.author == "user" else lesson.last_said or old.created_at
        if all(one.message.created_at <= stated for one in quoted):
            raise _Refused("the user has said that lesson since.")

    def _words_in(self, quoted: list[_Quoted]) -> str:
        return ". ".join(self._said[one.message.key] for one in quoted)

    # Changes

    def _add(self, proposal: Proposal, quoted: list[_Quoted], instead_of: Record | None = None) -> Record:
        """Store a new lesson, or reinforce the one that has its wording."""
        wording = " ".join(str(proposal.lesson).split())
        self._check_rests_on(wording, quoted, self._users_wording(instead_of) if instead_of else "")
        lesson = self._with_wording(wording, quoted)
        if lesson is None:
            ns, details = self._place_for(proposal, instead_of)
            try:
                draft = self._store.draft(ns, type=RULE, content=wording, details=details, author="agent")
            except InvalidInput as error:
                raise _Refused(str(error)) from None
            said_at = min(one.message.created_at for one in quoted)
            record = replace(draft.record, created_at=said_at, branch=None)  # it holds on every branch
            lesson = writing.insert(self._tx, writing.analysed(record))
            self._merged.new.append(lesson)
        self._reinforce(lesson, quoted, is_checked=True)
        return lookup.find(self._tx, lesson.id)

    def _with_wording(self, wording: str, quoted: list[_Quoted]) -> Record | None:
        """Return the current lesson with these words. Raise if one was dropped after they were said."""
        scope, terms = self._store.scope, words.terms(wording)
        own = Filter.in_any_state(scope.to_search(self._ns), types=RULE_TYPES).own(scope)
        rules = memories.newest(self._tx, own, listing.MOST)
        same = [rule for rule in rules if words.terms(rule.content[: 2 * len(wording)]) == terms]
        for rule in same:
            if not (rule.archived or rule.superseded_by):
                return rule
        last_said = max(one.message.created_at for one in quoted)
        if any(last_said <= rule.updated_at for rule in same):
            raise _Refused("that lesson was dropped after those words.")
        return None

    def _place_for(self, proposal: Proposal, instead_of: Record | None) -> tuple[str, dict[str, Any]]:
        """Return a new lesson's namespace and `details`. What cannot be read of them gets the default."""
        details = triggers.set_in({}, triggers.in_details({triggers.WHEN: proposal.when}))
        scope = (proposal.scope or "").strip().strip("/").removeprefix("./")
        if scope.lower() in ("personal", GLOBAL) and self._store.scope.sees(
            self._store.scope.own_ns or GLOBAL
        ):
            return GLOBAL, details
        if self._is_folder(scope):
            details[listing.PART] = scope
        return instead_of.ns if instead_of and not scope else self._ns, details

    def _is_folder(self, path: str) -> bool:
        """Return whether a path is a folder of the project, or with no checkout at hand, looks like one."""
        if not path or len(path) > 200 or {"..", "."} & set(path.split("/")) or {"\\", ":", "\0"} & set(path):
            return False
        project = self._store.scope.project
        return (project.root / path).is_dir() if project else "/" in path

    def _reworded(self, old: Record, proposal: Proposal, quoted: list[_Quoted]) -> Record:
        """Give a lesson new words, unless the user has written, enforced or shared the ones that it has."""
        if old.author == "user" or old.details.keys() & {listing.ENFORCED, listing.SHARED}:
            return old
        wording = " ".join(str(proposal.lesson).split())
        self._check_rests_on(wording, quoted, self._users_wording(old))
        details = old.details | {CHECKED: True}
        if proposal.when:
            details = triggers.set_in(details, triggers.in_details({triggers.WHEN: proposal.when}))
        reworded = replace(old, content=wording, details=details, updated_at=times.now())
        try:
            draft = writing.prepare(reworded, self._store.settings)
        except InvalidInput as error:
            raise _Refused(str(error)) from None
        # Not an edit: its history would keep words of a message that is later forgotten.
        new = writing.overwrite(self._tx, old, draft)
        writing.retire_distilled(self._tx, old, new, self._store.settings)
        return new

    def _users_wording(self, rule: Record) -> str:
        """Return a lesson's words if they are known to be the user's wish, and else nothing."""
        (lesson,) = listing.of(self._tx, [rule])
        return rule.content if lesson.is_asked_for_by(self._store.scope) else ""

    def _reinforce(self, lesson: Record, quoted: list[_Quoted], *, is_checked: bool = False) -> None:
        """Add evidence. A rule that an agent had only noted becomes the user's if it rests on that."""
        if not (is_checked or CHECKED in lesson.details or lesson.author == "user"):
            self._check_rests_on(lesson.content, quoted)
        for message, text in quoted:
            evidence.add(self._store, self._tx, lesson, message, text)
        evidence.mark_as_checked(self._store, self._tx, lesson)
        self._merged.touched.append(lesson)
