"""The network side of `trinitas serve`: open the ports, set the guard, and tell the user how to connect."""

import json
import ssl
import sys
from collections.abc import Mapping
from functools import partial

import click

from protocol.registry import Registry
from transports import addresses
from transports.addresses import Address
from transports.guard import Guard
from transports.http.site import Options, Site
from transports.lifetime import Lifetime, Service
from transports.network import Handler, Network
from transports.tcp import serve_tcp
from trinitas import __version__
from trinitas.access import ANYONE, Access
from trinitas.cli.common import say
from trinitas.errors import InvalidInput
from trinitas.memory import Memory
from trinitas.settings import Settings

USUAL_PORT = 8787
SPARE_PORTS = 100
_EVERY_INTERFACE = {"0.0.0.0": addresses.LOOPBACK, "::": "::1"}
_PING = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"ping_mcp"}}'


class Endpoints:
    def __init__(self, memory: Memory, wanted: Mapping[str, str]) -> None:
        """`wanted` maps "http", "ws" and "tcp" to addresses. An empty one means the usual port."""
        self._memory, self._settings = memory, memory.settings
        self._access = Access(memory)
        self._tls = _tls_context(self._settings)
        self._addresses = {kind: self._address(kind, text) for kind, text in wanted.items()}
        self._token = None if self._settings.no_auth else self._access.owner_token()
        try:
            # Named ports first, so that the search for a free one cannot take them.
            self._sockets = {
                kind: addresses.listen(self._addresses[kind], 0 if wanted[kind] else SPARE_PORTS)
                for kind in sorted(wanted, key=lambda kind: not wanted[kind])
            }
        except OSError as error:
            raise InvalidInput(str(error)) from None

    def services(self, registry: Registry, lifetime: Lifetime) -> list[Service]:
        settings = self._settings
        guard = Guard(
            (lambda token: ANYONE) if settings.no_auth else self._access.authenticate,
            hosts=[
                *_listed(settings.allow_host),
                *(
                    address.host
                    for address in self._addresses.values()
                    if address.host not in _EVERY_INTERFACE
                ),
            ],
            origins=_listed(settings.allow_origin),
            requests_per_minute=settings.rate_limit,
        )
        network = Network(registry, guard, lifetime, self._tls)
        probes = ("/" + path.strip("/") for path in (settings.health_path, settings.ready_path))
        options = Options(self._memory.store.is_usable, next(probes), next(probes), settings.session_timeout)
        handlers: dict[str, Handler] = {
            "http": Site(network, options).serve,
            "ws": Site(network, options, websocket_only=True).serve,
            "tcp": partial(serve_tcp, network),
        }
        return [
            *(partial(network.serve, port, handlers[kind]) for kind, port in self._sockets.items()),
            self._announce,
        ]

    def _address(self, kind: str, text: str) -> Address:
        try:
            address = addresses.parse(text or str(USUAL_PORT), self._settings.host)
        except ValueError as error:
            raise click.UsageError(f"--{kind} {text} is not a port, host:port or a URL: {error}.") from None
        if text.startswith(("https:", "wss:")) and self._tls is None:
            raise InvalidInput(f"--{kind} {text} needs a certificate. Give --tls-cert and --tls-key.")
        if self._settings.no_auth and not addresses.is_loopback(address.host):
            raise InvalidInput(
                f"--no-auth works on loopback only, and {address.host} is reachable by others."
            )
        return address

    def _reachable_at(self, kind: str) -> Address:
        host = self._addresses[kind].host
        return Address(_EVERY_INTERFACE.get(host, host), self._sockets[kind].getsockname()[1])

    async def _announce(self) -> None:
        secure = "s" if self._tls else ""
        ways = {
            "http": [
                ("HTTP", f"http{secure}://{{}}/mcp"),
                ("SSE", f"http{secure}://{{}}/sse"),
                ("WebSocket", f"ws{secure}://{{}}/ws"),
            ],
            "ws": [("WebSocket", f"ws{secure}://{{}}/ws")],
            "tcp": [("TCP", "tls://{}" if self._tls else "tcp://{}")],
        }
        urls = [
            (name, url.format(self._reachable_at(kind)))
            for kind in self._addresses
            for name, url in ways[kind]
        ]
        lines = [f"Trinitas {__version__} is serving {self._memory.settings.db_path}", ""]
        lines += [f"  {name:<10} {url}" for name, url in urls]
        if not self._tls and not all(
            addresses.is_loopback(address.host) for address in self._addresses.values()
        ):
            lines += [
                "",
                "Other machines can connect, and without --tls-cert the token travels in the clear.",
            ]
        say("\n".join([*lines, *self._instructions(*urls[0]), ""]), err=True)

    def _instructions(self, name: str, url: str) -> list[str]:
        # A log may be kept and shared, so only a terminal is shown the token.
        shown = self._token if sys.stderr.isatty() else None
        header = f"Authorization: Bearer {shown or '$(trinitas token)'}"
        if name == "TCP":
            greeting = f'"{header}" ' if self._token else ""
            host, port = self._reachable_at("tcp")
            client = (
                f"openssl s_client -quiet -connect {Address(host, port)}"
                if self._tls
                else f"nc {host} {port}"
            )
            return ["", "Try it:", f"  printf '%s\\n' {greeting}'{_PING}' | {client}"]
        entry: dict[str, object] = {"type": "http" if name == "HTTP" else "ws", "url": url}
        if self._token:
            entry["headers"] = {"Authorization": f"Bearer {shown or '${TRINITAS_TOKEN}'}"}
        lines = ["", "Client config:", "  " + json.dumps({"mcpServers": {"trinitas": entry}})]
        if self._token and not shown:
            lines.append("  (`trinitas token` prints the token.)")
        if name == "HTTP":
            lines += [
                "",
                "Try it:",
                f"  curl {url}" + (f' -H "{header}"' if self._token else "") + f" -d '{_PING}'",
            ]
        return lines


def _listed(setting: str) -> list[str]:
    return [item.strip() for item in setting.split(",") if item.strip()]


def _tls_context(settings: Settings) -> ssl.SSLContext | None:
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
