"""Edit a host's JSON or TOML file, and keep everything that is not ours: content, layout, mode and links."""

import contextlib
import functools
import json
import os
import re
import stat
import tomllib
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.files import commented_json, text_files
from trinitas.files.commented_json import EXTRAS
from trinitas.files.json_fields import object_in
from trinitas.files.private_files import atomic_write
from trinitas.files.text_files import path_digest
from trinitas.install import json_text, toml_text

SERVER_NAME = "trinitas"
BACKUPS_KEPT = 3
"""Of each file, besides the last from before we were in it. They hold whatever keys the file did."""


def read_config(path: Path, allowed: Sequence[str] = EXTRAS) -> dict[str, Any]:
    """Return a config file's data, which is empty if the file is missing. Raise `InvalidInput` if invalid."""
    return _parse(path.read_bytes() if path.exists() else b"", is_toml(path), allowed)


def is_toml(path: Path) -> bool:
    return path.suffix == ".toml"


def mentions_us(path: Path) -> bool:
    return path.exists() and SERVER_NAME in text_files.decode(path.read_bytes(), "replace")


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

    def __init__(self, path: Path, servers_key: str, backups: Path, allowed: Sequence[str] = EXTRAS) -> None:
        """Read the file. Raise `InvalidInput` if it cannot be parsed."""
        self._target = path.resolve()  # a symbolic link must stay one
        self._is_toml = is_toml(path)
        self._servers_key = servers_key
        self._backups = backups
        self._backup_prefix = f"{path.name.lstrip('.')}-{path_digest(path, 8)}"
        self._old_bytes = self._target.read_bytes() if self._target.exists() else None
        self.data = _parse(self._old_bytes or b"", self._is_toml, allowed)
        self._old_data = _parse(self._old_bytes or b"", self._is_toml)

    @property
    def is_changed(self) -> bool:
        return self.data != self._old_data

    def save(self, *, restore: bool = False) -> None:
        """Back the file up, then write it.

        With `restore`, a file that only we have changed since one of its backups gets that backup's exact
        bytes, and a file that held nothing but our entries is deleted.
        """
        content = self._restored() if restore else self._rewritten(self._old_bytes or b"", self.data)
        mode = None
        if self._old_bytes is not None:
            self._back_up(self._old_bytes)
            mode = stat.S_IMODE(self._target.stat().st_mode)
        if content is None:
            self._target.unlink()
        else:
            with atomic_write(self._target) as file:
                file.write(content)
            if mode is not None:
                self._target.chmod(mode)
        self._delete_old_backups()

    def _its_backups(self) -> list[Path]:
        """Return this file's backups, newest first."""
        found = (path for path in self._backups.glob("*.bak") if path.name.startswith(self._backup_prefix))
        return sorted(found, reverse=True)

    def _delete_old_backups(self) -> None:
        with contextlib.suppress(OSError):
            backups = self._its_backups()
            original = next((one for one in backups if not mentions_us(one)), None)
            for path in backups[BACKUPS_KEPT:]:
                if path != original:
                    path.unlink()

    def _back_up(self, old_bytes: bytes) -> None:
        if not os.access(self._target, os.W_OK):
            raise InvalidInput("it is read-only")
        # A file that holds both the server and the hooks may be saved twice at one tick of the clock.
        name = f"{self._backup_prefix}-{times.now():%Y%m%d-%H%M%S-%f}-{zlib.crc32(old_bytes):08x}.bak"
        with atomic_write(self._backups / name) as file:
            file.write(old_bytes)
        if self._target.read_bytes() != old_bytes:
            raise InvalidInput("its program wrote to it just now; run this again")

    def _restored(self) -> bytes | None:
        """Return the newest matching backup, or else the new content, or None if that is empty."""
        content = self._rewritten(self._old_bytes or b"", self.data)
        for backup in map(Path.read_bytes, self._its_backups()):
            if self._matches(backup, content):
                return backup
        text = text_files.decode(content, "replace")
        has_comments = text.strip() if self._is_toml else commented_json.comments(text)
        return content if self._without_empty_sections(self.data) or has_comments else None

    def _matches(self, backup: bytes, content: bytes) -> bool:
        """Return whether installing and uninstalling would alone turn a backup into the new content."""
        try:
            meaning = self._without_empty_sections(_parse(backup, self._is_toml))
            if meaning != self._without_empty_sections(self.data):
                return False
            if self._is_toml:
                return self._replayed(backup, self._old_data) == content
            # Where one file has both, the server has been taken out before the hooks.
            servers: dict[str, Any] = object_in(self._old_data, self._servers_key) | {SERVER_NAME: {}}
            return (
                self._replayed(backup, self._old_data) == content
                or self._replayed(backup, self._old_data | {self._servers_key: servers}, self._old_data)
                == content
                or _was_laid_out_anew(backup, self._old_bytes or b"")
            )
        except (InvalidInput, ValueError):
            return False

    def _replayed(self, backup: bytes, *stages: dict[str, Any]) -> bytes:
        return functools.reduce(self._rewritten, [*stages, self.data], backup)

    def _rewritten(self, content: bytes, data: dict[str, Any]) -> bytes:
        """Return a file's content changed to mean `data`, in its own encoding and line endings."""
        mark, encoding = _encoding_of(content)
        text = content[len(mark) :].decode(encoding, "surrogateescape")
        try:
            if self._is_toml:
                entry = data.get(self._servers_key, {}).get(SERVER_NAME)
                new = toml_text.replace_table(
                    text_files.decode(content), self._servers_key, SERVER_NAME, entry
                )
                new = new.replace("\n", "\r\n") if "\r\n" in text else new
            else:
                new = json_text.rewritten(text, data)
            content = mark + new.encode(encoding, "surrogateescape")
            if self._without_empty_sections(_parse(content, self._is_toml)) == self._without_empty_sections(
                data
            ):
                return content
        except (InvalidInput, ValueError, RecursionError):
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
        drop_if_empty(data, "permission")
        return data


def _encoding_of(content: bytes) -> tuple[bytes, str]:
    """Return a file's byte order mark, if any, and the encoding of what follows it."""
    for encoding in ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        if content.startswith(mark := "\ufeff".encode(encoding)):
            return mark, encoding
    return b"", json.detect_encoding(content)


def _was_laid_out_anew(backup: bytes, current: bytes) -> bool:
    """Return whether a file is as version 0.2 made it from a backup. That wrote all of its JSON again."""
    before, now = text_files.decode(backup), text_files.decode(current)
    indent = re.search(r'^[ \t]+(?=")', before, re.MULTILINE)
    anew = json.dumps(json.loads(now), indent=indent[0] if indent else 2, ensure_ascii=False)
    return now == f"{anew}\n" and not commented_json.comments(before)


def _parse(content: bytes, as_toml: bool, allowed: Sequence[str] = EXTRAS) -> dict[str, Any]:
    try:
        # Hosts read past a stray byte in JSON, as in a comment that was saved in a Windows code page.
        text = text_files.decode(content, "strict" if as_toml else "surrogateescape")
        data = tomllib.loads(text) if as_toml else commented_json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"it cannot be parsed ({error})") from None
    bare = text if as_toml else commented_json.without_comments(text)
    if bare != text and "comments" not in allowed:
        raise InvalidInput("it has comments, which its program is not known to allow")
    if not (as_toml or "trailing commas" in allowed or commented_json.plain(bare) == bare):
        raise InvalidInput("it has a trailing comma, which its program is not known to allow")
    if not isinstance(data, dict):
        raise InvalidInput("it does not hold an object")
    return data
