"""`trinitas viewer`: serve the web viewer on a loopback port."""

import contextlib
import os
import socket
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
from trinitas.cli.common import say
from trinitas.cli.stores import Stores, db_option
from trinitas.errors import InvalidInput
from trinitas.memory import Memory
from trinitas.remote import memberships
from trinitas.settings import Settings
from trinitas.viewer.relay import Relay
from trinitas.viewer.site import Viewer

DEFAULT_PORT = 7331
SPARE_PORTS = 20


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), help=f"Default: {DEFAULT_PORT} or the next free one.")
@click.option("--edit", is_flag=True, help="Allow editing, pinning and forgetting.")
@click.option("--open", "open_browser", is_flag=True, help="Open the page in your browser.")
@click.option("--ns", metavar="NAME", help="Show only this namespace. Default: all.")
@click.option("--url", help="Show a team's server, with your saved login or token. Default: this project's.")
@db_option
def viewer(
    port: int | None, edit: bool, open_browser: bool, ns: str | None, url: str | None, db: str | None
) -> None:
    """Serve a web page that shows what is remembered, to this machine alone."""
    if url and db:
        raise click.UsageError("Give either --url or --db.")
    if not (url or db) and memberships.file(Settings.load()).exists():
        with Memory(embeddings="off", use="brief") as memory:
            server = Stores(memory).server_for({"ns": ns})
        url = server.url if server else None
    listener = _listen(port)
    writes_here = edit and not url
    with Memory(
        db, download_patience=0, use="lasting" if writes_here else "viewing", read_only=None if edit else True
    ) as memory:
        pages = Viewer(memory, ns, Relay(memory, url, ns) if url else None)
        link = f"http://{addresses.LOOPBACK}:{listener.getsockname()[1]}/?token={pages.token}"
        if memory.store.backlog and not url:
            memory.store.backlog.loader.start()

        async def announce() -> None:
            mode = "" if edit else ", read-only"
            say(f"Showing {url or memory.settings.db_name}{mode}. This link signs you in:", err=True)
            say(link)
            sys.stdout.flush()
            if open_browser:
                webbrowser.open(link)

        async def run() -> None:
            lifetime = Lifetime(memory.settings.shutdown_timeout)
            # No tools and no valid MCP token: the viewer's routes do their own authentication.
            network = Network(Registry("trinitas-viewer", __version__), Guard(lambda token: None), lifetime)
            site = Site(network, Options(memory.store.is_usable), pages=pages.route)
            await lifetime.run([partial(network.serve, listener, site.serve), announce])

        with contextlib.suppress(KeyboardInterrupt):
            anyio.run(run)
    os._exit(0)  # a thread that is blocked on a download must not keep the process alive


def _listen(port: int | None) -> socket.socket:
    """Open this loopback port, or with None, the first free one from the default upwards."""
    try:
        if port is None:
            return addresses.listen(addresses.Address(addresses.LOOPBACK, DEFAULT_PORT), SPARE_PORTS)
        return addresses.listen(addresses.Address(addresses.LOOPBACK, port), 0)
    except OSError as error:
        raise InvalidInput(str(error)) from None
