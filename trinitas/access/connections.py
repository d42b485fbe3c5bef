"""Send an HTTP request to a team's server or an identity provider, and say why if that fails.

Proxies, certificates and retries are settled here alone, by the variables of whoever the code is working for.
All threads share the open connections.
"""

import contextlib
import functools
import ipaddress
import socket
import ssl
import time
import urllib.request
from typing import Any

import httpx
import truststore

from transports.addresses import is_loopback
from trinitas import environment
from trinitas.errors import StoreError, Unavailable
from trinitas.files import downloads

CONNECT_SECONDS = 8.0
KEEP_SECONDS = 60.0
"""So long an idle connection stays open."""
MOST_BYTES = 256 << 20
LARGE_BYTES = 64 << 10
"""A request of this size may run out of time though the server is well."""
_DROPPED = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)
_FROM_A_STOPPING_REPLICA = (502, 503, 504)
_PROXY_LOGIN = "wants a login. Give it as in HTTPS_PROXY=http://NAME:PASSWORD@HOST:PORT"
_CAUSES: dict[type[Exception] | tuple[type[Exception], ...], str] = {
    socket.gaierror: "DNS does not know {whose} name",
    ConnectionRefusedError: "nothing listens on {whose} port",
    httpx.TimeoutException: "no answer came in time",
    httpx.LocalProtocolError: "the token cannot be sent in HTTP",
    _DROPPED: "the connection was closed before the answer, so the request may have been carried out",
}


def send(method: str, url: str, timeout: float, *, may_repeat: bool = False, **parts: Any) -> httpx.Response:
    """Return the response to a request, whatever its status. `parts` are those of an `httpx.Request`.

    A GET, or a request that `may_repeat`, is sent once more if the connection drops or a replica is stopping.
    A redirect is not followed, so a token goes to no other address. Raise `StoreError` if no answer comes.
    """
    shown = downloads.shown(url)
    try:
        # Made without the client, it gets none of the cookies that another caller was sent.
        request = httpx.Request(method, url, **parts)
    except (httpx.InvalidURL, ValueError):  # the error's own text may quote a header, and so the token
        raise Unavailable(f"The address {shown}, or the token for it, cannot be sent in HTTP.") from None
    request.headers["Accept"] = "application/json"
    proxy = _proxy_for(request.url)
    certificates = environment.get("SSL_CERT_FILE"), environment.get("SSL_CERT_DIR")
    client = _client(request.url.scheme, request.url.netloc, proxy, certificates)
    deadline = time.monotonic() + timeout
    try:
        if may_repeat or method == "GET":
            with contextlib.suppress(*_DROPPED):
                response = _exchange(client, request, deadline)
                if response.status_code not in _FROM_A_STOPPING_REPLICA:
                    return response
        return _exchange(client, request, deadline)
    except (httpx.HTTPError, OSError, ValueError) as error:
        is_slow = isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout)
        may_be_its_fault = isinstance(error, _DROPPED) or (is_slow and len(request.content) > LARGE_BYTES)
        through = f" through the proxy {httpx.URL(proxy).netloc.decode()}" if proxy else ""
        problem = f"{shown} cannot be reached{through}: {_cause_of(error, bool(proxy))}."
        raise (StoreError if may_be_its_fault else Unavailable)(problem) from None


def describe(response: httpx.Response) -> str:
    """Return what an unexpected response is, to follow the word "answered"."""
    status = f"{response.status_code} {response.reason_phrase}".strip()
    if response.has_redirect_location:
        target = ascii(downloads.shown(response.headers["location"])[:200])
        return f"{status}, which leads to {target}. Redirects are not followed, so check the address"
    if response.status_code == httpx.codes.PROXY_AUTHENTICATION_REQUIRED:
        return f"{status}. The proxy {_PROXY_LOGIN}"
    if is_web_page(response):
        return f"{status} with a web page, probably from a proxy, a firewall or a network's sign-in"
    return status


def is_web_page(response: httpx.Response) -> bool:
    """Return whether a response is HTML, and so comes from something that stands in the way."""
    return "html" in response.headers.get("content-type", "") or response.content.lstrip().startswith(b"<")


