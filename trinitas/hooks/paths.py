"""Where hooks keep their files, and how a project's own hook is recognised."""

import hashlib
from pathlib import Path

from trinitas.settings import Settings

PROJECT_HOOK_ARGUMENTS = "hook --scope project"
"""How the command of a project's hook starts. The user's hook looks for this text, and then does nothing."""


def last_run_file(settings: Settings, host_id: str) -> Path:
    """Return the empty file whose time shows `trinitas doctor` when a host last ran a hook."""
    return settings.hooks_folder / "last-run" / host_id


def digest_of(text: str) -> str:
    """Return hex digits that stand for a text in a file's name or a session's state."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
