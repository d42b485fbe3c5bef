"""Our plugin for OpenCode, which is `opencode_plugin.js` with the hook's command filled in."""

import json
import re
from pathlib import Path

from trinitas.files import text_files
from trinitas.files.json_fields import decoded

_COMMAND_LINE = r"(?m)^const COMMAND = (\[.*\])$"


def content(words: list[str]) -> bytes:
    """Return the plugin that runs this program with these arguments."""
    template = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    return re.sub(_COMMAND_LINE, lambda _: f"const COMMAND = {json.dumps(words)}", template).encode()


def command_in(path: Path) -> list[str]:
    """Return the program and arguments that an installed plugin runs, or none if there is no such plugin."""
    text = text_files.decode(path.read_bytes(), "replace") if path.exists() else ""
    found = re.search(_COMMAND_LINE, text)
    return [str(word) for word in decoded(found[1]) or ()] if found else []
