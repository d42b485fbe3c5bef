"""The configs that `docs/hosts.md` gives for other hosts."""

import json
import re
from pathlib import Path

import httpx
import pytest

from tests.clients import PROGRAMS

SECTION = (Path(__file__).parents[1] / "docs/hosts.md").read_text("utf-8").partition("## Other hosts")[2]
STDIO, HTTP = (
    json.loads(block)["mcpServers"]["trinitas"]
    for block in re.findall(r"```json\n(.*?)```", SECTION, re.DOTALL)
)
URLS = {HTTP["type"]: HTTP["url"], **dict(re.findall(r"\| `(\w+)` \| `(\w+://\S+)` \|", SECTION))}


def test_the_stdio_config_starts_a_server(start):
    assert start(command=[PROGRAMS / STDIO["command"]]).call("ping_mcp")["ok"]


@pytest.mark.parametrize("kind", ["http", "sse", "ws"])
def test_the_network_configs_reach_a_server(listen, kind):
    site = listen()
    assert httpx.URL(site.url(kind)).copy_with(port=8787) == URLS[kind]
    headers = {key: value.replace("${TRINITAS_TOKEN}", site.token) for key, value in HTTP["headers"].items()}
    assert site.connect(kind, **headers).call("ping_mcp")["ns"] == "my-project"
