"""The versions of the storage format.

To change the format, edit `schema.sql` and append to `STEPS` the SQL that turns the last format into it.
Do the same for PostgreSQL, in `postgres/schema.sql` and `POSTGRES_STEPS`.
A step must be quick at any size, and delete nothing that users stored: a large file is not copied beforehand.
"""

from trinitas.errors import StoreError

_TO_FORMAT_2 = """
    CREATE INDEX tombstones ON sources (source) WHERE key IS NULL;
    INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
    CREATE TABLE audit (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, created_at INTEGER NOT NULL, entry TEXT NOT NULL
    ) STRICT;
    CREATE INDEX audit_by_time ON audit (created_at);
    CREATE TABLE http_sessions (
        holder TEXT NOT NULL, id TEXT NOT NULL, expires_at INTEGER NOT NULL, state TEXT NOT NULL,
        PRIMARY KEY (holder, id)
    ) STRICT;
    -- Edits left their old words in the keyword index, so it is rewritten once, in the background.
    INSERT INTO meta VALUES ('rewrites_owed', 1), ('erasures_owed', 1)
        ON CONFLICT (name) DO UPDATE SET value = value + 1;
"""

# No row is rewritten here. A long memory stays one row of the keyword index until `indexing.upgrade` cuts it.
# An old row gets its author as it is read, from `Record.default_author`.
_TO_FORMAT_3 = """
    ALTER TABLE memories ADD COLUMN author TEXT;
    INSERT INTO meta SELECT 'last_old_key', coalesce(max(key), 0) FROM memories;
    CREATE TABLE checkouts (
        root BLOB PRIMARY KEY, ns TEXT NOT NULL, state TEXT, read_at INTEGER NOT NULL
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE variants (
        root BLOB NOT NULL REFERENCES checkouts ON DELETE CASCADE,
        key INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
        stamp TEXT, files TEXT NOT NULL, record TEXT, PRIMARY KEY (key, root)
    ) STRICT;
    CREATE INDEX variants_that_differ ON variants (root) WHERE record IS NOT NULL;
    CREATE TABLE shared_edits (
        key INTEGER PRIMARY KEY REFERENCES memories ON DELETE CASCADE, edits TEXT NOT NULL
    ) STRICT;
    CREATE TABLE passages (
        key INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
        number INTEGER NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL,
        PRIMARY KEY (key, number)
    ) STRICT, WITHOUT ROWID;
"""
_POSTGRES_TO_FORMAT_3 = """
    ALTER TABLE memories ADD COLUMN author TEXT COLLATE "C";
    INSERT INTO meta SELECT 'last_old_key', coalesce(max(key), 0) FROM memories;
    CREATE TABLE checkouts (
        root BYTEA PRIMARY KEY, ns TEXT COLLATE "C" NOT NULL, state TEXT COLLATE "C", read_at BIGINT NOT NULL
    );
    CREATE TABLE variants (
        root BYTEA NOT NULL REFERENCES checkouts ON DELETE CASCADE,
        key BIGINT NOT NULL REFERENCES memories ON DELETE CASCADE,
        stamp TEXT COLLATE "C", files TEXT COLLATE "C" NOT NULL, record TEXT COLLATE "C",
        PRIMARY KEY (key, root)
    );
    CREATE INDEX variants_that_differ ON variants (root) WHERE record IS NOT NULL;
    CREATE TABLE shared_edits (
        key BIGINT PRIMARY KEY REFERENCES memories ON DELETE CASCADE, edits TEXT COLLATE "C" NOT NULL
    );
    CREATE TABLE passages (
        key BIGINT NOT NULL REFERENCES memories ON DELETE CASCADE,
        number INTEGER NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL,
        PRIMARY KEY (key, number)
    );
    ALTER TABLE words RENAME key TO passage;
    ALTER TABLE postings RENAME key TO passage;
"""

STEPS: list[str] = [_TO_FORMAT_2, _TO_FORMAT_3]
"""`STEPS[0]` turns format 1 into format 2, and so on."""

POSTGRES_STEPS: dict[int, str] = {2: _POSTGRES_TO_FORMAT_3}
"""For each format, the SQL that turns it into the next. The first format in PostgreSQL is 2."""


def current_format() -> int:
    """The format that this version of Trinitas writes."""
    return len(STEPS) + 1


def too_new(store: object, found: int) -> StoreError:
    """The error for a store that a newer Trinitas has migrated. `store` is its path or its address."""
    return StoreError(
        f"{store} is in format {found}, from a newer Trinitas; this one reads up to format "
        f"{current_format()}. Upgrade Trinitas and start it again."
    )
