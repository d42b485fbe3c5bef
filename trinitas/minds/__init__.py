"""Minds: namespaces that may mirror a folder of the user's files."""
