"""Hold a team's copies of files against those files, which only this machine has.

The server marks each such memory as unchecked, and puts its `Copy` in its anchor.
"""

import msgspec

from trinitas.git.project import Project
from trinitas.mirrors import copies, statuses
from trinitas.mirrors.copies import Copy
from trinitas.mirrors.parts import Files, Unreadable, digest
from trinitas.results import shapes
from trinitas.results.budget import Json
from trinitas.settings import Settings

LEAST_CHARACTERS = 900
"""A file's text is cut to this, or to the length of what the server sent in its place."""
_LISTS = ("results", "items")


def check_result(result: Json, project: Project, settings: Settings) -> None:
    """Give the copies in a tool's result their files' present text, and drop those that are gone."""
    files = Files(project.root, redacts=settings.redact_secrets)
    if isinstance(result.get("item"), dict):
        _check(result["item"], files)
    for name in _LISTS:
        if isinstance(result.get(name), list):
            result[name] = [
                item for item in result[name] if not isinstance(item, dict) or _check(item, files)
            ]


def _check(item: Json, files: Files) -> bool:
    """Bring one memory up to date, and return whether it is still to be listed."""
    anchor = item.get("anchor")
    if not (isinstance(anchor, dict) and copies.KEY in anchor):
        return True
    asked = anchor.pop(copies.KEY)
    if not anchor:
        del item["anchor"]
    try:
        copy = msgspec.convert(asked, Copy)
        found = copy.find(files)
    except (msgspec.ValidationError, Unreadable):
        return True
    item.pop("unchecked", None)
    if found is None:
        item["stale"] = copy.gone
        return copy.is_kept
    changes = copy.changes(found)
    text = changes.pop("content", None)
    if text and digest(text) != copy.written.get("content"):
        _give_text(item, text)
    item.pop("status", None)
    item |= shapes.without_empty(changes)
    is_for_a_hook = "why" in item and "score" not in item
    return not (is_for_a_hook and statuses.is_undecided(item.get("type"), item.get("status")))


def _give_text(item: Json, text: str) -> None:
    room = max(len(item.get("content", "")), LEAST_CHARACTERS)
    for name in ("offset", "length"):
        item.pop(name, None)
    item["content"] = text[:room]
    if len(text) > room:
        item["length"] = len(text)
