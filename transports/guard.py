"""Who may connect, from where, and how often. Every network transport asks here."""

import math
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from urllib.parse import urlsplit

import anyio
import anyio.to_thread

from protocol.call import Peer
from protocol.errors import TOO_MANY_REQUESTS, UNAUTHORIZED, UNAVAILABLE, RpcError
from transports.addresses import is_loopback

RECHECK_SECONDS = 1.0
LOOK_UP_SECONDS = 8.0
LOOK_UP_THREADS = 8

Authenticate = Callable[[str], Hashable | None]
"""Gives what a token allows, or None.

It may raise `RpcError` instead: `UNAUTHORIZED` or `FORBIDDEN` to say why a token is refused, and
`UNAVAILABLE` if it cannot tell just now. That is no refusal, which would send the user to log in again.
"""


def bearer(authorization: str) -> str:
    """Return the bearer token in an `Authorization` header, or "" if there is none."""
    scheme, _, token = authorization.strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class Guard:
    """Checks each request's token, host and origin, and limits each token's rate."""

    def __init__(
        self,
        authenticate: Authenticate,
        *,
        look_up: Authenticate | None = None,
        hosts: Iterable[str] = (),
        origins: Iterable[str] = (),
        requests_per_minute: int = 0,
    ) -> None:
        """`authenticate` is asked for every request, so it must be quick.

        The tokens that it does not know go to `look_up`, which runs on a thread and may wait for the network.
        """
        self._authenticate = authenticate
        self._look_up = look_up
        self._looking_up = anyio.CapacityLimiter(LOOK_UP_THREADS)
        self._last_answer = -math.inf
        self._confirmed: set[str] = set()
        self._period_start = -math.inf
        self._hosts = {_host_of(host) for host in hosts}
        self._origins = {origin.lower().rstrip("/") for origin in origins}
        self._per_minute = requests_per_minute
        self._buckets: dict[Hashable, tuple[float, float]] = {}

    async def admit(
        self, transport: str, token: str, headers: Mapping[str, str] | None = None
    ) -> Peer | None:
        """The peer, if its token is good. Raises `RpcError` as `Authenticate` does."""
        grant = await self._grant_for(token)
        if grant is None:
            return None
        # On HTTP each message brings its token. Elsewhere it came once, and may since have been revoked.
        # A token that takes a look-up is left to `until_revoked`.
        needs_recheck = transport in ("tcp", "websocket") and self._look_up is None
        return Peer(
            transport,
            grant,
            headers or {},
            partial(self._is_welcome, token, grant),
            partial(self._allow_request, grant, token if needs_recheck else None),
        )

    def knows_host(self, host: str, own_address: str) -> bool:
        """Whether a Host header names this server. It does not for a page that points its own name here."""
        name = _host_of(host)
        return is_loopback(name) or name == own_address or not self._hosts.isdisjoint((name, "*"))

    def accepts_origin(self, origin: str) -> bool:
        return self.shares_with(origin) or ("://" in origin and is_loopback(_host_of(origin)))

    def shares_with(self, origin: str) -> bool:
        """Whether pages of this origin may read the answers."""
        return not self._origins.isdisjoint((origin.lower(), "*"))

    async def _grant_for(self, token: str) -> Hashable | None:
        grant = self._authenticate(token)
        if grant is not None or self._look_up is None or not token:
            return grant
        asked_at = anyio.current_time()
        async with self._looking_up:
            # A queue that moves is no outage, so the time runs only while no look-up is answered.
            with anyio.CancelScope(deadline=max(asked_at, self._last_answer) + LOOK_UP_SECONDS):
                grant = await anyio.to_thread.run_sync(self._look_up, token, abandon_on_cancel=True)
                self._last_answer = anyio.current_time()
                return grant
        raise RpcError(UNAVAILABLE, "The token could not be checked in time. Try again.")

    async def _is_welcome(self, token: str, grant: Hashable) -> bool:
        try:
            if self._authenticate(token) == grant or self._was_just_confirmed(token):
                return True
            if self._look_up is None or await self._grant_for(token) != grant:
                return False
            self._confirmed.add(token)
            return True
        except RpcError as error:
            return error.code == UNAVAILABLE  # an outage is no reason to drop every open connection

    def _was_just_confirmed(self, token: str) -> bool:
        """Whether a look-up has passed a token in this period. One then serves all of its connections."""
        if time.monotonic() - self._period_start >= RECHECK_SECONDS:
            self._period_start = time.monotonic()
            self._confirmed.clear()
        return token in self._confirmed

    def _allow_request(self, grant: Hashable, token_to_recheck: str | None) -> None:
        if token_to_recheck is not None and self._authenticate(token_to_recheck) != grant:
            raise RpcError(UNAUTHORIZED, "Unauthorized: the token was revoked.")
        if self._per_minute:
            self._count_request(grant)

    def _count_request(self, grant: Hashable) -> None:
        """Take one request from a grant's allowance, which refills steadily. Raise if there is none left."""
        now = time.monotonic()
        left, counted_at = self._buckets.get(grant, (self._per_minute, now))
        left = min(left + (now - counted_at) * self._per_minute / 60, self._per_minute)
        if left < 1:
            wait = math.ceil((1 - left) * 60 / self._per_minute)
            problem = f"This token's rate limit is {self._per_minute} requests a minute. Wait {wait} s."
            raise RpcError(TOO_MANY_REQUESTS, problem, {"retryAfter": wait})
        self._buckets[grant] = (left - 1, now)


async def until_revoked(peer: Peer) -> None:
    """Return once the peer's token is no longer good."""
    while await peer.is_welcome():
        await anyio.sleep(RECHECK_SECONDS)


def _host_of(text: str) -> str:
    try:
        return urlsplit(text if "://" in text else f"//{text}").hostname or ""
    except ValueError:
        return ""
