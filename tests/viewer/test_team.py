"""The viewer on a team's server, and `trinitas viewer --url` in front of it."""

import json

import httpx
import pytest
from msgspec.structs import replace

from tests.remote.test_login import remote_with_login
from tests.repositories import git
from tests.viewer import shop
from tests.viewer.rights import assert_nothing_hidden_shows, changes_to, hide_something
from tests.viewer.test_viewer import signed_in
from trinitas import Memory, times
from trinitas.access import Access
from trinitas.memory import unused
from trinitas.sessions.reminding import Sessions


def viewer_of(server, token, **headers):
    client = server.web(token, **headers)
    client.base_url = client.base_url.join("/viewer/")
    return client


def test_people_and_tokens_keep_to_their_rights(memory, listen, provider, home):
    hidden, id = hide_something(memory), memory.capture("Of the shop.", ns="shop").id
    server = listen("--http", "0", env=provider.settings(oauth_groups='{"web": ["shop*"], "leads": ["*"]}'))
    ann, bob = (viewer_of(server, provider.token(name, groups=["web"])) for name in ("ann", "bob"))
    for client in (ann, viewer_of(server, Access(memory).create("t", ["shop"], read_only=False))):
        assert_nothing_hidden_shows(client, hidden)
        for name, arguments in changes_to(hidden).items():
            assert client.post(f"api/{name}", json=arguments).status_code == 404, name

    reader = viewer_of(server, provider.token(groups=["web"], scope="memory:read"))
    assert reader.get("api/overview").json()["can_edit"] is False
    for name, arguments in changes_to(id).items():
        assert reader.post(f"api/{name}", json=arguments).status_code == 403, name

    own = ann.get("api/overview").json()["own_ns"]
    memory.capture("Ann likes tabs.", "preference", ns=own)
    assert "likes tabs" in ann.get("api/briefing?ns=shop").text
    assert "likes tabs" not in bob.get("api/briefing?ns=shop").text + bob.get("api/found").text
    new = ann.post("api/replace", json={"id": id, "content": "Of our shop."}).json()["id"]
    assert (memory.get(new).ns, memory.get(new).token_name) == ("shop", "user:ann")

    lead = viewer_of(server, provider.token("lea", groups=["leads"]))
    assert "hidden" in lead.get("api/found?ns=global").text
    assert lead.post("api/update", json={"id": new, "fields": {"ns": "global"}}).is_success
    assert memory.get(new).ns.startswith("~lea")  # as with the tools, no person adds to the team's `global`

    lines = [json.loads(line) for line in (home / "audit.jsonl").read_text().splitlines()]
    by_ann = {line["tool"] for line in lines if line["caller"].get("person") == "ann"}
    assert {"found", "replace"} <= by_ann
    assert "revision" not in by_ann
    assert {line["tool"] for line in lines if line["outcome"] == "refused"} >= changes_to(id).keys()


def test_the_page_is_public_and_its_data_is_not(memory, listen):
    change = {"id": memory.capture("Kept.").id, "fields": {"pinned": True}}
    server = listen("--http", "0", "--allow-host", "memory.example.com", env={"TRINITAS_RATE_LIMIT": "2"})
    nobody = viewer_of(server, "")
    page = server.web("").get("/viewer", follow_redirects=True)
    assert "<title>Trinitas" in page.text
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert [nobody.get(path).status_code for path in ("api/found", f"api/found?token={server.token}")] == [
        401
    ] * 2

    behind_a_proxy = viewer_of(server, None, Host="memory.example.com")
    origins = {
        "https://other.example.com": 403,
        "http://127.0.0.1:3000": 403,
        "https://memory.example.com": 200,
    }
    for origin, status in origins.items():
        assert (
            behind_a_proxy.post("api/update", json=change, headers={"origin": origin}).status_code == status
        )
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert server.web().post("/viewer", json=ping).json()["result"] == {}  # any path still takes MCP
    assert 429 in [behind_a_proxy.get("api/found").status_code for _ in range(5)]
    assert behind_a_proxy.get("api/revision").is_success


