"""What happened in a session, as hosts record it. Nothing here opens the store."""
