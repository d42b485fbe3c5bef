"""What a network server prints as it starts: its URLs, and how to connect."""

import json
import sys
from collections.abc import Mapping

from transports.addresses import Address
from trinitas import __version__
from trinitas.cli.common import say
from trinitas.monitoring import logs
from trinitas.settings import Settings
from trinitas.viewer.team import NAME as VIEWER

_PING = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"ping_mcp"}}'


class Banner:
    """Describes a server's open ports to the person who started it."""

    def __init__(
        self, settings: Settings, ports: Mapping[str, Address], token: str | None, *, is_local: bool
    ) -> None:
        """`ports` maps "http", "ws" and "tcp" to addresses. `is_local` says that all are on loopback."""
        self._settings = settings
        self._ports = ports
        self._token = token
        self._is_local = is_local
        self._uses_tls = bool(settings.tls_cert)

    def print(self) -> None:
        """Print the server's URLs, and how to connect to the first one."""
        urls = [pair for kind in self._ports for pair in self._urls(kind)]
        lines = [f"Trinitas {__version__} is serving {self._settings.db_name}", ""]
        if self._settings.log_format == "json":
            say(logs.json_line("info", __name__, lines[0], urls=[url for _, url in urls]), err=True)
            return
        lines += [f"  {name:<10} {url}" for name, url in urls]
        if self._settings.viewer and "http" in self._ports:
            page = self._urls("http")[0][1].removesuffix("mcp") + VIEWER
            lines += ["", f"In a browser, the viewer is at {page}/"]
        if not self._uses_tls and not self._is_local:
            lines += [
                "",
                "Other machines can connect, and without --tls-cert the token travels in the clear.",
            ]
        if self._settings.oauth_issuer:
            lines += ["", f"People log in at {self._settings.oauth_issuer}. Each connects with:"]
            lines.append(
                f"  trinitas install --url {self._settings.public_url}    # in each of the team's projects"
            )
        say("\n".join([*lines, *self._instructions(*urls[0]), ""]), err=True)

    def _urls(self, kind: str) -> list[tuple[str, str]]:
        """Return the name and URL of each transport that one port serves."""
        address = self._ports[kind]
        if kind == "tcp":
            return [("TCP", f"tls://{address}" if self._uses_tls else f"tcp://{address}")]
        http, ws = ("https", "wss") if self._uses_tls else ("http", "ws")
        websocket = ("WebSocket", f"{ws}://{address}/ws")
        if kind == "ws":
            return [websocket]
        return [("HTTP", f"{http}://{address}/mcp"), ("SSE", f"{http}://{address}/sse"), websocket]

    def _instructions(self, name: str, url: str) -> list[str]:
        """Return the lines that show how to use a transport: a client config, a command to try, or both."""
        # A log may be kept and shared, so the token is printed only to a terminal.
        visible_token = self._token if sys.stderr.isatty() else None
        header = f"Authorization: Bearer {visible_token or '$(trinitas token)'}"
        if name == "TCP":
            return ["", "Try it:", f"  {self._tcp_example(header)}"]
        entry: dict[str, object] = {"type": "http" if name == "HTTP" else "ws", "url": url}
        needs_token = not self._settings.no_auth
        if needs_token:
            entry["headers"] = {"Authorization": f"Bearer {visible_token or '${TRINITAS_TOKEN}'}"}
        lines = ["", "Client config:", "  " + json.dumps({"mcpServers": {"trinitas": entry}})]
        if needs_token and not visible_token:
            lines.append("  (`trinitas token` prints the token.)")
        if name == "HTTP":
            header_option = f' -H "{header}"' if needs_token else ""
            lines += ["", "Try it:", f"  curl {url}{header_option} -d '{_PING}'"]
        return lines

    def _tcp_example(self, header: str) -> str:
        """Return a shell command that pings the TCP port."""
        first_line = "" if self._settings.no_auth else f'"{header}" '
        address = self._ports["tcp"]
        host, port = address
        client = f"openssl s_client -quiet -connect {address}" if self._uses_tls else f"nc {host} {port}"
        return f"printf '%s\\n' {first_line}'{_PING}' | {client}"
