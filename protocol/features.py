"""The MCP methods that are the same in every revision and keep no state.

Those in `LISTS` are instant. Those in `HANDLERS` run the application's code, so they may block.
"""

import base64
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from protocol.call import STREAMABLE_HTTP, Call
from protocol.codec import encode
from protocol.errors import INVALID_PARAMS, BadArguments, Failure, Json, RpcError
from protocol.registry import Prompt, Registry, Resource, Tool

MOST_COMPLETIONS = 100
SHOWS_BOTH = "codex-mcp-client"
"""Codex shows a model both forms of a result, and cuts the middle out if they pass 40,000 bytes together."""
T = TypeVar("T")
_KINDS: dict[type, str] = {str: "a string", dict: "an object", list: "an array"}


def param(params: Json, name: str, kind: type[T], default: T | None = None) -> T:
    """Return one of a request's parameters. Raises `RpcError` if it is missing or of another type."""
    value = default if params.get(name) is None else params[name]
    if not isinstance(value, kind):
        raise RpcError(INVALID_PARAMS, f'"{name}" must be {_KINDS[kind]}.')
    return value


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def failed(failure: Failure) -> Json:
    return {"content": [text_block(str(failure))], "isError": True}


def call_tool(registry: Registry, call: Call, params: Json) -> Json:
    tool = registry.tool(param(params, "name", str))
    try:
        outcome = registry.run_tool(call, tool, params.get("arguments"))
    except BadArguments:
        raise  # revisions differ on how this is answered
    except Failure as failure:
        return failed(failure)
    if isinstance(outcome, list):
        return {"content": outcome}
    text = {"content": [text_block(encode(outcome).decode())]}
    # Over HTTP the name may be passed on by a program that reads the structure.
    if call.client == SHOWS_BOTH and call.peer.transport != STREAMABLE_HTTP:
        return text
    # Some hosts show a model only the text, others only the structure.
    return text | {"structuredContent": outcome}


def read_resource(registry: Registry, call: Call, params: Json) -> Json:
    uri = param(params, "uri", str)
    resource, variables = registry.resource(uri)
    content = resource.read(call, **variables)
    body = {"text": content} if isinstance(content, str) else {"blob": base64.b64encode(content).decode()}
    return {"contents": [{"uri": uri, "mimeType": resource.mime_type, **body}]}


def get_prompt(registry: Registry, call: Call, params: Json) -> Json:
    prompt = registry.prompt(param(params, "name", str))
    given: Json = {name: value for name, value in param(params, "arguments", dict, {}).items() if value}
    if unknown := given.keys() - {*prompt.required, *prompt.optional}:
        raise RpcError(INVALID_PARAMS, f"The prompt {prompt.name} has no argument {min(unknown)[:60]}.")
    arguments = {name: param(given, name, str) for name in {*given, *prompt.required}}
    rendered = prompt.render(call, **arguments)
    blocks = [text_block(rendered)] if isinstance(rendered, str) else rendered
    messages = [{"role": "user", "content": block} for block in blocks]
    return {"description": prompt.description, "messages": messages}


def complete(registry: Registry, call: Call, params: Json) -> Json:
    ref, argument = param(params, "ref", dict), param(params, "argument", dict)
    if ref.get("type") == "ref/prompt":
        completers = registry.prompt(param(ref, "name", str)).completers
    else:
        completers = registry.resource(param(ref, "uri", str))[0].completers
    completer = completers.get(param(argument, "name", str))
    values = list(completer(call, param(argument, "value", str, ""))) if completer else []
    return {"completion": {"values": values[:MOST_COMPLETIONS], "hasMore": len(values) > MOST_COMPLETIONS}}


def list_page(registry: Registry, method: str, params: Json) -> Json:
    key, select = LISTS[method]
    items = select(registry)
    cursor = param(params, "cursor", str, "") or "0"
    if cursor not in map(str, range(0, len(items) or 1, registry.page_size)):
        raise RpcError(INVALID_PARAMS, "The cursor is not one that this server gave.")
    end = int(cursor) + registry.page_size
    page: dict[str, Any] = {key: [item.describe() for item in items[int(cursor) : end]]}
    return page | {"nextCursor": str(end)} if end < len(items) else page


LISTS: dict[str, tuple[str, Callable[[Registry], Sequence[Tool | Resource | Prompt]]]] = {
    "tools/list": ("tools", lambda registry: [tool for tool in registry.tools if tool.listed]),
    "prompts/list": ("prompts", Registry.listed_prompts),
    "resources/list": ("resources", lambda registry: [r for r in registry.resources if not r.is_template]),
    "resources/templates/list": (
        "resourceTemplates",
        lambda registry: [r for r in registry.resources if r.is_template],
    ),
}
HANDLERS: dict[str, Callable[[Registry, Call, Json], Json]] = {
    "tools/call": call_tool,
    "resources/read": read_resource,
    "prompts/get": get_prompt,
    "completion/complete": complete,
}
