"""Keep the store's copies of files true to those files: instructions, decision records, notes and Minds.

`places.py` says which files are copied, and `parts.py` cuts each into the parts that become memories. Each
such memory notes its place and what its file said (`copies.py`), so a later edit by the user can be told from
a change to the file. A Mind has its own `folder.py`, `documents.py` and `entries.py`.

The store has one text for a copy, and every checkout may have another. So there are two steps:

1. Before a search, `memory/mirroring.py` stores what has changed, so that it is indexed. `registry.py`
   remembers which states of the files are stored already. Nothing is deleted: another branch may have it.
2. Before a memory is told, `memory/mirror_checks.py` gives it the text that the caller's checkout has, or
   leaves it out. This step alone decides what the caller sees, so the first may be skipped or cut short.
"""
