"""The doctor's lines on the sync between the user's machines."""

from collections.abc import Iterator
from datetime import timedelta

from trinitas import times
from trinitas.errors import TrinitasError
from trinitas.install.checks import Check
from trinitas.memory import Memory
from trinitas.settings import Settings
from trinitas.store import ledger
from trinitas.sync.machines import setup, sync
from trinitas.sync.machines.folder import Unreadable

LONG_SILENCE = timedelta(days=14)


def check(settings: Settings) -> Iterator[Check]:
    """Say where the folder is, what is wrong with it, and when each machine was last heard."""
    try:
        own = setup.find(settings)
        if own is None or own.is_stopped:
            return
        with Memory(settings.db, use="brief", embeddings="off") as memory, memory.store.read() as tx:
            has_ledger = ledger.exists(tx)
            known, heard = (ledger.files(tx), ledger.heard(tx)) if has_ledger else ({}, [])
            left_out = sorted(ledger.left_out(tx)) if has_ledger else []
        yield from _check_folder(own, known)
    except (TrinitasError, OSError) as error:
        yield Check("sync", "fault", str(error))
        return
    if left_out:
        yield Check("sync", "ok", f"Left out: {', '.join(left_out)}.")
    for machine, name, at in heard:
        who = f"{name} (this machine)" if (machine, name) == (own.machine, own.name) else name
        finding = f"{who} was last heard at {times.from_ms(at).astimezone():%Y-%m-%d %H:%M}."
        if times.now() - times.from_ms(at) < LONG_SILENCE:
            yield Check("sync", "ok", finding)
        else:
            yield Check("sync", "note", finding, "If it is still in use, run `trinitas sync` there.")


def _check_folder(own: setup.Setup, known: dict[str, ledger.File]) -> Iterator[Check]:
    try:
        shared = own.open()
        listing = shared.listing()
    except TrinitasError as error:
        yield Check("sync", "fault", str(error))
        return
    yield Check("sync", "ok", f"This machine syncs through {own.folder}.")
    if away := [name for name, version in listing.items() if version is None and name not in known]:
        finding = f"Files that iCloud has not downloaded: {len(away):,}."
        yield Check("sync", "warning", finding, "Choose Keep Downloaded for the folder.")
    for name in sync.unread(listing, known):
        try:
            shared.read(name)
        except Unreadable as error:
            yield Check(
                "sync", "warning", str(error), "If it stays so, delete it. Its machine writes it again."
            )
