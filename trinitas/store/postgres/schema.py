"""Make the store's schema on first use, or bring it to the current format."""

from pathlib import Path

import psycopg

from trinitas.errors import StoreError
from trinitas.store import migrations
from trinitas.store.postgres import errors
from trinitas.store.postgres.address import Address, lock_number
from trinitas.store.postgres.connections import Connection

OLDEST_POSTGRES = 15
OLDEST_PGVECTOR = (0, 8)


def prepare(connection: Connection, address: Address) -> str:
    """Leave the store ready for use, or raise without having changed it. Return pgvector's schema."""
    _check_server(connection, address)
    if _format_of(connection, address) < migrations.current_format():
        with connection.transaction():
            connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            connection.execute("SET LOCAL statement_timeout = 0")  # a large store takes its time
            # Replicas that start together take turns. The first lock is for the extension, which stores in
            # other schemas share. The second keeps out the writes of older servers.
            for lock in (lock_number(), address.lock()):
                connection.execute("SELECT pg_advisory_xact_lock(%s)", (lock,))
            _upgrade(connection, address)
    return _pgvector_schema(connection, address)


def _check_server(connection: Connection, address: Address) -> None:
    version = connection.info.server_version // 10_000
    if version < OLDEST_POSTGRES:
        raise StoreError(
            f"{address.shown} is PostgreSQL {version}. Upgrade it to {OLDEST_POSTGRES} or later."
        )
    ((encoding,),) = connection.execute("SHOW server_encoding")
    if encoding != "UTF8":
        raise StoreError(
            f"{address.shown} has the encoding {encoding}. "
            "Make a database with `createdb --encoding UTF8 --template template0`."
        )


def _format_of(connection: Connection, address: Address) -> int:
    """The store's format, or 0 if there is none yet. Raises if it is another program's, or too new."""
    query = "SELECT tablename FROM pg_tables WHERE schemaname = %s"
    tables = [name for (name,) in connection.execute(query, (address.schema,))]
    if not tables:
        return 0
    if "store_format" not in tables:
        raise StoreError(
            f"The schema {address.schema} of {address.shown} holds another program's tables. "
            "Name another with ?schema=NAME at the end of the URL."
        )
    row = connection.execute(f'SELECT number FROM "{address.schema}".store_format').fetchone()
    if row is None:
        raise StoreError(f"{address.shown} is only partly restored. Wait for the restore, or repeat it.")
    if row[0] > migrations.current_format():
        raise errors.wrong_format(address, row[0])
    return int(row[0])


def _upgrade(connection: Connection, address: Address) -> None:
    found = _format_of(connection, address)  # another process may have been quicker
    if found == migrations.current_format():
        return
    if found:
        # Every transaction reads this table first. Without waiting here for older servers' searches to end,
        # the steps would lock tables in another order than they do, and deadlock.
        connection.execute(f'LOCK TABLE "{address.schema}".store_format')
        scripts = [migrations.POSTGRES_STEPS[step] for step in range(found, migrations.current_format())]
    else:
        _add_pgvector(connection, address)
        # Even with IF NOT EXISTS, this would need a right that the owner of a ready-made schema may lack.
        existing = connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", (address.schema,))
        if not existing.rowcount:
            connection.execute(f'CREATE SCHEMA "{address.schema}"')
        scripts = [Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")]
    connection.execute(f'SET LOCAL search_path = "{address.schema}", {_pgvector_schema(connection, address)}')
    for script in scripts:
        try:
            connection.execute(script)
        except (psycopg.ProgrammingError, psycopg.IntegrityError, psycopg.DataError) as error:
            outcome = f"migrated and stays in format {found}" if found else "set up"
            raise StoreError(f"{address.shown} could not be {outcome}: {errors.reason_of(error)}.") from None
    connection.execute("DELETE FROM store_format")
    connection.execute("INSERT INTO store_format VALUES (%s)", (migrations.current_format(),))


def _add_pgvector(connection: Connection, address: Address) -> None:
    try:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except (psycopg.errors.FeatureNotSupported, psycopg.errors.UndefinedFile):
        raise StoreError(
            f"The server of {address.shown} lacks the extension pgvector. Install version 0.8 or later."
        ) from None
    except psycopg.errors.InsufficientPrivilege:
        raise _pgvector_is_off(address) from None


def _pgvector_schema(connection: Connection, address: Address) -> str:
    """The schema that pgvector is in, quoted if need be. Raises if it is missing, too old or out of reach."""
    query = """
        SELECT extnamespace::regnamespace::text, extversion, has_schema_privilege(extnamespace, 'USAGE'),
            quote_ident(current_user)
        FROM pg_extension WHERE extname = 'vector'
    """
    row = connection.execute(query).fetchone()
    if row is None:
        raise _pgvector_is_off(address)
    schema, version, may_use, user = row
    if not may_use:  # PostgreSQL would leave it out of the search path, and only large searches would fail
        raise StoreError(
            f"{address.shown} has pgvector in a schema that this user may not use. "
            f"Have a superuser run `GRANT USAGE ON SCHEMA {schema} TO {user}` in that database."
        )
    if tuple(map(int, version.split(".")[:2])) < OLDEST_PGVECTOR:
        raise StoreError(
            f"{address.shown} has pgvector {version}. "
            "Install 0.8 or later, and run `ALTER EXTENSION vector UPDATE`."
        )
    return str(schema)


def _pgvector_is_off(address: Address) -> StoreError:
    return StoreError(
        f"{address.shown} does not have pgvector turned on. "
        "Have a superuser run `CREATE EXTENSION vector` in that database."
    )
