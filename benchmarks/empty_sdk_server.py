"""The baseline: a server on the official Python SDK with one tool that does nothing."""

import sys

from mcp.server import MCPServer

server = MCPServer("empty", log_level="ERROR")


@server.tool()
async def noop() -> str:
    return "ok"


if len(sys.argv) > 1:
    server.run("streamable-http", port=int(sys.argv[1]), stateless_http=True, json_response=True)
else:
    server.run()
