"""The server as an OAuth resource server."""

import json
import time

import jwt
import pytest
import websockets.sync.client
from websockets.exceptions import InvalidStatus

from tests.clients import request, run, tool_call
from tests.identity import CLIENT, RESOURCE, new_key
from tests.network import eventually
from trinitas.access import oauth, signing_keys
from trinitas.access.people import TokenRefused
from trinitas.access.provider import ProviderError
from trinitas.errors import InvalidInput
from trinitas.settings import Settings

METADATA = "https://memory.example.com/.well-known/oauth-protected-resource/mcp"


@pytest.fixture
def tokens(provider, monkeypatch):
    """Makes the server's token checker, which may fetch keys as often as it likes."""
    monkeypatch.setattr(signing_keys, "REFETCH_SECONDS", 0)

    def make(env=None, **settings):
        for name, value in (provider.settings(**settings) | (env or {})).items():
            monkeypatch.setenv(name, value)
        return oauth.AccessTokens(Settings.load())

    return make


def ping(site, token):
    return site.web(token).post("/mcp", json=request("ping"))


@pytest.mark.slow
def test_metadata_challenges_and_scopes(listen, provider):
    site = listen(env=provider.settings(allow_origin="https://app.example.com"))
    for path in ("/mcp", ""):
        found = site.web("", Host="memory.example.com").get(f"/.well-known/oauth-protected-resource{path}")
        assert found.json() == {
            "resource": RESOURCE,
            "authorization_servers": [provider.issuer],
            "scopes_supported": ["memory:read", "memory:write"],
            "bearer_methods_supported": ["header"],
        }
    assert site.web("").get("/.well-known/oauth-authorization-server").status_code == 404

    where = f'resource_metadata="{METADATA}", scope="memory:read memory:write"'
    missing = site.web("", Origin="https://app.example.com").post("/mcp")
    assert (missing.status_code, missing.headers["www-authenticate"]) == (401, f"Bearer {where}")
    assert "www-authenticate" in missing.headers["access-control-expose-headers"]
    reader = provider.token(scope="memory:read")
    for response, status, error in (
        (ping(site, "trn_revoked"), 401, "invalid_token"),
        (ping(site, "opaque"), 401, "invalid_token"),
        (ping(site, provider.token(aud="other")), 401, "invalid_token"),
        (ping(site, provider.token(scope="openid")), 403, "insufficient_scope"),
        (site.web(reader).post("/mcp", json=tool_call("capture", content="x")), 403, "insufficient_scope"),
    ):
        challenge = response.headers["www-authenticate"]
        assert response.status_code == status
        assert f'error="{error}"' in challenge
        assert where in challenge
    assert site.connect("http", reader).found("x") == []
    over_websocket = site.connect("ws", reader).ask("tools/call", {"name": "capture"})
    assert "memory:write" in over_websocket["error"]["message"]
    assert "expired" in site.connect("tcp", provider.token(exp=1)).receive()["error"]["message"]

    with pytest.raises(InvalidStatus, match="401"):
        websockets.sync.client.connect(f"{site.url('ws')}?token={provider.token()}").__enter__()
    named = run("token", "create", "ci").stdout.strip()
    for transport in ("http", "sse", "ws", "tcp"):
        for token in (site.token, named, provider.token(scope="memory:write")):
            assert site.connect(transport, token).call("ping_mcp")["ok"]


@pytest.mark.slow
def test_a_session_and_a_rate_limit_outlast_a_refresh_and_a_stream_ends_with_its_token(listen, provider):
    site = listen(env=provider.settings(rate_limit="3"))
    session = site.web(provider.token()).post("/mcp", json=request("initialize")).headers["mcp-session-id"]
    statuses = [
        site.web(token, **{"Mcp-Session-Id": session}).post("/mcp", json=request("ping")).status_code
        for token in (provider.token("ben"), *(provider.token(jti=str(number)) for number in range(3)))
    ]
    assert statuses == [404, 200, 200, 429]

    client = site.connect("ws", provider.token("cat", exp=time.time() + 3))
    provider.is_down = True
    eventually(client.ended.is_set)


@pytest.mark.slow
def test_while_the_provider_is_away_callers_get_503_and_fixed_tokens_work(listen, provider):
    provider.is_down, provider.opaque["secret-opaque"] = True, provider.claims()
    site = listen(env=provider.settings() | CLIENT)
    for token in ("secret-opaque", provider.token()):
        response = ping(site, token)
        assert response.status_code == 503
        assert "www-authenticate" not in response.headers
    assert ping(site, site.token).status_code == 200
    provider.is_down = False
    assert ping(site, "secret-opaque").status_code == 200
    assert ping(site, "trn_revoked").status_code == 401
    assert "trn_revoked" not in str(provider.requests)
    assert "answered 502" in site.log()
    assert "secret" not in site.log()


