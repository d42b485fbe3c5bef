"""Our entry in a host's list of MCP servers."""

import itertools
import os
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trinitas.errors import InvalidInput
from trinitas.hosts.base import Host
from trinitas.install.config_files import SERVER_NAME, drop_if_empty, ensure_child, read_config
from trinitas.settings import Settings

Entry = dict[str, Any]

SERVER_SCRIPT = "trinitas-mcp"
STORE_FLAGS = ("--url", "--db")
BRIEF = ["--detail", "brief"]
"""Agents get brief results, unless the user has chosen a detail in the entry."""
CORE_TOOLS = "core"
"""What a new entry lists."""
_HTTP_FIELDS = ("type", "url", "httpUrl", "serverUrl", "headers", "bearer_token_env_var")


def script_path(name: str) -> Path:
    """Return the absolute path of one of our console scripts. Hosts start with a bare PATH."""
    folders = [Path(sys.argv[0]).resolve().parent, Path(sysconfig.get_path("scripts"))]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders))) or shutil.which(name)
    if not found:
        raise InvalidInput(f"{name} was not found beside {sys.executable}. Install Trinitas with pip first.")
    return Path(found).absolute()


def read(host: Host) -> Entry | None:
    """Return our entry in the host's file, or None. Raise `InvalidInput` if the file cannot be parsed."""
    if host.servers_file is None:
        return None
    return find(read_config(host.servers_file, host.json_extras), host)


def find(config: dict[str, Any], host: Host) -> Entry | None:
    """Return our entry in a host's config, in the usual form, or None."""
    servers = config.get(host.servers_key)
    entry = servers.get(SERVER_NAME) if isinstance(servers, dict) else None
    return host.usual_entry(entry) if isinstance(entry, dict) else None


def build(host: Host, settings: Settings, store_arguments: list[str], tools: str | None) -> Entry:
    """Return a new entry that starts our server."""
    entry = {
        **host.server_fields,
        "command": str(script_path(SERVER_SCRIPT)),
        "args": store_arguments + (["--tools", tools] if tools else []) + BRIEF,
    }
    env = _environment(settings) | dict(host.server_env)
    if env:
        entry["env"] = env
    return entry


def add(config: dict[str, Any], host: Host, entry: Entry) -> None:
    """Put `entry` in a config. What the user added to our old entry, such as a timeout or a flag, stays."""
    old = find(config, host) or {}
    merged = {key: value for key, value in old.items() if key not in _HTTP_FIELDS} | entry
    users = _users_arguments(old)
    has_detail_flag = any(word.startswith("--detail") for word in users)
    has_detail = has_detail_flag or "TRINITAS_DETAIL" in str(old.get("env"))
    merged["args"] = [word for word in entry["args"] if not (has_detail and word in BRIEF)] + users
    if isinstance(old.get("env"), dict):
        merged["env"] = old["env"] | entry.get("env", {})
    if isinstance(old.get("env_vars"), list):
        added = [name for name in entry.get("env_vars", []) if name not in old["env_vars"]]
        merged["env_vars"] = old["env_vars"] + added
    ensure_child(config, host.servers_key)[SERVER_NAME] = host.written_entry(merged)


def remove(config: dict[str, Any], host: Host) -> None:
    """Take our entry out of a config."""
    servers = config.get(host.servers_key)
    if isinstance(servers, dict) and SERVER_NAME in servers:
        del servers[SERVER_NAME]
        drop_if_empty(config, host.servers_key)


def arguments(entry: Entry) -> list[str]:
    """Return the `args` of a server's or a hook's entry."""
    given = entry.get("args")
    return [str(argument) for argument in given] if isinstance(given, list) else []


def flag_values(entry: Entry, flags: Sequence[str]) -> dict[str, str]:
    """Return the value of each of these flags that an entry has."""
    return {flag: value for flag, value in itertools.pairwise(arguments(entry)) if flag in flags}


def tools_of(entry: Entry) -> str | None:
    """Return the value of an entry's last `--tools`, if it has one."""
    words = [word for argument in arguments(entry) for word in argument.split("=", 1)]
    return flag_values({"args": words}, ["--tools"]).get("--tools")


def _users_arguments(old: Entry) -> list[str]:
    """Return an entry's arguments, except those that choose the store and the tools."""
    if SERVER_SCRIPT not in str(old.get("command")):  # they belong to another program, such as uvx
        return []
    ours = (*STORE_FLAGS, "--tools")
    return [
        argument
        for previous, argument in itertools.pairwise(["", *arguments(old)])
        if previous not in ours and argument not in ours and not argument.startswith("--tools=")
    ]


def _environment(settings: Settings) -> dict[str, str]:
    """Return the variables that locate our files. Some hosts pass on none of the user's environment."""
    if os.environ.get("TRINITAS_HOME"):
        env = {"TRINITAS_HOME": settings.home}
    else:
        names = ("XDG_DATA_HOME", "XDG_CONFIG_HOME")
        env = {name: os.environ[name] for name in names if os.environ.get(name)}
    if os.environ.get("TRINITAS_CONFIG"):
        env["TRINITAS_CONFIG"] = settings.config
    return env


def url_in(entry: Entry) -> str | None:
    """Return the team's server that an entry names, if any."""
    return flag_values(entry, ["--url"]).get("--url")
