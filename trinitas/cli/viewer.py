"""`trinitas viewer`."""

import contextlib
import os
import sys
import webbrowser
from functools import partial

import anyio
import click

from protocol.registry import Registry
from transports import addresses
from transports.guard import Guard
from transports.http.site import Options, Site
from transports.lifetime import Lifetime
from transports.network import Network
from trinitas import __version__
from trinitas.cli.common import db_option, say
from trinitas.errors import InvalidInput
from trinitas.memory import Memory
from trinitas.viewer.site import Viewer

USUAL_PORT = 7331
SPARE_PORTS = 20


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), help=f"Default: {USUAL_PORT} or the next free one.")
@click.option("--edit", is_flag=True, help="Allow editing, pinning and forgetting.")
@click.option("--open", "opens", is_flag=True, help="Open the page in your browser.")
@click.option("--ns", metavar="NAME", help="Show only this namespace. Default: all.")
@db_option
def viewer(port: int | None, edit: bool, opens: bool, ns: str | None, db: str | None) -> None:
    """Serve a web page that shows what is remembered, to this machine alone."""
    try:
        address = addresses.Address(addresses.LOOPBACK, USUAL_PORT if port is None else port)
        listening = addresses.listen(address, SPARE_PORTS if port is None else 0)
    except OSError as error:
        raise InvalidInput(str(error)) from None
    with Memory(
        db, download_patience=0, use="lasting" if edit else "viewing", read_only=None if edit else True
    ) as memory:
        pages = Viewer(memory, ns)
        link = f"http://{addresses.LOOPBACK}:{listening.getsockname()[1]}/?token={pages.token}"
        if memory.store.backlog:
            memory.store.backlog.loader.start()

        async def announce() -> None:
            say(
                f"Showing {memory.settings.db_path}{'' if edit else ', read-only'}. This link signs you in:",
                err=True,
            )
            say(link)
            sys.stdout.flush()
            if opens:
                webbrowser.open(link)

        async def run() -> None:
            lifetime = Lifetime(memory.settings.shutdown_timeout)
            # It offers no MCP, and its pages check their own token.
            network = Network(Registry("trinitas-viewer", __version__), Guard(lambda token: None), lifetime)
            site = Site(network, Options(memory.store.is_usable), pages=pages.route)
            await lifetime.run([partial(network.serve, listening, site.serve), announce])

        with contextlib.suppress(KeyboardInterrupt):
            anyio.run(run)
    os._exit(0)  # a thread that is blocked on a download must not keep the process alive
