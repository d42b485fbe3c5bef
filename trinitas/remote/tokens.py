"""Get a login's tokens from the identity provider, keep them fresh, and give them back."""

import contextlib
import re
import time
from typing import Any

from msgspec.structs import replace

from trinitas.access import provider
from trinitas.access.provider import ProviderError
from trinitas.errors import StoreError
from trinitas.remote.credentials import Credentials, Login, WrongToken
from trinitas.results.budget import Json

REFRESH_EARLY_SECONDS = 60.0
_FITS_A_HEADER = re.compile(r"[!-~]+")


def get_tokens(login: Login, grant: dict[str, str]) -> Login:
    """Return the login with the tokens that the provider gives for a code or a refresh token.

    Raises `WrongToken` if the provider refuses, and `ProviderError` if it gives no usable answer.
    """
    asked_at = time.time()
    status, answer = _post(login, login.token_endpoint, grant | {"resource": login.resource})
    if status in (400, 401) and "error" in answer:
        raise WrongToken(f"The identity provider refused: {explain(answer)}.")
    token = answer.get("access_token")
    if status != 200 or not isinstance(token, str) or not _FITS_A_HEADER.fullmatch(token):
        raise provider.problem_with(login.token_endpoint, status, answer, "access token")
    login = replace(login, access_token=token, refresh_at=None, expires_at=None)
    if answer.get("refresh_token"):
        login = replace(login, refresh_token=str(answer["refresh_token"]))
    if re.fullmatch(r"[0-9]{1,10}", str(answer.get("expires_in"))):
        lifetime = int(answer["expires_in"])
        expires_at = asked_at + lifetime
        early = min(REFRESH_EARLY_SECONDS, lifetime / 2)
        login = replace(login, expires_at=expires_at, refresh_at=expires_at - early)
    return login


def refresh(credentials: Credentials, stale: str) -> str:
    """Return an access token in place of the `stale` one, and save it.

    Hooks and bridges run side by side. One of them asks the provider, and the others take its result.
    """
    with credentials.locked():
        login = credentials.read()
        if isinstance(login, str):
            return login
        if login and login.access_token != stale and not login.is_due:
            return login.access_token
        if login and login.refresh_token:
            try:
                grant = {"grant_type": "refresh_token", "refresh_token": login.refresh_token}
                fresh = get_tokens(login, grant)
                credentials.write(fresh)
                return fresh.access_token
            except WrongToken:
                credentials.write(replace(login, refresh_token=None))  # or every hook would ask again
        raise WrongToken(f"Your login has ended. Run `trinitas login {credentials.url}`.")


def refresh_if_possible(credentials: Credentials, due: Login) -> str:
    """Return a new access token, or the old one if none can be had and it has not expired."""
    try:
        return refresh(credentials, due.access_token)
    except StoreError:
        if due.expires_at is not None and time.time() < due.expires_at:
            return due.access_token
        raise


def revoke(login: Login) -> bool:
    """Ask the provider to end a login, and return whether it did."""
    if login.revocation_endpoint:
        with contextlib.suppress(ProviderError):
            token = login.refresh_token or login.access_token
            return _post(login, login.revocation_endpoint, {"token": token})[0] == 200
    return False


def explain(refusal: dict[str, Any]) -> str:
    """An OAuth error's code and description, as one short text."""
    parts = (refusal.get("error"), refusal.get("error_description"))
    return ": ".join(str(part)[:300] for part in parts if part).rstrip(".")


def _post(login: Login, url: str, form: dict[str, str]) -> tuple[int, Json]:
    """Send a form to the provider as the login's client."""
    if login.client_secret is None:
        return provider.request("POST", url, data=form | {"client_id": login.client_id})
    return provider.request("POST", url, data=form, client=(login.client_id, login.client_secret))
