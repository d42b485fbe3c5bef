"""Logging in at each kind of provider, the server's check of the token, and its renewal an hour later."""

import contextlib
import time
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest
from msgspec.structs import replace

from tests.identity import CLIENT, RESOURCE
from tests.network import free_port
from tests.remote import providers
from tests.remote.providers import Auth0, Entra, Refusal, Standard
from trinitas.access.oauth import AccessTokens
from trinitas.access.people import TokenRefused
from trinitas.cli.login import log_in_if_offered
from trinitas.errors import InvalidInput
from trinitas.remote import browser_login
from trinitas.remote.credentials import WrongToken
from trinitas.remote.remote import Remote
from trinitas.settings import Settings


def browse(address):
    assert urlsplit(address).hostname == "127.0.0.1"
    build_opener(ProxyHandler({})).open(address).close()


class Team:
    """A provider, a server's check of its tokens, and somebody who has logged in."""

    def __init__(self, provider, **more):
        values = {name[9:].lower(): value for name, value in provider.settings(**more).items()}
        settings = Settings.load(**values)
        self.provider, self._tokens = provider, AccessTokens(settings)
        client_id = settings.oauth_login_client_id
        sign_on = browser_login.SignOn(RESOURCE, [provider.issuer], self._tokens.scopes, client_id)
        self.remote = Remote(RESOURCE, settings)
        self.remote.credentials.write(browser_login.log_in(sign_on, browse, None, 0))

    def person(self):
        return self._tokens.check(next(self.remote.attempts(None))["Authorization"].removeprefix("Bearer "))

    def let_an_hour_pass(self):
        login = replace(self.remote.credentials.read(), access_token="expired", refresh_at=1, expires_at=2)
        self.remote.credentials.write(login)


@pytest.fixture
def started():
    with contextlib.ExitStack() as stack:
        yield lambda kind: stack.enter_context(contextlib.closing(kind()))


@pytest.mark.parametrize(
    "kind", ["Standard", "Entra", "KeycloakWithoutTheScope", "KeycloakWithoutTheRole", "Auth0", "Okta"]
)
def test_a_login_is_accepted_and_lasts(started, kind):
    team = Team(started(getattr(providers, kind)))
    for _ in range(3):
        assert (team.person().name, team.person().read_only) == ("user:ann", kind == "Auth0")
        team.let_an_hour_pass()
    assert len(team.provider.asked) == (2 if "Keycloak" in kind else 1)


def test_entra_may_want_its_apps_id_in_a_renewal(started):
    team = Team(started(Entra), oauth_scopes=f"api://{Entra.APP}/memory:write")
    team.provider.wants_app_id = True
    for _ in range(2):
        team.let_an_hour_pass()
        assert not team.person().read_only
    assert team.provider.count("/token") == 4  # it is refused only once


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ({"_claim_names": {"groups": "src1"}}, "too many"),
        ({"hasgroups": True}, "too many"),
        ({"iss": "https://sts.windows.net/tenant/", "aud": RESOURCE}, "requestedAccessTokenVersion"),
        ({"aud": "another-app"}, "TRINITAS_OAUTH_AUDIENCE"),
    ],
)
def test_a_token_of_entra_that_cannot_be_used_says_why(started, claims, reason):
    entra = started(Entra)
    entra.more_claims = claims
    with pytest.raises(TokenRefused, match=reason):
        Team(entra, oauth_groups='{"web": ["shop"]}').person()


def test_too_many_groups_do_not_matter_where_roles_are_used(started):
    entra = started(Entra)
    entra.more_claims = {"_claim_names": {"groups": "src1"}, "roles": ["shop"]}
    assert Team(entra, oauth_namespaces_claim="roles").person().namespaces == ("shop",)


@pytest.mark.parametrize("error", ["invalid_request", "invalid_client", "temporarily_unavailable"])
def test_a_refusal_keeps_the_refresh_token_and_shows_the_reason(started, error):
    def refuse(asked, form):
        raise Refusal(error, "The app is\r\nturned off.\x1b")

    team = Team(started(Standard))
    team.let_an_hour_pass()
    team.provider.check_grant = refuse
    with pytest.raises(WrongToken, match=f"{error}: The app is turned off. Run"):
        team.person()
    del team.provider.check_grant
    assert team.person().name == "user:ann"


def test_whoever_asks_after_a_login_has_ended_hears_why(started):
    team = Team(started(Auth0))
    team.let_an_hour_pass()
    team.provider.grants.clear()
    for _ in range(2):
        with pytest.raises(WrongToken, match=r"has ended.*Unknown or invalid refresh token.*trinitas login"):
            team.person()
    assert team.provider.count("/token") == 2


def test_a_refused_login_is_not_asked_for_again(started):
    def refuse(asked):
        raise Refusal("access_denied", "Not in the team")

    provider = started(Standard)
    provider.check_request = refuse
    with pytest.raises(WrongToken, match="Not in the team"):
        Team(provider)
    assert len(provider.asked) == 1


def test_google_is_refused_at_the_start():
    with pytest.raises(InvalidInput, match="Keycloak in front"):
        AccessTokens(Settings.load(oauth_issuer="https://accounts.google.com", public_url=RESOURCE))


def test_opaque_tokens_that_nobody_can_be_asked_about_are_refused_with_the_reason(started):
    like_google = started(Standard)
    like_google.access_token = lambda asked: "ya29.opaque"
    del like_google.metadata["introspection_endpoint"]
    client = {name[9:].lower(): value for name, value in CLIENT.items()}
    with pytest.raises(TokenRefused, match="no way to check"):
        Team(like_google, **client).person()


@pytest.mark.slow
def test_entra_from_login_to_a_call_an_hour_later(started, listen):
    entra, url = started(Entra), f"http://127.0.0.1:{(port := free_port())}/mcp"
    listen("--http", str(port), env=entra.settings(public_url=url, oauth_scopes="api://m/memory:write"))
    remote = Remote(url, Settings.load())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("webbrowser.open", browse)
        assert log_in_if_offered(remote, port=0)
    first = remote.credentials.read()
    assert 3000 < first.refresh_at - time.time() < 3600
    remote.credentials.write(replace(first, access_token="expired", refresh_at=1, expires_at=2))
    remote.call("capture", {"content": "Written an hour later.", "ns": "shop"}, None, 30)
    assert remote.credentials.read().refresh_token != first.refresh_token
