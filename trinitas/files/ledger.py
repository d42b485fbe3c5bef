"""A set of short codes on disk, which takes additions even when the disk is full or read-only.

The codes are lines in a file. If that cannot grow, they become the names of empty files, which need no free
block: in the data folder, or else in the temporary folder. Whoever reads the set next moves them to the file.
"""

import contextlib
import os
import stat
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

from trinitas import environment
from trinitas.files.private_files import open_private
from trinitas.files.text_files import path_digest

LONGEST_NAME = 120
"""Of the codes in one file's name."""


class Ledger:
    """A set of codes that is read on first use. Each code must be safe to put in a file's name."""

    def __init__(self, home: Path, name: str) -> None:
        """`name` is the file's path from the data folder `home`."""
        self._home, self._path = home, home / name
        self._prefix = f".ledger-{path_digest(str(self._path), 12)}+"
        self._codes: set[str] | None = None

    @property
    def codes(self) -> set[str]:
        if self._codes is None:
            waiting = self._waiting_files()  # first, since another process may be moving them
            self._codes = {code for file in waiting for code in file.name.split("+")[1:]}
            with contextlib.suppress(OSError):
                self._append(self._codes)
                for file in waiting:
                    file.unlink()
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                self._codes.update(self._path.read_text("ascii", errors="replace").split())
        return self._codes

    def add(self, codes: Iterable[str]) -> None:
        """Add codes. Raise `OSError` if no place at all takes them."""
        new = set(codes)
        new = new and new - self.codes
        if not new:
            return
        self.codes.update(new)
        try:
            self._append(new)
        except OSError:
            try:
                self._leave_as_names(new, self._home)
            except OSError:
                self._leave_as_names(new, temporary_folder(create=True))

    def clear(self) -> None:
        """Remove all codes, if the disk allows."""
        with contextlib.suppress(OSError):
            if self.codes:
                self._path.unlink()
                self.codes.clear()

    def _append(self, codes: set[str]) -> None:
        """Append in one write, so that the codes of several processes never mix."""
        if codes:
            with open(self._path, "ab", opener=open_private) as file:
                file.write("".join(f"\n{code}" for code in codes).encode())

    def _leave_as_names(self, codes: set[str], folder: Path) -> None:
        for line in textwrap.wrap(" ".join(codes), LONGEST_NAME):
            os.close(open_private(folder / (self._prefix + line.replace(" ", "+")), os.O_WRONLY | os.O_CREAT))

    def _waiting_files(self) -> list[Path]:
        folders, found = [self._home], []
        with contextlib.suppress(OSError):
            folders.append(temporary_folder())
        for folder in folders:
            with contextlib.suppress(OSError):  # `glob` would compile a pattern for each ledger
                found += [file for file in folder.iterdir() if file.name.startswith(self._prefix)]
        return found


def temporary_folder(*, create: bool = False) -> Path:
    """Return this user's own folder within the temporary one. Raise `OSError` if there is none."""
    # `tempfile` would pass over a folder on a full disk, and knows only this process's variables.
    user = 0
    if sys.platform != "win32":
        user = os.getuid()
    folder = Path(environment.get("TMPDIR") or environment.get("TEMP") or "/tmp", f"trinitas-{user}")
    if create:
        folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != user or not stat.S_ISDIR(status.st_mode):
        raise PermissionError(f"{folder} belongs to another user.")
    return folder
