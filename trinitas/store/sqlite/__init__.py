"""The store in one SQLite file, with FTS5 for keywords.

Other code reaches it through `store/backends.py`.
"""
