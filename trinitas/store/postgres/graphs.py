"""Give each large namespace an HNSW index of its own.

One index over all namespaces would serve a small one badly, since pgvector filters only after it has walked
the graph. So a small namespace is scanned exactly, and its writes pay for no graph. Turns and notes are
separate groups, because they are searched separately.
"""

from trinitas.store.database import Transaction

SMALLEST_GROUP = 15_000
"""In passages. Scanning fewer takes about as long as walking a graph."""
MOST_GRAPHS = 100
"""Each one makes every statement on the table a little slower to plan."""
ROOM_TO_BUILD = """
    SELECT set_config('maintenance_work_mem', greatest(setting::bigint, 512 * 1024)::text, false),
        set_config('statement_timeout', '0', false), set_config('lock_timeout', '0', false)
    FROM pg_settings WHERE name = 'maintenance_work_mem'
"""


def condition(model: int, ns: int, is_turn: bool) -> str:
    """The SQL that picks one group. A partial index is used only if the values are written out."""
    return f"model = {model:d} AND ns = {ns:d} AND {'is_turn' if is_turn else 'NOT is_turn'}"


def statements_due(tx: Transaction, schema: str, pgvector: str) -> list[str]:
    """The statements that add the missing graphs, and drop the broken and needless ones.

    They hold up no write, and must run outside any transaction. `pgvector` is that extension's schema.
    """
    existing: dict[str, bool] = dict(
        tx.rows("""
            SELECT relname::text, indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid
            WHERE indrelid = 'sketches'::regclass AND starts_with(relname, 'graph_')
        """)
    )
    largest = """
        SELECT model, ns, is_turn, max(length(bits)), count(*) FROM sketches
        GROUP BY 1, 2, 3 HAVING count(*) >= ? ORDER BY 5 DESC LIMIT ?
    """
    wanted = {}
    for model, ns, is_turn, width, size in tx.rows(largest, (SMALLEST_GROUP // 2, MOST_GRAPHS)):
        name = f"graph_{model}_{ns}_{'turns' if is_turn else 'notes'}"
        if size >= SMALLEST_GROUP or name in existing:  # one that has shrunk a little keeps its graph
            wanted[name] = f"""
                CREATE INDEX CONCURRENTLY {name} ON "{schema}".sketches
                USING hnsw ((bits::bit({width})) {pgvector}.bit_hamming_ops)
                WHERE {condition(model, ns, is_turn)}
            """
    # A build that was cut off leaves an index that is not valid.
    unwanted = [name for name, is_valid in existing.items() if name not in wanted or not is_valid]
    drops = [f'DROP INDEX CONCURRENTLY IF EXISTS "{schema}".{name}' for name in unwanted]
    return drops + [statement for name, statement in wanted.items() if not existing.get(name)]
