"""Tokens: the owner's, kept in a private file, and named ones, kept as digests in the database.

Replicas share no file, so they keep a digest of the owner's token in the database too.
"""

import contextlib
import hashlib
import hmac
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path

from trinitas.errors import InvalidInput, NotFound, StoreError
from trinitas.files import text_files
from trinitas.files.private_files import atomic_write
from trinitas.memory import Memory, validation
from trinitas.memory.forgetting import backup_purging
from trinitas.memory.scope import EVERY
from trinitas.store import grants
from trinitas.store.database import Transaction
from trinitas.store.grants import Grant

OWNER = Grant("owner")
ANYONE = Grant(None)
TOKEN_PREFIX = "trn_"
DATABASE_AWAY = "The server cannot use its database just now. Try again."
PROVIDER_AWAY = "The identity provider cannot be used just now. Try again."


class Access:
    """Checks, creates and revokes the tokens of one store."""

    def __init__(self, memory: Memory) -> None:
        # The owner may create tokens even for a read-only server.
        self._store = memory.store.scoped(read_only=False)
        self._configured_token = memory.settings.token
        self._file = Path(memory.settings.home) / "token"
        self._is_owner_in_store = memory.settings.replica and not self._configured_token

    def authenticate(self, token: str) -> Grant | None:
        """What a token allows, or None. Raises `StoreError` if the database is needed and cannot be read.

        Nothing is cached, so a revoked token stops working at once.
        """
        if not token:
            return None
        if self.owner_on_this_machine(token):
            return OWNER
        # This look-up need not take constant time: a digest reveals nothing about a token.
        with self._store.read() as tx:
            grant = grants.find(tx, token_digest(token))
        if grant and grant.name == OWNER.name:
            return OWNER if self._is_owner_in_store else None
        return grant

    def owner_on_this_machine(self, token: str) -> Grant | None:
        """`OWNER` if the settings or the token's file show that it is the owner's, or else None."""
        if not token or self._is_owner_in_store:
            return None
        try:
            known = self._configured_token or self._read_file()
        except StoreError:
            return None
        return OWNER if hmac.compare_digest(token_digest(token), token_digest(known)) else None

    def owner_token(self) -> str | None:
        """The owner's token, which is made on first use. None means that another replica made it."""
        token = self.token_on_this_machine()
        if self._is_owner_in_store:
            with self._store.write() as tx:
                grants.add(tx, OWNER, token_digest(token))  # the first replica's token wins
                return token if grants.find(tx, token_digest(token)) else None
        return token

    def token_on_this_machine(self) -> str:
        """The token in the settings or in the file. On a replica it need not be the owner's."""
        if self._configured_token:
            return self._configured_token
        if not self._read_file():
            self._write_file(_new_token(), replace=self._file.exists())
        return self._read_file()

    def rotate(self) -> str:
        """Replace the owner's token, and return the new one."""
        if self._configured_token:
            raise InvalidInput("The token is set by TRINITAS_TOKEN or in config.json. Change it there.")
        token = _new_token()
        if not self._is_owner_in_store:
            self._write_file(token, replace=True)
            return token
        with self._revoking() as tx:
            grants.remove(tx, str(OWNER.name))
            grants.add(tx, OWNER, token_digest(token))
            self._write_file(token, replace=True)
        return token

    def create(self, name: str, namespaces: Sequence[str], read_only: bool) -> str:
        """Make a named token. Only its digest is stored, so it cannot be shown again."""
        name = validation.name(name, "name")
        allowed = tuple(validation.name(ns, "ns") for ns in namespaces)
        is_unlimited = not allowed or EVERY in allowed
        grant = Grant(name, None if is_unlimited else allowed, read_only)
        token = _new_token()
        with self._store.write() as tx:
            if name == OWNER.name or not grants.add(tx, grant, token_digest(token)):
                raise InvalidInput(
                    f"A token is already named {name!r}. Choose another name, or revoke that one."
                )
            # The name may have been somebody else's, whose words must not pass for the new holder's own.
            grants.rename_author(tx, name, f"{name} (revoked)")
        return token

    def renew(self, name: str) -> str:
        """Replace a named token's secret, and return the new one. Its rights and own namespace stay."""
        name, token = validation.name(name, "name"), _new_token()
        with self._revoking() as tx:
            if name == OWNER.name or not grants.replace_digest(tx, name, token_digest(token)):
                raise _no_such_token(name)
        return token

    def revoke(self, name: str) -> None:
        """Delete a named token."""
        with self._revoking() as tx:
            if name.strip() == OWNER.name or not grants.remove(tx, validation.name(name, "name")):
                raise _no_such_token(name)

    def named(self) -> list[Grant]:
        """List the grants of the named tokens."""
        with self._store.read() as tx:
            return [grant for grant in grants.every(tx) if grant.name != OWNER.name]

    @contextlib.contextmanager
    def _revoking(self) -> Iterator[Transaction]:
        """Open a write that ends a secret, and then note that outside the database, for a restore."""
        with self._store.write() as tx:
            yield tx
        if self._store.settings.uses_postgres:
            backup_purging.note_tombstones(self._store, [])

    def _read_file(self) -> str:
        """Return the owner's token from its file, or "" if there is no file."""
        try:
            return text_files.decode(self._file.read_bytes()).strip()
        except FileNotFoundError:
            return ""
        except (OSError, UnicodeError) as error:
            raise StoreError(f"{self._file} cannot be read: {error}") from None

    def _write_file(self, token: str, replace: bool) -> None:
        """Write a new owner's token. If two processes both make the first one, the earlier wins."""
        try:
            with contextlib.suppress(FileExistsError), atomic_write(self._file, overwrite=replace) as file:
                file.write(f"{token}\n".encode())
        except OSError as error:
            raise StoreError(f"{self._file} cannot be written: {error.strerror}.") from None


def _no_such_token(name: str) -> NotFound:
    return NotFound(f"No token is named {name!r}. `trinitas token list` shows them.")


def _new_token() -> str:
    return TOKEN_PREFIX + secrets.token_urlsafe(32)


def token_digest(token: str) -> bytes:
    """Return the hash under which a token is stored or remembered."""
    return hashlib.sha256(token.encode(errors="replace")).digest()
