"""Bytes in, messages out. Each transport feeds a `protocol.session.Session` and knows nothing of tools."""
