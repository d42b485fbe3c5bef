"""`trinitas serve`: run the MCP server on the chosen transports."""

import contextlib
import gc
import os
import sys
from functools import partial
from typing import Any

import click

from protocol.call import Peer
from protocol.registry import Registry
from trinitas import __version__
from trinitas.cli import leading
from trinitas.cli.common import db_option, ns_option
from trinitas.memory import Memory
from trinitas.monitoring import logs
from trinitas.remote.remote import check_url
from trinitas.settings import Settings
from trinitas.tools.server import build_registry, with_bridge

SERVING_GC_THRESHOLD = 2000


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--mcp", is_flag=True, help="Serve on standard input and output, as it does by default.")
@click.option("--http", metavar="[ADDR]", is_flag=False, flag_value="", help="Serve HTTP, SSE and WebSocket.")
@click.option("--tcp", metavar="ADDR", help="Serve on a plain socket.")
@click.option("--ws", metavar="ADDR", help="Serve WebSocket on a port of its own.")
@click.option(
    "--transport", type=click.Choice(["stdio", "streamable-http", "sse"]), help="Another way to choose."
)
@click.option("--host", help="The address to listen on, where ADDR names none. Default: 127.0.0.1.")
@click.option("--port", type=click.IntRange(0, 65535), help="The HTTP port. Default: 8787 or the next free.")
@click.option("--tools", metavar="SETS", help='The toolsets to list, separated by commas, or "all".')
@click.option(
    "--detail", type=click.Choice(["full", "brief"]), help="What search and recall give by default."
)
@click.option("--read-only", is_flag=True, help="Refuse every change.")
@click.option("--no-auth", is_flag=True, help="Ask for no token. On loopback only.")
@click.option(
    "--allow-host", metavar="NAME", multiple=True, help="A further name that clients may use for it."
)
@click.option("--allow-origin", metavar="URL", multiple=True, help="A web origin that may use it, with CORS.")
@click.option("--tls-cert", metavar="FILE", help="A PEM certificate chain: every port then uses TLS.")
@click.option("--tls-key", metavar="FILE", help="Its private key, unless the chain's file holds it.")
@click.option("--replica", is_flag=True, help="Share sessions and the audit log with other servers.")
@click.option("--url", help="A team's server for stdio, as in CI. `install --url` needs none.")
@ns_option
@db_option
def serve(
    mcp: bool,
    http: str | None,
    tcp: str | None,
    ws: str | None,
    transport: str | None,
    port: int | None,
    url: str | None,
    **flags: Any,
) -> None:
    """Serve memory to MCP clients, on any mix of transports. ADDR is a port, host:port or a URL."""
    if url:
        check_url(url)  # a bad URL must fail at once
    _step_aside_if_installed()
    import anyio

    from transports.lifetime import Lifetime, Service
    from transports.stdio import serve_stdio

    implies_http = (port is not None or flags["host"]) and not (transport or mcp or tcp or ws)
    http = _http_address(http, port, is_wanted=bool(implies_http) or transport in ("streamable-http", "sse"))
    wanted = {kind: text for kind, text in {"http": http, "ws": ws, "tcp": tcp}.items() if text is not None}
    on_stdio = mcp or transport == "stdio" or not wanted
    if on_stdio and sys.platform == "win32":
        import numpy  # noqa: F401  # there, its first import hangs while another thread reads a piped stdin

    settings: dict[str, Any] = {name: value for name, value in flags.items() if value and name != "db"}
    logs.configure(Settings.load(db=flags["db"], **settings))
    with Memory(flags["db"], download_patience=0, use="serving", **settings) as memory:
        registry = build_registry(memory)
        endpoints = None
        if wanted:
            from trinitas.cli.endpoints import Endpoints

            endpoints = Endpoints(memory, wanted)

        async def run() -> None:
            lifetime = Lifetime(memory.settings.shutdown_timeout)
            services: list[Service] = endpoints.services(registry, lifetime) if endpoints else []
            if on_stdio:
                services.append(
                    partial(serve_stdio, with_bridge(registry, memory, url), lifetime, Peer("stdio"))
                )
            await lifetime.run(services)

        gc.freeze()  # what is loaded by now stays, and need not be traced again
        gc.set_threshold(SERVING_GC_THRESHOLD)
        with leading.as_server(memory), contextlib.suppress(KeyboardInterrupt):
            anyio.run(run)
    os._exit(0)  # threads that are blocked on a pipe or a download must not keep the process alive


def _http_address(given: str | None, port: int | None, is_wanted: bool) -> str | None:
    """Return where to serve HTTP, from `--http` and `--port`: "" for the default port, or None for nowhere.

    `is_wanted` says that other options ask for HTTP, even without `--http`.
    """
    if given and port is not None:
        raise click.UsageError("Give the HTTP port once: with --http or with --port.")
    if given:
        return given
    if given is None and not is_wanted:
        return None
    return "" if port is None else str(port)


def _step_aside_if_installed() -> None:
    """If a plugin started this server beside an installed one, serve no tools and then exit.

    Exiting at once would show in the host as a failure.
    """
    if not os.environ.get("TRINITAS_PLUGIN"):
        return
    import anyio

    from transports.lifetime import Lifetime
    from transports.stdio import serve_stdio
    from trinitas.hooks import precedence

    async def serve_nothing() -> None:
        lifetime, empty = Lifetime(grace_seconds=1), Registry("trinitas", __version__)
        await lifetime.run([partial(serve_stdio, empty, lifetime, Peer("stdio"))])

    if precedence.is_needless_plugin_server():
        anyio.run(serve_nothing)
        os._exit(0)
