"""Keep one person's stores alike through a folder that another program carries between their machines.

The machines share *items*: memories, tombstones and facts about projects. A file holds the whole state of
some items, and states merge in any order. So a sync has one aim: that the folder has the current state of
every item, and nothing that must not be there. `store/sync_tables.py` keeps track of both.

| Module | Its job |
|---|---|
| `sync.py` | One sync, step by step. Start here. |
| `setup.py` | The folder that a store uses, and the key. |
| `folder.py` | The encrypted files. |
| `items.py` | The state of an item, in the store and in a file. |
| `recording.py` | Turn what changed here into states. |
| `receiving.py` | Merge the states in a file into the store. |
| `team_copies.py` | Keep the edits of a memory that came through git first. |
| `forgetting.py` | Erase what went on another machine. |
| `projects.py` | Give a project one namespace everywhere. |
| `exclusions.py` | Leave a project out everywhere. |
| `sending.py` | Write what the folder lacks, and remove what it should not keep. |
| `status.py` | Say how the sync stands, and whether a memory is in the folder. |
"""
