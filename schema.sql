-- Everything that Trinitas stores. `PRAGMA user_version` holds the format's number.
-- This is format 3. A change here needs a step in trinitas/store/migrations.py.
-- A store that is synced with other machines also has the tables in trinitas/store/sync_tables.py.
-- Times are milliseconds since 1970 in UTC. Columns marked JSON hold JSON text.


-- ---------------------------------------------------------------------------------------------------------
-- What users keep
-- ---------------------------------------------------------------------------------------------------------

-- A note, a dialog turn, a task, a handoff, a decision, a vault entry or a distilled fact: `type` says which.
CREATE TABLE memories (
    -- Never reused, so that no process mistakes a new memory for a deleted one that it still has in RAM.
    key           INTEGER PRIMARY KEY AUTOINCREMENT,
    id            TEXT NOT NULL UNIQUE,       -- the name that users see
    version       INTEGER NOT NULL,           -- rises with every edit
    ns            TEXT NOT NULL,
    type          TEXT NOT NULL,
    created_at    INTEGER NOT NULL,
    updated_at    INTEGER NOT NULL,
    expires_at    INTEGER,
    superseded_by TEXT,                       -- the id of the memory that replaced this one
    pinned        INTEGER NOT NULL,
    archived      INTEGER NOT NULL,
    importance    REAL,                       -- 0 to 1
    status        TEXT,                       -- of a task or a handoff
    session_id    TEXT,
    role          TEXT,                       -- set on dialog turns only
    speaker       TEXT,
    agent_id      TEXT,
    client        TEXT,                       -- who wrote it: the MCP client,
    token_name    TEXT,                       --   the token that it held,
    branch        TEXT,                       --   the git branch that was checked out,
    origin        TEXT,                       --   and where it came from, unless a tool call made it
    digest        BLOB,                       -- of the content, to find repeats; null where repeats are wanted
    title         TEXT,
    tags          TEXT NOT NULL,              -- JSON list
    refs          TEXT NOT NULL,              -- JSON list of paths, URLs and the like
    metadata      TEXT NOT NULL,              -- JSON object, the user's own
    details       TEXT NOT NULL,              -- JSON object: the fields of a handoff, decision or task
    content       TEXT NOT NULL,              -- late, so that reading the rest skips its overflow pages
    author        TEXT                        -- user, agent, tool or repository; null in rows of older formats
) STRICT;

