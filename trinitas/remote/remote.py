"""The client for a team's server, used by commands, hooks, the installer, the viewer and the bridge."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, quote, urlencode, urlsplit

from msgspec.structs import replace

from protocol.errors import TOO_MANY_REQUESTS, UNAVAILABLE, Json, RpcError
from protocol.revisions import META, STATELESS, VERSION_HEADER
from trinitas import __version__, environment, redaction, times
from trinitas.errors import InvalidInput, StoreError, Unavailable
from trinitas.git.project import Project
from trinitas.memory import parts, staleness, writing
from trinitas.remote import outgoing
from trinitas.remote.credentials import Credential, Credentials, Login, WrongToken
from trinitas.settings import Settings

if TYPE_CHECKING:
    import httpx

# Nobody needs httpx's own command line, which doubles the time of its import where `rich` is installed.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]

REPEATABLE_TOOLS = ("ping_mcp", "search", "recall", "session_context", "session_record")
"""These do no harm if they run twice, so they are sent again when an answer is lost."""
ASK_FOR_UPGRADE = "Ask its owner to upgrade it."
_UNKNOWN_TO_IT = re.compile(r"Unknown (tool|argument) \S+(?=\.( |$))")
_BUSY = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


class Refused(StoreError):
    """The server has taken the token and understood the call, and will not carry it out."""


class Remote:
    """A team's server: its URL, and the token for it. Threads may share one."""

    def __init__(
        self, url: str, settings: Settings, token: str | None = None, *, ns: str | None = None
    ) -> None:
        """Without `token`, use the token or login that was saved for this URL, or else TRINITAS_TOKEN.

        `ns` takes the place of the setting.
        """
        self.url = url
        self.parts = check_url(url)
        self.credentials = Credentials(url, settings)
        self._settings = replace(settings, ns=ns or settings.ns)
        self._given_token = token

    def save_token(self) -> None:
        """Save the fixed token that is in use, if there is one."""
        token = self._credential()
        if isinstance(token, str):
            with self.credentials.locked():
                self.credentials.write(token)

    def attempts(self, project: Project | None) -> Iterator[dict[str, str]]:
        """Yield the headers that give the server our token, our checkout and our settings.

        Whoever is answered 401 asks for the next. For a login, those have a renewed token.
        Raise `StoreError` if a login has expired or is refused, and cannot be renewed.
        """
        headers = self.project_headers(project)
        headers["Trinitas-Time-Zone"] = quote(_time_zone(), safe="/ +")
        if self._settings.read_only:
            headers["Trinitas-Read-Only"] = "true"
        if self._settings.detail == "brief":
            headers["Trinitas-Detail"] = "brief"
        credential = self._credential()
        if not isinstance(credential, Login):
            yield headers | _bearer(credential)
            return
        from trinitas.remote import tokens  # it imports httpx

        token = credential.access_token
        if credential.is_due:
            token = tokens.refresh_if_possible(self.credentials, credential)
        yield headers | _bearer(token)
        yield headers | _bearer(tokens.refresh(self.credentials, token))

    def project_headers(self, project: Project | None) -> dict[str, str]:
        """Return the headers that name our namespace, branch, package and commit."""
        writing.refuse_secret(self._settings.ns, "ns")
        values = {
            "Trinitas-Namespace": self._settings.ns or (project.shared_name if project else None),
            "Trinitas-Branch": project.branch if project else None,
            "Trinitas-Part": parts.of_session(project) if project else None,
            "Trinitas-Commit": staleness.head_of(project) if project and self._settings.code_checks else None,
        }
        if project and not self._settings.ns:
            values["Trinitas-Former-Namespaces"] = " ".join(project.former_names)
            values["Trinitas-Unresolved-Namespace"] = project.unresolved_name
        return {
            name: quote(redaction.redact_known(value), safe="/ @:+")
            for name, value in values.items()
            if value
        }

    def call(
        self,
        tool: str,
        arguments: dict[str, Any],
        project: Project | None,
        timeout: float,
        client: str | None = None,
    ) -> dict[str, Any]:
        """Call a tool, and return its structured result. Raise `StoreError` for any failure."""
        try:
            result = self.request(
                "tools/call", {"name": tool, "arguments": arguments}, project, timeout, client=client
            )
            if result.get("isError"):
                raise Refused(self._refusal(result["content"][0]["text"]))
            return dict(result["structuredContent"])
        except RpcError as error:
            kind = Unavailable if error.code in (TOO_MANY_REQUESTS, UNAVAILABLE) else StoreError
            raise kind(self._refusal(str(error))) from None
        except (ValueError, LookupError, TypeError) as error:
            raise StoreError(f"{self.url} gave no usable answer ({type(error).__name__}).") from None

    def ping(self, project: Project | None, timeout: float) -> str | None:
        """Raise `StoreError` unless the server takes our token. If it runs an older release, say so."""
        version = str(self.call("ping_mcp", {}, project, timeout).get("version"))
        if [] < _release(version) < _release(__version__):
            return (
                f"{self.url} runs Trinitas {version}, so some hooks and commands of {__version__} fail there."
            )
        return None

    def _refusal(self, reason: str) -> str:
        """Our own calls have no typing mistakes, so a server that does not know one is an older one."""
        if unknown := _UNKNOWN_TO_IT.match(reason):
            return f"{self.url} is too old for this ({unknown[0]}). {ASK_FOR_UPGRADE}"
        return f"{self.url} refused: {reason}"

    def request(
        self,
        method: str,
        params: Json,
        project: Project | None,
        timeout: float,
        *,
        client: str | None = None,
        capabilities: Json | None = None,
    ) -> Json:
        """Make a stateless MCP request, and return its result. `client` names the host that it is made for.

        Raise `RpcError` if the server refuses the request, and `StoreError` if it cannot be used at all.
        """
        meta: Json = {"protocolVersion": STATELESS.date, "clientCapabilities": capabilities or {}}
        meta |= {"clientInfo": {"name": client, "version": ""}} if client else {}
        params = params | {"_meta": {META + name: value for name, value in meta.items()}}
        headers = {VERSION_HEADER: STATELESS.date, "Mcp-Method": method}
        if name := params.get("name") or params.get("uri"):
            headers["Mcp-Name"] = name
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        may_repeat = method != "tools/call" or name in REPEATABLE_TOOLS
        response = self.send(
            self._endpoint, message, project, timeout, headers=headers, may_repeat=may_repeat
        )
        if refusal := _rpc_error_in(response.content):
            raise refusal
        with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
            if response.status_code == HTTPStatus.OK:
                return dict(response.json()["result"])
        raise self.failure_in(response)

    def send(
        self,
        url: str,
        message: object,
        project: Project | None,
        timeout: float,
        *,
        query: Json | None = None,
        headers: dict[str, str] | None = None,
        may_repeat: bool = False,
    ) -> "httpx.Response":
        """POST a message as JSON to one of the server's URLs, or GET it if the message is None.

        All that goes to a team's server passes here, and is masked. If the token is refused, a login is
        renewed once, and then `WrongToken` is raised.
        """
        from trinitas.access import connections  # httpx is slow to import, and a handshake has no need of it

        if query:
            url += f"?{urlencode(outgoing.masked(query, self._settings))}"
        method, body = "GET", None
        if message is not None:
            text = json.dumps(outgoing.masked(message, self._settings), ensure_ascii=False)
            method, body = "POST", text.encode(errors="backslashreplace")  # a lone surrogate stays JSON
            headers = {"Content-Type": "application/json"} | (headers or {})
        for ours in self.attempts(project):
            response = connections.send(
                method, url, timeout, may_repeat=may_repeat, content=body, headers=ours | (headers or {})
            )
            if response.status_code != HTTPStatus.UNAUTHORIZED or connections.is_web_page(response):
                return response
        raise WrongToken(f"{self.url} does not accept the token.{_reason_in(response.content)}")

    def failure_in(self, response: "httpx.Response") -> StoreError:
        """Return the error for a response that is not the one expected."""
        from trinitas.access import connections

        reason = _reason_in(response.content) or (" That is no usable answer." if response.is_success else "")
        kind = Unavailable if response.status_code in _BUSY else StoreError
        return kind(f"{self.url} answered {connections.describe(response)}.{reason}")

    @property
    def _endpoint(self) -> str:
        """The URL of Streamable HTTP, even if the user has named another of the server's transports."""
        return self.parts._replace(path=re.sub(r"^/?$|/(sse|ws)/?$", "/mcp", self.parts.path)).geturl()

    def _credential(self) -> Credential | None:
        return self._given_token or self.credentials.read() or environment.get("TRINITAS_TOKEN")


