"""MCP on standard input and output, for a server that its client starts and stops."""

import os
import select
import stat
import sys
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import anyio
import anyio.to_thread

from protocol.call import Peer
from protocol.framing import Frame, Framer, Framing
from protocol.registry import Registry
from transports.conversation import converse
from transports.lifetime import Lifetime

CHUNK_BYTES = 64 * 1024
PARENT_POLL_SECONDS = 1.0

T = TypeVar("T")


class Pipes:
    """The process's original stdin and stdout, taken out of everybody else's reach.

    Descriptor 1 is pointed at stderr, so that not even a native library can write into the protocol.
    Descriptor 0 is pointed at the null device, so that no child process or import can block on it.
    """

    def __init__(self) -> None:
        sys.stdout.flush()
        self._input, self._output = os.dup(0), os.dup(1)
        os.dup2(2, 1)
        with open(os.devnull, "rb") as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), 0)
        if sys.platform == "win32":
            import msvcrt

            msvcrt.setmode(self._input, os.O_BINARY)
            msvcrt.setmode(self._output, os.O_BINARY)
        # Threads work on files, consoles and Windows's pipes. These two never queue behind handlers.
        self._threads = anyio.CapacityLimiter(2)
        self._pollable = _is_pollable(self._input) and _is_pollable(self._output)

    async def read(self) -> bytes:
        try:
            if not self._pollable:
                return await self._on_thread(os.read, self._input, CHUNK_BYTES)
            await anyio.wait_readable(self._input)
            return os.read(self._input, CHUNK_BYTES)
        except OSError:
            return b""

    async def write(self, framing: Framing, payload: bytes) -> None:
        remaining = memoryview(framing.wrap(payload))
        while remaining:
            if sys.platform != "win32" and self._pollable:
                # A ready pipe takes PIPE_BUF bytes without blocking, so its mode need not be changed.
                if not select.select([], [self._output], [], 0)[1]:
                    await anyio.wait_writable(self._output)
                written = os.write(self._output, remaining[: select.PIPE_BUF])
            else:
                written = await self._on_thread(os.write, self._output, remaining)
            remaining = remaining[written:]

    async def _on_thread(self, function: Callable[..., T], *arguments: object) -> T:
        return await anyio.to_thread.run_sync(
            function, *arguments, abandon_on_cancel=True, limiter=self._threads
        )


def _is_pollable(descriptor: int) -> bool:
    """Whether the event loop can wait for it, which spares each message two switches of thread."""
    mode = os.fstat(descriptor).st_mode
    return sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))


async def serve_stdio(registry: Registry, lifetime: Lifetime, peer: Peer) -> None:
    """Serve until the client closes a pipe or dies, then stop the whole process's serving."""
    pipes, framer = Pipes(), Framer()
    with lifetime.working():
        async with converse(registry, _until_orphaned) as conversation:
            with lifetime.until_stopping():
                while True:
                    data = await pipes.read()
                    for event in framer.feed(data):
                        if isinstance(event, Frame):
                            await conversation.accept(
                                event.payload, peer, partial(pipes.write, event.framing)
                            )
                    if not data:
                        break
    lifetime.stop()


async def _until_orphaned() -> None:
    """A wrapper can keep the pipe open after the client has died, so that its end never comes."""
    parent = os.getppid()
    while os.getppid() == parent:
        await anyio.sleep(PARENT_POLL_SECONDS)
