"""Find the commands that failed in a session and later passed, and what was done in between."""

from collections.abc import Sequence

from msgspec.structs import replace

from trinitas.events import checks, commands
from trinitas.events.checks import command_line, error_lines
from trinitas.events.outcomes import FAILED
from trinitas.memory.digesting import prose, session_log
from trinitas.memory.scoped_store import ScopedStore
from trinitas.records import COMMAND, EDIT, FIX, Record
from trinitas.results import shapes
from trinitas.store import sources
from trinitas.store.database import Transaction

MOST_EVENTS_BETWEEN = 40
"""After so many, too much has changed to say what the fix was."""
MOST_SHOWN = 4


def store_fixes(store: ScopedStore, tx: Transaction, events: Sequence[Record]) -> None:
    """Store a `fix` for each distinct failure that was followed by a pass of the same check."""
    done = set()
    for place, failure in enumerate(events):
        errors = failure.details.get("errors") if failure.type == COMMAND else None
        later = events[place + 1 : place + 2 + MOST_EVENTS_BETWEEN]
        found = checks.find_pass(failure, later) if errors else None
        if not errors or found is None or (later[found.place].key, errors[0]) in done:
            continue
        passed = later[found.place]
        done.add((passed.key, errors[0]))
        between = _until_the_error_went(failure, list(later[: found.place]))
        between = _without_undone_edits(between, found.changed)
        remedy, quoted = _remedy(failure, between, passed)
        if not all(map(session_log.may_quote, [failure, passed, *quoted])):
            continue
        error = shapes.one_line(" ".join(error_lines(failure)[:2]), 240)
        session_log.put_derived(
            store,
            tx,
            sources.foreign(FIX, failure.id),
            passed,
            [failure, passed, *quoted],
            type=FIX,
            content=f"{_quoted(failure)} failed: {error}\n{remedy}",
            refs=_changed_files(between)[:20],
            details={"errors": errors, "is_proven": True},
        )


def steps_of(command: Record) -> list[str]:
    """Return the parts of a `command` memory's line that do something."""
    return commands.steps(command_line(command))


def _until_the_error_went(failure: Record, between: list[Record]) -> list[Record]:
    """Leave out what came after a run that failed for other reasons: this error was gone by then."""
    errors = set(failure.details["errors"])
    for place, event in enumerate(between):
        is_rerun = event.status == FAILED and command_line(event) == command_line(failure)
        if is_rerun and errors.isdisjoint(event.details.get("errors") or ()):
            return between[:place]
    return between


def _without_undone_edits(between: list[Record], changed: list[str]) -> list[Record]:
    """Leave out the edits of files that were changed back, and what the agent said up to the last of them."""
    kept: list[Record] = []
    for event in between:
        if event.type == EDIT and not set(event.refs) <= set(changed):
            kept = [one for one in kept if one.role != "assistant"]
            event = replace(event, refs=[file for file in event.refs if file in changed])
        if event.type != EDIT or event.refs:
            kept.append(event)
    return kept


def _remedy(failure: Record, between: list[Record], passed: Record) -> tuple[str, list[Record]]:
    """Return the sentences that say what made a command pass, and the events that they are made from."""
    edits = [event for event in between if event.type == EDIT]
    runs = [run for run in between if run.type == COMMAND and run.status != FAILED]
    runs = [run for run in runs if _has_new_steps(run, failure)]
    not_checks = [run for run in runs if not all(map(commands.is_check, steps_of(run)))]
    if not_checks or edits:
        runs = not_checks
    runs = runs[-MOST_SHOWN:]
    text = _how_it_passed(failure, passed, edits, runs)

    last_step = max((step.key for step in (*edits, *runs)), default=0)
    replies = [event for event in between if event.role == "assistant" and event.key < last_step]
    replies = list(filter(session_log.may_quote, replies))[:3]
    reason = max(replies, key=lambda reply: len(prose.gist(reply.content, 200)), default=None)
    said = prose.gist(reason.content, 240) if reason else ""
    if reason and said:
        return f"{text} The agent said: {said}", [*edits, *runs, reason]
    return text, [*edits, *runs]


def _how_it_passed(failure: Record, passed: Record, edits: list[Record], runs: list[Record]) -> str:
    """Return the sentence that names what was changed and run before a command passed."""
    done = [f"changing {prose.file_names(_changed_files(edits), MOST_SHOWN)}"] if edits else []
    if runs:
        done.append("running " + ", ".join(dict.fromkeys(map(_quoted, runs))))
    has_new_steps = _has_new_steps(passed, failure)
    if done:
        how = f" as {_quoted(passed)}" if has_new_steps else ""
        return f"It passed{how} after {' and '.join(done)}."
    # Nothing else was done, so even a small difference, such as a `cd`, must be the fix.
    if has_new_steps or _before_pipe(passed) != _before_pipe(failure):
        return f"It passed as {_quoted(passed)}."
    return "It passed when it was run again."


def _has_new_steps(run: Record, failure: Record) -> bool:
    return not set(steps_of(run)) <= set(steps_of(failure))


def _changed_files(events: list[Record]) -> list[str]:
    return list(dict.fromkeys(path for event in events if event.type == EDIT for path in event.refs))


def _before_pipe(command: Record) -> str:
    return command_line(command).partition(" | ")[0]


def _quoted(command: Record) -> str:
    return f"`{shapes.one_line(command_line(command), 120)}`"