def _release(version: str) -> list[int]:
    """Return the first two numbers of a version. The third changes no call."""
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def _time_zone() -> str:
    """Return this machine's offset from UTC and its zone's name if it has one, as in `+0900 Asia/Tokyo`."""
    path = environment.get("TZ") or os.path.realpath("/etc/localtime")
    name = path.lstrip(":").rpartition("zoneinfo/")[2]
    return f"{times.local(times.now()):%z} {'' if name.startswith('/') else name}".strip()


def _bearer(token: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"} if token else {}


def _rpc_error_in(body: bytes) -> RpcError | None:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        error = json.loads(body)["error"]
        return RpcError(int(error["code"]), str(error["message"]), error.get("data"))
    return None


def _reason_in(body: bytes) -> str:
    """Return the sentence in which the server explains a refusal, after a space, or "" if it has none."""
    with contextlib.suppress(ValueError, LookupError, TypeError):
        error = json.loads(body)["error"]
        reason = str(error["message"] if isinstance(error, dict) else error)
        if reason.endswith("."):
            return f" {reason[:300]}"
    return ""


def check_url(url: str) -> SplitResult:
    """Return the parts of a plain HTTP or HTTPS URL. Raise `InvalidInput` for any other."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        has_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        could_hold_token = parts.username or parts.query
        if has_address and not could_hold_token and url.isascii():
            return parts
    raise InvalidInput("--url must be like https://host:8787/mcp, with the token in TRINITAS_TOKEN.")
