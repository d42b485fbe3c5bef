"""Keep a memory in several stores: a team's, through git, or one person's, through a folder.

Both roads carry the same thing. `fields` takes a memory apart, `changes` records and merges the edits of its
fields, and `memory/conflicts.py` keeps what two people changed at once. `team` and `machines` only carry the
changes.
"""
