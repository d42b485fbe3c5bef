import json
import os
import socket
import ssl

import pytest
import trustme
from websockets.exceptions import InvalidStatus

from tests.clients import request, run
from tests.network import TRANSPORTS, eventually


def create(name, *flags):
    return run("token", "create", name, *flags).stdout.strip()


def test_every_transport_needs_the_token(listen):
    site = listen()
    for token in ("", "wrong", site.token[:-1]):
        web = site.web(token)
        for response in (web.post("/mcp", json=request("ping")), web.get("/sse"), web.post("/messages")):
            assert (response.status_code, response.text) == (401, '{"error":"Unauthorized"}')
    assert site.web("").post(f"/mcp?token={site.token}", json=request("ping")).status_code == 401
    for transport in ("ws", "ws-port"):
        with pytest.raises(InvalidStatus, match="401"):
            site.connect(transport, "wrong")
    assert site.connect("tcp", "wrong").receive()["error"]["code"] == 401

    def over_tcp(data):
        (connection := site.socket("tcp")).sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()

    ping = json.dumps(request("ping"), separators=(",", ":")).encode()
    assert b'"id":1,"error":{"code":401' in over_tcp(ping + b"\n")
    assert b"Unauthorized" in over_tcp(b"x" * 200_000)
    framed = b"Content-Length: 40\r\nAuthorization: Bearer %b\r\n\r\n%b" % (site.token.encode(), ping)
    assert over_tcp(framed).endswith(b'"result":{}}')


def test_the_owner_s_token_is_private_and_rotates_without_a_restart(listen, home):
    site = listen()
    if os.name == "posix":
        assert (home / "token").stat().st_mode & 0o077 == 0
    rotated = run("token", "rotate").stdout.strip()
    assert rotated == run("token").stdout.strip() != site.token
    assert [
        site.web(token).post("/", json=request("ping")).status_code for token in (site.token, rotated)
    ] == [401, 200]


@pytest.mark.slow
def test_named_tokens_are_listed_stored_hashed_and_revoked_on_open_connections(listen, home):
    site, secret = listen(), create("ci", "--ns", "shop", "--read-only")
    (listed,) = json.loads(run("token", "list", "--json").stdout)["tokens"]
    assert (listed["name"], listed["ns"], listed["read_only"]) == ("ci", ["shop"], True)
    assert not any(secret.encode() in file.read_bytes() for file in home.iterdir() if file.is_file())
    assert "already named" in run("token", "create", "ci").stderr

    clients = [site.connect(transport, secret) for transport in ("tcp", "ws", "sse")]
    assert all(client.call("ping_mcp")["ns"] == "shop" for client in clients)
    assert run("token", "revoke", "ci").returncode == 0
    assert site.web(secret).post("/", json=request("ping")).status_code == 401
    eventually(lambda: all(client.ended.is_set() for client in clients))
    assert run("token", "revoke", "ci").returncode == 1


def test_a_limited_token_sees_nothing_of_other_namespaces(listen):
    site = listen()
    owner, token = site.connect(), create("shop", "--ns", "shop")
    for ns in ("secret", "global"):
        owner.call("capture", content="hidden plan", ns=ns)
        owner.call("store_dialog_turn", session_id="theirs", role="user", content="hidden talk", ns=ns)
    limited = site.connect("ws", token)

    assert not limited.call("capture", content="hidden plan")["duplicate"]
    for arguments in ({}, {"ns": "*"}):
        assert [hit["ns"] for hit in limited.call("search", query="hidden", **arguments)["results"]] == [
            "shop"
        ]
    assert limited.found("hidden", filters={"session_id": "theirs"}) == []
    assert limited.call("retrieve_recent_context", session_id="theirs")["count"] == 0
    assert limited.call("search_memory", session_id="theirs", query="hidden")["count"] == 0
    assert limited.call("get_session_stats", session_id="theirs")["turn_count"] == 0
    assert "error" in limited.ask("resources/read", {"uri": "conversation://theirs"})
    ref = {"type": "ref/resource", "uri": "conversation://{session_id}"}
    completed = limited.ask(
        "completion/complete", {"ref": ref, "argument": {"name": "session_id", "value": ""}}
    )
    assert completed["result"]["completion"]["values"] == []
    assert "outside this token" in limited.refusal("capture", content="x", ns="secret")
    assert "outside this token" in site.connect("http", token, **{"Trinitas-Namespace": "secret"}).refusal(
        "search", query="x"
    )

    owner.ask("initialize")
    stolen = {"Mcp-Session-Id": owner.web.headers["Mcp-Session-Id"]}
    assert site.web(token, **stolen).post("/mcp", json=request("ping")).status_code == 404
    assert site.web(token).post(site.connect("sse").endpoint, json=request("ping")).status_code == 404


def test_the_namespace_header(listen):
    site = listen()
    for transport in ("http", "sse", "ws"):
        assert site.connect(transport, **{"Trinitas-Namespace": "blog"}).call("ping_mcp")["ns"] == "blog"
    assert listen("--ns", "fixed").connect(**{"Trinitas-Namespace": "blog"}).call("ping_mcp")["ns"] == "fixed"


def test_read_only_servers_and_tokens(listen, start):
    for client in (start("--read-only"), listen().connect("http", create("reader", "--read-only"))):
        assert "read-only" in client.refusal("capture", content="x")
        assert client.found("x") == []


def test_no_auth_is_for_loopback_only(listen):
    assert listen("--no-auth").web("").post("/", json=request("ping")).status_code == 200
    refused = run("serve", "--no-auth", "--http", "0.0.0.0:0")
    assert refused.returncode == 1
    assert "loopback only" in refused.stderr


def test_each_token_has_its_own_rate_limit(listen):
    site = listen(env={"TRINITAS_RATE_LIMIT": "3"})
    responses = [site.web().post("/", json=request("ping")) for _ in range(4)]
    assert [response.status_code for response in responses] == [200, 200, 200, 429]
    assert 0 < int(responses[-1].headers["retry-after"]) <= 20
    assert "3 requests a minute" in site.connect("tcp").ask("ping")["error"]["message"]
    assert "result" in site.connect("tcp", create("other")).ask("ping")


def test_tls_on_every_transport(listen, tmp_path):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    # These clients read in one thread and write in another. OpenSSL can then stall on TLS 1.3's late tickets.
    trusting.maximum_version = ssl.TLSVersion.TLSv1_2
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    site = listen("--tls-cert", "cert.pem", "--tls-key", "key.pem", tls=trusting)
    assert all(url.startswith(("https", "wss", "tls")) for url in site.urls)
    for transport in TRANSPORTS:
        assert site.connect(transport).call("ping_mcp")["ok"]
    assert "must hold a PEM certificate" in run("serve", "--http", "0", "--tls-cert", "key.pem").stderr
