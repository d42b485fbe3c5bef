"""Proxies, certificates and retries, with a real proxy and a real authority on loopback."""

import contextlib
import json
import math
import os
import socket
import ssl

import httpx
import pytest
import trustme

from tests.clients import run
from tests.endpoints import reply
from tests.hosts.events import Session
from tests.remote.proxy import Proxy
from tests.remote.test_remote import ANSWER
from tests.viewer.test_viewer import signed_in
from trinitas import Memory, environment
from trinitas.access import connections, provider
from trinitas.errors import StoreError
from trinitas.hooks import forwarded
from trinitas.hosts import codex
from trinitas.remote.credentials import WrongToken
from trinitas.remote.remote import Remote
from trinitas.settings import Settings

NAME = "memory.test"
PAGE = b"<!doctype html><title>Blocked</title>"


@pytest.fixture(autouse=True)
def _no_dns_and_no_proxy_yet(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or "SSL_CERT" in name]:
        monkeypatch.delenv(name)
    look_up = socket.getaddrinfo

    def only_loopback(host, *rest, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


@pytest.fixture
def authority(tmp_path):
    made = trustme.CA()
    made.cert_pem.write_to_path(tmp_path / "ca.pem")
    made.file = str(tmp_path / "ca.pem")
    return made


def tls_of(authority, *names):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*names).configure_cert(context)
    return context


@pytest.fixture
def secure(endpoint, authority):
    """The port of an HTTPS server that answers every call."""
    return httpx.URL(endpoint(lambda request: reply(body=ANSWER), tls_of(authority, NAME)).url).port


@pytest.fixture
def proxy():
    with contextlib.ExitStack() as started:
        yield lambda *ports, **options: started.enter_context(contextlib.closing(Proxy(*ports, **options)))


def call(url, tool="ping_mcp", **variables):
    with environment.use(os.environ | variables, os.curdir):
        return Remote(url, Settings.load(), "a-token").call(tool, {}, None, 30)


def failure(url, tool="ping_mcp", **variables):
    with pytest.raises(StoreError) as raised:
        call(url, tool, **variables)
    assert not isinstance(raised.value, WrongToken)
    return str(raised.value)


@pytest.mark.slow
def test_a_proxy_gets_its_login_and_each_failure_is_named(secure, proxy, authority):
    url, gate = f"https://{NAME}:{secure}/mcp", proxy(secure, login="ann:p@ss word")
    through, trust = f"http://ann:p%40ss%20word@{gate.address}", {"SSL_CERT_FILE": authority.file}
    assert call(url, HTTPS_PROXY=through, **trust)["ok"]
    assert call(url, all_proxy=through.removeprefix("http://"), **trust)["ok"]

    assert "DNS does not know its name" in failure(url, **trust)
    assert "DNS does not know the proxy's name" in failure(url, HTTPS_PROXY="http://proxy.test:3128")
    assert "certificate is not trusted" in failure(url, HTTPS_PROXY=through)
    assert "certificate is not trusted" in failure(url, HTTPS_PROXY=through, SSL_CERT_FILE="missing.pem")
    assert "mismatch" in failure(url.replace(NAME, "other.test"), HTTPS_PROXY=through, **trust)
    assert "the proxy answered '403" in failure(f"https://{NAME}/mcp", HTTPS_PROXY=through)
    causes = {"http": "wants a login", "socks5": "not SOCKS"}
    for scheme, cause in causes.items():
        said = failure(url, HTTPS_PROXY=f"{scheme}://ann:hunter2@{gate.address}")
        assert cause in said
        assert "hunter2" not in said
    assert "hunter" not in failure(url, HTTPS_PROXY=f"http://ann:hunter/2@{gate.address}")


def test_a_proxy_may_speak_tls_itself(secure, proxy, authority):
    gate = proxy(secure, tls=tls_of(authority, "127.0.0.1"))
    variables = {"HTTPS_PROXY": f"https://{gate.address}", "SSL_CERT_FILE": authority.file}
    assert call(f"https://{NAME}:{secure}/mcp", **variables)["ok"]


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_direct"),
    [
        ("memory.corp.test", "other.test, .corp.test", True),
        ("memory.corp.test", "*.CORP.test", True),
        ("memory.corp.test", "memory.corp.test:443", True),
        ("memory.corp.test", "*", True),
        ("10.1.2.3", "10.0.0.0/8", True),
        ("[fd00::1]", "fd00::/8", True),
        ("localhost", "", True),
        ("memory.corp.test", "memory.corp.test:8443", False),
        ("memory.corp.test", "orp.test,,10.0.0.0/8", False),
        ("11.1.2.3", "10.0.0.0/8,.", False),
    ],
)
def test_no_proxy(host, no_proxy, is_direct):
    with environment.use(
        {"HTTPS_PROXY": "upper.test", "https_proxy": "lower.test", "NO_PROXY": no_proxy}, "."
    ):
        chosen = connections._proxy_for(httpx.URL(f"https://{host}/mcp"))
    assert chosen == (None if is_direct else "http://lower.test")


