"""What a note that was a Markdown file needs to be shown: its front matter, its links and its pictures."""

import base64
import contextlib
import posixpath
from pathlib import Path

from trinitas.errors import Forbidden, NotFound
from trinitas.files import markdown, note_links
from trinitas.memory import Memory
from trinitas.memory.mirror_checks import Checker
from trinitas.mirrors import folder
from trinitas.records import Link, Record
from trinitas.results.budget import Json
from trinitas.store import memories, minds
from trinitas.store.filters import Filter
from trinitas.viewer.views.sharing import is_at_this_machine

MAX_PICTURE_BYTES = 10 * 2**20
_PICTURE_TYPES = {".jpg": "jpeg", ".svg": "svg+xml"} | {
    f".{name}": name for name in ("png", "jpeg", "gif", "webp", "avif", "bmp")
}


def as_note(memory: Memory, record: Record, links: list[Link]) -> Json | None:
    """Return a note's front matter, its body, and the id that each of its links leads to, by the link's name.

    Return None if the text has neither front matter nor links to other notes.
    """
    note = markdown.parse(record.content)
    if not note.links and note.body == record.content:
        return None
    # The write path has chosen among all the notes, so only those that it linked need to be told apart.
    linked = Filter.in_any_state(ids=[link.id for link in links if link.direction == "out"])
    targets: note_links.Targets[str] = note_links.Targets()
    with memory.store.read() as tx:
        checker = Checker(memory.store, tx)
        path = _path_of(checker, record)
        for other in memories.stream_newest(tx, linked, len(links)):
            targets.add(other.id, _path_of(checker, other), [other.title, *other.details.get("aliases", ())])
    found = {name: id for name, _ in note.links if (id := targets.find(name, path))}
    return {"fields": note.fields, "body": note.body, "targets": found}


def picture(memory: Memory, id: str, name: str) -> Json:
    """Return a picture that a Mind's note shows, as a data URL. It is read from the Mind's folder.

    Pictures are neither stored nor masked, so only this machine's own user gets them.
    """
    record = memory.get(id)
    if not is_at_this_machine(memory):
        raise Forbidden("The pictures in a Mind's folder are shown only to this machine's own user.")
    with memory.store.read() as tx:
        mind, path = minds.find(tx, record.ns), _path_of(Checker(memory.store, tx), record)
    kind = _PICTURE_TYPES.get(posixpath.splitext(name)[1].lower())
    is_shown = record.origin == minds.VAULT and name in note_links.media_in(record.content)
    if mind and mind.folder and kind and is_shown:
        with contextlib.suppress(OSError):
            file = _file_named(Path(mind.folder), name, path)
            if file and file.stat().st_size <= MAX_PICTURE_BYTES:
                return {"url": f"data:image/{kind};base64,{base64.b64encode(file.read_bytes()).decode()}"}
    raise NotFound(f"The note's folder has no such picture of up to {MAX_PICTURE_BYTES >> 20} MiB.")


def _file_named(root: Path, name: str, linked_from: str) -> Path | None:
    """Return the file that a link leads to. A scan lists none that is ignored, hidden or outside."""
    files: note_links.Targets[Path] = note_links.Targets()
    for path in folder.scan(root).files:
        files.add(root / path, path, ())
    return files.find(name, linked_from)


def _path_of(checker: Checker, note: Record) -> str:
    """Return the path that links know a note by. Of an imported note, only the title is left."""
    if note.origin == minds.VAULT and note.refs:
        return note.refs[0]
    copy = checker.copy_of(note)
    return copy.files[0] if copy and copy.files else note.title or ""
