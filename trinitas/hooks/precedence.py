"""Tell which host is calling, and choose the one hook that acts where a host runs several of ours.

A host's own hooks come before those that it takes from another host, and a project's before the user's. What
`trinitas install` has written comes before a plugin, since it may name another store or a team's server.
"""

import contextlib
import re
from pathlib import Path
from typing import Any

from trinitas import environment, hosts
from trinitas.git import project
from trinitas.hosts.base import Host

DEFAULT_ID = "claude-code"
"""The host that a hook without `--host` was installed for."""
_SHARED_HOOKS = ("claude-code", "copilot", "vscode")
"""The hosts whose hooks others run too."""

# These match a command line, and the list of arguments in a plugin.
_OUR_HOOK = rb"trinitas(\.exe)?\W+hook\b"
_OUR_PROJECT_HOOK = _OUR_HOOK + rb"\W+scope\W+project"


def caller(payload: dict[str, Any], options: dict[str, str]) -> Host:
    """Return the host that sent an event."""
    return hosts.get(_caller_id(payload, options))


def is_chosen(caller: Host, options: dict[str, str], folder: Path, root: Path) -> bool:
    """Return whether the hook with these options is the one to act for `caller`.

    The agent was started in `folder`, and `root` is the top of its project.
    """
    folders = {folder, root} if caller.looks_for_config_in_root else {folder}
    for host_id in (caller.id, *caller.runs_hooks_of):
        host = hosts.get(host_id)
        files = [one / host.project_paths.hooks for one in folders if host.project_paths.hooks]
        is_in_project = any(_has(file, _OUR_PROJECT_HOOK) for file in files)
        if host_id == _installed_for(options):
            return options.get("--scope") == "project" or not is_in_project
        if is_in_project or _has(host.hooks_file, _OUR_HOOK):
            return False
    return True


def is_needless_plugin() -> bool:
    """Return whether a plugin started this hook in a host that has our installed hooks too."""
    return any(_has(host.hooks_file, _OUR_HOOK) for host in _plugins_host())


def is_needless_plugin_server() -> bool:
    """Return whether a plugin started this server in a host that has our installed server too."""
    return any(host.our_server() is not None for host in _plugins_host())


def _plugins_host() -> list[Host]:
    """Return the host whose plugin started this process, if any, in the user's and the project's scope."""
    host_id = environment.get("TRINITAS_PLUGIN")  # set by plugin/launch
    if host_id is None:
        return []
    folder = environment.absolute(project.callers_folder())
    return [hosts.get(host_id), hosts.get(host_id, folder)]


def _caller_id(payload: dict[str, Any], options: dict[str, str]) -> str:
    """Return the id of the host that sent an event, which may not be the one that `--host` names.

    An agent that was started from another's shell has that one's variables too. So a variable counts only
    if the event has the shape of that host's.
    """
    named = _installed_for(options)
    if named not in _SHARED_HOOKS:
        return named
    if "cursor_version" in payload:
        return "cursor"
    if "timestamp" in payload:  # Claude Code's events have none
        if "copilot-chat" in str(payload.get("transcript_path")).lower():
            return "vscode"
        if environment.get("COPILOT_CLI"):
            return "copilot"
        if environment.get("VSCODE_PID") and not environment.get("DEVIN_PROJECT_DIR"):
            return "vscode"
    is_claude_code = environment.get("CLAUDE_CODE_ENTRYPOINT") and "transcript_path" in payload
    if named == DEFAULT_ID and environment.get("DEVIN_PROJECT_DIR") and not is_claude_code:
        return "devin"
    return named


def _installed_for(options: dict[str, str]) -> str:
    """Return the id of the host that this hook was installed for."""
    return options.get("--host", DEFAULT_ID)


def _has(config: Path | None, pattern: bytes) -> bool:
    with contextlib.suppress(OSError):
        text = config.read_bytes().replace(b"\0", b"") if config else b""  # so UTF-16 reads as ASCII
        return re.search(pattern, text, re.IGNORECASE) is not None
    return False
