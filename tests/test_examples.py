import json
from pathlib import Path

import httpx
import pytest

from tests.clients import PROGRAMS

EXAMPLES = Path(__file__).parents[1] / "examples"


def config(name):
    return json.loads((EXAMPLES / "clients" / f"{name}.json").read_bytes())["mcpServers"]["trinitas"]


def test_the_stdio_config_starts_a_server(start):
    assert start(command=[PROGRAMS / config("stdio")["command"]]).call("ping_mcp")["ok"]


@pytest.mark.parametrize("name", ["http", "sse", "websocket"])
def test_the_network_configs_reach_a_server(listen, name):
    entry, site = config(name), listen()
    assert httpx.URL(site.url(entry["type"])).copy_with(port=8787) == entry["url"]
    headers = {key: value.replace("${TRINITAS_TOKEN}", site.token) for key, value in entry["headers"].items()}
    assert site.connect(entry["type"], **headers).call("ping_mcp")["ns"] == "my-project"
