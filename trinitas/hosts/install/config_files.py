"""Change a host's JSON or TOML file, and keep all that is not ours: its content, layout, mode and links."""

import contextlib
import copy
import hashlib
import json
import os
import re
import stat
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.files import text_files
from trinitas.files.private_files import atomic_write

NAME = "trinitas"
_OUR_TABLE = re.compile(rf"""\s*\[\s*mcp_servers\s*\.\s*["']?{NAME}["']?\s*[.\]]""")


class ConfigFile:
    def __init__(self, path: Path, backups: Path) -> None:
        """Raises `InvalidInput` if it cannot be parsed."""
        self.path, self._target = path, path.resolve()
        self._backups = backups
        self._label = f"{path.name.lstrip('.')}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}"
        self._bytes = self._target.read_bytes() if self._target.exists() else None
        self.data = self._parsed(self._bytes or b"")
        self._before = copy.deepcopy(self.data)

    @property
    def is_changed(self) -> bool:
        return bool(self.data != self._before)

    def table(self, parent: Any, key: str, kind: type = dict) -> Any:
        """The object or list under a key, which is made if it is missing."""
        if parent.get(key) is None:
            parent[key] = kind()
        if not isinstance(parent[key], kind):
            raise InvalidInput(f"its {key!r} is not {'a list' if kind is list else 'an object'}")
        return parent[key]

    def save(self, *, restoring: bool = False) -> None:
        """With `restoring`, a file that is again what it was before we came gets its very bytes back."""
        data = self._as_it_was() if restoring else self._encoded()
        if self._bytes is not None:
            if not os.access(self._target, os.W_OK):
                raise InvalidInput("it is read-only")
            with atomic_write(self._backups / f"{self._label}-{times.now():%Y%m%d-%H%M%S-%f}.bak") as file:
                file.write(self._bytes)
            if self._target.read_bytes() != self._bytes:
                raise InvalidInput("its program wrote to it just now; run this again")
        if data is None:
            self._target.unlink()
            return
        mode = stat.S_IMODE(self._target.stat().st_mode) if self._bytes is not None else None
        with atomic_write(self._target) as file:
            file.write(data)
        if mode is not None:
            self._target.chmod(mode)

    def _as_it_was(self) -> bytes | None:
        """None if we made the file, and nothing is left in it."""
        left = _without_empties(self.data)
        for backup in sorted(self._backups.glob("*.bak"), reverse=True):
            with contextlib.suppress(InvalidInput):
                if backup.name.startswith(self._label):
                    old = backup.read_bytes()
                    # Comments may have changed since, and only TOML has them.
                    is_same_text = (
                        self.path.suffix != ".toml" or old.split() == self._encoded().split() or not left
                    )
                    if is_same_text and _without_empties(self._parsed(old)) == left:
                        return old
        return self._encoded() if left or self._encoded().strip(b"{} \r\n") else None

    def _parsed(self, data: bytes) -> Any:
        try:
            text = text_files.decode(data)
            parsed = tomllib.loads(text) if self.path.suffix == ".toml" else json.loads(text.strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"it cannot be parsed ({error}), perhaps for its comments") from None
        if not isinstance(parsed, dict):
            raise InvalidInput("it does not hold an object")
        return parsed

    def _encoded(self) -> bytes:
        encoding = json.detect_encoding(self._bytes or b"")
        old = (self._bytes or b"").decode(encoding)
        if self.path.suffix == ".toml":
            text = _with_our_table(old.replace("\r\n", "\n"), self.data)
        else:
            indent = re.search(r'^[ \t]+(?=")', old, re.MULTILINE)
            text = json.dumps(self.data, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
        return text.replace("\n", "\r\n" if "\r\n" in old else "\n").encode(encoding, "backslashreplace")


def _with_our_table(old: str, data: dict[str, Any]) -> str:
    """Cuts out our table's lines, but for comments, and appends the new. No line of the user's is
    rewritten."""
    kept: list[str] = []
    is_ours = False
    for line in old.splitlines():
        if line.lstrip().startswith("["):
            is_ours = bool(_OUR_TABLE.match(line))
        if not is_ours or line.lstrip().startswith("#") or (not line.strip() and kept and kept[-1].strip()):
            kept.append(line)
    ours = data.get("mcp_servers", {}).get(NAME)
    table = tomlkit.dumps({"mcp_servers": {NAME: ours}}) if ours else ""
    text = "\n\n".join(filter(None, ("\n".join(kept).strip("\n"), table.strip("\n")))) + "\n"
    with contextlib.suppress(ValueError):
        if _without_empties(tomllib.loads(text)) == _without_empties(data):
            return text
    raise InvalidInput("its mcp_servers are written in a form that cannot be added to safely")


def _without_empties(data: dict[str, Any]) -> dict[str, Any]:
    """Only the containers that we may have filled and emptied again."""
    hooks = data.get("hooks")
    tidy = data | (
        {"hooks": {event: some for event, some in hooks.items() if some}} if isinstance(hooks, dict) else {}
    )
    return {
        key: value
        for key, value in tidy.items()
        if value or key not in ("hooks", "mcpServers", "servers", "mcp_servers")
    }