@pytest.mark.slow
def test_a_local_viewer_shows_the_teams_memories_with_this_machines_code_and_log(
    memory, listen, view, provider, tmp_path, monkeypatch
):
    folder, team = shop.checkout(tmp_path / "shop"), tmp_path / "team"
    server = listen("--http", "0", env=provider.settings(home=str(team), db=str(team / "memory.db")))
    monkeypatch.setenv("TRINITAS_NS", shop.NS)
    monkeypatch.chdir(folder)
    with Memory(team / "memory.db") as theirs:
        id = theirs.capture("Rates are in src/billing/legacy_rates.py.", "decision").id
    git(folder, "rm", "src/billing/legacy_rates.py")
    git(folder, "commit", "-m", "Drop the old rates")
    shop.log_injection(memory, "s", times.now(), "SessionStart", 40, [(id, "briefing")])
    provider.pages["/token"] = lambda form, headers: (200, {"access_token": provider.token()})
    remote_with_login(provider, server.url("http"))  # its access token is refused, and has to be renewed

    viewer = view("--url", server.url("http"), "--edit")
    client = signed_in(viewer)
    assert client.get("/api/overview").json().items() >= {"home": "shop", "caller": "user:ann"}.items()
    assert client.get("/api/injected?ns=shop").json()["items"][0]["tokens"] == 40
    assert "stale: src/billing/legacy_rates.py" in client.get("/api/briefing?ns=shop").json()["text"]
    assert [one["id"] for one in client.get("/api/concerns?ns=shop").json()["items"]] == [id]
    assert client.post("/api/confirm", json={"id": id}).is_success
    assert client.get("/api/concerns?ns=shop").json()["items"] == []
    assert client.get("/api/one?id=none").status_code == 404
    local_token = Access(memory).create("local", [], read_only=False)
    assert httpx.get(f"{viewer.base}/api/found?token={local_token}").status_code == 401

    read_only = signed_in(view("--url", server.url("http"), "--ns", "blog"))
    assert read_only.get("/api/overview").json().items() >= {"namespaces": [], "can_edit": False}.items()
    server.close()
    assert "cannot be reached" in client.get("/api/found").json()["error"]


@pytest.mark.slow
def test_a_server_can_do_without_the_viewer(listen, view):
    server = listen("--http", "0", env={"TRINITAS_VIEWER": "off"})
    assert server.web("").get("/viewer/").status_code == 401
    client = signed_in(view("--url", server.url("http"), env={"TRINITAS_TOKEN": server.token}))
    assert "has no viewer" in client.get("/api/found").json()["error"]


@pytest.mark.slow
def test_the_hook_log_of_the_servers_machine_is_not_shown(memory, listen):
    shop.log_injection(memory, "s", times.now(), "PostToolUse", 40, [("id", "file payroll.py")])
    client = viewer_of(listen("--http", "0"), None)
    for query in ("", "?ns=shop", "?session_id=s"):
        assert client.get(f"api/injected{query}").json()["items"] == []


@pytest.mark.slow
def test_the_next_briefing_lacks_what_is_quiet_here_and_not_what_is_quiet_on_the_server(
    memory, listen, view, tmp_path
):
    team = tmp_path / "team"
    with Memory(team / "memory.db") as theirs:
        ids = [theirs.capture(text, ns="global").id for text in ("Ann does refunds.", "Port 81 is free.")]
        items = {item["id"]: item for item in Sessions(theirs).briefing("shop")}
        token = Access(theirs).create("ann", [], read_only=False)
    sessions = set(map(str, range(unused.SESSIONS_TO_GO_QUIET)))
    for id, settings in zip(ids, (memory.settings, replace(memory.settings, home=str(team))), strict=True):
        tally = unused.Tally(id, "shop", unused.edition_of(items[id]), {"briefings": sessions})
        unused.Tallies(settings).put(tally)
    server = listen("--http", "0", env={"TRINITAS_HOME": str(team), "TRINITAS_DB": str(team / "memory.db")})
    client = signed_in(view("--url", server.url("http"), env={"TRINITAS_TOKEN": token}))
    assert client.get("/api/briefing?ns=shop").json()["shown"] == [ids[1]]
