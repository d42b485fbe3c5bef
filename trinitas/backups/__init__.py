"""Copies of a whole store: backups, and moves between SQLite and PostgreSQL."""
