"""Minds: namespaces that may mirror a folder of the user's files."""

NOTE_PREFIX = "USER_"
"""It opens the name of each file that `add_note` makes."""
