"""Who may call a server, and the log of what they called."""

from trinitas.access.authentication import ANYONE, OWNER, Access

__all__ = ["ANYONE", "OWNER", "Access"]
