"""The viewer on a team's server, under `/viewer/`.

The files hold no data, so anybody may fetch them. Each call of the API brings a bearer token, which is
checked and limited as a tool call's is. There is no cookie and no session, so any replica can answer.
"""

from collections.abc import Callable

import anyio.to_thread

from protocol.call import Peer
from protocol.errors import RpcError
from transports.http.authorization import ProtectedResource
from transports.http.exchange import Exchange, Refusal
from transports.http.site import Admit
from trinitas.access import remote_callers
from trinitas.access.audit import AuditLog
from trinitas.access.authentication import DATABASE_AWAY
from trinitas.errors import StoreError, TrinitasError
from trinitas.memory import Memory
from trinitas.results.budget import Json
from trinitas.store.grants import Grant
from trinitas.viewer import api, pages
from trinitas.viewer.views import injections

NAME = "viewer"
ONLY_HEADER = "trinitas-only-namespace"
"""Carries the `--ns` of `trinitas viewer --url`."""
_POLL = "revision"
"""An open page asks for this every few seconds. It holds no data, so it is neither logged nor counted."""
_WITHOUT_HOOK_FILES: dict[str, Callable[..., Json]] = {
    "injected": injections.injected_on_a_server,
    "briefing": injections.briefing_on_a_server,
}
"""Stand-ins for the views that read what hooks have noted, which here is not the caller's."""


class TeamViewer:
    """Serves the viewer beside MCP, to each caller within their own rights."""

    def __init__(self, memory: Memory, resource: ProtectedResource | None) -> None:
        """`resource` is given if the server has single sign-on."""
        self._memory, self._sign_on = memory, None
        self._audit = AuditLog(memory.store)
        if resource:
            from trinitas.viewer.sign_on import ViewerSignOn  # it imports httpx

            self._sign_on = ViewerSignOn(resource, memory.settings.oauth_login_client_id, f"{NAME}/")

    async def route(self, exchange: Exchange, admit: Admit) -> None:
        """Answer a request with a static file or a view's JSON."""
        exchange.response_headers |= pages.SECURITY_HEADERS
        if exchange.path == f"/{NAME}":  # the page's links are relative
            await exchange.respond(308, headers={"location": f"{NAME}/"})
            return
        path = exchange.path.removeprefix(f"/{NAME}").rstrip("/")
        if path == "/sign-on":
            await exchange.respond(200, {"offered": self._sign_on is not None})
            return
        if self._sign_on and path.startswith("/sign-on/") and exchange.method == "POST":
            await self._sign_on.route(exchange, path.removeprefix("/sign-on/"))
            return
        if not path.startswith(api.PREFIX):
            await pages.send(exchange, path)
            return

        peer = await admit()
        request = await api.read_request(exchange, path)
        try:
            if request.name != _POLL:
                peer.before_request()
            body = await anyio.to_thread.run_sync(self._answer, peer, request)
        except RpcError as error:
            raise Refusal(429, str(error)) from None
        except StoreError:  # its message may name the server's files
            raise Refusal(503, DATABASE_AWAY) from None
        except TrinitasError as error:
            raise api.refusal_for(error) from None
        await exchange.respond_with(200, body, "application/json")

    def _answer(self, peer: Peer, request: api.Request) -> bytes:
        assert isinstance(peer.grant, Grant)
        memory = self._memory_for(peer, peer.grant)
        if request.name == _POLL:
            return api.call(memory, request)
        request = request._replace(stand_in=_WITHOUT_HOOK_FILES.get(request.name))
        caller = {"transport": NAME} | remote_callers.audit_fields(peer.grant)
        return api.call_and_log(memory, request, self._audit, caller)

    def _memory_for(self, peer: Peer, grant: Grant) -> Memory:
        """Return the store as a caller may see it, in the project that its headers name."""
        memory = remote_callers.view_for(self._memory, grant, peer.headers, peer.headers)
        memory = memory.scoped(client=NAME, author="user")
        if ns := remote_callers.told_namespace(memory, peer.headers):
            memory = memory.scoped(home=ns)
        return api.limited_to(memory, remote_callers.name_in(peer.headers, ONLY_HEADER))
