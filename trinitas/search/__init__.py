"""Finding memories. `docs/search.md` explains the method.

`indexing` writes what a search needs, `searcher` runs one, and `ranking` orders what it gathered. Modules
that need numpy or a model are imported on first use, so that a server starts without them.
"""
