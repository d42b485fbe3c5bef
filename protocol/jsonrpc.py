"""JSON-RPC 2.0: requests, notifications, batches and cancellation."""

import logging
import traceback
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeGuard

import anyio
import anyio.abc

from protocol import limits
from protocol.errors import INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, Json, RequestId, RpcError

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    params: Json
    id: RequestId | None
    """None for a notification."""
    in_batch: bool


Handler = Callable[[Request], Awaitable[Json]]
Send = Callable[[Json], Coroutine[Any, Any, None]]
GONE = (OSError, anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.EndOfStream)
"""What sending raises once the peer has left."""


def is_id(value: object) -> TypeGuard[RequestId]:
    return isinstance(value, int | str) and not isinstance(value, bool)


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


class Dispatcher:
    """Answers one client's messages. `dispatch` may be running many times at once.

    Handlers begin in the order of the calls to `dispatch`, and a batch's in the order of its messages.
    """

    def __init__(self, on_response: Callable[[Json], None]) -> None:
        """`on_response` is given each message that answers a request from this side."""
        self._on_response = on_response
        self._running: dict[anyio.CancelScope, RequestId | None] = {}
        self._starting = anyio.Lock(fast_acquire=True)

    async def dispatch(self, message: Any, handler: Handler) -> Json | list[Json] | None:
        """The reply to any JSON value, or None where no reply is due."""
        if not isinstance(message, list):
            async with self._starting:
                pass  # an earlier batch has now started all of its messages
            return await self._answer(message, handler, in_batch=False)
        if not 0 < len(message) <= limits.BATCH:
            problem = f"A batch holds 1 to {limits.BATCH} messages; this one has {len(message)}."
            return RpcError(INVALID_REQUEST, problem).reply(None)

        replies: list[Json | None] = [None] * len(message)

        async def answer(position: int, task_status: anyio.abc.TaskStatus[None]) -> None:
            task_status.started()
            replies[position] = await self._answer(message[position], handler, in_batch=True)

        async with anyio.create_task_group() as tasks, self._starting:
            for position in range(len(message)):
                await tasks.start(answer, position)
        return [reply for reply in replies if reply] or None

    def cancel(self, request_id: object) -> None:
        """Stop a request, which then gets no reply. An unknown id is ignored."""
        for scope, running_id in self._running.items():
            if is_id(request_id) and running_id == request_id:
                scope.cancel()

    async def _answer(self, message: Any, handler: Handler, in_batch: bool) -> Json | None:
        if not isinstance(message, dict):
            return RpcError(INVALID_REQUEST, "A message must be a JSON object.").reply(None)
        if "method" not in message and ("result" in message or "error" in message):
            self._on_response(message)
            return None
        request_id = message["id"] if is_id(message.get("id")) else None
        if problem := _malformed(message):
            return RpcError(INVALID_REQUEST, problem).reply(request_id)

        reply = None
        with anyio.CancelScope() as scope:
            self._running[scope] = request_id
            try:
                result = await handler(Request(message["method"], _params(message), request_id, in_batch))
                reply = {"jsonrpc": "2.0", "id": request_id, "result": result}
            except RpcError as error:
                reply = error.reply(request_id)
            except Exception as error:
                log_failure(error)
                problem = f"The server failed with {type(error).__name__}. Its log has the details."
                if isinstance(error, ImportError):
                    problem += " If it was upgraded while it ran, ask the user to restart it."
                reply = RpcError(INTERNAL_ERROR, problem).reply(request_id)
            finally:
                del self._running[scope]
        return None if request_id is None else reply


def _malformed(message: Json) -> str | None:
    if message.get("jsonrpc") != "2.0":
        return 'A message needs "jsonrpc": "2.0".'
    if not isinstance(message.get("method"), str):
        return 'A request needs a "method" that is a string.'
    if "id" in message and not is_id(message["id"]):
        return 'A request\'s "id" must be a string or an integer.'
    return None


def _params(message: Json) -> Json:
    params = message.get("params")
    if params is None or params == []:
        return {}
    if not isinstance(params, dict):
        raise RpcError(INVALID_PARAMS, '"params" must be an object.')
    return params


def log_failure(error: BaseException) -> None:
    """An exception's message may quote what a user stored, so only its type and place are logged."""
    log.error("Unexpected %s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
