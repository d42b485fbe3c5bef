"""A small client for a team's server, used by hooks, the installer and the bridge."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, quote, urlsplit

from trinitas.errors import InvalidInput, StoreError
from trinitas.files import text_files
from trinitas.files.private_files import atomic_write
from trinitas.hosts.team_server.checking import check_message
from trinitas.memory import checking
from trinitas.memory.project import Project
from trinitas.settings import Settings


class WrongToken(StoreError):
    """The server answered, and refused the token."""


class Remote:
    """A team's server: its URL, and the token for it."""

    def __init__(self, url: str, settings: Settings, token: str | None = None) -> None:
        """Without `token`, use the one that was saved for this URL, or else TRINITAS_TOKEN."""
        self.url = url
        self.parts = _split_url(url)
        self._settings = settings
        self._tokens_file = tokens_file(settings)
        self._token = token or self._saved_tokens().get(url) or os.environ.get("TRINITAS_TOKEN")

    def save_token(self) -> None:
        """Save the token in a private file of ours, since hosts' config files get committed and shared."""
        if self._token:
            tokens = self._saved_tokens() | {self.url: self._token}
            with atomic_write(self._tokens_file) as file:
                file.write(json.dumps(tokens).encode())

    def headers(self, project: Project | None) -> dict[str, str]:
        """Return the headers that give the server our token, our checkout and our settings."""
        headers = self.project_headers(project)
        if self._settings.read_only:
            headers["Trinitas-Read-Only"] = "true"
        if self._settings.detail == "brief":
            headers["Trinitas-Detail"] = "brief"
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        return headers

    def project_headers(self, project: Project | None) -> dict[str, str]:
        """Return the headers that name our namespace, branch and commit."""
        values = {
            "Trinitas-Namespace": self._settings.ns,
            "Trinitas-Branch": project.branch if project else None,
            "Trinitas-Commit": checking.head_of(project) if project and self._settings.code_checks else None,
        }
        if project and not self._settings.ns:
            values |= {"Trinitas-Namespace": project.name, "Trinitas-Former-Namespace": project.former_name}
        return {name: quote(value, safe="/ @:+") for name, value in values.items() if value}

    def needs_roots(self, project: Project | None) -> bool:
        """Return whether only the host's roots can name the namespace."""
        from trinitas.memory import roots  # no hook needs it

        return not self._settings.ns and roots.are_needed(project)

    def call(
        self, tool: str, arguments: dict[str, Any], project: Project | None, timeout: float
    ) -> dict[str, Any]:
        """Call a tool, and return its structured result. Raise `StoreError` for any failure."""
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
                    raise WrongToken(f"{self.url} does not accept the token.")
                if response.status != http.client.OK:
                    raise StoreError(f"{self.url} answered {response.status} {response.reason}.")
                result = json.loads(response.read())["result"]
            if result.get("isError"):
                raise StoreError(f"{self.url} refused: {result['content'][0]['text']}")
            return dict(result["structuredContent"])
        except (OSError, http.client.HTTPException, ValueError, LookupError, TypeError) as error:
            raise StoreError(f"{self.url} gave no usable answer ({type(error).__name__}).") from None

    def checked(self, message: bytes, project: Project | None) -> bytes:
        """Return a message from the server, with its memories checked against the project's code."""
        return check_message(message, project, self._settings) if project else message

    def _saved_tokens(self) -> dict[str, str]:
        try:
            return dict(json.loads(text_files.decode(self._tokens_file.read_bytes())))
        except (OSError, ValueError, TypeError):
            return {}


def tokens_file(settings: Settings) -> Path:
    """Return the file in which `install` saves the token for each team's server."""
    return Path(settings.home, "team-tokens.json")


def _split_url(url: str) -> SplitResult:
    """Return the parts of a plain HTTP or HTTPS URL. Raise `InvalidInput` for any other."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        has_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        could_hold_token = parts.username or parts.query
        if has_address and not could_hold_token and url.isascii():
            return parts
    raise InvalidInput("--url must be like https://host:8787/mcp, with the token in TRINITAS_TOKEN.")
