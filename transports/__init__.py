"""Serve MCP over stdio, TCP, WebSocket and HTTP. Each transport feeds a `protocol.session.Session`."""
