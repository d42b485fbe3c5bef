"""The public keys with which the identity provider signs its tokens."""

import math
import threading
import time
from collections.abc import Callable

import jwt

from trinitas.access import provider
from trinitas.access.provider import ProviderError

FRESH_SECONDS = 300.0
USABLE_SECONDS = 3600.0
"""How long keys are trusted while the provider is away. PyJWT's own client would fail once they are stale."""
REFETCH_SECONDS = 5.0
"""The least time between two fetches, so that made-up key ids cannot flood the provider."""


class SigningKeys:
    """Fetches the keys when they are first needed, when they are old, and when a token names a new one."""

    def __init__(self, url: Callable[[], str]) -> None:
        self._url = url
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = self._tried_at = -math.inf
        self._failure: str | None = None
        self._lock = threading.Lock()

    def matching(self, key_id: object) -> list[jwt.PyJWK]:
        """The keys with this id, or all for None. Raises `ProviderError` if it cannot tell."""
        known = self._with_id(key_id)
        if known and time.monotonic() - self._fetched_at < FRESH_SECONDS:
            return known
        # A caller who has a key to go on with does not queue behind another's fetch.
        if self._lock.acquire(blocking=not known):
            try:
                if time.monotonic() - self._tried_at >= REFETCH_SECONDS:
                    self._refresh()
            finally:
                self._lock.release()
        known = self._with_id(key_id)
        if not known and self._failure:
            raise ProviderError(self._failure)
        return known

    def _with_id(self, key_id: object) -> list[jwt.PyJWK]:
        if time.monotonic() - self._fetched_at > USABLE_SECONDS:
            return []
        return [key for key in self._keys if key_id in (None, key.key_id)]

    def _refresh(self) -> None:
        try:
            self._keys = self._fetch()
            self._fetched_at, self._failure = time.monotonic(), None
        except ProviderError as error:
            self._failure = str(error)
        self._tried_at = time.monotonic()

    def _fetch(self) -> list[jwt.PyJWK]:
        url = self._url()
        status, body = provider.request("GET", url)
        try:
            keys = jwt.PyJWKSet.from_dict(body).keys
        except (jwt.PyJWTError, AttributeError, TypeError, ValueError):
            raise provider.problem_with(url, status, body, "usable keys") from None
        return [key for key in keys if key.public_key_use in (None, "sig")]
