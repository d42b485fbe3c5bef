"""What is worth saying when an agent opens a file, or when a command fails."""

from msgspec.structs import replace

from trinitas import authors
from trinitas.events import failures
from trinitas.events.readers import prompts
from trinitas.memory.mirror_checks import Checker
from trinitas.mirrors import statuses
from trinitas.records import COMMIT, EDIT, FIX, Record
from trinitas.results import shapes
from trinitas.search import markers
from trinitas.sessions import prose, session_log
from trinitas.store import memories, namespaces
from trinitas.store.database import Namespaces, Transaction
from trinitas.store.filters import Filter

MOST_NOTES = 2
MOST_READ = 60
MOST_FILES_IN_A_CHANGE = 8
"""A change that touches more says little about any one of them."""


def about_file(
    tx: Transaction, checker: Checker, within: Namespaces, path: str, session_id: str | None
) -> list[Record]:
    """Return the decisions about a file, and the last change that another session or a commit made to it."""
    numbers = namespaces.numbers(tx, within)
    term = [markers.of_file(path)]
    notes = _naming(tx, within, path, tx.keywords.curated_with(term, numbers, MOST_READ))
    notes = statuses.in_force(filter(None, map(checker.current, notes)))
    notes = [
        one for one in notes if one.status not in markers.NO_LONGER_IN_FORCE and markers.names_file(one, path)
    ]
    notes.sort(key=lambda note: not (note.pinned or note.is_decision))

    named = _naming(tx, within, path, tx.keywords.keys_with(term, numbers, MOST_READ))
    change = _last_change(tx, named, session_id)
    return notes[:MOST_NOTES] + ([change] if change else [])


def about_failure(tx: Transaction, within: Namespaces, lines: list[str]) -> list[Record]:
    """Return the notes that quote a failure's error, and what fixed it the last time."""
    numbers = namespaces.numbers(tx, within)
    errors = failures.signatures(lines)
    keys = {key for error in errors for key in tx.keywords.keys_with([markers.of_error(error)], numbers, 20)}
    known = memories.newest(tx, Filter(namespaces=within, keys=list(keys), types=(FIX,)))
    same = [fix for fix in known if _is_same_failure(errors, fix.details.get("errors") or [])]
    same.sort(key=lambda fix: -len(set(errors) & set(fix.details["errors"])))

    messages = [failures.normalised(line) for line in lines if failures.signature(line)]
    notes = memories.newest(tx, Filter(namespaces=within, types=("error",)), 200)
    quoting = [note for note in notes if _quotes_any(note, messages)]
    return quoting[:1] + same[:1]


def _naming(tx: Transaction, within: Namespaces, path: str, keys: list[int]) -> list[Record]:
    """Return the current memories among these that name this very file, newest first."""
    found = memories.newest(tx, Filter(namespaces=within, keys=keys))
    return [record for record in found if markers.names_file(record, path)]


def _last_change(tx: Transaction, newest_first: list[Record], session_id: str | None) -> Record | None:
    """Return the newest small commit or edit among these memories that is not this session's own."""
    for record in newest_first:
        is_small_change = record.type in (EDIT, COMMIT) and len(record.refs) <= MOST_FILES_IN_A_CHANGE
        is_own = session_id is not None and record.session_id == session_id
        if is_small_change and not is_own:
            return _with_its_reason(tx, record) if record.type == EDIT else record
    return None


def _with_its_reason(tx: Transaction, edit: Record) -> Record | None:
    """Return what was said of an edit: the request that led to it, and the commit or reply that closed it.

    It has the id of that report, so an agent hears it once, however many of the same files it opens.
    """
    request = None
    for exchange in session_log.exchanges(session_log.read(tx, edit.ns, str(edit.session_id))):
        if session_log.names_a_subject(exchange.prompt) or request is None:  # not a bare "yes"
            request = exchange.prompt
        if all(event.key != edit.key for event in exchange.events):
            continue
        if len({path for one in exchange.of_type(EDIT) for path in one.refs}) > MOST_FILES_IN_A_CHANGE:
            return None
        report = next(iter(exchange.of_type(COMMIT)), None) or exchange.closing_reply
        told = prose.gist(report.content, 200) if report else ""
        context = [event.id for event in (request, *exchange.events) if event]
        content = f"Last changed{_for_what(request, edit)}. {told}".strip()
        return replace(
            edit, id=(report or edit).id, content=content, details=edit.details | {"context": context}
        )
    return None


def _for_what(request: Record | None, edit: Record) -> str:
    """Return the request behind an edit. One that the session's user did not type is only called a task."""
    text = shapes.one_line(prompts.request_in(request.content), 120) if request else ""
    if not (request and text):
        return ""
    is_typed = request.author == "user" and authors.is_own(request, edit)
    return f' for "{text}"' if is_typed else f" for the task: {text}"


def _is_same_failure(now: list[str], then: list[str]) -> bool:
    """Return whether two failures start with the same error, or share at least half of their errors."""
    return now[:1] == then[:1] or 2 * len(set(now) & set(then)) >= max(len(now), len(then))


def _quotes_any(note: Record, messages: list[str]) -> bool:
    text = failures.normalised(f"{note.title or ''} {note.content[:2000]}")
    # The start of a line is often the name of a program, which a note leaves out.
    return any(" ".join(words[-6:]) in text for words in map(str.split, messages) if len(words) >= 3)
