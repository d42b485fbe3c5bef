"""The programs that agents run in: their config files, their hooks, and a bridge to a team's server."""
