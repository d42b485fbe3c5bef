"""Pairs of similar notes, and what a model has said of each. A pair is a link from its later note."""

from collections.abc import Sequence

from trinitas.store import links
from trinitas.store.database import NO_LIMIT, Transaction
from trinitas.store.filters import Filter

# The states of a pair, which are its link's relation.
NEW, ASKED_ONCE, GIVEN_UP = (f"{links.PAIR}{state}" for state in ("new", "asked", "unanswered"))
CORRECTS, COMPATIBLE = f"{links.PAIR}corrects", f"{links.PAIR}holds"
WAITING, JUDGED = (NEW, ASKED_ONCE), (CORRECTS, COMPATIBLE)
STATES = (*WAITING, GIVEN_UP, *JUDGED)
_COMPARED = f"{links.PAIR}compared"
"""Links a note to itself once its pairs have been looked for."""

_CURRENT = Filter()
_BETWEEN = "source IN ? AND target IN ? AND source <> target AND relation IN ?"


def state(tx: Transaction, one: int, other: int) -> str | None:
    """The state of the pair of two notes, whichever is the later."""
    found: str | None = tx.value(f"SELECT relation FROM links WHERE {_BETWEEN}", _either_way(one, other))
    return found


def of(tx: Transaction, key: int) -> dict[tuple[int, int], str]:
    """The states of a note's pairs, by their later and earlier key."""
    query = """
        SELECT source, target, relation FROM links WHERE target = ? AND relation IN ?
        UNION SELECT source, target, relation FROM links WHERE source = ? AND relation IN ?
    """
    return {(later, earlier): state for later, earlier, state in tx.rows(query, (key, STATES, key, STATES))}


def put(tx: Transaction, later: int, earlier: int, state: str) -> None:
    """Set the order and the state of a pair."""
    tx.execute(f"DELETE FROM links WHERE {_BETWEEN}", _either_way(later, earlier))
    links.add(tx, later, earlier, state)


def answer(tx: Transaction, later: int, earlier: int, verdict: str | None) -> None:
    """Give a pair its verdict, if it still waits in this order. One that gets none twice is given up."""
    query = "SELECT relation FROM links WHERE source = ? AND target = ? AND relation IN ?"
    if waiting := tx.value(query, (later, earlier, WAITING)):
        put(tx, later, earlier, verdict or (ASKED_ONCE if waiting == NEW else GIVEN_UP))


def reset(tx: Transaction, key: int) -> None:
    """Have a note compared, and its pairs judged, again. They stay, so no import brings a verdict back."""
    links.remove(tx, key, key, _COMPARED)
    for end in ("source", "target"):
        query = f"SELECT source, target FROM links WHERE {end} = ? AND relation IN ?"
        for later, earlier in tx.rows(query, (key, STATES)):
            put(tx, later, earlier, NEW)


def find(
    tx: Transaction, earlier: Filter, states: Sequence[str], later: Filter = _CURRENT, limit: int = NO_LIMIT
) -> list[tuple[int, int]]:
    """The later and the earlier key of the pairs whose notes pass these filters, newest first."""
    where, values = earlier.sql(tx)
    is_wanted, more_values = later.sql(tx)
    query = f"""
        SELECT source, target FROM (SELECT key AS old, ns AS home FROM memories WHERE {where}) AS earlier
        CROSS JOIN links CROSS JOIN memories
        WHERE target = old AND relation IN ? AND key = source AND /*unindexed*/ns = home AND {is_wanted}
        ORDER BY created_at DESC, source DESC, target LIMIT ?
    """
    return tx.rows(query, (*values, states, *more_values, limit))


def judged_with(tx: Transaction, key: int, states: Sequence[str]) -> set[int]:
    """The keys of the notes whose pair with this one has one of these verdicts."""
    return {other for pair, state in of(tx, key).items() if state in states for other in pair} - {key}


def not_compared(tx: Transaction, wanted: Filter, limit: int) -> list[int]:
    """The keys of the newest memories whose pairs have not been looked for."""
    where, values = wanted.sql(tx)
    query = f"""
        SELECT key FROM memories WHERE {where}
        AND NOT EXISTS (SELECT 1 FROM links WHERE source = key AND target = key AND relation = ?)
        ORDER BY created_at DESC, key DESC LIMIT ?
    """
    return tx.column(query, (*values, _COMPARED, limit))


def mark_compared(tx: Transaction, key: int) -> None:
    """Note that a memory's pairs have been looked for."""
    links.add(tx, key, key, _COMPARED)


def _either_way(one: int, other: int) -> tuple[Sequence[object], ...]:
    return [one, other], [one, other], STATES
