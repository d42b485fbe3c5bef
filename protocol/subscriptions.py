"""Tell a client when a resource that it watches has changed.

Resources are polled, since the change may come from another process that this one never hears from.
"""

from collections.abc import Callable, Iterable
from functools import partial

import anyio

from protocol import limits
from protocol.call import Call
from protocol.errors import INVALID_PARAMS, Failure, Json, NotFound, RpcError
from protocol.jsonrpc import Send, notification
from protocol.registry import Registry
from protocol.workers import in_worker

POLL_SECONDS = 0.25


class Subscriptions:
    """The resources that one client watches, each with the version that it last had."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._probes: dict[str, Callable[[], object]] = {}
        self._versions: dict[str, object] = {}
        self._wanted = anyio.Event()

    async def add(self, call: Call, uri: str) -> None:
        """Watch a URI, which need not have content yet."""
        resource, variables = self._registry.resource(uri)
        if uri not in self._probes and len(self._probes) >= limits.SUBSCRIPTIONS:
            raise RpcError(INVALID_PARAMS, limits.TOO_MANY_SUBSCRIPTIONS)
        self._probes[uri] = probe = partial(resource.version or resource.read, call, **variables)
        self._versions |= await in_worker(partial(_poll, [(uri, probe)]))
        self._wanted.set()

    def remove(self, uri: str) -> None:
        self._probes.pop(uri, None)
        self._versions.pop(uri, None)

    async def push(self, send: Send, extra_params: Json) -> None:
        """Send updates until cancelled."""
        await self._wanted.wait()
        polled_at = None
        while True:
            await anyio.sleep(POLL_SECONDS)
            mark = self._registry.change_mark()
            if mark == polled_at:
                continue
            polled_at = mark
            versions = await in_worker(partial(_poll, list(self._probes.items())))
            for uri, version in versions.items():
                if uri in self._probes and self._versions.setdefault(uri, version) != version:
                    self._versions[uri] = version
                    await send(notification("notifications/resources/updated", {"uri": uri, **extra_params}))


def _poll(probes: Iterable[tuple[str, Callable[[], object]]]) -> dict[str, object]:
    versions: dict[str, object] = {}
    for uri, probe in probes:
        try:
            versions[uri] = probe()
        except Failure as failure:
            versions[uri] = None if isinstance(failure, NotFound) else type(failure)
        except RpcError:  # the application is out of order for now, and the next poll will tell
            continue
    return versions
