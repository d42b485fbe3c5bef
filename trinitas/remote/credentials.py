"""What this machine keeps for each team's server: a fixed token, or a person's login.

They are in a private file of ours, since hosts' config files get committed and shared.
"""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from trinitas.errors import StoreError
from trinitas.files import text_files
from trinitas.files.private_files import atomic_write, make_folder
from trinitas.settings import Settings

LOCK_SECONDS = 6.0


class WrongToken(StoreError):
    """The server or its identity provider answered, and refused the token."""


class Login(msgspec.Struct, frozen=True, kw_only=True):
    """A person's tokens, with what is needed to refresh them. Times are seconds since 1970."""

    resource: str | None
    """None if the provider finds it by the scopes."""
    scope: str = ""
    token_endpoint: str
    revocation_endpoint: str | None = None
    client_id: str
    client_secret: str | None = None
    access_token: str = ""
    refresh_token: str | None = None
    refresh_at: float | None = None
    expires_at: float | None = None
    why_ended: str = ""
    """What the provider said. A hook is often the first to hear it, and cannot tell the user."""

    @property
    def is_due(self) -> bool:
        """Whether it is time to get a new access token."""
        return self.refresh_at is not None and time.time() >= self.refresh_at


Credential = str | Login


class Credentials:
    """The saved credential for one server."""

    def __init__(self, url: str, settings: Settings) -> None:
        self.url = url
        self._file = tokens_file(settings)

    def read(self) -> Credential | None:
        """Return what is saved now. Another process may change it at any time."""
        return self._read_all().get(self.url)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from changing the file. A refresh token may be good for only one use."""
        from filelock import FileLock, Timeout

        make_folder(self._file.parent)
        try:
            with FileLock(f"{self._file}.lock", timeout=LOCK_SECONDS, mode=0o600):
                yield
        except Timeout:
            raise StoreError(f"Another process is holding {self._file}. Try again.") from None

    def write(self, credential: Credential | None) -> None:
        """Save a credential, or delete it with None. The caller holds `locked`."""
        saved = self._read_all()
        if credential is None:
            saved.pop(self.url, None)
        else:
            saved[self.url] = credential
        with atomic_write(self._file) as file:
            file.write(msgspec.json.encode(saved))

    def _read_all(self) -> dict[str, Credential]:
        try:
            text = text_files.decode(self._file.read_bytes())
            return msgspec.json.decode(text, type=dict[str, str | Login])
        except (OSError, ValueError, msgspec.DecodeError):
            return {}


def tokens_file(settings: Settings) -> Path:
    """Return the file that holds the credential for each team's server."""
    return Path(settings.home, "team-tokens.json")
