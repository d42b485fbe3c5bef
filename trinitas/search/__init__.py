"""Find memories. `docs/search.md` explains the method.

- Text: `words`, `word_forms`, `languages`, `passages`, `periods` and `query` turn it into terms and dates.
  They need no numpy, so hooks can use them, as `reminders` and `past_work` do.
- Writing: `indexing` keeps the keyword index in step, and `backlog` the vectors. `markers` are the terms for
  files and errors.
- Models: `embedders` loads one, and `calibration` measures what its cosines mean.
- RAM: `caches` holds the catalog's `columns` and some vectors between searches.
- One search, which `searcher` runs: `selection` applies the filter, `gathering` reads `postings` and the
  `vector_index`, `evidence` fuses the two, `ranking` adds up the `signals`, `passage_ranking` looks inside
  the best memories, and `hits` fetches them.
- Afterwards: `reranker` may reorder the hits.

Modules that need numpy or a model are imported on first use, so that a server starts without them.
"""
