"""Run blocking handlers on threads, and keep each client's writes in order.

These are asyncio's executors, which answer a sixth more calls a second than anyio's worker threads.
"""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import anyio

from protocol.errors import Json
from protocol.jsonrpc import Send

T = TypeVar("T")

READ_WAIT_SECONDS = 1.0

# More threads would only queue for the interpreter. Writes have their own, since they may wait for a lock.
_READERS, _WRITERS = ThreadPoolExecutor(6, "read"), ThreadPoolExecutor(3, "write")


class WriteQueue:
    """Gives one write at a time its turn, in the order of asking. A cancelled wait leaves the queue."""

    def __init__(self) -> None:
        self._turn = anyio.Semaphore(1, fast_acquire=True)

    @property
    def is_empty(self) -> bool:
        return self._turn.value == 1

    async def wait_for_turn(self) -> None:
        await self._turn.acquire()

    def end_turn(self) -> None:
        self._turn.release()


async def in_worker(work: Callable[[], T]) -> T:
    """Run `work` on a thread. If the caller is cancelled, work that has begun runs on without it."""
    return await asyncio.get_running_loop().run_in_executor(_READERS, work)


async def read_in_order(work: Callable[[], T], queues: Sequence[WriteQueue]) -> T:
    """Run `work` after the writes that are queued now.

    It waits only briefly, so that a write that is stuck on a lock does not hold it up.
    """
    if not all(queue.is_empty for queue in queues):
        with anyio.move_on_after(READ_WAIT_SECONDS):
            for queue in queues:
                await queue.wait_for_turn()
                queue.end_turn()
    return await in_worker(work)


async def write_in_order(work: Callable[[], T], queues: Sequence[WriteQueue]) -> T:
    """Run `work` once every earlier write in `queues` has ended.

    If it is cancelled while it waits, it never runs. If it has begun, it keeps its turn until its thread
    has finished, since a thread cannot be stopped.
    """
    with contextlib.ExitStack() as turns:
        for queue in queues:
            await queue.wait_for_turn()
            turns.callback(queue.end_turn)
        job = _WRITERS.submit(work)
        try:
            return await asyncio.wrap_future(job)
        finally:
            if not job.done():
                _call_when_done(job, turns.pop_all().close)


def _call_when_done(job: Future[Any], callback: Callable[[], None]) -> None:
    """Call `callback` on the event loop when `job` has ended, unless the loop has closed by then."""
    loop = asyncio.get_running_loop()

    def on_done(_: Future[Any]) -> None:
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(callback)

    job.add_done_callback(on_done)


def for_workers(send: Send) -> Callable[[Json], None]:
    """`send` as a blocking function, for a worker thread to call."""
    loop = asyncio.get_running_loop()
    return lambda message: asyncio.run_coroutine_threadsafe(send(message), loop).result()
