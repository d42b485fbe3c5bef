"""Our entries in a host's hooks: `{"hooks": {EVENT: [{"hooks": [{"command": ...}]}]}}`.

Each event has a list of groups, and each group a list of hooks. The user's own may have any shape.
"""

import re
from typing import Any

from trinitas.hosts.install import server_entries
from trinitas.hosts.install.config_files import drop_if_empty, ensure_child
from trinitas.hosts.known.base import Host

_OUR_COMMAND = re.compile(r"""(^|[/\\])trinitas(\.exe)?['"]? hook( |$)""", re.IGNORECASE)


def commands(config: dict[str, Any]) -> list[str]:
    """Return the command of each of our hooks in a config."""
    events = config.get("hooks")
    if not isinstance(events, dict):
        return []
    return [hook["command"] for groups in events.values() for hook in _our_hooks(groups)]


def add(config: dict[str, Any], host: Host, command: str) -> None:
    """Make each of the host's events run `command`, in place of any earlier hook of ours."""
    protocol = host.hook_protocol
    if commands(config) == [command] * len(protocol.installed_events):
        return
    events = ensure_child(config, "hooks")
    _remove_from(events)
    for event, matcher in protocol.installed_events.items():
        hook = {"type": "command", "command": command, "timeout": protocol.timeout}
        group = {"matcher": matcher, "hooks": [hook]} if matcher else {"hooks": [hook]}
        ensure_child(events, event, list).append(group)


def remove(config: dict[str, Any]) -> None:
    """Take our hooks out of a config."""
    if commands(config):
        _remove_from(config["hooks"])
        drop_if_empty(config, "hooks")


def _remove_from(events: dict[str, Any]) -> None:
    for event, groups in list(events.items()):
        if _our_hooks(groups):
            events[event] = _without_our_hooks(groups)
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


def _our_hooks(groups: object) -> list[dict[str, Any]]:
    if not isinstance(groups, list):
        return []
    return [hook for group in groups for hook in _hooks_in(group) if _is_ours(hook)]


def _hooks_in(group: object) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _is_ours(hook: object) -> bool:
    if not isinstance(hook, dict) or not isinstance(hook.get("command"), str):
        return False
    command_line = " ".join([hook["command"], *server_entries.arguments(hook)])
    return _OUR_COMMAND.search(command_line) is not None
