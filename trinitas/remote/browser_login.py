"""Log a person in to a team's server through their browser: OAuth's authorization code flow, with PKCE."""

import base64
import hashlib
import secrets
from collections.abc import Callable
from urllib.parse import urlencode, urlsplit

import msgspec

from transports.http.authorization import METADATA_PATH
from trinitas.access import provider
from trinitas.access.provider import ProviderError
from trinitas.errors import InvalidInput
from trinitas.remote import redirect, tokens
from trinitas.remote.credentials import Login
from trinitas.results.budget import Json

LOGIN_SECONDS = 300.0
OFFLINE_SCOPE = "offline_access"
"""Most providers give a refresh token only for this scope."""


class SignOn(msgspec.Struct, frozen=True):
    """What a server's metadata says of logging in to it."""

    resource: str
    authorization_servers: list[str]
    scopes_supported: list[str] = []
    trinitas_client_id: str | None = None


def find_sign_on(url: str) -> SignOn | None:
    """Return how people log in to the server at `url`, or None if it has no single sign-on."""
    if not provider.is_secure(url):
        return None
    parts = urlsplit(url)
    for path in dict.fromkeys((parts.path.rstrip("/"), "")):
        status, metadata = provider.request("GET", f"{_origin(url)}{METADATA_PATH}{path}")
        if status == 200 and metadata.get("authorization_servers"):
            return _checked(metadata, url)
        if status >= 500 or (provider.IN_THE_WAY in metadata and status != 404):
            raise provider.problem_with(url, status, metadata, "word on logging in")
    return None


def log_in(sign_on: SignOn, show: Callable[[str], None], client_id: str | None, port: int | None) -> Login:
    """Have the person log in at the address that `show` is given, and return their tokens."""
    metadata = provider.discover(sign_on.authorization_servers[0])
    scopes = list(sign_on.scopes_supported)
    if OFFLINE_SCOPE in (metadata.get("scopes_supported") or [OFFLINE_SCOPE]):
        scopes.append(OFFLINE_SCOPE)
    verifier = secrets.token_urlsafe(48)
    with redirect.listening(port) as page:
        client_id, secret = client_id or sign_on.trinitas_client_id, None
        if client_id is None:
            client_id, secret = _register(metadata, page.url)
        request = {
            "response_type": "code",
            "client_id": client_id,
            "redirect_uri": page.url,
            "scope": " ".join(scopes),
            "resource": sign_on.resource,
            "state": page.state,
            "code_challenge": _challenge(verifier),
            "code_challenge_method": "S256",
        }
        if OFFLINE_SCOPE in scopes:
            request["prompt"] = "consent"  # OpenID Connect ignores that scope without it
        endpoint = provider.endpoint(metadata, "authorization_endpoint")
        show(f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(request)}")
        code = _code_in(page.wait(LOGIN_SECONDS), metadata)
    revocation = metadata.get("revocation_endpoint")
    login = Login(
        resource=sign_on.resource,
        token_endpoint=provider.endpoint(metadata, "token_endpoint"),
        revocation_endpoint=revocation if provider.is_secure(revocation) else None,
        client_id=client_id,
        client_secret=secret,
    )
    grant = {"grant_type": "authorization_code", "code": code, "redirect_uri": page.url}
    return tokens.get_tokens(login, grant | {"code_verifier": verifier})


def _checked(metadata: Json, url: str) -> SignOn:
    try:
        sign_on = msgspec.convert(metadata, SignOn)
    except msgspec.ValidationError as error:
        raise ProviderError(f"What {url} says of logging in cannot be used: {error}.") from None
    if not all(map(provider.is_secure, (sign_on.resource, sign_on.authorization_servers[0]))):
        raise ProviderError(f"{url} asks for a login at an address that is not HTTPS.")
    # Otherwise a server could collect tokens that are good at another.
    if _origin(sign_on.resource) != _origin(url):
        raise InvalidInput(f"{url} says that its address is {sign_on.resource}. Use that, if you trust it.")
    return sign_on


def _register(metadata: Json, redirect_url: str) -> tuple[str, str | None]:
    """Register this machine as a client (RFC 7591). Return its id, and its secret if it was given one."""
    advice = "Ask the server's operator for a client id, and give it to `trinitas login` with --client-id."
    if "registration_endpoint" not in metadata:
        raise InvalidInput(f"{metadata['issuer']} does not let clients register themselves. {advice}")
    client = {
        "client_name": "Trinitas",
        "application_type": "native",
        "redirect_uris": [redirect_url],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    }
    status, answer = provider.request(
        "POST", provider.endpoint(metadata, "registration_endpoint"), json=client
    )
    if status not in (200, 201) or "client_id" not in answer:
        cause = tokens.explain(answer) or f"status {status}"
        raise InvalidInput(f"{metadata['issuer']} did not register this client ({cause}). {advice}")
    needs_secret = answer.get("client_secret") and answer.get("token_endpoint_auth_method") != "none"
    return str(answer["client_id"]), str(answer["client_secret"]) if needs_secret else None


def _code_in(answer: dict[str, str], metadata: Json) -> str:
    """The code that the browser brought, if it is from the provider that we sent it to (RFC 9207)."""
    names_issuer = "iss" in answer or metadata.get("authorization_response_iss_parameter_supported")
    if names_issuer and answer.get("iss") != metadata["issuer"]:
        raise InvalidInput(f"The login's answer is not from {metadata['issuer']}, so it was not used.")
    if "code" not in answer:
        raise InvalidInput(f"The login failed: {tokens.explain(answer) or 'no code was given'}.")
    return answer["code"]


def _challenge(verifier: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")


def _origin(url: str) -> str:
    parts = urlsplit(url)
    default_port = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(default_port)}"
