"""Choose the memories that a reviewer should know: decisions, rules, past failures and notes on the files."""

import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from trinitas import authors
from trinitas.code import following
from trinitas.memory import mirror_checks, searching, staleness
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors import statuses
from trinitas.reasoning import grounding, patches
from trinitas.records import FIX, INSTRUCTION, RULE_TYPES, TRAP, Marked, Record
from trinitas.search import markers
from trinitas.store import memories, namespaces
from trinitas.store.filters import Filter
from trinitas.text import structure

MOST_FILES = 100
MOST_READ_FOR_A_FILE = 300
CANDIDATES_PER_PLACE = 4
"""More are checked than are shown, since some will be stale."""

_BLOCK_START = re.compile(r"(?<=\n\n)(?=\S)|(?<=\n)(?=[-*+] |\d+\. )")
_LEADS_IN = re.compile(r"^(?![-*+] |\d+\. )(#|.*[^.\s]\s*\Z)", re.DOTALL)
"""A heading, or a paragraph that does not end in a full stop."""
_NOT_IN_FORCE = (*markers.NO_LONGER_IN_FORCE, "proposed", "draft")
# These tell of work in progress, which may be the very work under review.
_NOT_KNOWLEDGE = ("review", "task", "handoff", "plan", "summary", "persona")


class _Section(NamedTuple):
    """One part of a review's prompt."""

    label: str
    types: tuple[str, ...]
    most: int
    characters: int
    """For each memory."""
    introduction: str


_DECISIONS = _Section(
    "decisions",
    statuses.DECISION_TYPES,
    5,
    900,
    "This project has decided the following. Report where the work goes against one, and name its id.",
)
_RULES = _Section(
    "rules",
    (*RULE_TYPES, INSTRUCTION),
    6,
    500,
    "These are its rules. Report where the work breaks one, and name its id.",
)
_FAILURES = _Section(
    "failures",
    (TRAP, FIX),
    4,
    600,
    "These things have gone wrong before. Report where the work would bring one back, and name its id.",
)
_NOTES = _Section("notes", (), 4, 500, "This is also known of the files.")
_SECTIONS = (_DECISIONS, _RULES, _FAILURES, _NOTES)


class Chosen(NamedTuple):
    """The ids of the memories for a review, the most relevant first."""

    decisions: list[str]
    others: list[str]


def choose(store: ScopedStore, task: str, content: str) -> Chosen:
    """Return what still holds of the memories about the work's files, and of those that match its words."""
    patch = patches.read(content)
    files = (patch.files or markers.files_in_text(task))[:MOST_FILES]
    for path in files:  # as words, `src` and `py` would match the memories about any file
        task = task.replace(path, PurePosixPath(path).stem)
    matching = _matching(store, task, patch.changed_lines or content)  # first, as it reads changed files
    found = mirror_checks.current(store, _about_files(store, files) + matching + _general_rules(store))
    in_force = {
        record.id: record for record in statuses.in_force(found) if record.status not in _NOT_IN_FORCE
    }

    ids: dict[_Section, list[str]] = {}
    for section in _SECTIONS:
        candidates = [record for record in in_force.values() if _section_of(record) is section]
        if section is _RULES:  # nobody else's push out the user's
            candidates.sort(key=lambda rule: not authors.is_own(rule, store.scope))
        checked = staleness.marked(store, candidates[: CANDIDATES_PER_PLACE * section.most])
        holding = _each_rule_once([record for record in checked if not _is_outdated(record, patch)])
        ids[section] = [record.id for record in holding[: section.most]]
    return Chosen(ids.pop(_DECISIONS), list(itertools.chain(*ids.values())))


def as_prompt(records: Sequence[Record]) -> list[str]:
    """Return a paragraph for each kind of memory among these."""
    paragraphs = []
    for section in _SECTIONS:
        some = _each_rule_once([record for record in records if _section_of(record) is section])
        if some:
            block = grounding.listed(section.label, some, section.characters)
            paragraphs.append(f"{section.introduction}\n{block}")
    return paragraphs


