"""Talk to an identity provider. Both the server and `trinitas login` find its endpoints here."""

import base64
import contextlib
from typing import Any
from urllib.parse import quote, urlsplit

from transports.addresses import is_loopback
from trinitas.access import connections
from trinitas.errors import StoreError, Unavailable
from trinitas.results.budget import Json

TIMEOUT_SECONDS = 5.0
IN_THE_WAY = "in the way"
"""The only key of an answer that was a redirect or a web page. Its value says so."""


class ProviderError(Unavailable):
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
        elif status >= 500 or (IN_THE_WAY in metadata and status != 404):
            problem = str(problem_with(place, status, metadata, "metadata"))
    raise ProviderError(problem)


def endpoint(metadata: Json, name: str) -> str:
    """One of the URLs in a provider's metadata."""
    if not is_secure(metadata.get(name)):
        raise ProviderError(f"The metadata of {metadata['issuer']} has no {name} that uses HTTPS.")
    return str(metadata[name])


def request(
    method: str, url: str, *, client: tuple[str, str] | None = None, may_repeat: bool = False, **body: Any
) -> tuple[int, Json]:
    """Send a request, with the id and secret of a `client` if it has one. `body` is httpx's `data` or `json`.

    Return the status, and the JSON object if the answer is one.
    """
    if not is_secure(url):
        raise ProviderError(f"{url[:200]!r} must be an HTTPS address.")
    headers = {}
    if client:
        pair = ":".join(quote(part, safe="") for part in client)
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    try:
        response = connections.send(
            method, url, TIMEOUT_SECONDS, may_repeat=may_repeat, headers=headers, **body
        )
    except StoreError as error:
        raise ProviderError(str(error)) from None
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(answer := response.json(), dict):
            return response.status_code, answer
    if response.is_redirect or response.status_code == 407 or connections.is_web_page(response):
        return response.status_code, {IN_THE_WAY: f"{url} answered {connections.describe(response)}."}
    return response.status_code, {}


def problem_with(url: str, status: int, answer: Json, missing: str) -> ProviderError:
    """Return the error for an answer that lacks something."""
    return ProviderError(answer.get(IN_THE_WAY) or f"{url} answered {status} with no {missing}.")
