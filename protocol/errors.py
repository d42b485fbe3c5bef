"""The two ways a request fails: as a protocol error, or as a tool result that a model should read."""

from typing import Any

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
RESOURCE_NOT_FOUND = -32002
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022

# Our own codes, outside the range that the specifications reserve. They mirror HTTP's.
UNAUTHORIZED = 401
FORBIDDEN = 403
TOO_MANY_REQUESTS = 429
UNAVAILABLE = 503

RequestId = int | str
Json = dict[str, Any]


class RpcError(Exception):
    """Answered as a JSON-RPC error."""

    def __init__(self, code: int, message: str, data: Json | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data

    def reply(self, request_id: RequestId | None) -> Json:
        error: Json = {"code": self.code, "message": str(self)}
        if self.data is not None:
            error["data"] = self.data
        # The newest schemas allow an absent id and forbid a null one.
        if request_id is None:
            return {"jsonrpc": "2.0", "error": error}
        return {"jsonrpc": "2.0", "id": request_id, "error": error}


class Unreadable(RpcError):
    """Bytes that are not a message. The id is set when it could still be made out."""

    def __init__(self, code: int, message: str, request_id: RequestId | None = None) -> None:
        super().__init__(code, message)
        self.request_id = request_id


class Failure(Exception):
    """A handler could not do what was asked. The text says why, and is shown to the caller."""


class BadArguments(Failure):
    """The arguments do not fit the tool's declaration."""


class NotFound(Failure):
    """The resource that was asked for does not exist."""
