"""The SQLite engine: one file, with FTS5 for keywords. Only `store/backends.py` imports it."""
