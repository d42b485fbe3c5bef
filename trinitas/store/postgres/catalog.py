"""The catalog, as a change log for each namespace.

PostgreSQL hands out numbers in the order of asking, which is not the order of committing. But a write holds
the lock of each namespace that it changes until it has committed, so within one namespace the two orders
agree. A reader therefore keeps its place in each namespace, and loads only those that it searches.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from trinitas.store.database import Namespaces
from trinitas.store.filters import Filter
from trinitas.store.indexes import FACT_FIELDS, FACT_PACKING, STORED_FACTS, Catalog, Changes, Facts, Flag
from trinitas.store.postgres.values import numbers

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from trinitas.store.indexes import Ints
    from trinitas.store.postgres.transaction import PostgresTransaction

# A deleted memory has the namespace 0, so it leaves every namespace and enters none.
_PUT = """
    WITH given (key, ns, is_turn, facts) AS (
        SELECT * FROM unnest(?::bigint[], ?::bigint[], ?::boolean[], ?::bytea[])
    ), left_behind AS (
        UPDATE catalog SET seq = DEFAULT, facts = NULL FROM given
        WHERE catalog.key = given.key AND catalog.ns <> given.ns AND catalog.facts IS NOT NULL
    ), regrouped AS (
        UPDATE sketches SET ns = given.ns, is_turn = given.is_turn FROM given
        WHERE sketches.key = given.key AND given.ns <> 0
            AND (sketches.ns, sketches.is_turn) <> (given.ns, given.is_turn)
    )
    INSERT INTO catalog (key, ns, is_turn, facts) SELECT * FROM given WHERE ns <> 0
    ON CONFLICT (key, ns) DO UPDATE SET seq = excluded.seq, is_turn = excluded.is_turn, facts = excluded.facts
"""
_CHANGES = f"""
    SELECT number, changed.* FROM namespaces
    LEFT JOIN unnest(?::bigint[], ?::bigint[]) AS known (ns, seq) ON known.ns = number
    CROSS JOIN LATERAL (
        SELECT coalesce(max(seq), known.seq, 0), string_agg({STORED_FACTS}, ''),
            string_agg(int8send(key), '') FILTER (WHERE facts IS NULL AND known.seq IS NOT NULL)
        FROM (SELECT * FROM catalog WHERE ns = number AND seq > coalesce(known.seq, 0) ORDER BY seq) AS log
    ) AS changed
"""
# After a restart, a failover or a restore, the log may have gone back in time. So it may after one of
# PostgreSQL's processes has crashed, which leaves the start time as it was, and resets the statistics.
_HISTORY = """
    SELECT pg_postmaster_start_time()::text, pg_stat_get_bgwriter_stat_reset_time()::text,
        'catalog'::regclass::oid
"""


class _Position(NamedTuple):
    """How far a reader has come."""

    history: object
    newest: dict[int, int]
    """The number of the last change that it read, in each namespace."""


class PostgresCatalog(Catalog):
    def __init__(self, tx: "PostgresTransaction") -> None:
        self._tx = tx
        self.has_changed = False

    def put(self, facts: Sequence[Facts]) -> None:
        rows = [(one.key, one.ns, bool(one.flags & Flag.TURN), FACT_PACKING.pack(*one)) for one in facts]
        if rows:
            self.has_changed = True
            self._tx.execute_many(_PUT, [list(zip(*rows, strict=True))])

    def revision(self) -> object:
        query = "SELECT sum((SELECT max(seq) FROM catalog WHERE ns = number)), count(*) FROM namespaces"
        return self._tx.rows(query)[0]

    def changes(self, namespaces: Namespaces, after: object) -> Changes | None:
        import numpy as np

        known = after.newest if isinstance(after, _Position) else {}
        query = _CHANGES
        values: list[object] = [list(known), list(known.values())]
        if namespaces is not None:
            query, values = f"{query} WHERE name IN ?", [*values, namespaces]
        rows, history = self._tx.rows_of_each((query, values), (_HISTORY, ()))
        position = _Position(history, {ns: seq for ns, seq, _, _ in rows})
        if isinstance(after, _Position):
            # A namespace that loses its last memory is deleted, with its log.
            if after.history != position.history or known.keys() - position.newest.keys():
                return None
            if after == position:
                return Changes(position, 0, ())
        present = np.frombuffer(b"".join(row[2] or b"" for row in rows), np.dtype(FACT_FIELDS))
        gone_keys = np.setdiff1d(numbers(b"".join(row[3] or b"" for row in rows)), present["key"])
        gone = np.zeros(len(gone_keys), present.dtype)
        gone["key"] = gone_keys
        facts = np.concatenate([present, gone])
        return Changes(position, int(facts["key"].max(initial=0)), [facts])

    def facts(self, keys: Sequence[int]) -> "NDArray[np.void]":
        import numpy as np

        query = f"SELECT string_agg({STORED_FACTS}, '') FROM catalog WHERE key IN ?"
        return np.frombuffer(self._tx.value(query, (keys,)) or b"", np.dtype(FACT_FIELDS))

    def keys(self, wanted: Filter) -> "Ints":
        where, values = wanted.sql(self._tx)
        query = f"SELECT string_agg(int8send(key), '') FROM memories WHERE {where}"
        return numbers(self._tx.value(query, values))
