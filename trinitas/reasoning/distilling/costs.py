"""How many calls and tokens distilling has taken in each namespace."""

from typing import NamedTuple

from trinitas.memory.scoped_store import ScopedStore
from trinitas.reasoning.distilling import backlog
from trinitas.results.budget import Json
from trinitas.store import meta, namespaces
from trinitas.store.database import Transaction


class Costs(NamedTuple):
    """Totals over all time. The tokens are an estimate, of prompts and answers together."""

    calls: int
    tokens: int


def of(tx: Transaction, ns: str) -> Costs:
    """Return a namespace's totals."""
    return Costs(*(meta.get(tx, _name(ns, field)) for field in Costs._fields))


def of_learning(store: ScopedStore) -> Json:
    """Say what learning lessons has cost in the caller's project, and how much it has yet to read."""
    ns = store.scope.ns
    with store.read() as tx:  # costs stay under the names that they had before a merge
        spent = [of(tx, name) for name in {ns, *namespaces.assigned_to(tx, ns)}]
    return {
        "ns": ns,
        "unread_messages": backlog.of(store).messages,
        "learning_calls": sum(one.calls for one in spent),
        "learning_tokens": sum(one.tokens for one in spent),
    }


def add_call(tx: Transaction, ns: str, tokens: int) -> None:
    """Count one answered prompt."""
    so_far = of(tx, ns)
    meta.put(tx, _name(ns, "calls"), so_far.calls + 1)
    meta.put(tx, _name(ns, "tokens"), so_far.tokens + tokens)


def _name(ns: str, field: str) -> str:
    return f"distilling {field} {namespaces.digest(ns)}"
