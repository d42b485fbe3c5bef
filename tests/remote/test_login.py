"""Logging in and refreshing, when the provider or the server misbehaves. `tests/oauth` has the rest."""

import time
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from msgspec.structs import replace

from trinitas.access.provider import ProviderError
from trinitas.errors import InvalidInput
from trinitas.remote import browser_login
from trinitas.remote.credentials import Login, WrongToken
from trinitas.remote.remote import Remote
from trinitas.settings import Settings


def log_in(provider, client_id="ours", **answer):
    """Log in with a browser that brings back `answer`, after a page that does not know the state."""

    def browse(address):
        asked = dict(parse_qsl(urlsplit(address).query))
        assert httpx.get(asked["redirect_uri"], params={"code": "stray", "state": "ü"}).status_code == 404
        httpx.get(asked["redirect_uri"], params=answer | {"state": asked["state"]})

    return browser_login.log_in(browser_login.SignOn(provider.url, [provider.issuer]), browse, client_id, 0)


def remote_with_login(provider, url, **changes):
    remote = Remote(url, Settings.load())
    login = Login(resource=url, token_endpoint=f"{provider.url}/token", client_id="ours")
    remote.credentials.write(replace(login, access_token="old", refresh_token="again", **changes))
    return remote


def test_only_the_right_answer_logs_in(provider):
    provider.pages["/token"] = lambda form, headers: (200, {"access_token": f"for-{form['code']}"})
    assert log_in(provider, code="good", iss=provider.issuer).access_token == "for-good"
    with pytest.raises(InvalidInput, match="not from"):
        log_in(provider, code="good", iss="https://other.example.com")
    with pytest.raises(InvalidInput, match="--client-id"):
        log_in(provider, None)
    with pytest.raises(ProviderError, match="no access token"):
        log_in(provider, code="two\r\nlines")
    provider.metadata["authorization_endpoint"] = "file:///etc/passwd"
    with pytest.raises(ProviderError, match="HTTPS"):
        log_in(provider)


def test_a_login_outlasts_the_providers_absence_but_not_its_refusal(provider):
    provider.is_down = True
    remote = remote_with_login(provider, provider.url, refresh_at=1, expires_at=time.time() + 600)
    assert next(remote.attempts(None))["Authorization"] == "Bearer old"
    remote = remote_with_login(provider, provider.url, refresh_at=1, expires_at=2)
    with pytest.raises(ProviderError):
        next(remote.attempts(None))

    provider.is_down = False
    provider.pages["/token"] = lambda form, headers: (200, {"access_token": "new", "expires_in": "600"})
    assert next(remote.attempts(None))["Authorization"] == "Bearer new"
    assert remote.credentials.read().refresh_token == "again"

    provider.pages["/token"] = lambda form, headers: (400, {"error": "invalid_grant"})
    provider.requests.clear()
    for _ in range(2):
        with pytest.raises(WrongToken, match="trinitas login"):
            list(remote.attempts(None))
    assert provider.count("/token") == 1


@pytest.mark.slow
def test_a_token_that_the_server_refuses_early_is_refreshed(provider, listen, start):
    url = listen("--http", "0", env=provider.settings()).url("http")
    provider.pages["/token"] = lambda form, headers: (200, {"access_token": provider.token()})
    assert remote_with_login(provider, url).call("ping_mcp", {}, None, 30)["ok"]
    remote_with_login(provider, url)
    assert start("--url", url, "--ns", "shop").call("ping_mcp")["ok"]
    assert provider.count("/token") == 2
