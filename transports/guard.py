"""Who may connect, from where, and how often. Every network transport asks here."""

import math
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from urllib.parse import urlsplit

import anyio

from protocol.call import Peer
from protocol.errors import RpcError
from transports.addresses import is_loopback

# JSON-RPC error codes, outside the range that the specifications reserve. They mirror HTTP's.
UNAUTHORIZED = 401
TOO_MANY_REQUESTS = 429
UNAVAILABLE = 503

RECHECK_SECONDS = 1.0

Authenticate = Callable[[str], Hashable | None]
"""Gives what a token allows, or None. It is asked again for every request, so it must be quick."""


def bearer(authorization: str) -> str:
    scheme, _, token = authorization.strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class Guard:
    def __init__(
        self,
        authenticate: Authenticate,
        *,
        hosts: Iterable[str] = (),
        origins: Iterable[str] = (),
        requests_per_minute: int = 0,
    ) -> None:
        self._authenticate = authenticate
        self._hosts = {_host_of(host) for host in hosts}
        self._origins = {origin.lower().rstrip("/") for origin in origins}
        self._per_minute = requests_per_minute
        self._buckets: dict[Hashable, tuple[float, float]] = {}

    def admit(self, transport: str, token: str, headers: Mapping[str, str] | None = None) -> Peer | None:
        """The peer, if its token is good."""
        grant = self._authenticate(token)
        if grant is None:
            return None
        is_welcome = partial(self._recheck, token, grant)
        # On HTTP each message brings its token. Elsewhere it came once, and may since have been revoked.
        lasts = transport in ("tcp", "websocket")
        return Peer(
            transport,
            grant,
            headers or {},
            is_welcome,
            partial(self._allow_request, grant, is_welcome if lasts else None),
        )

    def knows_host(self, host: str, own_address: str) -> bool:
        """A page that points its own name at this machine cannot choose the Host header."""
        name = _host_of(host)
        return is_loopback(name) or name == own_address or not self._hosts.isdisjoint((name, "*"))

    def accepts_origin(self, origin: str) -> bool:
        return self.shares_with(origin) or ("://" in origin and is_loopback(_host_of(origin)))

    def shares_with(self, origin: str) -> bool:
        """Whether pages of this origin may read the answers."""
        return not self._origins.isdisjoint((origin.lower(), "*"))

    def _recheck(self, token: str, grant: Hashable) -> bool:
        return self._authenticate(token) == grant

    def _allow_request(self, grant: Hashable, is_welcome: Callable[[], bool] | None) -> None:
        if is_welcome and not is_welcome():
            raise RpcError(UNAUTHORIZED, "Unauthorized: the token was revoked.")
        if not self._per_minute:
            return
        now = time.monotonic()
        left, then = self._buckets.get(grant, (self._per_minute, now))
        left = min(left + (now - then) * self._per_minute / 60, self._per_minute)
        self._buckets[grant] = (left - 1 if left >= 1 else left, now)
        if left < 1:
            wait = math.ceil((1 - left) * 60 / self._per_minute)
            problem = f"This token's rate limit is {self._per_minute} requests a minute. Wait {wait} s."
            raise RpcError(TOO_MANY_REQUESTS, problem, {"retryAfter": wait})


async def until_revoked(peer: Peer) -> None:
    while peer.is_welcome():
        await anyio.sleep(RECHECK_SECONDS)


def _host_of(text: str) -> str:
    try:
        return urlsplit(text if "://" in text else f"//{text}").hostname or ""
    except ValueError:
        return ""
