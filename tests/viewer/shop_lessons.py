"""Lessons for the made-up shop, and a month of sessions that were told them."""

from datetime import timedelta
from types import SimpleNamespace

from tests.lessons.talk import add, read, talk
from tests.lessons.talk import lessons as stored_lessons
from trinitas import times
from trinitas.files.private_files import make_folder
from trinitas.sessions import injection_log

DRAFTS = "Open pull requests as drafts."
MIGRATIONS = "Never edit a migration that has been merged. Add a new one."
LINTER = "Run the linter on what you changed."
BRIEF = "Keep your answers short."
NOTED = "Use tabs in Makefiles."
DAYS = 24

_SAID = {
    DRAFTS: {
        24: "Always open pull requests as drafts, so that nobody reviews them too early.",
        19: "I asked for drafts. Please open pull requests as drafts.",
        15: "That pull request is not a draft again.",
    },
    MIGRATIONS: {21: "Never edit a migration that has been merged, add a new one instead."},
    LINTER: {
        23: "Before you say that you are done, run the linter on what you changed.",
        8: "CI failed on style. Run the linter first.",
    },
    BRIEF: {12: "In every project, keep your answers short."},
}
"""What the user said, by how many days ago."""
_FIELDS = {
    DRAFTS: {"when": "command:gh pr create"},
    MIGRATIONS: {"when": "file:migrations/*.sql"},
    LINTER: {"when": "finish"},
    BRIEF: {"scope": "personal"},
}


def teach(memory) -> SimpleNamespace:
    """Have the user say some things, a model learn them, and hooks tell them. Return the lessons' ids."""
    now = times.now()
    for said in _SAID.values():
        for days, text in said.items():
            talk(memory, f"day-{days}", text, "Understood.", at=now - timedelta(days=days, minutes=-9))
    read(memory, *(add(wording, *said.values(), **_FIELDS[wording]) for wording, said in _SAID.items()))
    memory.scoped(author="agent").capture(NOTED, "rule")
    ids = {wording: one.record.id for wording, one in stored_lessons(memory).items()}
    for days in (days for days in range(1, DAYS) if days % 7 not in (3, 4)):
        known = [ids[wording] for wording, said in _SAID.items() if max(said) > days]
        log_lessons(memory, f"day-{days}", now - timedelta(days=days), known[: 2 + days % 3])
    return SimpleNamespace(
        drafts=ids[DRAFTS], migrations=ids[MIGRATIONS], linter=ids[LINTER], brief=ids[BRIEF], noted=ids[NOTED]
    )


def log_lessons(memory, session_id, time, ids):
    """Note that a session's briefing had these lessons."""
    reasons, tokens = [(id, "lesson, briefing") for id in ids], 9 + 14 * len(ids)
    entry = injection_log.Injection(
        times.iso(time), session_id, "SessionStart", tokens, reasons, memory.ns, lesson_tokens=tokens
    )
    make_folder(memory.settings.hooks_folder)
    injection_log.append(memory.settings.hooks_folder / f"{session_id}.injected", entry)
