"""Check the identity provider's access tokens: a JWT by its signature, and any other by asking."""

import math
import threading
import time
from typing import NamedTuple
from urllib.parse import urlsplit

import jwt

from trinitas.access import provider
from trinitas.access.authentication import token_digest
from trinitas.access.people import ClaimRules, Claims, Person, TokenRefused
from trinitas.access.provider import ProviderError
from trinitas.access.signing_keys import SigningKeys
from trinitas.errors import InvalidInput
from trinitas.results.budget import Json
from trinitas.settings import Settings, split_list

ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
"""Public-key algorithms only: with a shared-secret one, anybody could sign with the published key."""
CLOCK_LEEWAY_SECONDS = 60
"""For a provider whose clock is ahead. Expiry gets none, since a client can refresh."""
RECHECK_SECONDS = 30.0
MOST_REMEMBERED = 20_000
_EXPIRED = "The token has expired."
_WRONG_AUDIENCE = "The token's audience is not this server, or not the one in TRINITAS_OAUTH_AUDIENCE."
_WRONG_ISSUER = "The token is from another issuer."
_OLD_ENTRA_ISSUER = "https://sts.windows.net/"
_OLD_ENTRA_TOKEN = (
    "The token is of Entra ID's version 1. Set requestedAccessTokenVersion to 2 in the API's manifest."
)
_JWT_PROBLEMS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: _EXPIRED,
    jwt.ImmatureSignatureError: "The token is not valid yet. Check the clocks.",
    jwt.InvalidAudienceError: _WRONG_AUDIENCE,
}


class _Checked(NamedTuple):
    person: Person
    expires_at: float
    recheck_at: float


