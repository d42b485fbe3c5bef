"""The hosts that we know, with one module for each.

To add a host, write a module that is named after its id and sets `HOST` to a subclass of `base.Host`. Then
add the id to `IDS`. The installer, the doctor, the hooks and import all find it there.
"""

import importlib
from pathlib import Path

from trinitas.hosts.base import Host

IDS = ("claude-code", "claude-desktop", "codex", "gemini", "opencode", "cursor", "copilot", "vscode", "devin")
_ONLY_READ = ("antigravity",)
"""Hosts whose history `learn` reads, and in which nothing is installed."""
GENERIC = Host("generic")
"""Stands for any host that we do not know. It has the usual config shape, and no files."""


def get(host_id: str, project: Path | None = None) -> Host:
    """Return the host with this id, or a generic one if the id is unknown.

    Only that host's module is imported, because every hook waits for this.
    """
    if host_id not in IDS + _ONLY_READ:
        return Host(host_id, project)
    module = importlib.import_module(f"{__name__}.{host_id.replace('-', '_')}")
    host_class: type[Host] = module.HOST
    return host_class(host_id, project)


def every(project: Path | None = None) -> list[Host]:
    """Return every known host, whether or not it is on this machine."""
    return [get(host_id, project) for host_id in IDS]


def with_histories() -> list[Host]:
    """Return every host that may have past sessions."""
    return [*every(), *map(get, _ONLY_READ)]


def find(name: str, project: Path | None = None) -> Host | None:
    """Return the host that a user means by `name`, such as "VS Code", or None."""
    name = name.strip().lower().replace(" ", "-").replace("_", "-")
    for host in every(project):
        if name == host.id or name in host.aliases:
            return host
    return None
