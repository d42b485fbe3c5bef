"""Tell which host is calling. Several run hooks that were installed for another, so `--host` may be wrong.

`fast_path.py` imports this, so it imports little itself.
"""

import os

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any

DEFAULT_ID = "claude-code"
"""The host that a hook without `--host` was installed for."""
SHARED_HOOKS = ("claude-code", "copilot", "vscode")
"""The hosts whose hooks others run too."""
WITHOUT_TRANSCRIPTS = ("cursor", "vscode", "devin")
"""The hosts whose activity is stored from their tool events."""


def installed_for(options: dict[str, str]) -> str:
    """Return the id of the host that this hook was installed for."""
    return options.get("--host", DEFAULT_ID)


def caller(payload: "dict[str, Any]", options: dict[str, str]) -> str:
    """Return the id of the host that sent an event.

    An agent that was started from another's shell has that one's variables too. So a variable counts only
    if the event has the shape of that host's.
    """
    named = installed_for(options)
    if named not in SHARED_HOOKS:
        return named
    if "cursor_version" in payload:
        return "cursor"
    if "timestamp" in payload:  # Claude Code's events have none
        if "copilot-chat" in str(payload.get("transcript_path")).lower():
            return "vscode"
        if os.environ.get("COPILOT_CLI"):
            return "copilot"
        if os.environ.get("VSCODE_PID") and not os.environ.get("DEVIN_PROJECT_DIR"):
            return "vscode"
    is_claude_code = os.environ.get("CLAUDE_CODE_ENTRYPOINT") and "transcript_path" in payload
    if named == DEFAULT_ID and os.environ.get("DEVIN_PROJECT_DIR") and not is_claude_code:
        return "devin"
    return named