def test_codex_passes_on_what_the_client_reads():
    needed = {"HTTPS_PROXY", "https_proxy", "NO_PROXY", "SSL_CERT_FILE", "TRINITAS_ORCHESTRATOR_API_KEY"}
    assert needed <= set(codex.HOST.server_fields["env_vars"])


def test_the_identity_provider_is_reached_in_the_same_way(secure, proxy, authority, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy(secure).address)
    with pytest.raises(provider.ProviderError, match="certificate is not trusted"):
        provider.discover(f"https://{NAME}:{secure}")
    monkeypatch.setenv("SSL_CERT_FILE", authority.file)
    assert provider.request("GET", f"https://{NAME}:{secure}/keys") == (200, ANSWER)


def test_what_stands_in_the_way_is_named(endpoint):
    server = endpoint(lambda request: reply(body=PAGE))
    server.script += [reply(401, PAGE), reply(407), reply(301, location="https://new.test/mcp?key=hunter2")]
    assert "401 Unauthorized with a web page" in failure(server.url)
    assert "wants a login" in failure(server.url)
    assert "leads to 'https://new.test/mcp'" in failure(server.url)
    assert "200 OK with a web page" in failure(server.url)
    with pytest.raises(provider.ProviderError, match="web page"):
        provider.discover(server.url)
    server.close()
    assert "nothing listens on its port" in failure(server.url)


@pytest.mark.parametrize("fault", [reply(502), reply(503), lambda handler: None], ids=["502", "503", "drop"])
def test_only_what_is_safe_to_repeat_is_sent_again_and_only_once(endpoint, fault):
    server = endpoint(lambda request: reply(body=ANSWER))
    server.script += [fault]
    assert call(server.url, "search")["ok"]
    server.script += [fault] * 3
    failure(server.url, "capture")
    assert len(server.requests) == 3
    failure(server.url, "search")
    assert len(server.requests) == 5


def test_text_is_sent_at_its_own_size_and_a_lone_surrogate_survives(endpoint):
    server = endpoint(lambda request: reply(body=ANSWER))
    Remote(server.url, Settings.load(), "t").send(server.url, {"id": "я" * 1000 + "\\\ud83d"}, None, 30)
    assert server.requests[0].body == {"id": "я" * 1000 + "\\\ud83d"}
    assert int(server.requests[0].headers["content-length"]) < 2100


@pytest.mark.slow
def test_every_client_reaches_a_server_that_only_a_proxy_can(
    listen, start, view, proxy, authority, project, tmp_path, monkeypatch
):
    authority.issue_cert(NAME).private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    theirs = {"TRINITAS_HOME": str(tmp_path / "team"), "TRINITAS_DB": str(tmp_path / "team.db")}
    flags = ("--http", "0", "--allow-host", NAME, "--tls-cert", str(tmp_path / "server.pem"))
    port = httpx.URL(listen(*flags, env=theirs | {"TRINITAS_TOKEN": "t" * 40}).url("http")).port
    url, through = f"https://{NAME}:{port}/mcp", {"HTTPS_PROXY": f"a:b@{proxy(port, login='a:b').address}"}
    monkeypatch.setenv("SSL_CERT_FILE", authority.file)

    installed = run("install-hooks", "claude-code", "--url", url, "--token", "t" * 40, env=through)
    assert (installed.returncode, installed.stderr) == (0, "")
    agent = start(env=through)
    agent.call("capture", content="Refunds need a second approval.", type="decision")
    agent.close()
    assert "second approval" in signed_in(view("--url", url, env=through)).get("/api/found").text

    # This process leads, and has no proxy of its own.
    session, told = Session(project, "one"), []
    event = {"hook_event_name": "SessionStart", "session_id": session.id, "cwd": str(project)}
    hook = {"input": json.dumps(event).encode(), "options": {}, "variables": os.environ | through, "id": "1"}
    hook |= {"folder": str(project), "inode": project.stat().st_ino}
    with Memory() as memory:
        request = {"call": hook, "deadline": math.inf}
        forwarded.answer_from_store(memory, memory.settings.db_identity(), request, told.append)
    assert "second approval" in told[0]
