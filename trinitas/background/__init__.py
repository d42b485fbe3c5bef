"""Work that is done in the background. `jobs.py` lists it, and `scheduler.py` runs it."""
