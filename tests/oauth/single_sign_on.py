"""Logging in at oidc-provider, to two replicas behind a round-robin proxy. Run `scripts/suite oauth`."""

import asyncio
import json
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import anyio
import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client

from tests.clients import STATELESS, request, run, tool_call
from tests.hosts.events import Session
from tests.identity import CLIENT
from tests.network import eventually
from tests.oauth import browser
from tests.repositories import repository
from tests.transports.helpers import cancellation

HERE = Path(__file__).parent


class Team(NamedTuple):
    url: str
    issuer: str
    replicas: list
    env: dict


@pytest.fixture
def team(listen, tmp_path):
    """Starts a provider, a proxy and two replicas, which share nothing but their database."""
    running = []

    def start(format, seconds=500, **settings):
        node = subprocess.Popen(
            ["node", HERE / "services.cjs", format, str(seconds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        running.append(node)
        addresses = json.loads(node.stdout.readline())
        url = f"{addresses['proxy']}/mcp"
        settings |= {
            "db": str(tmp_path / "team.db"),
            "replica": "on",
            "public_url": url,
            "oauth_issuer": addresses["issuer"],
            "oauth_groups": '{"developers": ["default", "shop-*"]}',
        }
        env = CLIENT | {f"TRINITAS_{name.upper()}": value for name, value in settings.items()}
        replicas = [listen("--http", "0", env=env | {"TRINITAS_HOME": str(tmp_path / name)}) for name in "ab"]
        print([httpx.URL(replica.url("http")).port for replica in replicas], file=node.stdin, flush=True)
        assert node.stdout.readline() == "ready\n"
        return Team(url, addresses["issuer"], replicas, env)

    yield start
    for node in running:
        node.communicate()


def at_the_browser(name):
    return {"BROWSER": shlex.join([sys.executable, browser.__file__, name]) + " %s"}


def saved_login(home, url):
    return json.loads((home / "team-tokens.json").read_text())[url]


def wait_for_expiry(home, url):
    expires_at = saved_login(home, url)["expires_at"]
    eventually(lambda: time.time() > expires_at + 1.5)  # by then the server has closed what used it


def audit(team):
    return [json.loads(line) for line in run("audit", env=team.env).stdout.splitlines()]


@pytest.mark.parametrize("format", ["jwt", "opaque"])
def test_the_official_client_logs_in(team, format):
    servers = team(format)

    async def work_as(name, mode):
        async def open_url(url):
            asyncio.get_running_loop().run_in_executor(None, browser.log_in, name, url)

        async with (
            httpx2.AsyncClient(auth=BrowserAuth("official", open_url=open_url)) as web,
            Client(streamable_http_client(servers.url, http_client=web), mode=mode) as client,
        ):
            await client.call_tool("capture", {"content": f"Note by {name}"})
            await client.call_tool("capture", {"content": f"Note for {name}", "ns": "global"})
            found = await client.call_tool("search", {"query": "note"})
        return {hit["content"] for hit in found.structured_content["results"]}

    assert anyio.run(work_as, "ann", "auto") == {"Note by ann", "Note for ann"}
    assert anyio.run(work_as, "ben", "legacy") == {"Note by ann", "Note by ben", "Note for ben"}
    assert anyio.run(work_as, "guest", "legacy") == {"Note by guest", "Note for guest"}
    eventually(lambda: len(audit(servers)) == 9)
    assert [line["caller"]["person"] for line in audit(servers)[::3]] == [
        f"{name}@example.com" for name in ("ann", "ben", "guest")
    ]
    owner = run("token", "rotate", env=servers.env).stdout.strip()
    assert all(
        "trinitas_tool_calls_total{" in one.web(owner).get("/metrics").text for one in servers.replicas
    )

    def status_of_capture(scope, resource):
        form = {"grant_type": "client_credentials", "scope": scope, "resource": resource}
        granted = httpx.post(f"{servers.issuer}/token", data=form, auth=tuple(CLIENT.values())).json()
        headers = {"Authorization": f"Bearer {granted['access_token']}"}
        return httpx.post(servers.url, json=tool_call("capture", content="x"), headers=headers).status_code

    assert status_of_capture("memory:write", servers.url) == 200
    assert status_of_capture("memory:read", servers.url) == 403
    assert status_of_capture("memory:write", "https://other.example.com/mcp") == 401


def test_install_logs_in_and_the_bridge_and_hooks_outlast_their_tokens(team, start, home, tmp_path):
    servers = team("jwt", seconds=6)
    shop = repository(tmp_path / "shop")
    done = run("install", "claude-code", "--url", servers.url, env=at_the_browser("ann"), cwd=shop)
    assert done.returncode == 0, done.stderr
    assert "Logged in" in done.stderr, done.stderr
    first = saved_login(home, servers.url)
    assert first["access_token"] not in done.stdout + done.stderr + (tmp_path / ".claude.json").read_text()
    assert (home / "team-tokens.json").stat().st_mode & 0o077 == 0

    agent = start(cwd=shop)
    agent.call("capture", content="Refunds need a second approval.", type="decision")
    agent.ask("resources/subscribe", {"uri": "conversation://0"})
    watched = {"notifications": {"resourceSubscriptions": ["conversation://1"]}, "_meta": STATELESS}
    agent.send(request("subscriptions/listen", watched, "listening"))
    assert agent.receive()["method"] == "notifications/subscriptions/acknowledged"
    wait_for_expiry(home, servers.url)

    def work(number):
        session = Session(shop, str(number))
        session.say("user", f"Port walrus number {number}")
        session.send("Stop")
        return session.send("SessionStart")

    # The provider ends a login whose refresh token is used twice, so the hooks must take turns.
    eventually(lambda: time.time() > saved_login(home, servers.url)["refresh_at"])
    with ThreadPoolExecutor() as pool:
        assert all("second approval" in briefing for briefing in pool.map(work, range(3)))
    assert saved_login(home, servers.url)["refresh_token"] != first["refresh_token"]
    heard = {agent.receive()["params"]["uri"] for _ in range(2)}
    assert heard == {"conversation://0", "conversation://1"}
    agent.send(cancellation("listening"))
    assert "Port walrus number 2" in agent.found("walrus")
    assert "Log in" not in run("install", "claude-code", "--url", servers.url, cwd=shop).stderr

    login = saved_login(home, servers.url)
    assert run("logout", servers.url).stderr == ""
    (home / "team-tokens.json").write_text(json.dumps({servers.url: login | {"access_token": "stale"}}))
    assert (
        f"trinitas login {servers.url}"
        in start(cwd=shop).ask("tools/call", {"name": "ping_mcp"})["error"]["message"]
    )
    assert work(4) == ""
    assert run("login", servers.url, env=at_the_browser("ann"), cwd=shop).returncode == 0
    work(5)
    assert "Port walrus number 4" in agent.found("walrus")


def test_a_client_that_was_registered_by_hand_and_logins_that_fail(team, home):
    servers = team("opaque", oauth_login_client_id="by-hand")
    refused = run("login", servers.url, env=at_the_browser("nobody"))
    assert refused.returncode == 1
    assert "access_denied" in refused.stderr
    assert run("login", servers.url, env=at_the_browser("ben")).returncode == 0
    assert saved_login(home, servers.url)["client_id"] == "by-hand"
    assert "says that its address is" in run("login", servers.replicas[0].url("http")).stderr


def test_the_viewer_signs_on_across_replicas(team):
    servers = team("jwt")

    def step(name, body):
        return httpx.post(
            servers.url.replace("/mcp", f"/viewer/sign-on/{name}"), json=body
        ).raise_for_status()

    attempt = step("start", {}).json()
    page = browser.log_in("ann", attempt["address"])
    assert "<title>Trinitas" in page.text
    login = step("finish", attempt | {"answer": dict(page.url.params)}).json()
    headers = {"authorization": f"Bearer {login['access_token']}"}
    overview = httpx.get(servers.url.replace("/mcp", "/viewer/api/overview"), headers=headers)
    assert overview.json()["caller"] == "user:ann@example.com"
