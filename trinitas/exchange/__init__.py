"""Move memories in and out: import, export, backups and a team's shared files."""
