"""Usage: TRANSPORT URL TOKEN, or: stdio COMMAND ENVIRONMENT. Prints what the 1.x client saw."""

import json
import sys

import anyio
from mcp import ClientSession, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamablehttp_client
from mcp.client.websocket import websocket_client


async def main(transport, target, secret):
    headers = {"Authorization": f"Bearer {secret}"}
    connect = {
        "stdio": lambda: stdio_client(
            StdioServerParameters(command=target, args=["serve"], env=json.loads(secret))
        ),
        "http": lambda: streamablehttp_client(target, headers),
        "sse": lambda: sse_client(target, headers),
        "ws": lambda: websocket_client(f"{target}?token={secret}"),
    }[transport]
    async with connect() as streams, ClientSession(*streams[:2]) as session:
        await session.initialize()
        tools = [tool.name for tool in (await session.list_tools()).tools]
        await session.call_tool("capture", {"content": "The client says héllo."})
        found = await session.call_tool("search", {"query": "hello"})
    print(json.dumps({"tools": tools, "found": found.structuredContent}))


anyio.run(main, *sys.argv[1:])
