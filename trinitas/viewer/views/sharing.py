"""Who can see a memory. Each answer comes from the code that syncs it, shares it or lets a caller read it."""

from trinitas.access import readers
from trinitas.memory import Memory
from trinitas.remote import memberships
from trinitas.results import bylines
from trinitas.results.budget import Json
from trinitas.store import memories, namespaces, variants
from trinitas.sync.machines import status as machines
from trinitas.sync.team import status as team


def is_at_this_machine(memory: Memory) -> bool:
    """Return whether the caller is this machine's own user. Nobody else is told of its syncs or its paths."""
    return not memory.scope.is_remote and memory.scope.token_name is None


def audience(memory: Memory, id: str) -> Json:
    """Say whose words a memory has, and each way in which it reaches others."""
    record = memory.get(id)
    others = readers.of(memory.store, {record.ns})[record.ns]
    others.tokens = list(map(bylines.name_of, others.tokens))
    answer = {"whose": bylines.for_a_person(record), "readers": others}
    if not is_at_this_machine(memory):
        return answer | {"is_on_server": True}
    with memory.store.read() as tx:
        row = memories.as_stored(tx, record.key)
        joined = memberships.every(memory.settings).items()
        urls = [one.url for name, one in joined if record.ns in (name, namespaces.of_project(tx, name))]
    return answer | {
        "machines": machines.of_memory(memory.store, row),
        "team": team.of_memory(memory.store, row),
        "is_in_postgres": memory.settings.uses_postgres,
        "joined": next(iter(urls), None),
    }


def with_sharing(memory: Memory, cards: list[Json]) -> list[Json]:
    """Add `shared` to the cards that other people can see: through the team's "folder", or a "server"."""
    by_ns = readers.of(memory.store, {one["ns"] for one in cards})
    in_folder: set[str] = set()
    if is_at_this_machine(memory):
        with memory.store.as_stored().read() as tx:
            in_folder = variants.in_files(tx, [one["id"] for one in cards])
    for one in cards:
        if one["id"] in in_folder or by_ns[one["ns"]]:
            one["shared"] = "folder" if one["id"] in in_folder else "server"
    return cards
