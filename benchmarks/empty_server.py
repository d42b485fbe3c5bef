"""Our protocol and HTTP transport with one tool that does nothing, to set beside `empty_sdk_server`."""

import sys
from functools import partial

import anyio

from protocol.registry import Effect, Registry, Tool
from transports import addresses
from transports.guard import Guard
from transports.http.site import Options, Site
from transports.lifetime import Lifetime
from transports.network import Network


def noop(call: object) -> dict:
    return {"result": "ok"}


async def main(port: int) -> None:
    lifetime = Lifetime(grace_seconds=1)
    registry = Registry("empty", "1", tools=[Tool(noop, Effect.READS)])
    network = Network(registry, Guard(lambda token: "anyone"), lifetime)
    listening = addresses.listen(addresses.Address(addresses.LOOPBACK, port))
    await lifetime.run([partial(network.serve, listening, Site(network, Options(lambda: True)).serve)])


anyio.run(main, int(sys.argv[1]))
