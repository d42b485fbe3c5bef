"""Usage: TRANSPORT URL TOKEN, or: stdio COMMAND ENVIRONMENT. Prints what the 1.x client saw."""

import json
import os
import sys

import anyio
from mcp import ClientSession, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamablehttp_client
from mcp.client.websocket import websocket_client

asked = set()


def answering(method, answer):
    async def callback(*request):
        asked.add(method)
        return answer

    return callback


SAMPLE = {"role": "assistant", "model": "m", "content": {"type": "text", "text": '{"items": ["It greets."]}'}}
CALLBACKS = {
    "list_roots_callback": answering(
        "roots/list", types.ListRootsResult(roots=[{"uri": os.environ["ROOT_URI"]}])
    ),
    "sampling_callback": answering("sampling/createMessage", types.CreateMessageResult(**SAMPLE)),
    "elicitation_callback": answering(
        "elicitation/create", types.ElicitResult(action="accept", content={"confirm": True})
    ),
}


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
    async with connect() as streams, ClientSession(*streams[:2], **CALLBACKS) as session:
        await session.initialize()
        tools = [tool.name for tool in (await session.list_tools()).tools]
        await session.call_tool("capture", {"content": "The client says héllo."})
        found = await session.call_tool("search", {"query": "hello"})
        await session.call_tool("layer_distill", {})
        forgot = await session.call_tool("forget", {"filter": {"type": "note"}, "confirm": True})
    outcome = {"removed": forgot.structuredContent["removed"], "asked": list(asked)}
    print(json.dumps({"tools": tools, "found": found.structuredContent} | outcome))


anyio.run(main, *sys.argv[1:])
