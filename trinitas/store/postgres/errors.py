"""Turn PostgreSQL's errors into messages that name the cause and the fix."""

import contextlib
import re
from collections.abc import Iterator

import psycopg

from trinitas.errors import InvalidInput, StoreError
from trinitas.store import migrations
from trinitas.store.database import DamagedStore
from trinitas.store.postgres.address import Address

WRONG_FORMAT = "TR001"
"""The code that the function `enter` in schema.sql raises."""

_BY_CODE = {
    "25006": "is read-only, perhaps because it is a standby. Use the primary server.",
    "3F000": "has lost its Trinitas schema. Restore it, or start Trinitas again to make a new one.",
    "40P01": "undid the write to end a deadlock. Try again.",
    "42501": "refuses this user: {reason}. Grant the right, or connect as the schema's owner.",
    "53100": "cannot grow: the disk is full. Free some space and try again.",
    "55P03": "is locked by another process, which may be suspended. Resume or end it, and try again.",
    "57014": "cancelled the request: {reason}. Try again, or raise this user's statement_timeout.",
}
# libpq gives no code for a failure to connect, so these are told by their words.
_BY_WORDS = {
    "certificate verify|(root|server) certificate": (
        "could not be verified: {reason}. Use the host name that is on its certificate, with "
        "sslmode=verify-full. If its authority is a private one, add sslrootcert=FILE."
    ),
    "support SSL|sslmode": "has no TLS connection: {reason}. Check sslmode, and the server's ssl.",
    "password|authentication": "refused the login: {reason}. Check the user and the password.",
    'database ".*" does not exist': "does not exist. Make it with `createdb`, or correct the name.",
    "role .* does not exist|pg_hba": "refused the login: {reason}. Check the user and pg_hba.conf.",
}
_AWAY = "cannot be reached: {reason}. Check the address, and that PostgreSQL is running."
_IDLE_TOO_LONG = "25P03"
_CORRUPT = ("XX001", "XX002")
_OVER_A_LIMIT = "54"


@contextlib.contextmanager
def as_store_errors(address: Address) -> Iterator[None]:
    """Raise `StoreError` for the failures that a user can fix. Bugs pass through unchanged."""
    try:
        yield
    except psycopg.Error as error:
        code, reason = error.sqlstate or "", reason_of(error)
        if code == WRONG_FORMAT:
            raise wrong_format(address, int(reason)) from None
        if code in _CORRUPT:
            raise DamagedStore(f"{address.shown} is damaged ({reason}). Restore a backup.") from None
        if code.startswith(_OVER_A_LIMIT):
            raise InvalidInput(f"A value is too large for PostgreSQL: {reason}. Shorten it.") from None
        if code in _BY_CODE:
            message = _BY_CODE[code]
        elif is_connection_failure(error):
            message = next((text for words, text in _BY_WORDS.items() if re.search(words, reason)), _AWAY)
        else:
            raise
        raise StoreError(f"{address.shown} {message.format(reason=reason)}") from None


def is_connection_failure(error: psycopg.Error) -> bool:
    """Whether the server could not be reached, or went away."""
    return isinstance(error, psycopg.OperationalError) or error.sqlstate == _IDLE_TOO_LONG


def wrong_format(address: Address, found: int) -> StoreError:
    """The error for a store that is not in the format that this version writes."""
    if found < migrations.current_format():
        return StoreError(f"{address.shown} was replaced by an older store. Start Trinitas again.")
    return migrations.too_new(address.shown, found)


def reason_of(error: psycopg.Error) -> str:
    """The first line of an error, without the address that libpq puts before it."""
    line = (error.diag.message_primary or str(error) or type(error).__name__).splitlines()[0]
    return re.sub(r"^.*(failed|FATAL|ERROR): +", "", line).rstrip(". ")
