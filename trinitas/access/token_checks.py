"""Check a request's token for the transports' guard. It is the server's own, or the identity provider's."""

import logging
import math
import time
from collections.abc import Hashable
from typing import TYPE_CHECKING

from protocol.errors import FORBIDDEN, UNAUTHORIZED, UNAVAILABLE, RpcError
from transports.guard import Authenticate
from transports.http.authorization import ProtectedResource
from trinitas.access.authentication import ANYONE, DATABASE_AWAY, PROVIDER_AWAY, TOKEN_PREFIX, Access
from trinitas.access.people import NoScope, Person, TokenRefused
from trinitas.errors import InvalidInput, StoreError
from trinitas.settings import Settings

if TYPE_CHECKING:
    from trinitas.access.oauth import AccessTokens

log = logging.getLogger(__name__)

WARNING_INTERVAL_SECONDS = 60.0
LOGIN_CLIENT_FIELD = "trinitas_client_id"
"""Our own field in the resource's metadata: the client that `trinitas login` should log in as."""


class TokenChecks:
    """The two functions that a `Guard` takes, and what clients are told of single sign-on."""

    def __init__(self, access: Access, settings: Settings) -> None:
        self._access = access
        self._settings = settings
        self._is_database_local = not settings.uses_postgres
        self._last_warning = -math.inf
        self._tokens: AccessTokens | None = None
        if settings.oauth_issuer:
            if settings.no_auth:
                raise InvalidInput("--no-auth would turn single sign-on off. Leave out one of the two.")
            from trinitas.access import oauth

            self._tokens = oauth.AccessTokens(settings)

    def authenticate(self, token: str) -> Hashable | None:
        """What a token allows, if that can be told without the network."""
        if self._settings.no_auth:
            return ANYONE
        person = self._tokens.remembered(token) if self._tokens else None
        if person is None and self._is_database_local:
            return self._own_token(token)
        return person or self._access.owner_on_this_machine(token)

    @property
    def look_up(self) -> Authenticate | None:
        """The function that checks the other tokens, or None if there can be none."""
        return None if self._is_database_local and self._tokens is None else self._look_up

    def protected_resource(self) -> ProtectedResource | None:
        """What tells clients where to log in, or None without single sign-on."""
        if self._tokens is None:
            return None
        client_id = self._settings.oauth_login_client_id
        return ProtectedResource(
            self._tokens.resource,
            self._tokens.issuer,
            self._tokens.scopes,
            lambda grant: isinstance(grant, Person),
            {LOGIN_CLIENT_FIELD: client_id} if client_id else {},
        )

    def _look_up(self, token: str) -> Hashable | None:
        # A token of ours is never shown to the provider, not even a revoked one.
        if self._tokens is None or token.startswith(TOKEN_PREFIX):
            return self._own_token(token)
        try:
            return self._tokens.check(token)
        except TokenRefused as refusal:
            log.info("A token was refused: %s", refusal)
            raise RpcError(
                FORBIDDEN if isinstance(refusal, NoScope) else UNAUTHORIZED, str(refusal)
            ) from None
        except StoreError as error:
            raise self._outage(error, PROVIDER_AWAY) from None

    def _own_token(self, token: str) -> Hashable | None:
        try:
            return self._access.authenticate(token)
        except StoreError as error:
            raise self._outage(error, DATABASE_AWAY) from None

    def _outage(self, cause: StoreError, message: str) -> RpcError:
        """The error for a caller, who may be anybody. Only the log has the cause."""
        if time.monotonic() - self._last_warning >= WARNING_INTERVAL_SECONDS:
            self._last_warning = time.monotonic()
            log.warning("Tokens cannot be checked: %s", cause)
        return RpcError(UNAVAILABLE, message)
