"""The prompts in which a second model judges the lessons that were learnt."""

import json

from benchmarks.answers import AnswerFolder
from trinitas import Memory
from trinitas.memory.lessons import evidence, listing, support
from trinitas.memory.scope import GLOBAL
from trinitas.results import shapes
from trinitas.store import memories
from trinitas.store.filters import Filter

QUALITIES = ("real", "lasting", "scoped")
_QUALITY = """\
A program has made these lessons from what users typed to their coding agents, and will tell them to later \
agents. Judge each strictly, as those users would, from the messages under it.
- real: the user did say or clearly mean this, and the wording claims no more than they meant.
- lasting: they would still want it in later, different tasks. A choice for one task is not lasting.
- scoped: it belongs where it is kept (the project, a folder of it, or the person in every project), and \
`when` names a moment at which it is of use. `always` is right for what has no narrower moment.

{}

Answer with JSON alone, with an entry for every number:
{{"1": {{"real": true, "lasting": true, "scoped": true, "why": "only if one is false"}}}}"""
_CONVEYING = """\
Each wish below is something that a user had to tell a coding agent more than once. For each, name the \
lessons that convey it: an agent that followed the lesson would have spared the user saying it again. A \
lesson that merely shares the subject does not count.

Wishes:
{}

Lessons:
{}

Answer with JSON alone, with an entry for every wish: {{"W1": [4, 17], "W2": []}}"""
_CURRENT = """\
Each question below is about something that changed during a project. With it come words from the current \
answer, words from an outdated one, and what a search returned. Say whether the search gives the current \
answer, in any words, with no outdated one before it.

{}

Answer with JSON alone, with an entry for every number: {{"1": true, "2": false}}"""


def verdicts(memory: Memory, judge: AnswerFolder) -> list[dict]:
    """Return the judge's verdict on each current lesson."""
    entries = []
    with memory.store.read() as tx:
        lessons = sorted(listing.find(tx, Filter()), key=lambda one: one.record.content)
        for number, lesson in enumerate(lessons, 1):
            place = "the person" if lesson.record.ns == GLOBAL else lesson.part or "the project"
            lines = [f"{number}. {lesson.record.content} (kept for {place}; when {lesson.trigger})"]
            for quotation in evidence.of_lesson(tx, lesson.record)[-8:]:
                messages = memories.by_keys(tx, support.messages_of(tx, [lesson.record.key]))
                said = next(text for text in map(evidence.own_words, messages) if quotation.content in text)
                start = max(said.index(quotation.content) - 300, 0)
                lines.append(f"   user: {shapes.one_line(said[start:], 700)}")
            entries.append("\n".join([*lines, f"   said in {lesson.sessions} sessions"]))
    answer = json.loads(judge.ask(_QUALITY.format("\n".join(entries))))
    return [answer[str(number)] for number in range(1, len(entries) + 1)]


def conveying(wishes: list[str], wordings: list[str], judge: AnswerFolder) -> list[set[str]]:
    """Return, for each wish, the wordings that the judge says convey it."""
    wish_lines = "\n".join(f"W{number}. {wish}" for number, wish in enumerate(wishes, 1))
    lesson_lines = "\n".join(f"{number}. {wording}" for number, wording in enumerate(wordings, 1))
    answer = json.loads(judge.ask(_CONVEYING.format(wish_lines, lesson_lines)))
    return [{wordings[n - 1] for n in answer[f"W{number}"]} for number in range(1, len(wishes) + 1)]


def current_first(searches: list[tuple[dict, str]], judge: AnswerFolder) -> list[bool]:
    """Return, for each question and its search's reply, whether the current answer comes first."""
    entries = [
        f"{number}. {one['question']}\nCurrent: {one['answers']}\nOutdated: {one['stale']}\n"
        + "\n".join(f"- {shapes.one_line(hit['content'], 1000)}" for hit in json.loads(reply)["results"])
        for number, (one, reply) in enumerate(searches, 1)
    ]
    answer = json.loads(judge.ask(_CURRENT.format("\n\n".join(entries))))
    return [answer[str(number)] for number in range(1, len(entries) + 1)]
