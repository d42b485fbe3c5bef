"""The routes of `trinitas viewer`. All need a token, but for the form that asks for one."""

import hashlib
import hmac

import anyio.to_thread

from transports.guard import bearer
from transports.http.exchange import Exchange, Refusal
from trinitas.access import OWNER, Access
from trinitas.access.audit import AuditLog
from trinitas.access.authentication import DATABASE_AWAY
from trinitas.access.remote_callers import allowed_for
from trinitas.errors import StoreError, TrinitasError
from trinitas.memory import Memory
from trinitas.results.shapes import without_empty
from trinitas.store.grants import Grant
from trinitas.viewer import api, pages
from trinitas.viewer.relay import Relay

_SIGN_IN_FILES = ("/sign-in.js", "/server.js", "/styles/base.css", "/icon.svg", "/vendor/inter.woff2")


class Viewer:
    """Serves the viewer's page and API for one store."""

    def __init__(self, memory: Memory, ns: str | None, relay: Relay | None = None) -> None:
        """Show `memory`, or the team's server behind `relay`. If `ns` is given, show only that namespace."""
        self._memory, self._ns, self._relay = memory, ns, relay
        self._access, self._audit = Access(memory), AuditLog(memory.store)

    @property
    def token(self) -> str:
        """A token that is valid for the viewer only.

        It is not the owner's token, because a browser sends its cookies to every port of a host.
        """
        key = self._access.token_on_this_machine().encode()
        return hmac.new(key, b"viewer", hashlib.sha256).hexdigest()[:32]

    async def route(self, exchange: Exchange) -> None:
        """Authenticate a request, and answer it with a static file or a view's JSON."""
        exchange.response_headers |= pages.SECURITY_HEADERS
        path = exchange.path.rstrip("/")
        grant = self._authenticate(exchange)
        if grant is None and path not in _SIGN_IN_FILES:
            if "text/html" not in exchange.headers.get("accept", ""):
                raise Refusal(401, "Unauthorized", {"www-authenticate": "Bearer"})
            await pages.send(exchange, "/sign-in.html", 401)
        elif grant and path.startswith(api.PREFIX):
            request = await api.read_request(exchange, path)
            try:
                body = await anyio.to_thread.run_sync(self._answer, grant, request)
            except TrinitasError as error:
                raise api.refusal_for(error) from None
            await exchange.respond_with(200, body, "application/json")
        else:
            await pages.send(exchange, path)

    def _authenticate(self, exchange: Exchange) -> Grant | None:
        """Return what the request's token allows, or None. A valid token in the URL also sets a cookie."""
        cookie_name = _cookie_name(exchange)
        token = (
            bearer(exchange.headers.get("authorization", ""))
            or exchange.query.get("token")
            or _cookie_value(exchange, cookie_name)
        )
        is_viewer_token = hmac.compare_digest(token.encode(errors="replace"), self.token.encode())
        try:
            grant = OWNER if is_viewer_token else self._access.authenticate(token)
        except StoreError:
            raise Refusal(503, DATABASE_AWAY) from None
        if self._relay and grant is not OWNER:  # a token for this store must not borrow the team's login
            return None
        if grant and "token" in exchange.query:
            value = self.token if grant is OWNER else token
            exchange.response_headers["set-cookie"] = (
                f"{cookie_name}={value}; HttpOnly; SameSite=Strict; Path=/; Max-Age=2592000"
            )
        return grant

    def _answer(self, grant: Grant, request: api.Request) -> bytes:
        """Return a view's result as JSON. Writes go in the audit log."""
        if self._relay:
            return self._relay.answer(request)
        memory = self._memory_for(grant)
        if not request.is_write:
            return api.call(memory, request)
        caller = without_empty({"transport": "viewer", "token": grant.name})
        return api.call_and_log(memory, request, self._audit, caller)

    def _memory_for(self, grant: Grant) -> Memory:
        """Return the store, limited to what both the token and the viewer's own options allow."""
        read_only = grant.read_only or self._memory.scope.read_only
        memory = self._memory.scoped(
            allowed=grant.namespaces, read_only=read_only, client="viewer", author="user"
        )
        if grant is not OWNER:  # only the owner may make the viewer look at its own checkout
            memory = memory.scoped(home=None, project=None, token_name=grant.name)
            if grant.namespaces is None:  # which leaves out other people's own, as on a team's server
                memory = memory.scoped(allowed=allowed_for(memory.store, grant), is_unlimited=True)
        return api.limited_to(memory, self._ns)


def _cookie_name(exchange: Exchange) -> str:
    """Return the sign-in cookie's name. It includes the port, so that two viewers do not share one."""
    port = exchange.headers.get("host", "").rpartition(":")[2]
    return "trinitas-" + "".join(filter(str.isdigit, port))


def _cookie_value(exchange: Exchange, name: str) -> str:
    """Return the value of one of the request's cookies, or ""."""
    for cookie in exchange.headers.get("cookie", "").split(";"):
        key, _, value = cookie.strip().partition("=")
        if key == name:
            return value
    return ""
