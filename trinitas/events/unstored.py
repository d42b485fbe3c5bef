"""Find what the screen must know in the parts of a transcript that are never stored, such as tools' output.

Hosts name these things much alike, so one walk through an entry serves them all.
"""

import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from trinitas.events import tool_calls
from trinitas.events.event import Event, Unstored
from trinitas.files import json_values
from trinitas.records import COMMAND
from trinitas.redaction import private_sections

LONGEST_OUTPUT = 4000
"""How much of one entry's output is kept uncompressed."""
LONGEST_SEEN = 500_000
"""Hosts show their agent far less of a tool's output."""
LONGEST_WITH_OPEN_TAG = 500
"""In a longer text that the user did not type, a tag that is never closed only mentions the tag."""
_INPUT, _OUTPUT = "input", "output"
_SIDES_BY_KEY = {
    **dict.fromkeys("input arguments args tool_input item changes".split(), _INPUT),
    **dict.fromkeys(
        "output aggregated_output result tool_response tool_output error_message".split(), _OUTPUT
    ),
}
_ATTACHMENTS = ("file", "directory", "selected_lines_in_ide")
_SIDES_BY_TYPE = {"tool_result": _OUTPUT, **dict.fromkeys(("turn_context", *_ATTACHMENTS), _INPUT)}
_BOOKKEEPING_KEYS = {
    *"type role uuid parentUuid sessionId timestamp version model usage signature id tool_use_id".split()
}
_PATH_KEYS = {*tool_calls.PATH_FIELDS, "filename", "files"}
_MID_TURN_TYPES = ("tool_result", "queued_command", "queue-operation")
# A line that starts with a file, as `grep` and `head` print them, or has only a path that may lead elsewhere.
_LISTED_FOLDER = (
    r"(?m)^(?:==> )?((?:[A-Z]:)?[^\s:][^:\n]{0,300})[/\\][^:/\\\n]{1,100}(?::| <==|\n\d+:)"
    r"|^((?:\.\.|[A-Z]:)?[/\\][^:\n]{0,300})[/\\][^:/\\\n]{1,100}$"
)
# In a tool's result, in what a hook injected, and in the output of `trinitas search`.
_MEMORY_ID = r'(?m)"id\\*": ?\\*"([a-z2-7]{12})\b|\d-\d\d ([a-z2-7]{12})\b|^([a-z2-7]{12})  \w+  \d'


def in_entry(entry: Any) -> Unstored:
    """Return what an entry of a transcript, or the input of a hook, holds."""
    found = Unstored()
    waiting: list[tuple[Any, str, str]] = [(entry, "", "")]  # with each, its key and its side of a call
    while waiting:
        value, key, side = waiting.pop()
        if isinstance(value, list):
            waiting += [(inner, key, side) for inner in reversed(value)]
        elif isinstance(value, dict):
            kind = str(value.get("type"))
            found.is_mid_turn |= kind in _MID_TURN_TYPES
            found.paths += value if key == "changes" else ()
            side = _SIDES_BY_TYPE.get(kind, side)
            for name, inner in value.items():
                if name == "content" and kind in _ATTACHMENTS:  # the agent gets it as if it had read it
                    waiting.append((inner, name, _OUTPUT))
                elif name not in _BOOKKEEPING_KEYS or (name, side) == ("id", _INPUT):
                    waiting.append((inner, name, side if side == _OUTPUT else _SIDES_BY_KEY.get(name, side)))
        elif isinstance(value, str) and key == "arguments" and value.startswith("{"):
            waiting.append((_decoded(value), "", side))
        elif isinstance(value, str) and (side or "<" in value):
            _add_text(found, key, side, value)
    return found


def memory_ids_in(event: Event) -> list[str]:
    """Return the ids of the memories that came with an event, or that its command names or prints."""
    found = [id for one in event.unstored for id in one.memory_ids]
    if event.type == COMMAND and re.search(r"\btrinitas (remember|forget|edit)\b", event.content):
        found += re.findall(r"\b(?:forget|edit) ([a-z2-7]{12})\b", event.content)
        found += [id for one in event.unstored for id in re.findall(r"(?m)^[a-z2-7]{12}$", one.output)]
    return found


