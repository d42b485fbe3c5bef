"""The main job, through the official Python client."""

import os

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from benchmarks import datasets
from tests import public_data
from tests.clients import TRINITAS
from tests.repositories import repository


@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
@pytest.mark.slow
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


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_it_answers_the_server_s_questions(listen, memory, tmp_path, mode):
    site, shop = listen("--http", "0"), repository(tmp_path / "shop")

    async def list_roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=shop.as_uri())])

    async def sample(context, params):
        text = types.TextContent(type="text", text='{"items": ["Indent with tabs."]}')
        return types.CreateMessageResult(role="assistant", content=text, model="m")

    async def decline(context, params):
        return types.ElicitResult(action="decline")

    async def main():
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {site.token}"}) as web:
            link = streamable_http_client(site.url("http"), http_client=web)
            callbacks = {"list_roots_callback": list_roots, "sampling_callback": sample}
            async with Client(link, mode=mode, elicitation_callback=decline, **callbacks) as client:
                await client.call_tool("capture", {"content": "Tabs, please."})
                await client.call_tool("layer_distill", {})
                return await client.call_tool("forget", {"filter": {"type": "note"}, "confirm": True})

    assert "did not confirm" in anyio.run(main).content[0].text
    ((ns, count),) = memory.namespaces().items()
    assert ns.startswith("shop-")
    assert count == 4
