"""The viewer on a team's server, under `/viewer/`.

The files hold no data, so anybody may fetch them. Each call of the API brings a bearer token, which is
checked and limited as a tool call's is. There is no cookie and no session, so any replica can answer.
"""

from urllib.parse import unquote

import anyio.to_thread

from protocol.call import Peer
from protocol.errors import RpcError
from transports.http.exchange import Exchange, Refusal
from transports.http.site import Admit
from trinitas.access.audit import AuditLog
from trinitas.access.authentication import DATABASE_AWAY
from trinitas.access.people import NAME_PREFIX, Person
from trinitas.code import git
from trinitas.errors import StoreError, TrinitasError
from trinitas.memory import Memory, checks, namespaces
from trinitas.results.budget import Json
from trinitas.results.shapes import without_empty
from trinitas.store.grants import Grant
from trinitas.viewer import api, pages

NAME = "viewer"
ONLY_HEADER = "trinitas-only-namespace"
"""Carries the `--ns` of `trinitas viewer --url`."""
_POLL = "revision"
"""An open page asks for this every few seconds. It holds no data, so it is neither logged nor counted."""


class TeamViewer:
    """Serves the viewer beside MCP, to each caller within their own rights."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._audit = AuditLog(memory.settings)

    async def route(self, exchange: Exchange, admit: Admit) -> None:
        """Answer a request with a static file or a view's JSON."""
        exchange.response_headers |= pages.SECURITY_HEADERS
        if exchange.path == f"/{NAME}":  # the page's links are relative
            await exchange.respond(308, headers={"location": f"{NAME}/"})
            return
        path = exchange.path.removeprefix(f"/{NAME}").rstrip("/")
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
        return api.call_and_log(memory, request, self._audit, _caller(peer.grant))

    def _memory_for(self, peer: Peer, grant: Grant) -> Memory:
        """Return the store as a caller may see it, in the project that its headers name."""
        server = self._memory
        wants_read_only = peer.headers.get("trinitas-read-only") == "true"
        memory = server.scoped(
            home=server.settings.ns,
            allowed=grant.namespaces,
            read_only=grant.read_only or server.scope.read_only or wants_read_only,
            client=NAME,
            token_name=grant.name,
            project=None,
            told_branch=_name_in(peer, "trinitas-branch"),
            told_commit=git.as_hash(peer.headers.get("trinitas-commit", "")),
        )
        if isinstance(grant, Person):
            memory = memory.scoped(allowed=grant.namespaces_in(server.store), own_ns=grant.own_ns)
        project = _name_in(peer, "trinitas-namespace")
        if project and not server.settings.ns:
            former_name = _name_in(peer, "trinitas-former-namespace")
            memory = memory.scoped(home=namespaces.of_told_project(memory.store, project, former_name))
        return api.limited_to(memory, _name_in(peer, ONLY_HEADER))


def _name_in(peer: Peer, header: str) -> str | None:
    return checks.optional_name(unquote(peer.headers.get(header, "")), f"The {header.title()} header")


def _caller(grant: Grant) -> Json:
    """Return who made a call, for the audit log."""
    if isinstance(grant, Person):
        person = str(grant.name).removeprefix(NAME_PREFIX)
        return {"transport": NAME, "person": person, "subject": grant.subject}
    return without_empty({"transport": NAME, "token": grant.name})
