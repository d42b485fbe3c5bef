"""Our entries in a host's hooks: `{"hooks": {EVENT: [{"hooks": [{"command": ...}]}]}}`.

Each event has a list of groups, and each group a list of hooks. Some hosts have no groups, and list the
hooks directly. The user's own may have any shape.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from trinitas.hosts.base import Host
from trinitas.install import server_entries
from trinitas.install.config_files import drop_if_empty, ensure_child

_OUR_COMMAND = re.compile(r"""(^|[/\\])trinitas(\.exe)?['"]? hook( |$)""", re.IGNORECASE)


class Entry(NamedTuple):
    """One of our hooks in a config."""

    event: str
    place: tuple[int, int]
    """The index of its group, and its own index there."""
    matcher: object
    hook: dict[str, Any]


def entries(config: dict[str, Any]) -> Iterator[Entry]:
    """Yield each of our hooks in a config."""
    events = config.get("hooks")
    if not isinstance(events, dict):
        return
    for event, groups in events.items():
        if isinstance(groups, list):
            yield from _entries_in(event, groups)


def add(config: dict[str, Any], host: Host, command: str) -> None:
    """Make each of the host's events run `command`, in place of any earlier hook of ours."""
    protocol, old = host.hook_protocol, list(entries(config))
    wanted = [(event, command, matcher or "") for event, matcher in protocol.installed_events.items()]
    if sorted((one.event, one.hook["command"], str(one.matcher or "")) for one in old) == sorted(wanted):
        return
    if not protocol.has_groups:
        config.setdefault("version", 1)
    events = ensure_child(config, "hooks")
    _remove_from(config)
    # Each keeps its place, since Codex knows the hooks that the user trusts by their places.
    places = {entry.event: entry.place[0] for entry in reversed(old) if entry.place[1] == 0}
    for event, matcher in protocol.installed_events.items():
        hook = {"type": "command", "command": command, "timeout": protocol.timeout_of(event)}
        group: dict[str, Any] = {"matcher": matcher} if matcher else {}
        group |= {"hooks": [hook]} if protocol.has_groups else hook
        groups = ensure_child(events, event, list)
        groups.insert(places.get(event, len(groups)), group)


def remove(config: dict[str, Any]) -> None:
    """Take our hooks out of a config."""
    if any(entries(config)):
        _remove_from(config)
        drop_if_empty(config, "hooks")


def _entries_in(event: str, groups: list[Any]) -> Iterator[Entry]:
    for group_index, group in enumerate(groups):
        for index, hook in enumerate(_hooks_in(group)):
            if _is_ours(hook):
                yield Entry(event, (group_index, index), group.get("matcher"), hook)


def _remove_from(config: dict[str, Any]) -> None:
    events = config["hooks"]
    for event in {entry.event for entry in entries(config)}:
        events[event] = _without_our_hooks(events[event])
        drop_if_empty(events, event)


def _without_our_hooks(groups: list[Any]) -> list[Any]:
    kept = []
    for group in groups:
        hooks = _hooks_in(group)
        theirs = [hook for hook in hooks if not _is_ours(hook)]
        if len(theirs) == len(hooks):
            kept.append(group)
        elif theirs:
            kept.append(group | {"hooks": theirs})
    return kept


def _hooks_in(group: object) -> list[Any]:
    """Return a group's hooks. A hook that is listed directly counts as a group of one."""
    if not isinstance(group, dict):
        return []
    hooks = group.get("hooks", [group])
    return hooks if isinstance(hooks, list) else []


def _is_ours(hook: object) -> bool:
    if not isinstance(hook, dict) or not isinstance(hook.get("command"), str):
        return False
    command_line = " ".join([hook["command"], *server_entries.arguments(hook)])
    return _OUR_COMMAND.search(command_line) is not None
