"""Reach a team's server from this machine, for hooks and for a host's stdio."""
