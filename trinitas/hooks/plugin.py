"""Make a host's plugin step aside where `trinitas install` has connected that host too.

The host runs both. The installed entries win, since they may name another store or a team's server.
"""

import json
import re
from pathlib import Path

from trinitas import environment, hosts
from trinitas.hosts.base import Host

_INSTALLED_HOOK = re.compile(rb"""trinitas(\.exe)?[\\'"]* hook\b""", re.IGNORECASE)


def has_installed_hooks(host_id: str) -> bool:
    """Return whether the user's or the project's config for a host runs our hook."""
    return any(_INSTALLED_HOOK.search(_read(host.hooks_file)) for host in _both_scopes(host_id))


def has_installed_server(host_id: str) -> bool:
    """Return whether the user's or the project's config for a host starts our server."""
    for host in _both_scopes(host_id):
        try:
            if "trinitas" in json.loads(_read(host.servers_file))[host.servers_key]:
                return True
        except (ValueError, LookupError, TypeError):
            continue
    return False


def _both_scopes(host_id: str) -> list[Host]:
    folder = environment.absolute(environment.get("CLAUDE_PROJECT_DIR") or ".")
    return [hosts.get(host_id), hosts.get(host_id, folder)]


def _read(path: Path | None) -> bytes:
    try:
        return path.read_bytes() if path else b""
    except OSError:
        return b""
