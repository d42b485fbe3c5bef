"""The steps by which the viewer's page signs a person on. `tests/browser` has the page itself."""

import contextlib
import itertools
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest

from tests.remote.providers import Auth0, Entra, Okta
from tests.viewer.test_team import viewer_of
from transports.http.authorization import ProtectedResource
from trinitas.errors import InvalidInput
from trinitas.viewer.sign_on import ViewerSignOn


def answer_at(address):
    """Return what the provider sends the browser back with."""
    back = urlsplit(httpx.get(address, verify=False, trust_env=False).headers["location"])
    assert back._replace(query="").geturl() == "https://memory.example.com/viewer/"
    return dict(parse_qsl(back.query))


def steps_at(provider, client_id):
    resource = ProtectedResource(provider.resource, provider.issuer, ["memory:read"], bool)
    return ViewerSignOn(resource, client_id, "viewer/").answer


@pytest.mark.slow
def test_each_step_may_reach_another_replica(memory, listen):
    memory.capture("Of the shop.", ns="shop")
    memory.capture("Of the payroll.", ns="payroll")
    with contextlib.closing(Auth0()) as provider:
        provider.more_claims = {"groups": ["web"]}
        settings = provider.settings(replica="on", oauth_groups='{"web": ["shop"]}')
        replicas = itertools.cycle([viewer_of(listen("--http", "0", env=settings), "") for _ in "ab"])

        def step(name, body, **headers):
            return next(replicas).post(f"sign-on/{name}", json=body, headers=headers)

        assert next(replicas).get("sign-on").json() == {"offered": True}
        attempt = step("start", {}).json()
        answer = answer_at(attempt["address"])
        assert answer["state"] == attempt["state"]
        login = attempt | step("finish", attempt | {"answer": answer}).json()
        login |= step("renew", login).json()
        found = next(replicas).get("api/found", headers={"authorization": f"Bearer {login['access_token']}"})
        assert [word for word in ("shop", "payroll") if word in found.text] == ["shop"]
        assert "set-cookie" not in found.headers

        assert step("end", login).json() == {"revoked": True}
        ended = step("renew", login)
        assert (ended.status_code, "invalid refresh token" in ended.text) == (401, True)
        other = {"answer": answer_at(step("start", {}).json()["address"])}
        assert step("finish", attempt | other).status_code == 401  # the verifier is of another attempt
        assert step("start", {}, origin="https://other.example.com").status_code == 403
        assert [step("start", body).status_code for body in ([], {"client": 7})] == [400, 400]
        assert step("other", {}).status_code == 404
        provider.is_down = True
        assert step("renew", login).status_code == 503


def test_a_browser_gets_no_offline_token_and_is_asked_who_it_is_after_signing_out():
    with contextlib.closing(Entra()) as entra:
        step = steps_at(entra, Entra.APP)
        attempt = step("start", {"is_fresh": True, "client": ["another", None]})
        login = step("finish", attempt | {"answer": answer_at(attempt["address"])})
        assert (bool(login["access_token"]), login["refresh_token"]) == (True, None)
        assert entra.asked[0].items() >= {"prompt": "login", "client_id": Entra.APP}.items()


def test_a_provider_that_registers_no_client_names_the_operators_step():
    with contextlib.closing(Okta()) as okta, pytest.raises(InvalidInput, match=r"/viewer/.*LOGIN_CLIENT_ID"):
        steps_at(okta, None)("start", {})