CREATE INDEX memories_by_time ON memories (created_at);
CREATE INDEX memories_by_ns ON memories (ns, created_at);
CREATE INDEX memories_by_type ON memories (type, ns, created_at);
CREATE INDEX memories_by_session ON memories (session_id, created_at) WHERE session_id IS NOT NULL;
CREATE INDEX memories_by_agent ON memories (agent_id) WHERE agent_id IS NOT NULL;
CREATE INDEX memories_by_digest ON memories (digest) WHERE digest IS NOT NULL;
CREATE INDEX memories_by_expiry ON memories (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX memories_by_successor ON memories (superseded_by) WHERE superseded_by IS NOT NULL;
CREATE INDEX memories_pinned ON memories (ns, created_at) WHERE pinned = 1;
CREATE INDEX memories_to_describe ON memories (key)
    WHERE origin IN ('vault', 'note') AND json_extract(details, '$.summary') IS NULL;

-- Each version of a memory that an edit replaced.
CREATE TABLE history (
    key     INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    version INTEGER NOT NULL,                 -- 0 for what an older release stored, before it was masked
    record  TEXT NOT NULL,                    -- JSON object: the whole memory as it was
    PRIMARY KEY (key, version)
) STRICT;

-- Typed links. The relation `derived_from` marks text made from other text, which is forgotten with it.
CREATE TABLE links (
    source   INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    target   INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    relation TEXT NOT NULL,
    PRIMARY KEY (source, target, relation)
) STRICT, WITHOUT ROWID;

CREATE INDEX links_by_target ON links (target);

-- What was ingested from a transcript, an import, a vault or a team's files, so that it is ingested once.
-- Forgetting the memory leaves the row behind as a tombstone, and the text does not come back by itself.
-- Forgotten ids and sessions get tombstones here too; memory/forgetting/tombstones.py describes them.
CREATE TABLE sources (
    ns     TEXT NOT NULL,
    source BLOB NOT NULL,                     -- a letter for its kind, then a digest: a tombstone holds no text
    stamp  TEXT,                              -- its state when last read, as the module that reads it encodes that
    key    INTEGER REFERENCES memories ON DELETE SET NULL,
    PRIMARY KEY (ns, source)
) STRICT, WITHOUT ROWID;

CREATE INDEX sources_by_memory ON sources (key) WHERE key IS NOT NULL;
CREATE INDEX tombstones ON sources (source) WHERE key IS NULL;

-- A working tree whose `.trinitas/` folder has been read.
CREATE TABLE checkouts (
    root    BLOB PRIMARY KEY,                 -- its path
    ns      TEXT NOT NULL,
    state   TEXT,                             -- a digest of its branch and of the folder's time, once all is read
    read_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Each shared memory as each checkout shows it.
CREATE TABLE variants (
    root   BLOB NOT NULL REFERENCES checkouts ON DELETE CASCADE,
    key    INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    stamp  TEXT,                              -- a digest of its files' state; null if they must be read again
    files  TEXT NOT NULL,                     -- their names, with spaces between
    record TEXT,                              -- JSON: the whole memory, or `null` to hide it; unset if it is as its row
    PRIMARY KEY (key, root)
) STRICT;

CREATE INDEX variants_that_differ ON variants (root) WHERE record IS NOT NULL;

-- What the user has changed in a shared memory, and which file each change was exported to.
CREATE TABLE shared_edits (
    key   INTEGER PRIMARY KEY REFERENCES memories ON DELETE CASCADE,
    edits TEXT NOT NULL                       -- JSON list
) STRICT;

-- A review, a reasoning loop or a distilling job: work that any process may carry on.
CREATE TABLE runs (
    id         TEXT PRIMARY KEY,
    kind       TEXT NOT NULL,
    ns         TEXT NOT NULL,
    session_id TEXT,
    outcome    INTEGER REFERENCES memories ON DELETE CASCADE,   -- the memory that it ended in
    created_at INTEGER NOT NULL,
    expires_at INTEGER,                       -- when it counts as abandoned
    state      TEXT NOT NULL                  -- JSON object
) STRICT;

CREATE INDEX runs_by_session ON runs (session_id) WHERE session_id IS NOT NULL;
CREATE INDEX runs_by_outcome ON runs (outcome) WHERE outcome IS NOT NULL;

-- Memories that were read to make the layer above them, whether or not anything came of it.
CREATE TABLE distilled (
    key INTEGER PRIMARY KEY REFERENCES memories ON DELETE CASCADE
) STRICT;


-- ---------------------------------------------------------------------------------------------------------
-- Namespaces and access
-- ---------------------------------------------------------------------------------------------------------

CREATE TABLE namespaces (
    number INTEGER PRIMARY KEY AUTOINCREMENT, -- stands for the name in the indexes
    name   TEXT NOT NULL UNIQUE
) STRICT;

-- A git project whose memories are under another name than the one that it would get today.
CREATE TABLE projects (
    name TEXT PRIMARY KEY,
    ns   TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- A namespace that was added as a Mind.
CREATE TABLE minds (
    ns        TEXT PRIMARY KEY,
    folder    TEXT,                           -- its vault, if it has one
    folder_id TEXT,                           -- its device and inode, which tell an emptied vault from a mount point
    read_only INTEGER NOT NULL,
    selected  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE tokens (
    name       TEXT PRIMARY KEY,
    digest     BLOB NOT NULL UNIQUE,          -- SHA-256; the token itself is never stored
    namespaces TEXT,                          -- JSON list; null for all
    read_only  INTEGER NOT NULL,
    created_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The audit log of replicas. A server that runs alone writes a file instead.
CREATE TABLE audit (
    seq        INTEGER PRIMARY KEY AUTOINCREMENT,
    created_at INTEGER NOT NULL,
    entry      TEXT NOT NULL                  -- JSON object: the line that the file would have
) STRICT;

CREATE INDEX audit_by_time ON audit (created_at);

-- The Streamable HTTP sessions of replicas, so that any of them can answer a client's next request.
CREATE TABLE http_sessions (
    holder     TEXT NOT NULL,                 -- the token or person that opened it
    id         TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    state      TEXT NOT NULL,                 -- JSON object: the handshake, the log level and the subscriptions
    PRIMARY KEY (holder, id)
) STRICT;

-- Single values, such as the version of the index rules and whether an erasure is still owed.
CREATE TABLE meta (
    name  TEXT PRIMARY KEY,
    value ANY
) STRICT, WITHOUT ROWID;


-- ---------------------------------------------------------------------------------------------------------
-- Indexes. All of these can be rebuilt from `memories`.
-- ---------------------------------------------------------------------------------------------------------

CREATE TABLE tags (
    tag TEXT NOT NULL,                        -- with its case folded
    key INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    PRIMARY KEY (tag, key)
) STRICT, WITHOUT ROWID;

CREATE INDEX tags_by_memory ON tags (key);

-- Where each passage starts and stops in the content, in characters. A memory of one passage has no row.
CREATE TABLE passages (
    key    INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    number INTEGER NOT NULL,
    start  INTEGER NOT NULL,
    stop   INTEGER NOT NULL,
    PRIMARY KEY (key, number)
) STRICT, WITHOUT ROWID;

-- The keyword index, with a row for each passage; trinitas/store/passages.py gives the rowid. Terms arrive folded
-- and stemmed, and end in their namespace's number (`refund_3`), so a search reads no other namespace's postings.
CREATE VIRTUAL TABLE words USING fts5 (terms, tokenize = "ascii tokenchars '_'", columnsize = 0);
INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
CREATE VIRTUAL TABLE postings USING fts5vocab (words, instance);

-- What ranking needs of each memory, packed for loading into arrays. It is also the change log: a write
-- replaces the memory's row under a new `seq`, and a deletion leaves a row that says so.
CREATE TABLE catalog (
    seq   INTEGER PRIMARY KEY AUTOINCREMENT,
    key   INTEGER NOT NULL UNIQUE,
    facts BLOB NOT NULL                       -- laid out in trinitas/store/indexes.py
) STRICT;

-- Each embedding model in use has vectors of its own, so servers with different settings never undo or
-- repeat each other's work.
CREATE TABLE models (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    name        TEXT NOT NULL,                -- as it was set
    fingerprint TEXT NOT NULL UNIQUE          -- of everything that shapes its vectors
) STRICT;

-- Memories that a model has yet to embed. An edit replaces the row under a new ticket, and a vector is
-- accepted only for a ticket that is still here, so it always belongs to the current text.
CREATE TABLE backlog (
    ticket        INTEGER PRIMARY KEY AUTOINCREMENT,
    model         INTEGER NOT NULL REFERENCES models ON DELETE CASCADE,
    key           INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    size          INTEGER NOT NULL,           -- of the content
    claimed_until INTEGER NOT NULL DEFAULT 0, -- other processes leave it alone until then
    UNIQUE (key, model)
) STRICT;

CREATE INDEX backlog_by_model ON backlog (model);

-- One byte a dimension, for each passage of the memory in turn.
CREATE TABLE vectors (
    seq   INTEGER PRIMARY KEY AUTOINCREMENT,
    key   INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    model INTEGER NOT NULL REFERENCES models ON DELETE CASCADE,
    codes BLOB NOT NULL,
    UNIQUE (key, model)
) STRICT;

-- The same vectors at one bit a dimension, each after its memory's key: small enough to hold in RAM.
CREATE TABLE sketches (
    seq   INTEGER PRIMARY KEY REFERENCES vectors ON DELETE CASCADE,
    model INTEGER NOT NULL,
    bits  BLOB NOT NULL
) STRICT;
