"""Run a request's handler on a worker thread, as often as its questions to the client require."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from protocol import features, questions, retries
from protocol.asking import Asker
from protocol.call import Call
from protocol.errors import Json
from protocol.features import param
from protocol.jsonrpc import Request, Send
from protocol.questions import InputRequired
from protocol.registry import Effect, Registry
from protocol.workers import WriteQueue, in_worker, read_in_order, write_in_order

_ROOTS = "roots"
"""The name of the question for roots, and of the note that keeps their answer for later retries."""


class Channel(NamedTuple):
    """What a transport provides for one message."""

    send: Send
    """Sends a notification or a question that belongs to the message."""
    queues: Sequence[WriteQueue]
    on_wait: Callable[[], None]
    """Is called before the message waits for an answer from the client."""


class Handling:
    """One request for a method in `features.HANDLERS`."""

    def __init__(self, registry: Registry, request: Request, call: Call, channel: Channel) -> None:
        self._registry = registry
        self._request = request
        self._call = call
        self._channel = channel

    async def with_handshake(self, asker: Asker) -> Json:
        """Return the handler's result. Its questions are sent to the client meanwhile."""
        call, channel = self._call, self._channel
        if self._needs_roots():
            call.roots = await asker.roots(channel.send, channel.on_wait)
        while True:
            try:
                return await self._run()
            except InputRequired as needed:
                channel.on_wait()
                call.answers = await asker.ask(needed.questions, channel.send)

    async def stateless(self) -> Json:
        """Return the handler's result, or else its questions, which the client answers in a retry."""
        call, request = self._call, self._request
        if request.method not in retries.METHODS:
            return await self._run()
        call.answers = retries.answers_in(request)
        if request.params.get("requestState") is not None:
            call.notes = retries.unseal(request, await self._signing_key())
        try:
            if self._needs_roots():
                if _ROOTS not in call.notes:
                    call.notes[_ROOTS] = questions.roots_in(call.ask(_ROOTS, questions.ROOTS))
                call.roots = call.notes[_ROOTS]
            return await self._run()
        except InputRequired as needed:
            state = retries.seal(call.notes, request, await self._signing_key()) if call.notes else None
            return retries.input_required(needed, state)

    async def _run(self) -> Json:
        handler = features.HANDLERS[self._request.method]
        run = write_in_order if self._is_write() else read_in_order
        return await run(
            partial(handler, self._registry, self._call, self._request.params), self._channel.queues
        )

    def _is_write(self) -> bool:
        if self._request.method != "tools/call":
            return False
        return self._registry.tool(param(self._request.params, "name", str)).effect != Effect.READS

    def _needs_roots(self) -> bool:
        return self._call.can_ask("roots") and self._registry.needs_roots(self._call.peer)

    async def _signing_key(self) -> bytes:
        return await in_worker(partial(self._registry.signing_key, self._call.peer))
