import json
import re

import jsonschema

from tests.clients import run

KEYWORDS = {"type", "description", "properties", "required", "items", "enum", "minimum", "maximum"}
HINTS = {"readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"}


def listed(server):
    return server.ask("tools/list")["result"]["tools"]


def size(tools):
    return len(json.dumps({"tools": tools}, separators=(",", ":")).encode())


def check_schema(schema):
    assert schema.keys() <= KEYWORDS
    assert isinstance(schema["type"], str)
    assert all(isinstance(member, str) for member in schema.get("enum", ()))
    if schema["type"] == "array":
        check_schema(schema["items"])
    for inner in schema.get("properties", {}).values():
        check_schema(inner)


def test_every_declaration_suits_every_host(start):
    server = start("--tools", "all")
    for tool in listed(server):
        assert re.fullmatch(r"[a-z_]{1,32}", tool["name"])
        assert 20 < len(tool["description"]) < 2000
        assert tool["annotations"].keys() == HINTS
        assert tool["inputSchema"]["type"] == "object"
        jsonschema.Draft202012Validator.check_schema(tool["inputSchema"])
        check_schema(tool["inputSchema"])
    assert 0 < len(server.ask("initialize")["result"]["instructions"].encode()) < 2000


def test_lists_stay_within_their_budgets(start):
    default = listed(start())
    assert len(default) <= 29
    assert size(default) <= 15_000
    assert size(listed(start("--tools", "memory"))) <= 6000


def test_an_agent_can_learn_with_the_default_list(start):
    assert {"layer_extract", "layer_submit"} <= {tool["name"] for tool in listed(start())}


def test_an_unlisted_tool_can_still_be_called(start):
    server = start("--tools", "memory")
    assert "ping_mcp" not in [tool["name"] for tool in listed(server)]
    assert server.call("ping_mcp")["ok"]


def test_an_unknown_toolset_is_refused():
    done = run("serve", "--tools", "memory,dialogue")
    assert done.returncode == 1
    assert "no toolset 'dialogue'" in done.stderr
