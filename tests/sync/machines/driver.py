"""Machines for tests: each has a store of its own, and a folder that may be shared or carried by hand."""

import shutil
from pathlib import Path

import msgspec

from trinitas import Memory
from trinitas.store import memories, sync_tables
from trinitas.store.filters import Filter
from trinitas.sync import fields
from trinitas.sync.machines import setup, sync


class Machine:
    """A store in `place` that syncs through `folder`. Without a `key` it begins the sync."""

    def __init__(self, place: Path, folder: Path, key: str | None = None, *, joins: bool = True, **settings):
        self.db, self.folder, self._settings = place / "memory.db", folder, settings
        self.open()
        if joins:
            self.join(key)

    def open(self) -> None:
        self.memory = Memory(self.db, **{"ns": "shop", "use": "brief", "embeddings": "off"} | self._settings)

    def join(self, key: str | None = None, **options) -> None:
        self.setup = setup.start(self.memory.store, self.folder, key, self.db.parent.name, **options)

    def sync(self) -> sync.Report:
        return sync.sync(self.memory)

    def files(self) -> list[Path]:
        return sorted(Path(self.setup.folder).iterdir())

    def folder_text(self) -> str:
        """Return all that the folder holds, decrypted."""
        shared = self.setup.open()
        return "\n".join(msgspec.json.encode(shared.read(file.name)).decode() for file in self.files())

    def records(self) -> list:
        with self.memory.store.as_stored().read() as tx:
            return memories.newest(tx, Filter.in_any_state())

    def texts(self) -> list[str]:
        return sorted(one.content for one in self.records())

    def state(self) -> dict:
        """Return what should be the same on all machines: each memory's fields, links and mark, by id."""
        ids = {one.key: one.id for one in self.records()}
        with self.memory.store.read() as tx:
            links, _, distilled = sync_tables.attached(tx, list(ids))
        shown = [(source, ids[target], how) for source, target, how in links if not how.startswith("pair:")]
        return {
            one.id: (fields.of(one), {link[1:] for link in shown if link[0] == one.key}, one.key in distilled)
            for one in self.records()
        }

    def carry_to(self, other: "Machine", files: list[Path] | None = None) -> None:
        """Copy files into another machine's folder, as rsync does without --delete."""
        for file in self.files() if files is None else files:
            shutil.copy2(file, other.setup.folder)


def settle(*machines: Machine) -> None:
    """Sync machines that share a folder until nothing more happens, and check that they agree."""
    for _ in range(6):
        if [one.sync() for one in machines] == [sync.Report()] * len(machines):
            assert all(one.state() == machines[0].state() for one in machines)
            return
    raise AssertionError("They keep sending.")
