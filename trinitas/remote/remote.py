"""A small client for a team's server, used by hooks, the installer and the bridge."""

import contextlib
import json
from typing import Any
from urllib.parse import SplitResult, quote, urlsplit

from trinitas import environment
from trinitas.errors import InvalidInput, StoreError
from trinitas.git.project import Project
from trinitas.memory import staleness
from trinitas.remote.checking import check_message
from trinitas.remote.credentials import Credential, Credentials, Login, WrongToken
from trinitas.settings import Settings


class Remote:
    """A team's server: its URL, and the token for it."""

    def __init__(self, url: str, settings: Settings, token: str | None = None) -> None:
        """Without `token`, use the token or login that was saved for this URL, or else TRINITAS_TOKEN."""
        self.url = url
        self.parts = _split_url(url)
        self.credentials = Credentials(url, settings)
        self._settings = settings
        self._given_token = token

    def save_token(self) -> None:
        """Save the fixed token that is in use, if there is one."""
        token = self._credential()
        if isinstance(token, str):
            with self.credentials.locked():
                self.credentials.write(token)

    def renew_login(self) -> bool:
        """Get a new access token after the server has refused one. Return False if there is no login."""
        login = self._credential()
        if not isinstance(login, Login):
            return False
        from trinitas.remote import refreshing

        refreshing.refresh(self.credentials, login)
        return True

    def headers(self, project: Project | None) -> dict[str, str]:
        """Return the headers that give the server our token, our checkout and our settings."""
        headers = self.project_headers(project)
        if self._settings.read_only:
            headers["Trinitas-Read-Only"] = "true"
        if self._settings.detail == "brief":
            headers["Trinitas-Detail"] = "brief"
        if token := self._token():
            headers["Authorization"] = f"Bearer {token}"
        return headers

    def project_headers(self, project: Project | None) -> dict[str, str]:
        """Return the headers that name our namespace, branch and commit."""
        values = {
            "Trinitas-Namespace": self._settings.ns,
            "Trinitas-Branch": project.branch if project else None,
            "Trinitas-Commit": staleness.head_of(project) if project and self._settings.code_checks else None,
        }
        if project and not self._settings.ns:
            values |= {"Trinitas-Namespace": project.name, "Trinitas-Former-Namespace": project.former_name}
        return {name: quote(value, safe="/ @:+") for name, value in values.items() if value}

    def needs_roots(self, project: Project | None) -> bool:
        """Return whether only the host's roots can name the namespace."""
        from trinitas.git import roots

        return not self._settings.ns and roots.are_needed(project)

    def call(
        self, tool: str, arguments: dict[str, Any], project: Project | None, timeout: float
    ) -> dict[str, Any]:
        """Call a tool, and return its structured result. Raise `StoreError` for any failure."""
        try:
            return self._call_once(tool, arguments, project, timeout)
        except WrongToken:
            if not self.renew_login():
                raise
        return self._call_once(tool, arguments, project, timeout)

    def _call_once(
        self, tool: str, arguments: dict[str, Any], project: Project | None, timeout: float
    ) -> dict[str, Any]:
        import http.client  # it loads in a fifth of httpx's time

        kind = http.client.HTTPSConnection if self.parts.scheme == "https" else http.client.HTTPConnection
        message = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": tool, "arguments": arguments},
        }
        headers = self.headers(project) | {"Content-Type": "application/json", "Accept": "application/json"}
        try:
            with contextlib.closing(kind(self.parts.netloc, timeout=timeout)) as connection:
                connection.request("POST", self.parts.path or "/mcp", json.dumps(message), headers)
                response = connection.getresponse()
                if response.status == http.client.UNAUTHORIZED:
                    raise WrongToken(f"{self.url} does not accept the token.{reason_in(response.read())}")
                if response.status != http.client.OK:
                    status = f"{response.status} {response.reason}"
                    raise StoreError(f"{self.url} answered {status}.{reason_in(response.read())}")
                result = json.loads(response.read())["result"]
            if result.get("isError"):
                raise StoreError(f"{self.url} refused: {result['content'][0]['text']}")
            return dict(result["structuredContent"])
        except (OSError, http.client.HTTPException, ValueError, LookupError, TypeError) as error:
            raise StoreError(f"{self.url} gave no usable answer ({type(error).__name__}).") from None

    def checked(self, message: bytes, project: Project | None) -> bytes:
        """Return a message from the server, with its memories checked against the project's code."""
        return check_message(message, project, self._settings) if project else message

    def _credential(self) -> Credential | None:
        return self._given_token or self.credentials.read() or environment.get("TRINITAS_TOKEN")

    def _token(self) -> str | None:
        """Return the token to send. Raise `StoreError` if a login has expired and cannot be refreshed."""
        credential = self._credential()
        if not isinstance(credential, Login):
            return credential
        if not credential.is_due:
            return credential.access_token
        from trinitas.remote import refreshing

        return refreshing.refresh_if_possible(self.credentials, credential)


def reason_in(body: bytes) -> str:
    """Return the sentence in which the server explains a refusal, after a space, or "" if it has none."""
    with contextlib.suppress(ValueError, LookupError, TypeError):
        error = json.loads(body)["error"]
        reason = str(error["message"] if isinstance(error, dict) else error)
        if reason.endswith("."):
            return f" {reason[:300]}"
    return ""


def _split_url(url: str) -> SplitResult:
    """Return the parts of a plain HTTP or HTTPS URL. Raise `InvalidInput` for any other."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        has_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        could_hold_token = parts.username or parts.query
        if has_address and not could_hold_token and url.isascii():
            return parts
    raise InvalidInput("--url must be like https://host:8787/mcp, with the token in TRINITAS_TOKEN.")
