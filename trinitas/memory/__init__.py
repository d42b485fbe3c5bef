"""Storing, finding and forgetting memories.

`Memory` in `api.py` lists the public methods. Each hands a `ScopedStore` to a plain function in another
module of this package, and all that those functions store goes through `writing.py`.

| Subject | Modules |
|---|---|
| The open store | `engine`, `scoped_store`, `scope`, `capability`, `jobs`, `validation`, `lookup` |
| Writing | `writing`, `capturing`, `editing`, `undoing`, `layers` |
| Kinds of memory | `dialog`, `tasks`, `handoffs_and_decisions`, `summaries`, `personas`, `lessons/` |
| What is made from sessions | `digesting/`, `branch_states` |
| Finding | `searching`, `answers`, `recalling`, `reading`, `branch_names` |
| Looking back | `timeline`, `past`, `file_past` |
| Staying current | `staleness`, `later_notes`, `corrections`, `tidying`, `unused` |
| Copies of files | `mirroring`, `mirror_checks` |
| Namespaces | `namespaces`, `namespace_patterns`, `related_namespaces`, `inheritance` |
| Projects | `parts`, `repositories_below`, `signs` |
| What a sync needs | `conflicts`, `shared_edits` |
| Removing | `removal`, `retention`, `forgetting/`, `transcripts` |
| Older releases' data | `old_fixes`, `old_secrets` |
"""

from trinitas.memory.api import Memory

__all__ = ["Memory"]
