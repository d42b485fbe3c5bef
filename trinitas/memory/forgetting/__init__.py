"""Erase memories for good, and keep them from coming back.

| Module | Its job |
|---|---|
| `erasing.py` | Work out what goes with a memory, and erase it all. Start here. |
| `quotes.py` | Find what repeats a memory without being linked to it. |
| `quoting_runs.py` | Find the reviews and reasoning runs that do. |
| `later_quotes.py` | Refuse what repeats it afterwards. |
| `clues.py` | Cut a text into the phrases and rare words that those three look for. |
| `forgotten_sessions.py` | Find what a session holds that is not stored, or is stored under a fork. |
| `tombstones.py` | Remember what was forgotten, without its text. |
| `arrivals.py` | Refuse the events that were forgotten. |
| `backup_purging.py` | Erase the same from backups. |
| `restored_dumps.py` | Erase the same from a PostgreSQL database that was restored. |
| `made_private.py` | Remember what a learnt file has made private, so that backups lose that too. |
| `backup_masking.py` | Mask an older release's secrets in backups. |
"""
