"""OAuth's authorization code flow with PKCE, for `trinitas login` and for the viewer on a team's server.

Providers depart from the standard, and each departure that a login meets is dealt with here:

| Provider | What it does | So |
|---|---|---|
| Entra ID | Finds the API by the scopes' prefix, and refuses a `resource` that differs | Scopes name it |
| Entra ID | Takes `prompt=consent` to need an admin's approval, each time | It is left out |
| Auth0 | Ignores `resource`, and then gives a token for no API | `audience` names it too |
"""

import base64
import hashlib
import secrets
from collections.abc import Mapping
from typing import Literal, NamedTuple
from urllib.parse import urlencode

import msgspec

from trinitas.access import provider
from trinitas.errors import InvalidInput
from trinitas.remote import tokens
from trinitas.remote.credentials import Login
from trinitas.results.budget import Json

OFFLINE_SCOPE = "offline_access"
"""Most providers give a refresh token only for this scope."""
_OPENID_SCOPES = ("openid", "profile", "email", OFFLINE_SCOPE)


class SignOn(msgspec.Struct, frozen=True):
    """What a server's metadata says of logging in to it."""

    resource: str
    authorization_servers: list[str]
    scopes_supported: list[str] = []
    trinitas_client_id: str | None = None


class Client(NamedTuple):
    """What we are to the provider. Some give a secret to every client that registers."""

    id: str
    secret: str | None = None


class Attempt(NamedTuple):
    """The address at which a person logs in, and the two secrets that the answer is checked by."""

    address: str
    state: str
    verifier: str


class CodeFlow:
    """The steps of a login at one server's provider. It keeps nothing between them."""

    def __init__(self, sign_on: SignOn, redirect_url: str) -> None:
        """Fetch the provider's metadata. `redirect_url` is where the browser comes back to."""
        self._sign_on, self._redirect_url = sign_on, redirect_url
        self._metadata = metadata = provider.discover(sign_on.authorization_servers[0])
        self._is_entra = "cloud_instance_name" in metadata or metadata["issuer"].endswith("/v2.0")
        self.offers_offline = OFFLINE_SCOPE in (metadata.get("scopes_supported") or [OFFLINE_SCOPE])

    def register(self, kind: Literal["native", "web"], advice: str) -> Client:
        """Register as a client (RFC 7591). If that fails, the error ends with `advice`."""
        issuer = self._metadata["issuer"]
        if "registration_endpoint" not in self._metadata:
            raise InvalidInput(f"{issuer} does not let clients register themselves. {advice}")
        client = {
            "client_name": "Trinitas",
            "application_type": kind,
            "redirect_uris": [self._redirect_url],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": "none",
        }
        url = provider.endpoint(self._metadata, "registration_endpoint")
        status, answer = provider.request("POST", url, json=client)
        if status not in (200, 201) or "client_id" not in answer:
            cause = tokens.explain(answer) or f"status {status}"
            raise InvalidInput(f"{issuer} did not register this client ({cause}). {advice}")
        needs_secret = answer.get("client_secret") and answer.get("token_endpoint_auth_method") != "none"
        return Client(str(answer["client_id"]), str(answer["client_secret"]) if needs_secret else None)

    def blank_login(self, client: Client, *, offline: bool) -> Login:
        """Return a login that has no tokens yet. An `offline` one outlasts the provider's own session."""
        resource, scopes = self._sign_on.resource, self._sign_on.scopes_supported
        if self._is_entra:  # it would look for a bare scope in Microsoft Graph
            scopes = [one if "/" in one or one in _OPENID_SCOPES else f"{resource}/{one}" for one in scopes]
        revocation = self._metadata.get("revocation_endpoint")
        return Login(
            resource=None if self._is_entra else resource,
            scope=" ".join(dict.fromkeys([*scopes, OFFLINE_SCOPE] if offline else scopes)),
            token_endpoint=provider.endpoint(self._metadata, "token_endpoint"),
            revocation_endpoint=revocation if provider.is_secure(revocation) else None,
            client_id=client.id,
            client_secret=client.secret,
        )

    def start(self, login: Login, prompt: str | None = None) -> Attempt:
        """Return a new attempt at a blank login."""
        state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode()
        if OFFLINE_SCOPE in login.scope.split() and not self._is_entra:
            prompt = prompt or "consent"  # OpenID Connect ignores that scope without it
        request = {
            "response_type": "code",
            "client_id": login.client_id,
            "redirect_uri": self._redirect_url,
            "scope": login.scope,
            "resource": login.resource,
            "audience": login.resource if "mfa_challenge_endpoint" in self._metadata else None,  # Auth0
            "prompt": prompt,
            "state": state,
            "code_challenge": challenge.rstrip("="),
            "code_challenge_method": "S256",
        }
        endpoint = provider.endpoint(self._metadata, "authorization_endpoint")
        query = urlencode({name: value for name, value in request.items() if value})
        return Attempt(f"{endpoint}{'&' if '?' in endpoint else '?'}{query}", state, verifier)

    def finish(self, login: Login, answer: Mapping[str, str], verifier: str) -> Login:
        """Return the login with its tokens. `answer` is what the browser brought, with the right state."""
        issuer = self._metadata["issuer"]
        names_issuer = "iss" in answer or self._metadata.get("authorization_response_iss_parameter_supported")
        if names_issuer and answer.get("iss") != issuer:  # RFC 9207
            raise InvalidInput(f"The login's answer is not from {issuer}, so it was not used.")
        if "code" not in answer:
            raise tokens.Refused(answer)
        grant: Json = {"code": answer["code"], "redirect_uri": self._redirect_url, "code_verifier": verifier}
        return tokens.get_tokens(login, grant | {"grant_type": "authorization_code"})
