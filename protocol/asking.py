"""Send questions to a client that made a handshake, and wait for its answers without holding a thread."""

import contextlib
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import anyio

from protocol import limits, questions
from protocol.errors import Json
from protocol.jsonrpc import GONE, Send, is_id, notification
from protocol.questions import Answers, Question

WITHDRAWAL_SECONDS = 1.0


@dataclass
class _Pending:
    answer: Json | None = None
    is_settled: anyio.Event = field(default_factory=anyio.Event)


class Asker:
    """One session's open questions, and the roots that its client last named."""

    def __init__(self) -> None:
        self._pending: dict[object, _Pending] = {}
        self._is_closed = False
        self._roots: list[Json] | None = None
        self._roots_changes = 0
        self._roots_turn = anyio.Lock(fast_acquire=True)

    async def ask(self, asked: Mapping[str, Question], send: Send) -> Answers:
        """Ask the questions one after another, and return the answers."""
        return {name: await self._ask(one, send, limits.ANSWER_SECONDS) for name, one in asked.items()}

    async def roots(self, send: Send, on_wait: Callable[[], None]) -> list[Json]:
        """Return the client's roots, and ask for them if they are not known.

        Callers leave in the order that they came, which keeps their writes in order.
        """
        if self._roots is None:
            on_wait()
        async with self._roots_turn:
            if self._roots is not None:
                return self._roots
            changes_before = self._roots_changes
            roots = questions.roots_in(await self._ask(questions.ROOTS, send, limits.ROOTS_SECONDS))
            if changes_before == self._roots_changes:
                self._roots = roots
            return roots

    def forget_roots(self) -> None:
        """Make the next request ask for the roots again."""
        self._roots = None
        self._roots_changes += 1

    def take_response(self, response: Json) -> None:
        """Pass a response to the request that waits for it. An unknown id is ignored."""
        pending = self._pending.pop(response["id"], None) if is_id(response.get("id")) else None
        if pending is not None:
            result = response.get("result")
            pending.answer = result if isinstance(result, dict) else None
            pending.is_settled.set()

    def close(self) -> None:
        """Stop waiting, since no more answers can arrive."""
        self._is_closed = True
        for pending in self._pending.values():
            pending.is_settled.set()

    async def _ask(self, question: Question, send: Send, timeout: float) -> Json | None:
        if self._is_closed:
            return None
        # Random, so that a late answer from before a reconnection cannot pass for this one's.
        request_id = secrets.token_hex(8)
        pending = self._pending[request_id] = _Pending()
        request = notification(question.method, question.params) | {"id": request_id}
        try:
            with contextlib.suppress(*GONE):
                await send(request)
                with anyio.move_on_after(timeout):
                    await pending.is_settled.wait()
        finally:
            if self._pending.pop(request_id, None):
                await _withdraw(request_id, send)
        return pending.answer


async def _withdraw(request_id: str, send: Send) -> None:
    """Tell the client that an answer is no longer wanted, so that it can close its dialog."""
    with anyio.move_on_after(WITHDRAWAL_SECONDS, shield=True), contextlib.suppress(*GONE):
        await send(notification("notifications/cancelled", {"requestId": request_id}))
