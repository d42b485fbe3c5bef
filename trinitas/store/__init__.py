"""Keep memories and their indexes in a database. All SQL is here.

`database.py` and `indexes.py` are the seam: they say what a database engine must provide, and `sqlite/` and
`postgres/` provide it. The other modules are functions that take a `Transaction`, and their SQL suits both.
"""
