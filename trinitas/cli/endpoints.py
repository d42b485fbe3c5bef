"""The network side of `trinitas serve`: open the ports, and set up the guard and the transports on them."""

import ssl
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
from trinitas.access import Access
from trinitas.access.stored_sessions import StoredSessions
from trinitas.access.token_checks import TokenChecks
from trinitas.cli.banner import Banner
from trinitas.errors import InvalidInput
from trinitas.memory import Memory
from trinitas.settings import Settings, split_list
from trinitas.viewer.team import NAME as VIEWER
from trinitas.viewer.team import TeamViewer

DEFAULT_PORT = 8787
SPARE_PORTS = 100
_WILDCARD_TO_LOOPBACK = {"0.0.0.0": addresses.LOOPBACK, "::": "::1"}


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
        resource = self._checks.protected_resource()
        options = Options(
            self._memory.store.is_usable,
            health_path,
            ready_path,
            settings.session_timeout,
            shared_sessions=StoredSessions(self._memory) if settings.replica else None,
            resource=resource,
            metrics=None if settings.metrics == "off" else partial(self._metrics, network),
            metrics_need_token=settings.metrics == "token",
            app=WebApp(VIEWER, TeamViewer(self._memory, resource).route) if settings.viewer else None,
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
            hosts=[*split_list(settings.allow_host), *own_hosts, *filter(None, [settings.public_url])],
            origins=split_list(settings.allow_origin),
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
        ports = {kind: self._client_address(kind) for kind in self._addresses}
        is_local = all(addresses.is_loopback(address.host) for address in self._addresses.values())
        Banner(self._settings, ports, self._token, is_local=is_local).print()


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
