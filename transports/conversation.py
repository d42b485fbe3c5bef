"""The loop that every two-way transport shares: take messages, answer them concurrently, finish politely."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import anyio
import anyio.abc

from protocol import limits
from protocol.call import Peer
from protocol.codec import decode, encode
from protocol.errors import Json, Unreadable
from protocol.jsonrpc import GONE
from protocol.registry import Registry
from protocol.session import Session

Task = Callable[[], Awaitable[None]]
Write = Callable[[bytes], Awaitable[None]]
"""Sends one encoded message, and raises one of `GONE` if the peer has left."""


class Conversation:
    """One connection's messages in flight. `converse` opens one."""

    def __init__(self, session: Session, tasks: anyio.abc.TaskGroup) -> None:
        self._session = session
        self._tasks = tasks
        self._slots = anyio.Semaphore(limits.IN_FLIGHT, fast_acquire=True)
        self._waiting = 0
        self._writing = anyio.Lock(fast_acquire=True)
        self._write: Write | None = None
        self._is_over = False

    async def accept(self, payload: bytes | Unreadable, peer: Peer, write: Write) -> None:
        """Start to answer a message. This waits while too many are in flight, which slows the reading."""
        self._write = write
        await self._slots.acquire()
        if self._is_over:
            self._slots.release()
            raise anyio.ClosedResourceError
        self._tasks.start_soon(self._answer, payload, peer, write)

    async def push(self, message: Json) -> None:
        """Send a message that answers nothing, in the way that the peer last spoke."""
        if self._write is not None:
            await self._send(self._write, message)

    def close(self) -> None:
        """Take no more messages. Those in flight are still answered."""
        self._is_over = True
        self._session.close()

    async def _answer(self, payload: bytes | Unreadable, peer: Peer, write: Write) -> None:
        has_slot = True

        def give_up_slot() -> None:
            """Let the reading go on, since the client's answer may be behind many other messages."""
            nonlocal has_slot
            if has_slot and self._waiting < limits.WAITING:
                has_slot = False
                self._waiting += 1
                self._slots.release()

        try:
            try:
                if isinstance(payload, Unreadable):
                    raise payload
                reply = await self._session.handle(
                    decode(payload), peer, lambda note: self._send(write, note), on_wait=give_up_slot
                )
            except Unreadable as error:
                reply = error.reply(error.request_id)
            if reply is not None:
                await self._send(write, reply)
        finally:
            if has_slot:
                self._slots.release()
            else:
                self._waiting -= 1

    async def _send(self, write: Write, message: Any) -> None:
        try:
            async with self._writing:
                await write(encode(message))
        except GONE:
            self._tasks.cancel_scope.cancel()


@contextlib.asynccontextmanager
async def converse(registry: Registry, *endings: Task) -> AsyncIterator[Conversation]:
    """Open a conversation. Leaving the block waits for the answers that are still owed.

    The block and those answers are cancelled if the peer leaves, or if one of `endings` returns.
    """
    session = Session(registry)
    async with anyio.create_task_group() as background:
        async with anyio.create_task_group() as answers:
            conversation = Conversation(session, answers)
            background.start_soon(session.push_updates, conversation.push)
            for ending in endings:
                background.start_soon(_cancel_after, ending, answers.cancel_scope)
            try:
                yield conversation
            finally:
                conversation.close()
        background.cancel_scope.cancel()


async def first_to_finish(*tasks: Task) -> None:
    """Run the tasks together until one returns, and cancel the others."""
    async with anyio.create_task_group() as group:
        for task in tasks:
            group.start_soon(_cancel_after, task, group.cancel_scope)


async def _cancel_after(task: Task, scope: anyio.CancelScope) -> None:
    await task()
    scope.cancel()
