"""What differs between the five MCP revisions, and which one a message speaks.

The first four open with `initialize`, which settles the revision for the connection. 2026-07-28 is
stateless: each request names it in `_meta`. A client may mix both on one connection, so the choice is made
for every message, and `finish` adds the stateless fields to a result that shared handlers made.
"""

import base64
from collections.abc import Mapping
from dataclasses import dataclass

from protocol.errors import (
    HEADER_MISMATCH,
    INVALID_PARAMS,
    RESOURCE_NOT_FOUND,
    UNSUPPORTED_VERSION,
    Json,
    RpcError,
)
from protocol.jsonrpc import Request

META = "io.modelcontextprotocol/"
VERSION_HEADER = "mcp-protocol-version"

_HANDSHAKE_METHODS = frozenset(
    {"initialize", "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"}
)
_STATELESS_METHODS = frozenset({"subscriptions/listen"})
_CACHEABLE_METHODS = frozenset(
    {
        "server/discover",
        "tools/list",
        "prompts/list",
        "resources/list",
        "resources/templates/list",
        "resources/read",
    }
)
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


@dataclass(frozen=True)
class Revision:
    """One revision of MCP, and how it differs from the others."""

    date: str
    stateless: bool = False
    bad_arguments_are_results: bool = False
    missing_resource_code: int = RESOURCE_NOT_FOUND

    def has(self, method: str) -> bool:
        """Whether a method is part of this revision."""
        return method not in (_HANDSHAKE_METHODS if self.stateless else _STATELESS_METHODS)

    def finish(self, method: str, result: Json, server_info: Json) -> Json:
        """Return a result with the fields that this revision adds to it."""
        if not self.stateless and method != "server/discover":
            return result
        meta = {**result.get("_meta", {}), META + "serverInfo": server_info}
        if result.get("resultType") == "input_required":
            return {**result, "_meta": meta}
        caching = {"ttlMs": 0, "cacheScope": "private"} if method in _CACHEABLE_METHODS else {}
        return {**result, **caching, "resultType": "complete", "_meta": meta}


STATELESS = Revision(
    "2026-07-28", stateless=True, bad_arguments_are_results=True, missing_resource_code=INVALID_PARAMS
)
NEWEST_WITH_HANDSHAKE = Revision("2025-11-25", bad_arguments_are_results=True)
WITH_HANDSHAKE = {
    revision.date: revision
    for revision in (
        NEWEST_WITH_HANDSHAKE,
        Revision("2025-06-18"),
        Revision("2025-03-26"),
        Revision("2024-11-05"),
    )
}
DATES = [STATELESS.date, *WITH_HANDSHAKE]


def negotiate(offered: object) -> Revision:
    """The answer to `initialize`: the client's revision if it is known, otherwise the newest that fits."""
    return WITH_HANDSHAKE.get(str(offered), NEWEST_WITH_HANDSHAKE)


def meta_of(params: object) -> Json:
    meta = params.get("_meta") if isinstance(params, dict) else None
    return meta if isinstance(meta, dict) else {}


def missing_meta(params: object) -> str | None:
    """The first key that a stateless request must have and lacks."""
    required = {META + "protocolVersion": str, META + "clientCapabilities": dict}
    return next(
        (key for key, kind in required.items() if not isinstance(meta_of(params).get(key), kind)), None
    )


def is_stateless(params: object, headers: Mapping[str, str] | None) -> bool:
    announced = headers.get(VERSION_HEADER) if headers else None
    return META + "protocolVersion" in meta_of(params) or announced not in (None, *WITH_HANDSHAKE)


def choose(request: Request, negotiated: Revision, headers: Mapping[str, str] | None) -> Revision:
    """The revision of one request. `headers` are given only where they must repeat the body."""
    if not is_stateless(request.params, headers):
        return WITH_HANDSHAKE.get((headers or {}).get(VERSION_HEADER, ""), negotiated)
    if missing := missing_meta(request.params):
        raise RpcError(INVALID_PARAMS, f'params._meta needs "{missing}".')
    date = meta_of(request.params)[META + "protocolVersion"]
    if headers is not None:
        _check_headers(request, date, headers)
    if date not in DATES:
        problem = f"Protocol version {date[:40]} is not supported."
        raise RpcError(UNSUPPORTED_VERSION, problem, {"supported": DATES, "requested": date})
    return WITH_HANDSHAKE.get(date, STATELESS)


def _check_headers(request: Request, date: str, headers: Mapping[str, str]) -> None:
    expected = {VERSION_HEADER: date, "mcp-method": request.method}
    if (name := request.params.get(_NAMED_BY.get(request.method, ""))) is not None:
        expected["mcp-name"] = name
    for header, value in expected.items():
        if header not in headers or _unwrap(headers[header]) != value:
            raise RpcError(HEADER_MISMATCH, f"The {header} header is missing or disagrees with the body.")


def _unwrap(value: str) -> str | None:
    if not (value.startswith("=?base64?") and value.endswith("?=")):
        return value
    try:
        return base64.b64decode(value[9:-2], validate=True).decode()
    except ValueError:
        return None
