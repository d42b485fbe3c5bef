"""The viewer's routes: its files, and JSON for them, all behind a token."""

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
from trinitas.errors import Forbidden, InvalidInput, NotFound, TrinitasError
from trinitas.memory import Memory
from trinitas.results.budget import Json
from trinitas.results.shapes import without_empty
from trinitas.store.grants import Grant
from trinitas.viewer import views

_KINDS = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}
_STATUSES = {NotFound: 404, Forbidden: 403, InvalidInput: 400}
_SIGN_IN = b"Unauthorized. Open the link that `trinitas viewer` printed."


class Viewer:
    def __init__(self, memory: Memory, ns: str | None) -> None:
        """With `ns`, no other namespace can be seen."""
        self._memory, self._ns = memory, ns
        self._access, self._audit = Access(memory), AuditLog(memory.settings)
        self._files = {f"/{path.name}": path for path in Path(__file__).with_name("page").iterdir()}
        self._files[""] = self._files["/index.html"]
        self._arguments = {name: Arguments(view, {}) for name, view in (views.READS | views.WRITES).items()}

    @property
    def token(self) -> str:
        """It opens the viewer and nothing else, since a browser sends its cookies to every port of a host."""
        return hmac.new(self._access.owner_token().encode(), b"viewer", hashlib.sha256).hexdigest()[:32]

    async def route(self, exchange: Exchange) -> None:
        exchange.response_headers |= _HEADERS
        path = exchange.path.rstrip("/")
        if (grant := self._admit(exchange)) is None:
            if "text/html" not in exchange.headers.get("accept", ""):
                raise Refusal(401, "Unauthorized", {"www-authenticate": "Bearer"})
            await exchange.respond_with(401, _SIGN_IN, "text/plain")
        elif exchange.method == "POST" and (name := path.removeprefix("/api/")) in views.WRITES:
            await self._answer(exchange, views.WRITES[name], grant, await self._posted(exchange))
        elif exchange.method not in ("GET", "HEAD"):
            raise Refusal(405, "This path takes GET.", {"allow": "GET, HEAD"})
        elif file := self._files.get(path):
            await exchange.respond_with(200, file.read_bytes(), f"{_KINDS[file.suffix]}; charset=utf-8")
        elif view := views.READS.get(path.removeprefix("/api/")):
            await self._answer(
                exchange, view, grant, {k: v for k, v in exchange.query.items() if k != "token"}
            )
        else:
            raise Refusal(404, "There is no such page.")

    def _admit(self, exchange: Exchange) -> Grant | None:
        name = "trinitas-" + "".join(filter(str.isdigit, exchange.headers.get("host", "").rpartition(":")[2]))
        pairs = (pair.strip().partition("=") for pair in exchange.headers.get("cookie", "").split(";"))
        kept = next((value for key, _, value in pairs if key == name), "")
        token = bearer(exchange.headers.get("authorization", "")) or exchange.query.get("token") or kept
        is_ours = hmac.compare_digest(token.encode(errors="replace"), self.token.encode())
        grant = OWNER if is_ours else self._access.authenticate(token)
        if grant and "token" in exchange.query:
            value = self.token if grant is OWNER else token
            exchange.response_headers["set-cookie"] = (
                f"{name}={value}; HttpOnly; SameSite=Strict; Path=/; Max-Age=2592000"
            )
        return grant

    async def _posted(self, exchange: Exchange) -> object:
        """A page on another local port is the same site to a cookie, but not the same origin."""
        own = f"http://{exchange.headers.get('host')}"
        if exchange.headers.get("origin", own) != own or "json" not in exchange.headers.get(
            "content-type", ""
        ):
            raise Refusal(403, "Only the viewer's own page can change memories.")
        try:
            return decode(await exchange.read_body())
        except Unreadable as error:
            raise Refusal(400, str(error)) from None

    async def _answer(
        self, exchange: Exchange, view: Callable[..., Json], grant: Grant, given: object
    ) -> None:
        data = await anyio.to_thread.run_sync(self._call, view, grant, given)
        await exchange.respond_with(200, data, "application/json")

    def _call(self, view: Callable[..., Json], grant: Grant, given: object) -> bytes:
        outcome = "error"
        try:
            read_only = grant.read_only or self._memory.scope.read_only
            memory = self._memory.scoped(
                allowed=grant.namespaces, read_only=read_only, home=None, project=None
            )
            memory = memory.scoped(allowed=memory.scope.to_list(self._ns))
            data, outcome = (
                msgspec.json.encode(view(memory, **self._arguments[view.__name__].read(given))),
                "ok",
            )
            return data
        except BadArguments as error:
            raise Refusal(400, str(error)) from None
        except TrinitasError as error:
            raise Refusal(_STATUSES.get(type(error), 503), str(error)) from None
        finally:
            if view.__name__ in views.WRITES:
                self._audit.record(
                    view.__name__, without_empty({"transport": "viewer", "token": grant.name}), outcome, given
                )
