"""A reader for the transcripts of each host."""