def test_each_fault_of_a_jwt_is_named(tokens, provider):
    checker, claims = tokens(), provider.claims()
    head, body, signature = provider.token().split(".")
    for token, reason in (
        (provider.token(exp=int(time.time()) - 1), "expired"),
        (provider.token(exp=1), "expired"),
        (provider.token(exp=None), "no exp claim"),
        (provider.token(exp="soon"), "malformed"),
        (provider.token(exp=float("inf")), "malformed"),
        (provider.token(nbf=int(time.time()) + 500), "not valid yet"),
        (provider.token(aud=None), "no aud claim"),
        (provider.token(aud=RESOURCE + "/other"), "audience"),
        (provider.token(iss=provider.url), "another issuer"),
        (provider.token(None), "no sub claim"),
        (provider.token(cnf={"jkt": "x"}), "bound to a key"),
        (provider.token(key=new_key()), "not signed by"),
        (provider.token(kid="unknown", key=new_key()), "not signed by"),
        (f"{head}.{provider.token('ben').split('.')[1]}.{signature}", "not signed by"),
        (jwt.encode(claims, None, "none"), "public-key"),
        (jwt.encode(claims, "k" * 32, "HS256", {"kid": "first"}), "public-key"),
        (jwt.utils.base64url_encode(b'{"alg":"RS256"}').decode() + f".{body}.{signature}", "not signed by"),
        (jwt.utils.base64url_encode(b'{"alg":[]}').decode() + f".{body}.{signature}", "public-key"),
        ("a.b.c", "neither a JWT"),
        ("\ud83d.ü.", "neither a JWT"),
    ):
        with pytest.raises(TokenRefused, match=reason):
            checker.check(token)
    assert checker.check(provider.token(aud=["other", RESOURCE], iat=int(time.time()) + 20)).subject == "ann"


def test_keys_follow_the_provider_and_outlast_its_absence(tokens, provider, monkeypatch):
    checker = tokens()
    old = provider.token()
    assert checker.check(old) == checker.check(provider.token(jti="2"))
    assert provider.count("/keys") == 1
    provider.keys = {"second": new_key()}
    assert checker.check(provider.token(kid="second"))
    with pytest.raises(TokenRefused):
        checker.check(old)

    monkeypatch.setattr(signing_keys, "FRESH_SECONDS", 0)
    provider.is_down = True
    assert checker.check(provider.token(kid="second"))
    with pytest.raises(ProviderError):
        checker.check(old)

    monkeypatch.setattr(signing_keys, "REFETCH_SECONDS", 600)
    fetches = provider.count("/keys")
    with pytest.raises(ProviderError):
        checker.check(provider.token(kid="made up", key=new_key()))
    assert provider.count("/keys") == fetches


def test_introspection(tokens, provider):
    provider.opaque = {
        "good": provider.claims(username="ann.b"),
        "program": provider.claims(None, client_id="nightly", exp=None),
        "foreign": provider.claims(aud="other"),
        "for nobody": provider.claims(aud=None),
        "old": provider.claims(exp=1),
        "refresh": provider.claims(token_type="refresh_token"),
    }
    checker = tokens(CLIENT)
    assert (checker.check("good").name, checker.check("program").name) == ("user:ann.b", "user:nightly")
    assert checker.remembered("good")
    assert not checker.remembered("foreign")
    del provider.opaque["good"]
    for token in ("good", "foreign", "for nobody", "old", "refresh"):
        with pytest.raises(TokenRefused):
            checker.check(token)
    with pytest.raises(ProviderError, match="Check TRINITAS_OAUTH_CLIENT_ID"):
        tokens(oauth_client_secret="wrong").check("program")


def test_providers_name_things_differently(tokens, provider):
    checker = tokens(
        oauth_audience="api://one, 1234",
        oauth_subject_claim="uid",
        oauth_scopes="api://one/read",
        oauth_namespaces_claim="realm_access.roles",
    )
    claims = {"aud": "1234", "uid": 7, "scope": None, "realm_access": {"roles": ["shop", "a\nb", 5]}}
    as_list = checker.check(provider.token(scp=["memory:read"], email="ann@example.com\n", **claims))
    as_text = checker.check(provider.token("renamed", scp="openid memory:write", **claims))
    assert as_list == as_text
    assert (as_list.read_only, as_text.read_only) == (True, False)
    assert (as_list.name, as_text.name, as_list.namespaces) == ("user:ann@example.com", "user:7", ("shop",))
    assert checker.scopes == ["api://one/read"]


def test_groups_in_the_config_file(tokens, provider, home):
    home.mkdir(exist_ok=True)
    (home / "config.json").write_text(json.dumps({"oauth_groups": {"/Web team": ["shop-*", "global"]}}))
    checker = tokens()
    assert checker.check(provider.token(groups=["/Web team", "*"])).namespaces == ("shop-*", "global")
    assert checker.check(provider.token()).namespaces == ()


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"public_url": ""}, "needs TRINITAS_PUBLIC_URL"),
        ({"public_url": "http://memory.example.com"}, "HTTPS"),
        ({"oauth_issuer": "login.example.com"}, "HTTPS"),
        ({"oauth_client_id": "server"}, "or neither"),
        ({"oauth_groups": "web=shop"}, "must be JSON"),
    ],
)
def test_wrong_settings_are_explained(tokens, settings, advice):
    with pytest.raises(InvalidInput, match=advice):
        tokens(**settings)


def test_an_issuer_that_is_spelled_differently_is_explained(tokens, provider):
    with pytest.raises(ProviderError, match="as the provider writes it"):
        tokens(oauth_issuer=provider.issuer + "/").check(provider.token())
