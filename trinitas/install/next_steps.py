"""What the user still has to do in a host after `install`.

These are grants of trust, and settings that the user chose. We only read them, and never change one.
"""

import contextlib
import hashlib
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from trinitas import hosts
from trinitas.errors import InvalidInput
from trinitas.files.json_fields import object_in, objects_in
from trinitas.hosts import gemini
from trinitas.hosts.base import Host
from trinitas.install import hook_entries, permissions, server_entries
from trinitas.install.config_files import SERVER_NAME, read_config
from trinitas.results.budget import Json

EVERYDAY_TOOLS = ("recall", "search", "timeline", "memory_get", "capture", "handoff")
"""The tools that we suggest allowing. None of them erases anything."""


class Step(NamedTuple):
    """One thing to do."""

    host: str
    why: str
    action: str
    is_needed: bool
    """False if only headless runs, or some folders, need it."""


def for_host(host: Host) -> list[Step]:
    """Return the steps that the host's config shows are still open."""
    steps: list[Step] = []
    with contextlib.suppress(InvalidInput, OSError):  # whoever asks has reported that file already
        steps.extend(_BY_HOST[host.id](host) if host.id in _BY_HOST else ())
    return steps


def _claude_code(host: Host) -> Iterator[Step]:
    settings = _config(host.hooks_file) | _config(hosts.get(host.id).hooks_file)
    if settings.get("disableAllHooks") is True:
        action = 'Remove "disableAllHooks" from its settings.'
        yield Step(host.name, "All its hooks are turned off.", action, is_needed=True)
    users_own = [rule for rule in permissions.allowed(settings) if rule not in permissions.RULES]
    is_allowed = f"mcp__{SERVER_NAME}" in str(users_own)
    if server_entries.read(host) and not is_allowed:
        tools = ",".join(f"mcp__{SERVER_NAME}__{tool}" for tool in EVERYDAY_TOOLS)
        why = "It asks before it first uses a tool, and `claude -p` refuses the call."
        yield Step(host.name, why, f"For headless runs, add: --allowedTools {tools}", is_needed=False)
    if asks_before_learning(host):
        why = "Unless it is in auto mode, it asks before it learns from your messages."
        action = f'Add {json.dumps(permissions.RULES)[1:-1]} to "permissions.allow" in {host.hooks_file}.'
        yield Step(host.name, why, action, is_needed=False)


def asks_before_learning(host: Host) -> bool:
    """Return whether this is Claude Code, with our server and no rules that allow the tools for learning."""
    with contextlib.suppress(InvalidInput, OSError):
        if host.id == permissions.HOST_ID and server_entries.read(host):
            return all(permissions.missing(_config(one.hooks_file)) for one in (host, hosts.get(host.id)))
    return False


def _codex(host: Host) -> Iterator[Step]:
    user_file = hosts.get(host.id).servers_file
    settings = _config(user_file)
    if object_in(settings, "features").get("hooks") is False:
        action = f"Remove `hooks = false` from [features] in {user_file}."
        yield Step(host.name, "All its hooks are turned off.", action, is_needed=True)
    states = object_in(settings, "hooks", "state")
    ours = hook_entries.entries(_config(host.hooks_file))
    if host.hooks_file and not all(_is_trusted(entry, host.hooks_file, states) for entry in ours):
        action = "Start `codex`, type /hooks, and trust each hook that runs `trinitas hook`."
        yield Step(host.name, "It skips new hooks until you trust them.", action, is_needed=True)
    if server_entries.read(host) and "mcp_optional_startup_grace_ms" not in settings:
        why = "`codex exec` goes on without the tools if the server is slow to start."
        action = f"Put `mcp_optional_startup_grace_ms = 10000` on the first line of {user_file}."
        yield Step(host.name, why, action, is_needed=False)


def _is_trusted(entry: hook_entries.Entry, file: Path, states: Json) -> bool:
    """Return whether Codex has noted that the user trusts a hook as it is now."""
    event = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", entry.event).lower()
    identity: Json = {"event_name": event, "hooks": [{"async": False} | entry.hook]}
    if entry.matcher:
        identity["matcher"] = entry.matcher
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    digest = f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
    group, index = entry.place
    found = [object_in(states, f"{path}:{event}:{group}:{index}") for path in (file, file.resolve())]
    return any(state.get("trusted_hash") == digest and state.get("enabled", True) for state in found)


def _gemini(host: Host) -> Iterator[Step]:
    if object_in(_config(host.hooks_file), "hooksConfig").get("enabled") is False:
        action = f'Remove "enabled": false from "hooksConfig" in {host.hooks_file}.'
        yield Step(host.name, "All its hooks are turned off.", action, is_needed=True)
    if not _config(gemini.config_folder() / "trustedFolders.json"):
        why = "It starts no servers in a folder that you have not trusted."
        yield Step(host.name, why, "Start `gemini` in your project, and trust the folder.", is_needed=False)
    entry, policies = server_entries.read(host), gemini.config_folder() / "policies"
    rules = [rule for file in policies.glob("*.toml") for rule in objects_in(read_config(file).get("rule"))]
    named = [rule.get("toolName", "*") for rule in rules if rule.get("mcpName") == SERVER_NAME]
    if entry and not entry.get("trust") and not re.search(r"\*|layer_submit", str(named)):
        why = "It asks before each call of a tool, and `gemini -p` hides the tools."
        tools = json.dumps(EVERYDAY_TOOLS + permissions.LEARNING_TOOLS)
        action = (
            f"To allow those that erase nothing, save this as {policies / 'trinitas.toml'}:\n"
            f'[[rule]]\nmcpName = "{SERVER_NAME}"\ntoolName = {tools}\n'
            'decision = "allow"\npriority = 100'
        )
        yield Step(host.name, why, action, is_needed=False)


def _copilot(host: Host) -> Iterator[Step]:
    if server_entries.read(host):
        flags = " ".join(f"--allow-tool '{SERVER_NAME}({tool})'" for tool in ("capture", "handoff"))
        why = "It asks before it uses a tool that writes, and `copilot -p` refuses the call."
        yield Step(host.name, why, f"For headless runs, add: {flags}", is_needed=False)


def _config(path: Path | None) -> Json:
    return read_config(path) if path else {}


_BY_HOST: dict[str, Callable[[Host], Iterator[Step]]] = {
    "claude-code": _claude_code,
    "codex": _codex,
    "gemini": _gemini,
    "copilot": _copilot,
}