def _each_rule_once(records: Sequence[Record]) -> list[Record]:
    """Take out of instruction files what an earlier memory says. AGENTS.md and CLAUDE.md are often twins."""
    said: set[str] = set()
    kept = []
    for record in records:
        blocks = _blocks(grounding.clipped(record.content, _RULES.characters))  # only this much is shown
        new = [block for block in blocks if _wording(block) not in said]
        if record.type != INSTRUCTION or new == blocks:
            kept.append(record)
        elif new:  # without a line such as "Never:", the items below it would say the opposite
            content = "".join(block for block in blocks if block in new or _LEADS_IN.search(block))
            kept.append(replace(record, content=content.strip()))
        said.update(map(_wording, blocks))
    return kept


def _blocks(text: str) -> list[str]:
    """Split a text into paragraphs, items of lists and blocks of code, which are not divided further."""
    blocks: list[str] = []
    for part in structure.parts(text):
        blocks += _BLOCK_START.split(part.text) if part.code is None else [part.text]
    return [block for block in blocks if block.strip()]


def _wording(block: str) -> str:
    return " ".join(block.lstrip("-*+ ").split())


def _section_of(record: Record) -> _Section:
    return next((section for section in _SECTIONS if record.type in section.types), _NOTES)


def _about_files(store: ScopedStore, files: list[str]) -> list[Record]:
    """Return the notes and fixes that name these files: each file's newest, then each one's next."""
    within = searching.namespaces_to_search(store, store.scope.ns)
    by_file = []
    with store.read() as tx:
        numbers = namespaces.numbers(tx, within)
        for path in files:
            term = [markers.of_file(path)]
            notes = tx.keywords.curated_with(term, numbers, MOST_READ_FOR_A_FILE)
            work = tx.keywords.keys_with(term, numbers, MOST_READ_FOR_A_FILE)
            records = memories.newest(tx, Filter(namespaces=within, keys=notes))
            records += memories.newest(tx, Filter(namespaces=within, keys=work, types=(FIX,)))
            by_file.append(
                [one for one in records if one.type not in _NOT_KNOWLEDGE and markers.names_file(one, path)]
            )
    return sorted(_interleaved(by_file), key=lambda record: not record.pinned)


def _matching(store: ScopedStore, task: str, content: str) -> list[Record]:
    """Return the decisions, rules and errors that match the words of the task or of the work."""
    # A fix is mostly a command and its output, which share words with any code.
    wanted = [(_DECISIONS.types, _DECISIONS.most), (_RULES.types, _RULES.most // 2), ((TRAP,), 2)]
    return _interleaved(
        grounding.related_memories(store, text, store.scope.ns, limit, types)
        for text in (task, content)
        for types, limit in wanted
    )


def _general_rules(store: ScopedStore) -> list[Record]:
    """Return the pinned and the newest rules that name no file, and so hold for all."""
    rules = Filter(namespaces=store.scope.to_search(store.scope.ns), types=RULE_TYPES)
    most = CANDIDATES_PER_PLACE * _RULES.most
    with store.read() as tx:
        wanted = (replace(rules, pinned=True), rules.own(store.scope), rules)
        found = [rule for some in wanted for rule in memories.newest(tx, some, most)]
    return [rule for rule in found if not any(markers.files_of(rule))]


def _interleaved(lists: Iterable[list[Record]]) -> list[Record]:
    """Return the first of each list, then the second of each, so that none crowds out another."""
    return [record for row in itertools.zip_longest(*lists) for record in row if record is not None]


def _is_outdated(record: Marked, patch: patches.Patch) -> bool:
    """Return whether a memory is stale, corrected or from another branch.

    The checkout usually has the diff already. A memory of what that very diff removes is not outdated: the
    reviewer needs it most of all.
    """
    if record.unmerged or record.newer:
        return True
    return any(patch.removed.isdisjoint(names) for names in following.subjects(record.stale or ""))
