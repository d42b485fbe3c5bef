"""Get a login's tokens from the identity provider, keep them fresh, and give them back."""

import contextlib
import re
import time
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from trinitas.access import provider
from trinitas.access.provider import ProviderError
from trinitas.errors import StoreError
from trinitas.remote.credentials import Credentials, Login, WrongToken
from trinitas.results.budget import Json

REFRESH_EARLY_SECONDS = 60.0
_FITS_A_HEADER = re.compile(r"[!-~]+")


class Refused(WrongToken):
    """The provider has answered with an OAuth error, whose `code` is such as `invalid_grant`."""

    def __init__(self, answer: Mapping[str, Any]) -> None:
        super().__init__(f"The identity provider refused: {explain(answer) or 'it gave no reason'}.")
        self.code = answer.get("error")


def get_tokens(login: Login, grant: dict[str, str]) -> Login:
    """Return the login with the tokens that the provider gives for a code or a refresh token.

    Raises `Refused` if the provider refuses, and `ProviderError` if it gives no usable answer.
    """
    asked_at = time.time()
    status, answer = _post(
        login, login.token_endpoint, grant | ({"resource": login.resource} if login.resource else {})
    )
    if status in (400, 401, 403) and "error" in answer:  # Auth0 uses 403
        raise Refused(answer)
    token = answer.get("access_token")
    if status != 200 or not isinstance(token, str) or not _FITS_A_HEADER.fullmatch(token):
        raise provider.problem_with(login.token_endpoint, status, answer, "access token")
    login = replace(login, access_token=token, refresh_at=None, expires_at=None)
    if login.resource and isinstance(answer.get("scope"), str):  # a refresh may ask only for what was granted
        login = replace(login, scope=answer["scope"])
    if answer.get("refresh_token"):
        login = replace(login, refresh_token=str(answer["refresh_token"]))
    if re.fullmatch(r"[0-9]{1,10}", str(answer.get("expires_in"))):
        lifetime = int(answer["expires_in"])
        expires_at = asked_at + lifetime
        early = min(REFRESH_EARLY_SECONDS, lifetime / 2)
        login = replace(login, expires_at=expires_at, refresh_at=expires_at - early)
    return login


def renewed(login: Login) -> Login:
    """Return the login with the tokens that its refresh token gives. Raises as `get_tokens` does."""
    grant = {"grant_type": "refresh_token", "refresh_token": login.refresh_token or ""}
    try:
        return get_tokens(login, grant | ({"scope": login.scope} if login.scope else {}))
    except Refused as refusal:
        # Where one app is both the client and the API, Entra ID may want the API named by that app's id.
        by_id = re.sub(r"\S+/", lambda _: f"{login.client_id}/", login.scope)
        if not re.search(r"AADSTS90009\b", str(refusal)) or by_id == login.scope:
            raise
    return renewed(replace(login, scope=by_id))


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
        why, advice = login.why_ended if login else "", f"Run `trinitas login {credentials.url}`."
        if login and login.refresh_token:
            try:
                fresh = renewed(login)
                credentials.write(fresh)
                return fresh.access_token
            except Refused as refusal:
                why = f" {refusal}"
                if refusal.code != "invalid_grant":  # the token may be good once the operator has acted
                    raise WrongToken(f"Your login cannot be renewed.{why} {advice}") from None
                credentials.write(replace(login, refresh_token=None, why_ended=why))
        raise WrongToken(f"Your login has ended.{why} {advice}")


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


def explain(refusal: Mapping[str, Any]) -> str:
    """An OAuth error's code and description, as one short line."""
    parts = (refusal.get("error"), refusal.get("error_description"))
    text = ": ".join(str(part)[:300] for part in parts if part)
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split()).rstrip(".")


def _post(login: Login, url: str, form: dict[str, str]) -> tuple[int, Json]:
    """Send a form to the provider as the login's client."""
    if login.client_secret is None:
        return provider.request("POST", url, data=form | {"client_id": login.client_id})
    return provider.request("POST", url, data=form, client=(login.client_id, login.client_secret))
