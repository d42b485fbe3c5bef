"""Move memories in and out: import, export, backups and a team's shared files."""

INJECTED_TAG = "trinitas-memory"
"""It encloses what our hooks inject, which must not be stored again."""
