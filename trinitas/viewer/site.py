"""The viewer's HTTP routes: static files and a JSON API. All of them need a token."""

import hashlib
import hmac
from collections.abc import Callable
from pathlib import Path

import anyio.to_thread
import msgspec

from protocol.arguments import Arguments
from protocol.codec import decode
from protocol.errors import BadArguments, Unreadable
from transports.guard import bearer
from transports.http.exchange import Exchange, Refusal
from trinitas.access import OWNER, Access
from trinitas.access.audit import AuditLog
from trinitas.access.authentication import DATABASE_AWAY
from trinitas.errors import Forbidden, InvalidInput, NotFound, StoreError, TrinitasError
from trinitas.memory import Memory
from trinitas.results.budget import Json
from trinitas.results.shapes import without_empty
from trinitas.store.grants import Grant
from trinitas.viewer import views

_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_SECURITY_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}
_ERROR_STATUSES = {NotFound: 404, Forbidden: 403, InvalidInput: 400}
_SIGN_IN_MESSAGE = b"Unauthorized. Open the link that `trinitas viewer` printed."


class Viewer:
    """Serves the viewer's page and API for one store."""

    def __init__(self, memory: Memory, ns: str | None) -> None:
        """Show `memory`. If `ns` is given, show only that namespace."""
        self._memory, self._ns = memory, ns
        self._access, self._audit = Access(memory), AuditLog(memory.settings)
        self._files = {f"/{path.name}": path for path in Path(__file__).with_name("page").iterdir()}
        self._files[""] = self._files["/index.html"]
        self._arguments = {name: Arguments(view, {}) for name, view in (views.READS | views.WRITES).items()}

    @property
    def token(self) -> str:
        """A token that is valid for the viewer only.

        It is not the owner's token, because a browser sends its cookies to every port of a host.
        """
        return hmac.new(self._access.token_on_this_machine().encode(), b"viewer", hashlib.sha256).hexdigest()[
            :32
        ]

    async def route(self, exchange: Exchange) -> None:
        """Authenticate a request, and answer it with a static file or a view's JSON."""
        exchange.response_headers |= _SECURITY_HEADERS
        grant = self._authenticate(exchange)
        if grant is None:
            if "text/html" not in exchange.headers.get("accept", ""):
                raise Refusal(401, "Unauthorized", {"www-authenticate": "Bearer"})
            await exchange.respond_with(401, _SIGN_IN_MESSAGE, "text/plain")
            return

        path = exchange.path.rstrip("/")
        name = path.removeprefix("/api/")
        if exchange.method == "POST" and name in views.WRITES:
            await self._respond(exchange, views.WRITES[name], grant, await _read_json_body(exchange))
        elif exchange.method not in ("GET", "HEAD"):
            raise Refusal(405, "This path takes GET.", {"allow": "GET, HEAD"})
        elif path in self._files:
            file = self._files[path]
            content_type = f"{_CONTENT_TYPES[file.suffix]}; charset=utf-8"
            await exchange.respond_with(200, file.read_bytes(), content_type)
        elif name in views.READS:
            arguments = {key: value for key, value in exchange.query.items() if key != "token"}
            await self._respond(exchange, views.READS[name], grant, arguments)
        else:
            raise Refusal(404, "There is no such page.")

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
        if grant and "token" in exchange.query:
            value = self.token if grant is OWNER else token
            exchange.response_headers["set-cookie"] = (
                f"{cookie_name}={value}; HttpOnly; SameSite=Strict; Path=/; Max-Age=2592000"
            )
        return grant

    async def _respond(
        self, exchange: Exchange, view: Callable[..., Json], grant: Grant, arguments: object
    ) -> None:
        """Run a view in a worker thread, and send its result."""
        body = await anyio.to_thread.run_sync(self._call_view, view, grant, arguments)
        await exchange.respond_with(200, body, "application/json")

    def _call_view(self, view: Callable[..., Json], grant: Grant, arguments: object) -> bytes:
        """Return a view's result as JSON. Errors become HTTP refusals, and writes go in the audit log."""
        name = view.__name__
        outcome = "error"
        try:
            result = view(self._memory_for(grant), **self._arguments[name].read(arguments))
            body = msgspec.json.encode(result)
            outcome = "ok"
            return body
        except BadArguments as error:
            raise Refusal(400, str(error)) from None
        except TrinitasError as error:
            raise Refusal(_ERROR_STATUSES.get(type(error), 503), str(error)) from None
        finally:
            if name in views.WRITES:
                caller = without_empty({"transport": "viewer", "token": grant.name})
                self._audit.record(name, caller, outcome, arguments)

    def _memory_for(self, grant: Grant) -> Memory:
        """Return the store, limited to what both the token and the viewer's own options allow."""
        read_only = grant.read_only or self._memory.scope.read_only
        memory = self._memory.scoped(allowed=grant.namespaces, read_only=read_only, home=None, project=None)
        return memory.scoped(allowed=memory.scope.to_list(self._ns))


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


async def _read_json_body(exchange: Exchange) -> object:
    """Return the JSON body of a POST, if it came from the viewer's own page."""
    # SameSite is not enough: a page on another local port is the same site, though not the same origin.
    own_origin = f"http://{exchange.headers.get('host')}"
    is_same_origin = exchange.headers.get("origin", own_origin) == own_origin
    is_json = "json" in exchange.headers.get("content-type", "")
    if not (is_same_origin and is_json):
        raise Refusal(403, "Only the viewer's own page can change memories.")
    try:
        return decode(await exchange.read_body())
    except Unreadable as error:
        raise Refusal(400, str(error)) from None