class AccessTokens:
    """Checks access tokens, and remembers the good ones for a short while."""

    def __init__(self, settings: Settings) -> None:
        """Check the settings, and raise `InvalidInput` if they are incomplete. Nothing is fetched yet."""
        _check_settings(settings)
        self._settings = settings
        self.issuer = str(settings.oauth_issuer)
        self.resource = str(settings.public_url).rstrip("/")
        self._audiences = split_list(settings.oauth_audience or self.resource)
        self._rules = ClaimRules(settings)
        self._keys = SigningKeys(lambda: self._endpoint("jwks_uri"))
        self._metadata: Json | None = None
        self._checked: dict[bytes, _Checked] = {}
        self._lock = threading.Lock()

    @property
    def scopes(self) -> list[str]:
        """The scopes that clients are told to ask for."""
        settings = self._settings
        return split_list(
            settings.oauth_scopes or f"{settings.oauth_read_scope} {settings.oauth_write_scope}"
        )

    def remembered(self, token: str) -> Person | None:
        """The person, if this token was checked a moment ago. It never waits."""
        checked = self._checked.get(token_digest(token))
        if checked and time.time() < min(checked.expires_at, checked.recheck_at):
            return checked.person
        return None

    def check(self, token: str) -> Person:
        """The person whose token this is. Raises `TokenRefused`, or `ProviderError` if it cannot tell."""
        earlier = self._checked.get(token_digest(token))
        if earlier and time.time() >= earlier.expires_at:  # this holds even while the provider is away
            raise TokenRefused(_EXPIRED)
        claims = self._verify_jwt(token) if _is_jwt(token) else self._introspect(token)
        expires_at = claims.get("exp", math.inf)
        if not isinstance(expires_at, int | float) or not time.time() < expires_at:
            raise TokenRefused(_EXPIRED)
        if "cnf" in claims:
            raise TokenRefused("The token is bound to a key, and this server takes bearer tokens only.")
        person = self._rules.person(claims)
        with self._lock:
            if len(self._checked) >= MOST_REMEMBERED:
                del self._checked[next(iter(self._checked))]
            self._checked[token_digest(token)] = _Checked(person, expires_at, time.time() + RECHECK_SECONDS)
        return person

    def _verify_jwt(self, token: str) -> Claims:
        header = jwt.get_unverified_header(token)
        if header.get("alg") not in ALGORITHMS:
            raise TokenRefused("The token is not signed with a public-key algorithm.")
        for key in self._keys.matching(header.get("kid")):
            try:
                return jwt.decode(
                    token,
                    key.key,
                    algorithms=ALGORITHMS,
                    audience=self._audiences,
                    issuer=self.issuer,
                    leeway=CLOCK_LEEWAY_SECONDS,
                    options={"require": ["exp"]},
                )
            except (jwt.InvalidSignatureError, jwt.InvalidKeyError, TypeError):
                continue  # it is signed with another key, or with another kind of key
            except jwt.MissingRequiredClaimError as error:
                raise TokenRefused(f"The token has no {error.claim} claim.") from None
            except jwt.InvalidIssuerError:
                issuer = str(jwt.decode(token, options={"verify_signature": False}).get("iss"))
                is_old = issuer.startswith(_OLD_ENTRA_ISSUER) and self.issuer.endswith("/v2.0")
                raise TokenRefused(_OLD_ENTRA_TOKEN if is_old else _WRONG_ISSUER) from None
            except (jwt.PyJWTError, OverflowError) as error:
                raise TokenRefused(_JWT_PROBLEMS.get(type(error), "The token is malformed.")) from None
        raise TokenRefused("The token is not signed by the identity provider.")

    def _introspect(self, token: str) -> Claims:
        """Ask the provider about an opaque token (RFC 7662)."""
        client_id, secret = self._settings.oauth_client_id, self._settings.oauth_client_secret
        if not (client_id and secret):
            raise TokenRefused("The token is neither a JWT nor one of this server's own.")
        if "introspection_endpoint" not in self._metadata_with("introspection_endpoint"):
            raise TokenRefused("The token is not a JWT, and the identity provider has no way to check it.")
        url = self._endpoint("introspection_endpoint")
        status, claims = provider.request(
            "POST",
            url,
            data={"token": token, "token_type_hint": "access_token"},
            client=(client_id, secret),
            may_repeat=True,
        )
        if status != 200 or "active" not in claims:
            hint = " Check TRINITAS_OAUTH_CLIENT_ID and its secret." if status in (401, 403) else ""
            raise ProviderError(f"{provider.problem_with(url, status, claims, 'verdict')}{hint}")
        if claims["active"] is not True or "refresh" in str(claims.get("token_type")).lower():
            raise TokenRefused("The identity provider does not know this access token, or has ended it.")
        if claims.get("iss", self.issuer) != self.issuer:
            raise TokenRefused(_WRONG_ISSUER)
        audiences = claims["aud"] if isinstance(claims.get("aud"), list) else [claims.get("aud")]
        if not any(audience in self._audiences for audience in audiences):
            raise TokenRefused(_WRONG_AUDIENCE)
        return {"sub": claims.get("client_id"), **claims}  # a program's own token may name no subject

    def _endpoint(self, name: str) -> str:
        return provider.endpoint(self._metadata_with(name), name)

    def _metadata_with(self, name: str) -> Json:
        """The provider's metadata, fetched again if it lacks an entry."""
        if self._metadata is None or name not in self._metadata:
            self._metadata = provider.discover(self.issuer)
        return self._metadata


def _is_jwt(token: str) -> bool:
    """Whether a token has the form of a signed JWT."""
    try:
        jwt.get_unverified_header(token)
    except (jwt.PyJWTError, ValueError, RecursionError):
        return False
    return True


def _check_settings(settings: Settings) -> None:
    if not provider.is_secure(settings.oauth_issuer):
        raise InvalidInput(
            "TRINITAS_OAUTH_ISSUER must be an HTTPS address, such as https://login.example.com."
        )
    if urlsplit(settings.oauth_issuer or "").hostname == "accounts.google.com":
        raise InvalidInput(
            "Google cannot be TRINITAS_OAUTH_ISSUER, since its access tokens are for its own services alone. "
            "Put a provider such as Keycloak in front of it."
        )
    url = settings.public_url or ""
    if not provider.is_secure(url) or urlsplit(url).query or urlsplit(url).fragment:
        raise InvalidInput(
            "Single sign-on needs TRINITAS_PUBLIC_URL: the HTTPS address that clients use, "
            "such as https://memory.example.com/mcp."
        )
    if bool(settings.oauth_client_id) != bool(settings.oauth_client_secret):
        raise InvalidInput("Set both TRINITAS_OAUTH_CLIENT_ID and TRINITAS_OAUTH_CLIENT_SECRET, or neither.")
