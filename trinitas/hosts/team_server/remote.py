"""A team's server, as a hook or the bridge reaches it."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from trinitas.errors import InvalidInput, StoreError
from trinitas.files import text_files
from trinitas.files.private_files import atomic_write
from trinitas.memory.project import Project
from trinitas.settings import Settings


class WrongToken(StoreError):
    """The server is there, and wants another token."""


class Remote:
    def __init__(self, url: str, settings: Settings, token: str | None = None) -> None:
        try:
            self.parts = urlsplit(url)
            is_usable = (
                self.parts.scheme in ("http", "https") and self.parts.hostname and self.parts.port != 0
            )
        except ValueError:
            is_usable = False
        if not is_usable or self.parts.username or self.parts.query or not url.isascii():
            raise InvalidInput("--url must be like https://host:8787/mcp, with the token in TRINITAS_TOKEN.")
        self.url, self._settings = url, settings
        self._file = Path(settings.home, "team-tokens.json")
        self._token = token or self._saved().get(url) or os.environ.get("TRINITAS_TOKEN")

    def keep_token(self) -> None:
        """In a private file of ours, since hosts' config files get committed and shared."""
        if self._token:
            tokens = self._saved() | {self.url: self._token}
            with atomic_write(self._file) as file:
                file.write(json.dumps(tokens).encode())

    def headers(self, project: Project | None) -> dict[str, str]:
        values = {
            "Trinitas-Namespace": self._settings.ns or (project and project.name),
            "Trinitas-Branch": project and project.branch,
            "Trinitas-Read-Only": "true" if self._settings.read_only else None,
        }
        named = {name: quote(value, safe="/ @:+") for name, value in values.items() if value}
        return named | ({"Authorization": f"Bearer {self._token}"} if self._token else {})

    def call(
        self, tool: str, arguments: dict[str, Any], project: Project | None, timeout: float
    ) -> dict[str, Any]:
        """By the standard library, which loads in a fifth of httpx's time."""
        import http.client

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

    def _saved(self) -> dict[str, str]:
        try:
            return dict(json.loads(text_files.decode(self._file.read_bytes())))
        except (OSError, ValueError, TypeError):
            return {}
