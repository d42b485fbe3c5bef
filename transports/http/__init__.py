"""HTTP/1.1 on h11. `site` routes each `exchange` to `streamable`, `legacy_sse`, a WebSocket or a probe."""
