"""Find where a plan was made. Hosts send an approved plan as a prompt, often in a new session."""

import contextlib
import re
from pathlib import Path

from msgspec.structs import replace

from trinitas.events.event import Event
from trinitas.events.readers.claude_code import ClaudeCodeTranscript
from trinitas.events.readers.prompts import PLAN_TO_IMPLEMENT
from trinitas.files import json_values
from trinitas.records import PLAN

_FOOTER = "\nIf you need specific details from before exiting plan mode"


def is_plan(event: Event) -> bool:
    """Return whether an event is a prompt that the host made of the agent's plan."""
    return event.role == "user" and event.content.startswith(PLAN_TO_IMPLEMENT)


def as_stored(event: Event) -> Event:
    """Return such a prompt as the plan that it holds, since it is no turn of the user's."""
    plan = event.content.partition(":")[2].partition(_FOOTER)[0].strip() if is_plan(event) else ""
    return replace(event, role="", type=PLAN, content=plan) if plan else event


def source_of(event: Event) -> Path | None:
    """Return the transcript in which a plan was made, if it names that of another session."""
    named = re.findall(r"full transcript at: (.+?\.jsonl)", event.content) if is_plan(event) else []
    return Path(named[-1]) if named and Path(named[-1]).stem != event.session_id else None


def events_before(plan: Event, source: Path) -> list[Event]:
    """Return what a transcript held when a plan was sent, or nothing if it cannot be read."""
    with contextlib.suppress(OSError, ValueError):
        if source.is_file():
            with source.open(encoding="utf-8", errors="replace") as file:
                items = ClaudeCodeTranscript(source.stem).read(json_values.values(file, named_as_lines=True))
                return [
                    one for _, one in items if isinstance(one, Event) and one.created_at <= plan.created_at
                ]
    return []
