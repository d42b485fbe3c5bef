"""What happened in a session, on its way to the store. Nothing here opens the store.

`readers/` turn each host's transcript into the `Event`s of `event.py`. `screening` says which must stay
out, and `spool` holds those that have to wait. `sessions/recording.py` stores them.
"""
