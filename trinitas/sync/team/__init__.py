"""Share a project's memories through its git repository.

A checkout shows a shared memory as the merge of its own files and the user's edits that are not exported yet.
`files` reads and writes the folder, `versions` turns files and edits into changes, and `showing` works out
what they come to. `sync_import` stores that as the checkout's variants (`store/variants.py`), and
`sync_export` writes the edits. `status` says what an export would do.
"""
