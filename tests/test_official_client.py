"""The main job, through the official Python client."""

import os

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from benchmarks import datasets
from tests import public_data
from tests.clients import TRINITAS


@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_a_conversation_is_stored_and_its_evidence_found_after_a_restart(model, mode, revision):
    conversation = public_data.load("retrieval/locomo-dev.json")[0]
    launch = StdioServerParameters(command=TRINITAS, args=["serve"], env=dict(os.environ))

    async def main():
        ids, recalls = {}, []
        async with Client(launch, mode=mode) as client:
            assert client.protocol_version == revision
            assert "search" in [tool.name for tool in (await client.list_tools()).tools]
            for item in conversation["items"]:
                ids[item["id"]] = (await client.call_tool(*datasets.storing(item))).structured_content["id"]
        async with Client(launch, mode=mode) as client:
            for question in conversation["questions"]:
                found = await client.call_tool("search", {"query": question["question"], "limit": 10})
                recalls.append(datasets.recall(question, ids, found.structured_content["results"]))
            assert found.structured_content["mode"] == "hybrid"
        return sum(recalls) / len(recalls)

    assert anyio.run(main) >= 0.78


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["http", "sse"])
def test_it_lists_and_calls_tools_over_the_network(listen, transport, mode):
    site = listen()
    headers = {"Authorization": f"Bearer {site.token}"}

    async def main():
        async with httpx2.AsyncClient(headers=headers) as web:
            url = site.url(transport)
            link = (
                sse_client(url, headers)
                if transport == "sse"
                else streamable_http_client(url, http_client=web)
            )
            async with Client(link, mode=mode) as client:
                assert "capture" in [tool.name for tool in (await client.list_tools()).tools]
                await client.call_tool("capture", {"content": "from the official client"})

    anyio.run(main)
    assert site.connect().found("official") == ["from the official client"]
