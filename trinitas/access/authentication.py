"""Tokens: the owner's, kept in a private file, and named ones, kept as digests in the database."""

import contextlib
import hashlib
import hmac
import secrets
from collections.abc import Sequence
from pathlib import Path

from trinitas.errors import InvalidInput, NotFound, StoreError
from trinitas.files import text_files
from trinitas.files.private_files import atomic_write
from trinitas.memory import Memory, checks
from trinitas.memory.scope import EVERY
from trinitas.store import grants
from trinitas.store.grants import Grant

OWNER = Grant("owner")
ANYONE = Grant(None)


class Access:
    """Checks, creates and revokes the tokens of one store."""

    def __init__(self, memory: Memory) -> None:
        # The owner may create tokens even for a read-only server.
        self._store = memory.store.scoped(read_only=False)
        self._configured_token = memory.settings.token
        self._file = Path(memory.settings.home) / "token"

    def authenticate(self, token: str) -> Grant | None:
        """What a token allows, or None. Nothing is cached, so a revoked token stops working at once."""
        if not token:
            return None
        digest = _digest(token)
        try:
            if hmac.compare_digest(digest, _digest(self._configured_token or self._read_file())):
                return OWNER
            # This look-up need not take constant time: a digest reveals nothing about a token.
            with self._store.read() as tx:
                return grants.find(tx, digest)
        except StoreError:
            return None

    def owner_token(self) -> str:
        """The owner's token, which is made on first use."""
        if self._configured_token:
            return self._configured_token
        if not self._read_file():
            self._write_file(replace=self._file.exists())
        return self._read_file()

    def rotate(self) -> str:
        """Replace the owner's token, and return the new one."""
        if self._configured_token:
            raise InvalidInput("The token is set by TRINITAS_TOKEN or in config.json. Change it there.")
        self._write_file(replace=True)
        return self._read_file()

    def create(self, name: str, namespaces: Sequence[str], read_only: bool) -> str:
        """Make a named token. Only its digest is stored, so it cannot be shown again."""
        name = checks.name(name, "name")
        allowed = tuple(checks.name(ns, "ns") for ns in namespaces)
        is_unlimited = not allowed or EVERY in allowed
        grant = Grant(name, None if is_unlimited else allowed, read_only)
        token = _new_token()
        with self._store.write() as tx:
            if name == OWNER.name or not grants.add(tx, grant, _digest(token)):
                raise InvalidInput(
                    f"A token is already named {name!r}. Choose another name, or revoke that one."
                )
        return token

    def revoke(self, name: str) -> None:
        """Delete a named token."""
        with self._store.write() as tx:
            if not grants.remove(tx, checks.name(name, "name")):
                raise NotFound(f"No token is named {name!r}. `trinitas token list` shows them.")

    def named(self) -> list[Grant]:
        """List the grants of the named tokens."""
        with self._store.read() as tx:
            return grants.every(tx)

    def _read_file(self) -> str:
        """Return the owner's token from its file, or "" if there is no file."""
        try:
            return text_files.decode(self._file.read_bytes()).strip()
        except FileNotFoundError:
            return ""
        except (OSError, UnicodeError) as error:
            raise StoreError(f"{self._file} cannot be read: {error}") from None

    def _write_file(self, replace: bool) -> None:
        """Write a new owner's token. If two processes both make the first one, the earlier wins."""
        try:
            with contextlib.suppress(FileExistsError), atomic_write(self._file, overwrite=replace) as file:
                file.write(f"{_new_token()}\n".encode())
        except OSError as error:
            raise StoreError(f"{self._file} cannot be written: {error.strerror}.") from None


def _new_token() -> str:
    return "trn_" + secrets.token_urlsafe(32)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
