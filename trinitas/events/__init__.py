"""What happened in a session, on its way to the store. Nothing here opens the store.

`readers/` turn each host's transcript into the `Event`s of `event.py`. `placing` finds each one's
project, and `spool` holds those that have to wait. `sessions/recording.py` stores them.
"""
