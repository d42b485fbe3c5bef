"""The sync between the user's machines, that with a team's folder, and the conflicts that they leave."""

import msgspec

from trinitas.errors import Forbidden
from trinitas.memory import Memory
from trinitas.reasoning.canvas import label
from trinitas.records import Record
from trinitas.results.budget import Json
from trinitas.sync import settling
from trinitas.sync.machines import status as machines_status
from trinitas.sync.team import status as team_status
from trinitas.viewer.views.common import Count, in_project
from trinitas.viewer.views.sharing import is_at_this_machine

CONFLICTS_PER_PAGE = 15


def machines(memory: Memory) -> Json:
    """Say how the sync between the user's machines stands. `status` is null if it was never set up."""
    if not is_at_this_machine(memory):
        return {"is_on_server": True}
    status = machines_status.of_store(memory.store)
    return {"status": status, "is_in_postgres": memory.settings.uses_postgres}


def team_folders(memory: Memory, ns: str | None = None) -> Json:
    """Say how each project's team folder stands."""
    within = memory.scope.to_list(ns)
    checkouts = team_status.checkouts(memory.store) if is_at_this_machine(memory) else {}
    items = []
    for name in sorted(name for name in checkouts if within is None or name in within):
        status = team_status.of_project(memory.store, name, checkouts[name])
        forgotten = list(map(_forgotten, status.forgotten))
        items.append(msgspec.structs.asdict(status) | {"ns": name, "forgotten": forgotten})
    return {"items": items, "is_read_by_itself": memory.settings.team_sync} if items else {"items": []}


def sync_conflicts(memory: Memory, ns: str | None = None, cursor: Count = 0) -> Json:
    """List a page of the memories that were changed in two places at once, with the sides of each field."""
    memory.scope.to_list(ns)
    found = settling.open_conflicts(memory.store, ns) if is_at_this_machine(memory) else []
    end = cursor + CONFLICTS_PER_PAGE
    items = [_conflict(memory, one) for one in found[cursor:end]]
    return {"items": items, "total": len(found), "cursor": end if end < len(found) else None}


def settle(
    memory: Memory, id: str, expected: str, field: str, rival: Count | None = None, text: str | None = None
) -> Json:
    """Settle a field's conflict: for a `rival`, with a new `text`, or for the value that is in use."""
    store, before = _to_settle(memory, id).store, memory.get(id)
    settled = settling.settle(store, id, rival, field=field, text=text, expected=expected)
    return {"about": label(settled), "undo": reopening(before, settled)}


def reopening(before: Record, settled: Record) -> Json:
    """Return the call that opens a conflict again."""
    values = {"id": before.id, "version": before.version, "expected": settling.fingerprint(settled)}
    return {"name": reopen.__name__, "values": values}


def reopen(memory: Memory, id: str, version: Count, expected: str) -> Json:
    """Undo `settle`."""
    if settling.reopen(_to_settle(memory, id).store, id, version, expected):
        return {"ok": True}
    return {"note": "It reads as before. The conflict stays settled, since sync-export has passed that on."}


def _to_settle(memory: Memory, id: str) -> Memory:
    ns = memory.get(id).ns
    if not is_at_this_machine(memory):
        raise Forbidden("A sync's conflict is settled on the machine that syncs.")
    return in_project(memory, ns)


def _conflict(memory: Memory, record: Record) -> Json:
    named = {"id": record.id, "ns": record.ns, "type": record.type, "label": label(record)}
    sides = settling.sides(record, in_project(memory, record.ns).store)
    return named | {"sides": sides, "fingerprint": settling.fingerprint(record)}


def _forgotten(one: team_status.Forgotten) -> Json:
    record = one.record
    return {"id": record.id, "type": record.type, "content": record.content, "by": one.by, "holds": one.holds}
