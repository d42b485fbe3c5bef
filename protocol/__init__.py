"""JSON-RPC 2.0 and the Model Context Protocol, with no sockets and no notion of memory.

A message passes through `framing` (bytes to payloads), `codec` (payloads to JSON values), `jsonrpc`
(requests, batches, cancellation) and `session` (MCP), which looks up what to run in a `registry`.
`handling` runs it, and `questions` explains how a handler asks the client for input.
"""