def _exchange(client: httpx.Client, request: httpx.Request, deadline: float) -> httpx.Response:
    """Send a request once, and read its response. One that begins late still gets a moment to end."""
    left = max(deadline - time.monotonic(), 0.001)
    request.extensions["timeout"] = httpx.Timeout(left, connect=min(left, CONNECT_SECONDS)).as_dict()
    with contextlib.closing(client.send(request, stream=True)) as response:
        content = downloads.body(response, max(deadline, time.monotonic() + 0.25), MOST_BYTES)
    response.headers.pop("content-encoding", None)  # it is decoded already
    return httpx.Response(response.status_code, headers=response.headers, content=content)


@functools.lru_cache(maxsize=16)
def _client(
    scheme: str, host: bytes, proxy: str | None, certificates: tuple[str | None, str | None]
) -> httpx.Client:
    """Return the client for one host. A context makes one handshake at a time, so hosts do not share one."""
    for_proxy = _trusting(*certificates) if proxy and proxy.startswith("https") else None
    route = httpx.Proxy(proxy, ssl_context=for_proxy) if proxy else None
    trusted = _trusting(*certificates) if scheme == "https" else False
    limits = httpx.Limits(keepalive_expiry=KEEP_SECONDS)
    transport = httpx.HTTPTransport(verify=trusted, proxy=route, limits=limits)
    return httpx.Client(transport=transport, trust_env=False)


def _trusting(file: str | None, folder: str | None) -> ssl.SSLContext:
    """Return a context that trusts the system's certificates, and those in a file and a folder."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # To OpenSSL the variable takes the place of the system's file, so that is named again.
    system_file = ssl.get_default_verify_paths().openssl_cafile if file else None
    for place in ((file, None), (system_file, None), (None, folder)):
        if any(place):
            with contextlib.suppress(OSError):  # OpenSSL also ignores a variable that names nothing
                context.load_verify_locations(*place)
    return context


def _proxy_for(url: httpx.URL) -> str | None:
    """Return the proxy that the variables name for a URL, or else the system's. Loopback has none."""
    if is_loopback(url.host):
        return None
    proxies = {
        name.lower().removesuffix("_proxy"): value.strip()
        for name, value in sorted(environment.variables().items())  # as in curl, lower case wins
        if name.lower() in ("http_proxy", "https_proxy", "all_proxy", "no_proxy") and value.strip()
    }
    if not (proxies or urllib.request.getproxies_environment() or urllib.request.proxy_bypass(url.host)):
        proxies = urllib.request.getproxies()  # the settings of macOS or Windows
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or any(_covers(entry, url) for entry in proxies.get("no", "").replace(",", " ").split()):
        return None
    with contextlib.suppress(httpx.InvalidURL, ValueError):
        address = httpx.URL(proxy if "://" in proxy else f"http://{proxy}")
        if address.scheme in ("http", "https") and address.host:
            return str(address)
    raise Unavailable(
        f"The proxy for {url.host} must be like http://NAME:PASSWORD@HOST:PORT, with signs in the password "
        "escaped, and not SOCKS. Change HTTPS_PROXY or ALL_PROXY, or add the host to NO_PROXY."
    )


def _covers(entry: str, url: httpx.URL) -> bool:
    """Return whether an entry of NO_PROXY covers a URL: `*`, a domain, a host and port, or a network."""
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(url.host) in ipaddress.ip_network(entry, strict=False)
    port = url.port or (443 if url.scheme == "https" else 80)
    domain = entry.lower().removesuffix(f":{port}").lstrip("*.")
    return entry == "*" or f".{url.host}".endswith(f".{domain}")


def _cause_of(error: BaseException, has_proxy: bool) -> str:
    """Return why a request failed. The error's own text is not used where it may quote a token."""
    cause: BaseException | None = error
    while cause:
        for kind, words in _CAUSES.items():
            if isinstance(cause, kind):
                return words.format(whose="the proxy's" if has_proxy else "its")
        match cause:
            case ssl.SSLCertVerificationError():
                reason = str(getattr(cause, "verify_message", None) or cause).rstrip(".")
                return (
                    f"the certificate is not trusted ({reason}). If your company has an authority of its "
                    "own, add that to the system's certificates, or name its file in SSL_CERT_FILE"
                )
            case httpx.ProxyError():
                is_login = str(cause).startswith("407")
                return f"the proxy {_PROXY_LOGIN}" if is_login else f"the proxy answered {str(cause)[:80]!a}"
            case ssl.SSLError():
                return f"TLS failed ({cause.reason}). Check that the port is one for HTTPS"
            case OSError(strerror=str(reason)):
                return reason
        cause = cause.__cause__ or cause.__context__
    return type(error).__name__
