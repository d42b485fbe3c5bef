"""Keep what was forgotten or revoked out of a PostgreSQL database that was restored from a dump.

Each data folder keeps a ledger of the database's tombstones and tokens, in a file named after its URL. The
ledger has a serial number that rises with each change, and the database keeps that number too.

| The database has | So it | And the ledger is |
|---|---|---|
| The same number | Is as it was left, or newer. It may have revived something. | Brought up to date |
| A lower number | Was restored | Applied |
| None, but a memory or token that the ledger ends | Was restored from before the ledger began | Applied |
| Neither | Is another database | Left for the one that it is about |
"""

import logging
import os
from pathlib import Path

import msgspec

from trinitas.errors import StoreError
from trinitas.files.private_files import atomic_write, make_folder
from trinitas.memory.forgetting.backup_purging import Forgettings, ids_in
from trinitas.memory.scoped_store import ScopedStore
from trinitas.settings import Settings
from trinitas.store import grants, meta, sources
from trinitas.store.database import Transaction

log = logging.getLogger(__name__)

_SUFFIX = ".forgotten"
_OF_ANOTHER_DATABASE = -1
"""In place of a serial number, so that the database is searched only once."""


class Ledger(msgspec.Struct):
    """What a database had when it was last seen. It holds hashes, and no text of a memory."""

    serial: int
    tombstones: set[sources.Tombstone]
    revoked: set[bytes]
    tokens: dict[bytes, grants.Grant]


def check(store: ScopedStore, may_write: bool) -> None:
    """Apply the ledgers to a database that was restored. Call it before anything is read."""
    store = store.as_stored()
    with store.read() as tx:
        ledgers = _ledgers(store.settings, tx)
        ahead = [one for file, one in ledgers.items() if meta.get(tx, file.name) < one.serial]
        if not may_write and any(_ends_something(tx, one) for one in ahead):
            raise StoreError(
                f"{store.settings.db_name} was restored, and has what was forgotten or revoked since. "
                "Run `trinitas stats` on it once, without read-only mode, to take that out."
            )
    if may_write and (ahead or not ledgers):
        update(store)


def update(store: ScopedStore) -> None:
    """Bring the ledger up to date, after applying it if the database was restored."""
    store, settings = store.scoped(allowed=None, read_only=False, sees_rows=True), store.settings
    with store.read() as tx:
        ledgers = _ledgers(settings, tx)
        if ledgers and all(one == _as_now(tx, meta.get(tx, file.name)) for file, one in ledgers.items()):
            return
    with store.write() as tx:  # its lock guards the files too
        serials = {}
        for file, ledger in _ledgers(settings, tx).items():
            known = meta.get(tx, file.name)
            if not (known or _ends_something(tx, ledger)):
                meta.put(tx, file.name, _OF_ANOTHER_DATABASE)
                continue
            if known < ledger.serial:
                _apply(tx, ledger)
            serials[file] = max(known, ledger.serial) + 1
        new_file = Path(f"{settings.db_path}-{os.urandom(6).hex()}{_SUFFIX}")
        for file, serial in (serials or {new_file: 1}).items():
            _save(tx, file, _as_now(tx, serial))


def _ledgers(settings: Settings, tx: Transaction) -> dict[Path, Ledger]:
    """The ledgers for this URL, but for those that are known to be about another database."""
    found = {}
    for file in settings.db_path.parent.glob(f"{settings.db_path.name}-*{_SUFFIX}"):
        if meta.get(tx, file.name) != _OF_ANOTHER_DATABASE:
            try:
                found[file] = msgspec.json.decode(file.read_bytes(), type=Ledger)
            except (OSError, msgspec.DecodeError) as error:
                log.warning("%s cannot be read, so it is not applied to a restored database: %s", file, error)
    return found


def _as_now(tx: Transaction, serial: int) -> Ledger:
    return Ledger(serial, set(sources.every_tombstone(tx)), grants.revoked(tx), grants.by_digest(tx))


def _save(tx: Transaction, file: Path, ledger: Ledger) -> None:
    """If the write then fails, the database looks restored, and applying this ledger to it does no harm."""
    try:
        make_folder(file.parent)
        with atomic_write(file) as opened:
            opened.write(msgspec.json.encode(ledger))
    except OSError as error:
        log.warning("%s cannot be written, so a restore would revive what was forgotten: %s", file, error)
    else:
        meta.put(tx, file.name, ledger.serial)


def _missed(tx: Transaction, ledger: Ledger) -> Forgettings:
    """What was forgotten after the dump. A memory that the dump has beside its tombstone was revived."""
    return Forgettings(ledger.tombstones.difference(sources.every_tombstone(tx)), lambda id: False)


def _ends_something(tx: Transaction, ledger: Ledger) -> bool:
    """Whether a database has a revoked token or a forgotten id. Both are random, so no other store has."""
    has_revoked = not ledger.revoked.isdisjoint(grants.by_digest(tx))
    return has_revoked or any(map(_missed(tx, ledger).covers, ids_in(tx)))


def _apply(tx: Transaction, ledger: Ledger) -> None:
    forgettings = _missed(tx, ledger)
    erased = forgettings.found_in(tx).erase(tx)
    forgettings.add_to(tx)
    grants.mark_revoked(tx, ledger.revoked)
    ended = [grant.name for digest, grant in grants.by_digest(tx).items() if digest in ledger.revoked]
    for name in ended:
        grants.remove(tx, str(name))
    for digest, grant in ledger.tokens.items():
        if grant.name in ended:  # it was rotated, and its holder has the new secret
            grants.add(tx, grant, digest)
    if erased or ended:
        log.warning("The database was restored: %d memories and %d tokens stay out.", erased, len(ended))
