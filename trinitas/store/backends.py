"""Choose the database engine for a location."""

from pathlib import Path

from trinitas import environment
from trinitas.errors import StoreError
from trinitas.settings import Settings
from trinitas.store.database import Backend, FileBackend
from trinitas.store.sqlite.backend import SqliteFile


def backend_of(settings: Settings) -> Backend:
    """The backend that keeps the store which the settings name."""
    if not settings.uses_postgres:
        return backend_for(settings.db_path)
    try:
        from trinitas.store.postgres.backend import PostgresServer
    except ImportError as error:
        # Not `trinitas[postgres]`, for which an installer might fetch a stranger's package of that name.
        command = environment.install_command('certifi "psycopg[binary]" psycopg-pool')
        raise StoreError(
            f"{settings.db_name} needs PostgreSQL's client library, which cannot be loaded ({error}). "
            f"Add it with `{command}`."
        ) from None
    return PostgresServer(settings.db, settings.db_connections)


def backend_for(file: Path) -> FileBackend:
    """The backend that keeps the database in a file."""
    return SqliteFile(file)
