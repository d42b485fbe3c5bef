"""The background jobs that keep Minds up to date."""

import time
from typing import TYPE_CHECKING

from trinitas.memory import Memory
from trinitas.minds.descriptions import describe_some
from trinitas.scheduler import Pauses
from trinitas.store import meta, minds

if TYPE_CHECKING:
    from trinitas.minds.vault import Vault

SHORTEST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 30.0
PAUSE_FACTOR = 200
"""The watcher pauses this many times as long as its quickest recent round took: 0.5% of a core."""


def watch_vaults(memory: Memory) -> Pauses:
    """Index the files that change in the folders of Minds."""
    vaults: dict[tuple[str, str, int], Vault] = {}
    last_cost = 0.0
    while True:
        started = time.thread_time()
        with memory.store.read() as tx:
            restore = meta.get(tx, meta.LAST_RESTORE)  # a restore outdates what a Vault remembers
            added = {(mind.ns, mind.folder, restore): mind for mind in minds.every(tx) if mind.folder}
        if added:
            from trinitas.minds import vault  # slow to import, and most stores have no folder

            vaults = {
                name: vaults.get(name) or vault.Vault(memory.store, mind) for name, mind in added.items()
            }
            for one in vaults.values():
                one.sync_if_changed()
        cost = time.thread_time() - started
        pause = PAUSE_FACTOR * min(cost, last_cost)  # one round that had files to index delays no other
        last_cost = cost
        yield min(max(pause, SHORTEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)


def describe_entries(memory: Memory) -> Pauses:
    """Give new entries a summary and tags."""
    while True:
        yield 0.05 if describe_some(memory) else SHORTEST_PAUSE_SECONDS
