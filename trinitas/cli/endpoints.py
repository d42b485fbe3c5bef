"""The network side of `trinitas serve`: open the ports, set the guard, and tell the user how to connect."""

import json
import ssl
import sys
from collections.abc import Mapping
from functools import partial

import anyio.to_thread
import click

from protocol.registry import Registry
from transports import addresses
from transports.addresses import Address
from transports.guard import Guard
from transports.http.site import Options, Site, WebApp
from transports.lifetime import Lifetime, Service
from transports.network import Handler, Network
from transports.tcp import serve_tcp
from trinitas import __version__
from trinitas.access import Access
from trinitas.access.stored_sessions import StoredSessions
from trinitas.access.token_checks import TokenChecks
from trinitas.cli.common import say
from trinitas.errors import InvalidInput
from trinitas.memory import Memory
from trinitas.monitoring import logs
from trinitas.settings import Settings
from trinitas.viewer.team import NAME as VIEWER
from trinitas.viewer.team import TeamViewer

DEFAULT_PORT = 8787
SPARE_PORTS = 100
_WILDCARD_TO_LOOPBACK = {"0.0.0.0": addresses.LOOPBACK, "::": "::1"}
_PING = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"ping_mcp"}}'


class Endpoints:
    """The listening sockets of a server, and the services that run on them."""

    def __init__(self, memory: Memory, wanted: Mapping[str, str]) -> None:
        """Open the ports. `wanted` maps "http", "ws" and "tcp" to addresses; "" means the default port."""
        self._memory, self._settings = memory, memory.settings
        self._access = Access(memory)
        self._checks = TokenChecks(self._access, self._settings)
        self._scraping = anyio.CapacityLimiter(1)
        self._tls = _tls_context(self._settings)
        self._addresses = {kind: self._parse_address(kind, text) for kind, text in wanted.items()}
        self._token = None if self._settings.no_auth else self._access.owner_token()
        try:
            # Explicit ports first, so that the search for a free one cannot take them.
            self._sockets = {
                kind: addresses.listen(self._addresses[kind], 0 if wanted[kind] else SPARE_PORTS)
                for kind in sorted(wanted, key=lambda kind: not wanted[kind])
            }
        except OSError as error:
            raise InvalidInput(str(error)) from None

    def services(self, registry: Registry, lifetime: Lifetime) -> list[Service]:
        """Return a service for each port, and one that prints how to connect."""
        settings = self._settings
        network = Network(registry, self._guard(), lifetime, self._tls)
        health_path = "/" + settings.health_path.strip("/")
        ready_path = "/" + settings.ready_path.strip("/")
        options = Options(
            self._memory.store.is_usable,
            health_path,
            ready_path,
            settings.session_timeout,
            shared_sessions=StoredSessions(self._memory) if settings.replica else None,
            resource=self._checks.protected_resource(),
            metrics=None if settings.metrics == "off" else partial(self._metrics, network),
            metrics_need_token=settings.metrics == "token",
            app=WebApp(VIEWER, TeamViewer(self._memory).route) if settings.viewer else None,
        )
        handlers: dict[str, Handler] = {
            "http": Site(network, options).serve,
            "ws": Site(network, options, websocket_only=True).serve,
            "tcp": partial(serve_tcp, network),
        }
        return [
            *(partial(network.serve, port, handlers[kind]) for kind, port in self._sockets.items()),
            self._announce,
        ]

    async def _metrics(self, network: Network) -> bytes:
        """Return the text of `/metrics`. One thread makes it, so that scrapes cannot crowd out calls."""
        responses, connections = dict(network.responses), network.connections

        def render() -> bytes:
            from trinitas.monitoring import metrics

            return metrics.render(self._memory, responses, connections)

        return await anyio.to_thread.run_sync(render, abandon_on_cancel=True, limiter=self._scraping)

    def _guard(self) -> Guard:
        """Build the guard that checks each request's token, host, origin and rate."""
        settings = self._settings
        own_hosts = [
            address.host for address in self._addresses.values() if address.host not in _WILDCARD_TO_LOOPBACK
        ]
        return Guard(
            self._checks.authenticate,
            look_up=self._checks.look_up,
            hosts=[*_split_commas(settings.allow_host), *own_hosts, *filter(None, [settings.public_url])],
            origins=_split_commas(settings.allow_origin),
            requests_per_minute=settings.rate_limit,
        )

    def _parse_address(self, kind: str, text: str) -> Address:
        """Parse an address option, and check it against the TLS and authentication settings."""
        try:
            address = addresses.parse(text or str(DEFAULT_PORT), self._settings.host)
        except ValueError as error:
            raise click.UsageError(f"--{kind} {text} is not a port, host:port or a URL: {error}.") from None
        if text.startswith(("https:", "wss:")) and self._tls is None:
            raise InvalidInput(f"--{kind} {text} needs a certificate. Give --tls-cert and --tls-key.")
        if self._settings.no_auth and not addresses.is_loopback(address.host):
            raise InvalidInput(
                f"--no-auth works on loopback only, and {address.host} is reachable by others."
            )
        return address

    def _client_address(self, kind: str) -> Address:
        """Return the address at which a client on this machine reaches a port."""
        host = self._addresses[kind].host
        return Address(_WILDCARD_TO_LOOPBACK.get(host, host), self._sockets[kind].getsockname()[1])

    async def _announce(self) -> None:
        """Print the server's URLs, and how to connect to the first one."""
        urls = [pair for kind in self._addresses for pair in self._urls(kind)]
        lines = [f"Trinitas {__version__} is serving {self._memory.settings.db_name}", ""]
        if self._settings.log_format == "json":
            say(logs.json_line("info", __name__, lines[0], urls=[url for _, url in urls]), err=True)
            return
        lines += [f"  {name:<10} {url}" for name, url in urls]
        if self._settings.viewer and "http" in self._addresses:
            page = self._urls("http")[0][1].removesuffix("mcp") + VIEWER
            lines += ["", f"In a browser, the viewer is at {page}/"]
        is_local = all(addresses.is_loopback(address.host) for address in self._addresses.values())
        if not self._tls and not is_local:
            lines += [
                "",
                "Other machines can connect, and without --tls-cert the token travels in the clear.",
            ]
        if self._settings.oauth_issuer:
            lines += ["", f"People log in at {self._settings.oauth_issuer}. Each connects with:"]
            lines.append(f"  trinitas install --url {self._settings.public_url}")
        say("\n".join([*lines, *self._instructions(*urls[0]), ""]), err=True)

    def _urls(self, kind: str) -> list[tuple[str, str]]:
        """Return the name and URL of each transport that one port serves."""
        address = self._client_address(kind)
        if kind == "tcp":
            return [("TCP", f"tls://{address}" if self._tls else f"tcp://{address}")]
        http, ws = ("https", "wss") if self._tls else ("http", "ws")
        websocket = ("WebSocket", f"{ws}://{address}/ws")
        if kind == "ws":
            return [websocket]
        return [("HTTP", f"{http}://{address}/mcp"), ("SSE", f"{http}://{address}/sse"), websocket]

    def _instructions(self, name: str, url: str) -> list[str]:
        """Return the lines that show how to use a transport: a client config, a command to try, or both."""
        # A log may be kept and shared, so the token is printed only to a terminal.
        visible_token = self._token if sys.stderr.isatty() else None
        header = f"Authorization: Bearer {visible_token or '$(trinitas token)'}"
        if name == "TCP":
            return ["", "Try it:", f"  {self._tcp_example(header)}"]
        entry: dict[str, object] = {"type": "http" if name == "HTTP" else "ws", "url": url}
        needs_token = not self._settings.no_auth
        if needs_token:
            entry["headers"] = {"Authorization": f"Bearer {visible_token or '${TRINITAS_TOKEN}'}"}
        lines = ["", "Client config:", "  " + json.dumps({"mcpServers": {"trinitas": entry}})]
        if needs_token and not visible_token:
            lines.append("  (`trinitas token` prints the token.)")
        if name == "HTTP":
            header_option = f' -H "{header}"' if needs_token else ""
            lines += ["", "Try it:", f"  curl {url}{header_option} -d '{_PING}'"]
        return lines

    def _tcp_example(self, header: str) -> str:
        """Return a shell command that pings the TCP port."""
        first_line = "" if self._settings.no_auth else f'"{header}" '
        address = self._client_address("tcp")
        host, port = address
        client = f"openssl s_client -quiet -connect {address}" if self._tls else f"nc {host} {port}"
        return f"printf '%s\\n' {first_line}'{_PING}' | {client}"


def _split_commas(setting: str) -> list[str]:
    return [item.strip() for item in setting.split(",") if item.strip()]


def _tls_context(settings: Settings) -> ssl.SSLContext | None:
    """Load the configured certificate, or return None if there is none."""
    if not settings.tls_cert:
        if settings.tls_key:
            raise InvalidInput("--tls-key needs its certificate. Give --tls-cert too.")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.num_tickets = 0  # late tickets can hang clients that read on one thread and write on another
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        files = " and ".join(filter(None, (settings.tls_cert, settings.tls_key)))
        raise InvalidInput(
            f"{files} must hold a PEM certificate and its unencrypted key: {error.strerror}"
        ) from None
    return context
