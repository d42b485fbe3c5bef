"""Work out which branches a caller means by a name, or by a part of one."""

from msgspec.structs import replace

from trinitas.memory import validation
from trinitas.memory.scoped_store import ScopedStore
from trinitas.store import memories
from trinitas.store.filters import Filter

MOST_LISTED = 15


def narrow(store: ScopedStore, wanted: Filter, name: str | None) -> tuple[Filter, str | None]:
    """Return a filter for the branch of this name, or else for all that have it in theirs.

    With it comes a note that says which branches there are, unless the name fits just one.
    """
    name = validation.optional_name(name, "branch")
    if name is None:
        return wanted, None
    with store.read() as tx:
        known = memories.branches(tx, Filter.in_any_state(wanted.namespaces))
    fitting = [name] if name in known else [one for one in known if name.casefold() in one.casefold()]
    note = None
    if not fitting:
        note = f'No branch has "{name}" in its name. Branches: {_listed(known) or "none"}.'
    elif len(fitting) > 1:
        note = f'"{name}" fits several branches, and all count: {_listed(fitting)}.'
    return replace(wanted, branches=fitting), note


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MOST_LISTED} older ones" if len(names) > MOST_LISTED else ""
    return ", ".join(names[:MOST_LISTED]) + more
