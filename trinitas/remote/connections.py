"""The HTTP connections to teams' servers, which all threads of this process share."""

import contextlib
import functools
import ssl
import time
from collections.abc import Generator, Iterator

import httpx

from trinitas import environment
from trinitas.errors import StoreError

CONNECT_SECONDS = 8.0
KEEP_SECONDS = 60.0
"""So long an idle connection stays open."""


class _TokenAuth(httpx.Auth):
    """Sends a request with each set of headers in turn, for as long as the server refuses the token."""

    def __init__(self, attempts: Iterator[dict[str, str]]) -> None:
        self._attempts = attempts

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        for headers in self._attempts:
            request.headers.update(headers)
            response = yield request
            if response.status_code != httpx.codes.UNAUTHORIZED:
                return


def send(
    url: str, body: bytes | None, attempts: Iterator[dict[str, str]], timeout: float, use_proxy: bool
) -> httpx.Response:
    """POST a JSON body, or GET without one. Return the response, whatever its status.

    A redirect is not followed, so the token goes to no other address. Raise `StoreError` if no answer comes.
    """
    deadline = time.monotonic() + timeout
    headers = {"Accept": "application/json"} | ({"Content-Type": "application/json"} if body else {})
    limits = {"timeout": httpx.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)).as_dict()}
    try:
        # Made without the client, it gets none of the cookies that another caller was sent.
        request = httpx.Request(
            "POST" if body else "GET", url, headers=headers, content=body, extensions=limits
        )
        certificates = environment.get("SSL_CERT_FILE"), environment.get("SSL_CERT_DIR")
        client = _client(request.url.scheme == "https", certificates, use_proxy)
        with contextlib.closing(client.send(request, auth=_TokenAuth(attempts), stream=True)) as response:
            return httpx.Response(
                response.status_code, headers=response.headers, content=_read_by(deadline, response)
            )
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        # The error's own text may quote a header, and so the token.
        raise StoreError(f"{url.partition('?')[0]} cannot be reached ({type(error).__name__}).") from None


def _read_by(deadline: float, response: httpx.Response) -> bytes:
    """Read a body. httpx limits only each wait, which a body that trickles in would never exceed."""
    pieces: list[bytes] = []
    for piece in response.iter_raw():
        if pieces and time.monotonic() > deadline:
            raise TimeoutError
        pieces.append(piece)
    return b"".join(pieces)


@functools.lru_cache(maxsize=8)
def _client(is_https: bool, certificates: tuple[str | None, str | None], use_proxy: bool) -> httpx.Client:
    """Return a client that trusts the system's certificates and the caller's. They are slow to load."""
    trusted: ssl.SSLContext | bool = False
    if is_https:
        trusted = context = ssl.create_default_context()
        if any(certificates):
            with contextlib.suppress(OSError):  # OpenSSL also ignores a variable that names nothing
                context.load_verify_locations(*certificates)
    limits = httpx.Limits(keepalive_expiry=KEEP_SECONDS)
    return httpx.Client(verify=trusted, trust_env=use_proxy, limits=limits)
