"""Run blocking handlers on threads.

These are asyncio's executors, which answer a sixth more calls a second than anyio's worker threads.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from protocol.errors import Json
from protocol.jsonrpc import Send

T = TypeVar("T")

# More threads would only queue for the interpreter. Writes have their own, since they may wait for a lock.
_READERS, _WRITERS = ThreadPoolExecutor(6, "read"), ThreadPoolExecutor(3, "write")


async def in_worker(work: Callable[[], T], *, writes: bool = False) -> T:
    """If the caller is cancelled, work that has begun runs on, and its result is dropped."""
    return await asyncio.get_running_loop().run_in_executor(_WRITERS if writes else _READERS, work)


def for_workers(send: Send) -> Callable[[Json], None]:
    loop = asyncio.get_running_loop()
    return lambda message: asyncio.run_coroutine_threadsafe(send(message), loop).result()
