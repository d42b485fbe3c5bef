"""`trinitas serve`."""

import contextlib
import gc
import os
import sys
from functools import partial

import click

from protocol.call import Peer
from trinitas.cli.common import db_option, ns_option
from trinitas.memory import Memory
from trinitas.tools.server import build_registry


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--mcp", is_flag=True, help="Serve on standard input and output. This is the default.")
@click.option("--tools", metavar="SETS", help='The toolsets to list, separated by commas, or "all".')
@ns_option
@db_option
def serve(mcp: bool, tools: str | None, ns: str | None, db: str | None) -> None:
    """Serve memory to an MCP client."""
    import anyio

    from transports.lifetime import Lifetime
    from transports.stdio import serve_stdio

    if sys.platform == "win32":
        import numpy  # noqa: F401  # there, its first import hangs while another thread reads a piped stdin

    async def run(memory: Memory) -> None:
        lifetime = Lifetime(memory.settings.shutdown_timeout)
        await lifetime.run([partial(serve_stdio, registry, lifetime, Peer("stdio"))])

    with Memory(db, ns=ns, tools=tools, download_patience=0) as memory:
        registry = build_registry(memory)
        gc.freeze()  # what is loaded by now stays, and need not be traced again
        with contextlib.suppress(KeyboardInterrupt):
            anyio.run(run, memory)
    os._exit(0)  # threads that are blocked on a pipe or a download must not keep the process alive
