"""Authentication of a server's callers, and the audit log of their calls."""

from trinitas.access.authentication import ANYONE, OWNER, Access

__all__ = ["ANYONE", "OWNER", "Access"]
