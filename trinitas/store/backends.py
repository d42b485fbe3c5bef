"""Choose the database engine for a location."""

from pathlib import Path

from trinitas.store.database import Backend
from trinitas.store.sqlite.backend import SqliteFile


def backend_for(location: Path) -> Backend:
    """The backend that keeps the database at `location`."""
    return SqliteFile(location)
