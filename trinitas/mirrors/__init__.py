"""Read the files that memories mirror: instruction files, decision records, Claude Code's notes and Minds."""
