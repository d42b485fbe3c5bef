"""Find memories. `ranking` explains why a hit has its rank.

- Writing: `indexing` keeps the keyword index in step, and `backlog` the vectors. `markers` are the terms for
  files and errors.
- RAM: `caches` holds the catalog's `columns` and some vectors between searches.
- One search, which `searcher` runs: `selection` applies the filter, `gathering` chooses the `candidates` and
  reads their `postings` and the `vector_index` with its `sketches`, `evidence` fuses the two, `scoring` adds
  the `signals`, and `hits` fetches the best passages.
- Beside that, `exact` finds quoted phrases and names from code, and `identifiers` looks up hashes and ids.

Modules that need numpy or a model are imported on first use, so that a server starts without them.
"""
