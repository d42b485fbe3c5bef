"""A real server's replies, against the official schema of each revision."""

import jsonschema
import pytest

from protocol.revisions import DATES
from tests import public_data
from tests.clients import STATELESS

TURN = {"session_id": "s 1", "role": "user", "content": "hello"}
COMPLETION = {
    "ref": {"type": "ref/resource", "uri": "conversation://{session_id}"},
    "argument": {"name": "session_id", "value": "s"},
}
EXCHANGES = [
    ("tools/list", {}, "ListToolsResult"),
    ("tools/call", {"name": "store_dialog_turn", "arguments": TURN}, "CallToolResult"),
    ("tools/call", {"name": "capture", "arguments": {"content": " "}}, "CallToolResult"),
    ("resources/list", {}, "ListResourcesResult"),
    ("resources/templates/list", {}, "ListResourceTemplatesResult"),
    ("resources/read", {"uri": "conversation://s%201"}, "ReadResourceResult"),
    ("prompts/list", {}, "ListPromptsResult"),
    ("prompts/get", {"name": "handoff", "arguments": {"task": "x"}}, "GetPromptResult"),
    ("completion/complete", COMPLETION, "CompleteResult"),
]


@pytest.mark.parametrize("date", DATES)
def test_replies_fit_the_schema(date, server):
    schema = public_data.load(f"mcp-schema/{date}.json")
    section = "$defs" if "$defs" in schema else "definitions"

    def check(value, *names):
        name = next(name for name in names if name in schema[section])
        jsonschema.validators.validator_for(schema)(schema | {"$ref": f"#/{section}/{name}"}).validate(value)

    envelope = {"_meta": STATELESS} if date == "2026-07-28" else {}
    hello = {"protocolVersion": date, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    opening = (
        ("server/discover", {}, "DiscoverResult") if envelope else ("initialize", hello, "InitializeResult")
    )
    for method, params, result_type in [opening, *EXCHANGES]:
        reply = server.ask(method, params | envelope)
        check(reply, "JSONRPCResultResponse", "JSONRPCResponse")
        check(reply["result"], result_type)

    missing = server.ask("resources/read", {"uri": "conversation://none"} | envelope)
    check(missing, "JSONRPCErrorResponse", "JSONRPCError")
    assert missing["error"]["code"] == (-32602 if envelope else -32002)

    bad = server.ask("tools/call", {"name": "search", "arguments": {}} | envelope)
    assert bad["result"]["isError"] if date >= "2025-11-25" else bad["error"]["code"] == -32602
    assert "query is required" in str(bad)
