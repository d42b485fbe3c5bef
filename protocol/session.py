"""One client's conversation with an MCP server, in whichever revision each of its messages speaks."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import anyio

from protocol import features, revisions
from protocol.asking import Asker
from protocol.call import LOG_LEVELS, STREAMABLE_HTTP, Call, Peer
from protocol.errors import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    BadArguments,
    Failure,
    Json,
    NotFound,
    RpcError,
)
from protocol.features import param
from protocol.handling import Channel, Handling
from protocol.jsonrpc import Dispatcher, Request, Send, is_id, notification
from protocol.registry import Registry
from protocol.revisions import META, Revision
from protocol.subscriptions import Subscriptions
from protocol.workers import WriteQueue, for_workers, in_worker

CAPABILITIES: Json = {
    "tools": {},
    "resources": {"subscribe": True},
    "prompts": {},
    "completions": {},
    "logging": {},
}


class Session:
    """Answers one client's messages, and keeps what its handshake settled."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._server_info = {"name": registry.name, "version": registry.version}
        self._asker = Asker()
        self._dispatcher = Dispatcher(self._asker.take_response)
        self._subscriptions = Subscriptions(registry)
        self._closed = anyio.Event()
        self._writes = WriteQueue()
        # What the handshake settled. Stateless requests neither read nor change it.
        self._negotiated = revisions.NEWEST_WITH_HANDSHAKE
        self._handshake: Json = {}

    async def handle(
        self,
        message: Any,
        peer: Peer,
        send: Send,
        connection_writes: WriteQueue | None = None,
        on_wait: Callable[[], None] = lambda: None,
    ) -> Json | list[Json] | None:
        """The reply to a decoded message. Notifications and questions that belong to it go to `send` first.

        Writes take effect in the order of these calls. A connection that carries several sessions passes
        `connection_writes`, which keeps the order across them. `on_wait` is called when the message
        starts to wait for an answer from the client, which the transport must then be able to read.
        """
        queues = [self._writes] if connection_writes is None else [self._writes, connection_writes]
        return await self._dispatcher.dispatch(
            message, partial(self._serve, peer, Channel(send, queues, on_wait))
        )

    async def push_updates(self, send: Send) -> None:
        """Deliver what `resources/subscribe` asked for, until the session is closed."""
        await self._push_until_closed(self._subscriptions, send, {})

    def close(self) -> None:
        """End the requests that would otherwise stay open for ever. Others still finish."""
        self._closed.set()
        self._asker.close()

    async def _serve(self, peer: Peer, channel: Channel, request: Request) -> Json:
        if request.id is None:
            if request.method == "notifications/cancelled":
                self._dispatcher.cancel(request.params.get("requestId"))
            elif request.method == "notifications/roots/list_changed":
                self._asker.forget_roots()
            return {}
        peer.before_request()
        headers = peer.headers if peer.transport == STREAMABLE_HTTP else None
        revision = revisions.choose(request, self._negotiated, headers)
        if not revision.has(request.method):
            raise RpcError(METHOD_NOT_FOUND, f"{request.method} is not part of MCP {revision.date}.")
        call = self._describe_call(request, revision, peer, channel.send)
        try:
            result = await self._route(request, revision, call, channel)
        except Failure as failure:
            result = _explain(failure, request, revision)
        finally:
            call.over = True
        return revision.finish(request.method, result, self._server_info)

    def _describe_call(self, request: Request, revision: Revision, peer: Peer, send: Send) -> Call:
        meta = revisions.meta_of(request.params)
        declared = self._handshake
        if revision.stateless:
            declared = {key.removeprefix(META): value for key, value in meta.items()}
        capabilities = declared.get("clientCapabilities") or {}
        token = meta.get("progressToken")
        return Call(
            peer,
            client=client_name(declared.get("clientInfo")),
            capabilities=capabilities if revision.stateless or peer.takes_requests else {},
            send=for_workers(send),
            progress_token=token if is_id(token) else None,
            log_level=declared.get("logLevel"),
        )

    async def _route(self, request: Request, revision: Revision, call: Call, channel: Channel) -> Json:
        method, params = request.method, request.params
        if method in features.HANDLERS:
            handling = Handling(self._registry, request, call, channel)
            return await (
                handling.stateless() if revision.stateless else handling.with_handshake(self._asker)
            )
        if method in features.LISTS:
            return features.list_page(await self._to_list(method, call), method, params)
        match method:
            case "initialize":
                return self._initialize(request)
            case "server/discover":
                return {"supportedVersions": revisions.DATES, **self._offer()}
            case "subscriptions/listen":
                return await self._listen(request, call, channel.send)
            case "resources/subscribe":
                await self._subscriptions.add(call, param(params, "uri", str))
            case "resources/unsubscribe":
                self._subscriptions.remove(param(params, "uri", str))
            case "logging/setLevel":
                self._handshake["logLevel"] = _log_level(params)
            case "ping":
                pass
            case _:
                raise RpcError(METHOD_NOT_FOUND, f"Unknown method {method[:80]}.")
        return {}

    async def _to_list(self, method: str, call: Call) -> Registry:
        registry = self._registry
        if method == "tools/list" and registry.also_listed:
            return registry.listing(await in_worker(partial(registry.also_listed, call)))
        return registry

    def _offer(self) -> Json:
        return {"capabilities": CAPABILITIES, "instructions": self._registry.instructions}

    def _initialize(self, request: Request) -> Json:
        if request.in_batch:
            raise RpcError(INVALID_REQUEST, "initialize cannot be part of a batch.")
        self._negotiated = revisions.negotiate(request.params.get("protocolVersion"))
        self._handshake = {
            "clientInfo": request.params.get("clientInfo"),
            "clientCapabilities": param(request.params, "capabilities", dict, {}),
        }
        return {"protocolVersion": self._negotiated.date, "serverInfo": self._server_info, **self._offer()}

    async def _listen(self, request: Request, call: Call, send: Send) -> Json:
        wanted = param(request.params, "notifications", dict)
        subscriptions = Subscriptions(self._registry)
        honoured = []
        for uri in param(wanted, "resourceSubscriptions", list, []):
            with contextlib.suppress(NotFound):
                await subscriptions.add(call, str(uri))
                honoured.append(str(uri))
        tag = {"_meta": {META + "subscriptionId": request.id}}
        accepted = {"notifications": {"resourceSubscriptions": honoured} if honoured else {}}
        await send(notification("notifications/subscriptions/acknowledged", accepted | tag))
        await self._push_until_closed(subscriptions, send, tag)
        return tag

    async def _push_until_closed(self, subscriptions: Subscriptions, send: Send, tag: Json) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(subscriptions.push, send, tag)
            await self._closed.wait()
            tasks.cancel_scope.cancel()


def client_name(client_info: object) -> str | None:
    """Return the name that a client gives itself in `clientInfo`, or None."""
    if isinstance(client_info, dict) and "name" in client_info:
        return str(client_info["name"])[:80]
    return None


def _log_level(params: Json) -> str:
    level = param(params, "level", str)
    if level not in LOG_LEVELS:
        raise RpcError(INVALID_PARAMS, f'"level" must be one of {", ".join(LOG_LEVELS)}.')
    return level


def _explain(failure: Failure, request: Request, revision: Revision) -> Json:
    """A handler's failure as the revision wants it: a result for a model to read, or an error."""
    if isinstance(failure, BadArguments):
        if request.method == "tools/call" and revision.bad_arguments_are_results:
            return features.failed(failure)
        raise RpcError(INVALID_PARAMS, str(failure))
    if isinstance(failure, NotFound):
        if "uri" in request.params:
            raise RpcError(revision.missing_resource_code, str(failure), {"uri": request.params["uri"]})
        raise RpcError(INVALID_PARAMS, str(failure))
    raise RpcError(INTERNAL_ERROR, str(failure))