def carrier(session_id: str, folder: str | None) -> Event:
    """Return an empty event, which only carries to the screen what came with no other."""
    return Event("", "", "", "", session_id=session_id, folder=folder)


def _add_text(found: Unstored, key: str, side: str, text: str) -> None:
    if "<" in text:
        found.private += _private_sections(text)
    if '"id' in text or "<trinitas-memory" in text or "(words: " in text:
        found.memory_ids += ["".join(groups) for groups in re.findall(_MEMORY_ID, text)]
    # A batch to distil has its ids in many places, and `recall` gives those of lessons with no label.
    if "job_id" in text or "user_asked_for" in text or "  lesson  " in text:
        found.memory_ids += re.findall(r"\b[a-z2-7]{12}\b", text)
    if side == _OUTPUT:
        found.listed += {"".join(groups) for groups in re.findall(_LISTED_FOLDER, text)}
        _add_output(found, text)
    elif side == _INPUT:
        if len(found.input) < LONGEST_OUTPUT and "<trinitas-memory" not in text:
            found.input += f"\n{text[:LONGEST_OUTPUT]}"
        _add_argument(found, key, text)


def _add_output(found: Unstored, text: str) -> None:
    room = LONGEST_OUTPUT if len(found.output) < LONGEST_OUTPUT else 0
    if room:
        found.output += f"\n{text[:room]}"
    if len(text) > room:
        found.long_outputs.append(zlib.compress(text[:LONGEST_SEEN].encode(errors="replace"), 1))


def _add_argument(found: Unstored, key: str, value: str) -> None:
    if key in _PATH_KEYS:
        found.paths.append(value)
    elif key in tool_calls.FOLDER_FIELDS:
        found.folders.append(value)
    elif patched := tool_calls.files_in(value):
        found.paths += patched
    elif key in ("command", "cmd", "prompt", "input"):  # the last is a script of Codex's
        found.commands.append(value[:LONGEST_OUTPUT])


def _private_sections(text: str) -> list[str]:
    tag = "(?i)<private" if len(text) < LONGEST_WITH_OPEN_TAG else "(?i)</private"
    return private_sections.hidden(text) if re.search(tag, text) else []


def _decoded(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return text


def _without_order(whole: Unstored, events: list[Event]) -> Unstored:
    """Return what still helps of a chat that is one entry, where nothing shows which event it came with."""
    typed = {text for event in events for text in private_sections.hidden(event.content)}
    return Unstored([text for text in whole.private if text not in typed], memory_ids=whole.memory_ids)


class Collector:
    """Looks at a transcript's entries on their way to a reader, and hangs what they hold on its events."""

    def __init__(self) -> None:
        self.is_at_start = True
        self._places: dict[str, int] = {}
        self._found: list[tuple[int, Unstored]] = []

    def noting(self, values: Iterable[json_values.Value], prefix: str) -> Iterator[json_values.Value]:
        """Pass the entries on. `prefix` is how the locations of their events start."""
        for place, value in enumerate(values):
            self._places[f"{prefix}line {value[0]}"] = place
            if isinstance(value[1], dict) and (found := in_entry(value[1])) != Unstored():
                self._found.append((place, found))
            yield value

    def attached(self, events: list[Event]) -> list[Event]:
        """Give each event what came with it or since the one before. What came before a prompt goes back."""
        if len(self._found) == 1 and sum(event.role == "user" for event in events) > len(self._places):
            self._found = [(place, _without_order(whole, events)) for place, whole in self._found]
        found = self._found[::-1]
        for number, event in enumerate(events):
            place = self._places.get(event.location, -1)
            while found and found[-1][0] <= place:
                its_place, unstored = found.pop()
                unstored.is_later = number > 0 and event.role == "user" and its_place < place
                unstored.is_mid_turn &= its_place == place and event.role == "user"
                events[number - unstored.is_later].unstored.append(unstored)
        if not events and any(unstored.private for _, unstored in found):
            events = [carrier("", None)]
        if events:
            events[-1].unstored += [msgspec.structs.replace(one, is_later=True) for _, one in found[::-1]]
            events[0].is_first, self.is_at_start = self.is_at_start, False
        self._places, self._found = {}, []
        return events
