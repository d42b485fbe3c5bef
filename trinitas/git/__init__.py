"""Run git, and find the project that a folder belongs to. Nothing here knows about memories."""
