"""Log a person in to a team's server from a terminal, through their browser."""

from collections.abc import Callable
from urllib.parse import urlsplit

import msgspec

from transports.http.authorization import METADATA_PATH
from trinitas.access import provider
from trinitas.access.provider import ProviderError
from trinitas.errors import InvalidInput
from trinitas.remote import redirect, tokens
from trinitas.remote.code_flow import Client, CodeFlow, SignOn
from trinitas.remote.credentials import Login
from trinitas.results.budget import Json

LOGIN_SECONDS = 300.0
_NO_OFFLINE_ACCESS = ("invalid_scope", "not_allowed")
"""Keycloak lists that scope, and answers so if the client lacks it, or the person lacks its role."""
_ASK_FOR_A_CLIENT = (
    "Ask the server's operator for a client id, and give it to `trinitas login` with --client-id."
)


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
    with redirect.listening(port) as page:
        flow = CodeFlow(sign_on, page.url)
        client_id = client_id or sign_on.trinitas_client_id
        client = Client(client_id) if client_id else flow.register("native", _ASK_FOR_A_CLIENT)

        def ask(offline: bool) -> Login:
            login = flow.blank_login(client, offline=offline)
            address, page.state, verifier = flow.start(login)
            show(address)
            return flow.finish(login, page.wait(LOGIN_SECONDS), verifier)

        try:
            return ask(flow.offers_offline)
        except tokens.Refused as refusal:
            if not (flow.offers_offline and refusal.code in _NO_OFFLINE_ACCESS):
                raise
        return ask(offline=False)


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


def _origin(url: str) -> str:
    parts = urlsplit(url)
    default_port = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(default_port)}"
