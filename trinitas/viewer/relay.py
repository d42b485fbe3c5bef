"""`trinitas viewer --url`: pass the page's calls on to a team's server, with this machine's login.

Two things exist only here, and are added to the server's answers: the hooks' logs, and the code.
"""

from urllib.parse import quote, urljoin

import httpx
import msgspec

from transports.http.exchange import Refusal
from trinitas.errors import StoreError
from trinitas.memory import Memory
from trinitas.memory.tidying import TIMEOUT_SECONDS
from trinitas.remote import memberships
from trinitas.remote.code_checks import check_result
from trinitas.remote.credentials import WrongToken
from trinitas.remote.remote import Remote
from trinitas.results.budget import Json
from trinitas.viewer import api, relayed_lessons, team
from trinitas.viewer.views import injections

SERVER_TIMEOUT_SECONDS = 120.0


class Relay:
    """Answers the viewer's API from a team's server."""

    def __init__(self, memory: Memory, url: str, ns: str | None) -> None:
        """`memory` is the store on this machine. It gives the settings and the project."""
        self._memory, self._ns = memory, ns
        flag = url if memory.settings.ns else None  # a namespace that is set by hand stands for joining
        membership = memberships.of_project(memory.settings, memory.scope.project, flag)
        joined = membership if membership and membership.url == url else None
        self._named_project = memory.scope.project if joined else None
        """A server is told the name and branch only of a project that has joined it."""
        self._remote = Remote(url, memory.settings, ns=joined.ns if joined else None)
        self._api_url = urljoin(url.rstrip("/"), f"{team.NAME}{api.PREFIX}").rstrip("/")

    def answer(self, request: api.Request) -> bytes:
        """Return a view's result as JSON."""
        if request.name == "injected":
            return api.call(api.limited_to(self._memory, self._ns), request)
        if request.name in relayed_lessons.VIEWS:
            here = self._memory.scoped(project=self._named_project, author="user")
            result = relayed_lessons.answer(here, self._ns, request, self._ask_server)
            return msgspec.json.encode(result)
        result = self._ask_server(request)
        if self._memory.scope.project:
            check_result(result, self._memory.scope.project, self._memory.settings, TIMEOUT_SECONDS)
        if request.name == "overview":
            result |= {"server": self._remote.parts.netloc}
        elif request.name == "briefing":
            result["waiting"] += sum("stale" in item for item in result["items"])  # as a hook counts them
            result |= injections.as_told_here(result, self._memory.settings)
        return msgspec.json.encode(result)

    def _ask_server(self, request: api.Request) -> Json:
        url = self._remote.url
        try:
            response = self._send(request)
            result = msgspec.json.decode(response.content, type=Json)
        except WrongToken as error:
            advice = "" if "`" in str(error) else f" Run `trinitas login {url}`."
            raise StoreError(f"{error}{advice}") from None
        except msgspec.DecodeError:
            raise self._remote.failure_in(response) from None
        if "content-security-policy" not in response.headers and response.status_code in (400, 404, 405, 406):
            raise StoreError(f"{url} has no viewer. It is too old, or TRINITAS_VIEWER is off there.")
        if response.is_error:
            raise Refusal(response.status_code, str(result.get("error")))
        return result

    def _send(self, request: api.Request) -> httpx.Response:
        url, project = f"{self._api_url}/{request.name}", self._named_project
        headers = {team.ONLY_HEADER: quote(self._ns)} if self._ns else {}
        query = None if request.is_write else msgspec.convert(request.arguments, Json)
        message = request.arguments if request.is_write else None
        return self._remote.send(url, message, project, SERVER_TIMEOUT_SECONDS, query=query, headers=headers)
