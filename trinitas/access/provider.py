"""Talk to an identity provider. Both the server and `trinitas login` find its endpoints here."""

import functools
import ssl
from typing import Any
from urllib.parse import urlsplit

import httpx

from transports.addresses import is_loopback
from trinitas.errors import StoreError
from trinitas.results.budget import Json

TIMEOUT_SECONDS = 5.0


class ProviderError(StoreError):
    """The identity provider cannot be reached, or its answer cannot be used."""


def is_secure(url: object) -> bool:
    """Whether secrets may be sent to a URL: it is HTTPS, or HTTP on this machine."""
    if not (isinstance(url, str) and url.isascii() and url.isprintable()):
        return False
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0 or parts.username:
            return False
    except ValueError:
        return False
    return parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))


def discover(issuer: str) -> Json:
    """The provider's metadata, from the first of the places of RFC 8414 and OpenID Connect that has it."""
    parts = urlsplit(issuer)
    origin, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
    places = [
        f"{origin}/.well-known/oauth-authorization-server{path}",
        f"{origin}/.well-known/openid-configuration{path}",
        f"{origin}{path}/.well-known/openid-configuration",
    ]
    problem = f"{issuer} has no OAuth or OpenID Connect metadata. Check the issuer's URL."
    for place in dict.fromkeys(places):
        status, metadata = request("GET", place)
        if status == 200 and metadata.get("issuer") == issuer:
            return metadata
        if status == 200 and "issuer" in metadata:
            problem = (
                f"The issuer must be given as the provider writes it: {str(metadata['issuer'])[:200]!r}."
            )
        elif status >= 500:
            problem = f"{place} answered {status}."
    raise ProviderError(problem)


def endpoint(metadata: Json, name: str) -> str:
    """One of the URLs in a provider's metadata."""
    if not is_secure(metadata.get(name)):
        raise ProviderError(f"The metadata of {metadata['issuer']} has no {name} that uses HTTPS.")
    return str(metadata[name])


def request(method: str, url: str, **options: Any) -> tuple[int, Json]:
    """Send a request with httpx's options. Return the status, and the JSON object if the answer is one."""
    if not is_secure(url):
        raise ProviderError(f"{url[:200]!r} must be an HTTPS address.")
    try:
        response = _client().request(method, url, **options)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ProviderError(f"{url} cannot be reached ({type(error).__name__}: {error}).") from None
    try:
        body = response.json()
    except (ValueError, RecursionError):
        body = None
    return response.status_code, body if isinstance(body, dict) else {}


@functools.cache
def _client() -> httpx.Client:
    # The system's certificates, as for the bridge: a company's provider often has its own authority.
    trusted = ssl.create_default_context()
    return httpx.Client(timeout=TIMEOUT_SECONDS, verify=trusted, headers={"accept": "application/json"})
