"""Edit a host's JSON or TOML file, and keep everything that is not ours: content, layout, mode and links."""

import copy
import json
import os
import re
import stat
import tomllib
from pathlib import Path
from typing import Any

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.files import text_files
from trinitas.files.private_files import atomic_write
from trinitas.files.text_files import path_digest
from trinitas.install import toml_text

SERVER_NAME = "trinitas"


def read_config(path: Path) -> dict[str, Any]:
    """Return a config file's data, which is empty if the file is missing. Raise `InvalidInput` if invalid."""
    return _parse(path.read_bytes() if path.exists() else b"", is_toml(path))


def is_toml(path: Path) -> bool:
    return path.suffix == ".toml"


def ensure_child(parent: dict[str, Any], key: str, kind: type = dict) -> Any:
    """Return the object or list under `key`, and create it if it is missing."""
    if parent.get(key) is None:
        parent[key] = kind()
    if not isinstance(parent[key], kind):
        raise InvalidInput(f"its {key!r} is not {'a list' if kind is list else 'an object'}")
    return parent[key]


def drop_if_empty(parent: dict[str, Any], key: str) -> None:
    if not parent.get(key):
        parent.pop(key, None)


class ConfigFile:
    """A config file that is open for editing. Change `data`, then call `save`."""

    def __init__(self, path: Path, servers_key: str, backups: Path) -> None:
        """Read the file. Raise `InvalidInput` if it cannot be parsed."""
        self._target = path.resolve()  # a symbolic link must stay one
        self._is_toml = is_toml(path)
        self._servers_key = servers_key
        self._backups = backups
        self._backup_prefix = f"{path.name.lstrip('.')}-{path_digest(path, 8)}"
        self._old_bytes = self._target.read_bytes() if self._target.exists() else None
        self.data = _parse(self._old_bytes or b"", self._is_toml)
        self._old_data = copy.deepcopy(self.data)

    @property
    def is_changed(self) -> bool:
        return self.data != self._old_data

    def save(self, *, restore: bool = False) -> None:
        """Back the file up, then write it.

        With `restore`, a file whose content matches one of its backups gets that backup's exact bytes, and a
        file that held nothing but our entries is deleted.
        """
        content = self._restored() if restore else self._serialised()
        mode = None
        if self._old_bytes is not None:
            self._back_up(self._old_bytes)
            mode = stat.S_IMODE(self._target.stat().st_mode)
        if content is None:
            self._target.unlink()
            return
        with atomic_write(self._target) as file:
            file.write(content)
        if mode is not None:
            self._target.chmod(mode)

    def _back_up(self, old_bytes: bytes) -> None:
        if not os.access(self._target, os.W_OK):
            raise InvalidInput("it is read-only")
        name = f"{self._backup_prefix}-{times.now():%Y%m%d-%H%M%S-%f}.bak"
        with atomic_write(self._backups / name) as file:
            file.write(old_bytes)
        if self._target.read_bytes() != old_bytes:
            raise InvalidInput("its program wrote to it just now; run this again")

    def _restored(self) -> bytes | None:
        """Return the newest matching backup, or else the new content, or None if that is empty."""
        for path in sorted(self._backups.glob("*.bak"), reverse=True):
            if path.name.startswith(self._backup_prefix):
                backup = path.read_bytes()
                if self._matches(backup):
                    return backup
        content = self._serialised()
        has_comments = self._is_toml and content.strip()
        is_empty = not self._without_empty_sections(self.data) and not has_comments
        return None if is_empty else content

    def _matches(self, backup: bytes) -> bool:
        remaining = self._without_empty_sections(self.data)
        try:
            if self._without_empty_sections(_parse(backup, self._is_toml)) != remaining:
                return False
            if not self._is_toml or not remaining:
                return True
            # The user may have changed a comment since.
            new_text = text_files.decode(self._serialised())
            return toml_text.differ_only_in_layout(text_files.decode(backup), new_text)
        except ValueError:
            return False

    def _serialised(self) -> bytes:
        """Return `data` in the file's format, encoding and line endings."""
        old_bytes = self._old_bytes or b""
        encoding = json.detect_encoding(old_bytes)
        old_text = old_bytes.decode(encoding)
        text = self._as_toml(text_files.decode(old_bytes)) if self._is_toml else self._as_json(old_text)
        if "\r\n" in old_text:
            text = text.replace("\n", "\r\n")
        return text.encode(encoding, "backslashreplace")

    def _as_json(self, old_text: str) -> str:
        indent = re.search(r'^[ \t]+(?=")', old_text, re.MULTILINE)
        return json.dumps(self.data, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"

    def _as_toml(self, old_text: str) -> str:
        """Rewrite only our server's table, and check that the result still means `data`."""
        entry = self.data.get(self._servers_key, {}).get(SERVER_NAME)
        try:
            text = toml_text.replace_table(old_text, self._servers_key, SERVER_NAME, entry)
            if self._without_empty_sections(tomllib.loads(text)) == self._without_empty_sections(self.data):
                return text
        except ValueError:
            pass
        raise InvalidInput(f"its {self._servers_key} are written in a form that cannot be added to safely")

    def _without_empty_sections(self, data: dict[str, Any]) -> dict[str, Any]:
        """Return a copy without the empty sections that installing and uninstalling may add or remove."""
        data = dict(data)
        for section in ("hooks", "permissions"):
            if isinstance(data.get(section), dict):
                data[section] = {key: listed for key, listed in data[section].items() if listed}
            drop_if_empty(data, section)
        if data.get("version") == 1:  # a file of hooks must have it
            del data["version"]
        drop_if_empty(data, self._servers_key)
        return data


def _parse(content: bytes, as_toml: bool) -> dict[str, Any]:
    try:
        text = text_files.decode(content)
        data = tomllib.loads(text) if as_toml else json.loads(text.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"it cannot be parsed ({error}), perhaps for its comments") from None
    if not isinstance(data, dict):
        raise InvalidInput("it does not hold an object")
    return data
