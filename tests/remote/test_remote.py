"""The client for a team's server, when that server is slow or sends it elsewhere."""

import pytest

from tests.endpoints import reply
from trinitas.errors import StoreError
from trinitas.remote.remote import Remote
from trinitas.settings import Settings

ANSWER = {"result": {"structuredContent": {"ok": True}}}


def ping(server, token="a-token", timeout=30):
    return Remote(f"{server.url}/mcp", Settings.load(), token).call("ping_mcp", {}, None, timeout)


def test_a_redirect_is_not_followed(endpoint):
    elsewhere = endpoint(lambda request: reply(body=ANSWER))
    with pytest.raises(StoreError, match="307"):
        ping(endpoint(lambda request: reply(307, location=elsewhere.url)))
    assert elsewhere.requests == []


def test_a_redirect_does_not_take_the_bridge_s_token_elsewhere(endpoint, start):
    elsewhere = endpoint(lambda request: reply(404))

    def redirect(handler):
        handler.protocol_version = "HTTP/1.1"
        reply(307, location=elsewhere.url.replace("http", "ws"))(handler)

    server = endpoint(lambda request: redirect)
    bridge = start("--url", f"{server.url}/mcp", env={"TRINITAS_TOKEN": "a-token"})
    assert "307" in bridge.ask("tools/call", {"name": "ping_mcp"})["error"]["message"]
    assert server.requests[0].headers["authorization"] == "Bearer a-token"
    assert [request for request in elsewhere.requests if "authorization" in request.headers] == []


def test_an_answer_that_trickles_in_is_given_up(endpoint):
    with pytest.raises(StoreError, match="in time"):
        ping(endpoint(lambda request: reply(body=ANSWER, pause=0.05)), timeout=0.3)


def test_callers_share_a_connection_but_no_token_or_cookie(endpoint):
    ports = []

    def keep_open(handler):
        handler.protocol_version = "HTTP/1.1"
        ports.append(handler.client_address[1])
        reply(body=ANSWER, set_cookie="who=first", connection="keep-alive")(handler)

    server = endpoint(lambda request: keep_open)
    ping(server, "first")
    ping(server, "second")
    assert ports[0] == ports[1]
    assert server.requests[1].headers["authorization"] == "Bearer second"
    assert "cookie" not in server.requests[1].headers


def test_a_token_that_fits_no_header_is_not_shown(endpoint):
    with pytest.raises(StoreError) as failure:
        ping(endpoint(lambda request: reply(body=ANSWER)), "top\nsecret")
    assert "secret" not in str(failure.value)
