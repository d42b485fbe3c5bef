"""Choose the one hook that acts, where a host runs several of ours for the same event.

A host's own hooks come before those that it takes from another host, and a project's before the user's.
"""

import re
from pathlib import Path

from trinitas import hosts
from trinitas.hooks import callers
from trinitas.hosts.base import Host

# These match a command line, and the list of arguments in a plugin.
_OUR_HOOK = rb"trinitas(\.exe)?\W+hook\b"
_OUR_PROJECT_HOOK = _OUR_HOOK + rb"\W+scope\W+project"


def is_chosen(caller: Host, options: dict[str, str], folder: Path, root: Path) -> bool:
    """Return whether the hook with these options is the one to act for `caller`.

    The agent was started in `folder`, and `root` is the top of its project.
    """
    folders = {folder, root} if caller.looks_for_config_in_root else {folder}
    for host_id in (caller.id, *caller.runs_hooks_of):
        host = hosts.get(host_id)
        files = [one / host.project_paths.hooks for one in folders if host.project_paths.hooks]
        is_in_project = any(_has(file, _OUR_PROJECT_HOOK) for file in files)
        if host_id == callers.installed_for(options):
            return options.get("--scope") == "project" or not is_in_project
        if is_in_project or _has(host.hooks_file, _OUR_HOOK):
            return False
    return True


def _has(config: Path | None, pattern: bytes) -> bool:
    if config is None:
        return False
    try:
        content = config.read_bytes()
    except OSError:
        return False
    # Without its zero bytes, UTF-16 reads as ASCII.
    return re.search(pattern, content.replace(b"\0", b""), re.IGNORECASE) is not None
