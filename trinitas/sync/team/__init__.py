"""Share a project's memories through its git repository.

`files` reads and writes the folder, `versions` orders the versions in it, and `three_way` brings one memory
into line with the checkout. `sync_import` and `sync_export` each make one pass over all of them, for the two
commands in `sync`.
"""
