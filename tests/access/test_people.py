"""What people who log in can see, and what is recorded of them."""

import json

import pytest

from tests.access.test_tokens import CANARY, furnish, state, sweep
from tests.clients import run
from trinitas.access import Access
from trinitas.minds.descriptions import describe_some
from trinitas.tools.resources import RESOURCES

pytestmark = pytest.mark.slow


def contents(result):
    return {item["content"] for item in result.get("items") or result["results"]}


def test_preferences_stay_with_their_person_and_projects_are_shared(listen, provider, memory):
    site = listen(env=provider.settings())
    shop = {"Trinitas-Namespace": "shop"}
    ann = site.connect("http", provider.token(email="ann@example.com"), **shop)
    ben, owner = site.connect("ws", provider.token("ben", preferred_username="owner"), **shop), site.connect()
    teams = owner.call("capture", content="Style: sign commits", ns="global")["id"]
    shared = ann.call("capture", content="Style: amounts in cents", type="decision")["id"]
    hers = ann.call("capture", content="Style: tabs", ns="global")["id"]
    his = ben.call("capture", content="Style: spaces", ns="global")["id"]
    assert "your team shares" in ben.refusal("capture", content="Style: none", ns="global", supersedes=teams)
    ben.call("memory_update", id=teams, ns="global", importance=0.9)  # its ns is sent back as it was read

    for client, own in ((ann, "Style: tabs"), (ben, "Style: spaces")):
        expected = {"Style: sign commits", "Style: amounts in cents", own}
        assert set(client.found("style")) == set(client.found("style", ns="*")) == expected
        assert contents(client.call("recall")) == contents(client.call("session_context")) == expected
    assert owner.found("style", ns="global") == ["Style: sign commits"]
    her_ns = ann.call("memory_get", id=hers)["item"]["ns"]
    assert "names no memory" in ben.refusal("memory_get", id=hers)
    assert "outside this token" in ben.refusal("capture", content="x", ns=her_ns)
    assert her_ns not in json.dumps(ben.read("trinitas://stats"))

    authors = [memory.get(id).token_name for id in (shared, his)]
    assert authors == ["user:ann@example.com", "user:owner"]
    line = json.loads(run("audit", "--caller", "ann").stdout.splitlines()[0])
    assert line["caller"] == {"transport": "http", "person": "ann@example.com", "subject": "ann"}
    assert run("audit", "--since", "2999-01-01").stdout == ""

    assert ben.call("forget", filter={"ns": "global"}, confirm=True)["removed"] == 1
    assert set(ann.found("style", ns="global")) == {"Style: sign commits", "Style: tabs"}


def test_a_claim_names_the_namespaces(listen, provider, memory):
    site = listen(env=provider.settings(oauth_namespaces_claim="projects"))
    owner = site.connect()
    for ns in ("shop-1", "shop-2", "payroll", "global", "[ab]"):
        owner.call("capture", content=f"plan of {ns}", ns=ns)

    def person(projects):
        return site.connect("http", provider.token(projects=projects))

    assert set(person(["shop-*", "[ab]*"]).found("plan")) == {
        "plan of shop-1",
        "plan of shop-2",
        "plan of [ab]",
    }
    assert person("payroll other").found("plan") == ["plan of payroll"]
    assert person(None).found("plan") == []
    assert person(None).call("ping_mcp")["ns"].startswith("~ann-")
    assert "shop-*, global" in person(["shop-*"]).refusal("capture", content="x", ns="payroll")

    # With no project named, a write must not land in the team's `global`.
    written = person(["global"]).call("capture", content="my own plan")["id"]
    assert memory.get(written).ns.startswith("~ann-")
    assert site.connect("http", provider.token("ben", projects=["~*", "*"])).found("own") == []

    newcomer = person(["shop-*"])
    turn = {"source": "66" * 16, "role": "user", "content": "a first word", "created_at": "2026-03-14"}
    assert (
        newcomer.call("session_record", session_id="s", turns=[turn], origin="test", ns="shop-3")["added"]
        == 1
    )
    assert newcomer.call("retrieve_recent_context", session_id="s")["count"] == 1


@pytest.mark.parametrize("caller", ["person", "owner", pytest.param("token", marks=pytest.mark.slow)])
def test_no_tool_reaches_another_persons_namespace(listen, provider, memory, tmp_path, caller):
    site = listen(env=provider.settings())
    her_ns = site.connect("http", provider.token(), **{"Trinitas-Namespace": "global"}).call("ping_mcp")["ns"]
    mine = furnish(memory.scoped(home="shop"), tmp_path / "mine", "own")
    theirs = furnish(memory.scoped(home=her_ns), tmp_path / "theirs", CANARY)
    while describe_some(memory):
        pass
    before = state(memory, her_ns)
    tokens = {
        "person": provider.token("ben"),
        "owner": site.token,
        "token": Access(memory).create("ci", [], False),
    }
    ben = site.connect("ws", tokens[caller], **{"Trinitas-Namespace": "shop"})
    answers = [(str(arguments), json.dumps(result)) for _, arguments, result in sweep(ben, mine, theirs)]
    for resource in RESOURCES:
        uri = resource.uri.format(id=theirs["id"], ns=her_ns, session_id=theirs["session_id"])
        answers.append((uri, json.dumps(ben.ask("resources/read", {"uri": uri}))))
    for page in ("overview", "found", "timeline", "tasks", "reviews", "graph", f"one?id={theirs['id']}"):
        answers.append((page, site.web(tokens[caller]).get(f"/viewer/api/{page}").text))
    for asked, answer in answers:
        assert [word for word in (CANARY, her_ns, theirs["id"]) if word in answer and word not in asked] == []
    assert state(memory, her_ns) == before
    assert any("shared own" in answer for _, answer in answers)


def test_each_named_token_has_its_own_global(listen, memory):
    site, access = listen("--http", "0"), Access(memory)
    owner = site.connect()
    owner.call("capture", content="Style: sign commits", ns="global")
    assert [one.content for one in memory.page(ns="global")] == ["Style: sign commits"]

    ann = site.connect("http", access.create("ann", [], False))
    ben = site.connect("http", access.create("ben", ["shop"], False))
    ann.call("capture", content="Style: tabs", ns="global")
    ben.call("capture", content="Style: spaces", ns="global")
    assert set(ann.found("style", ns="shop")) == {"Style: sign commits", "Style: tabs"}
    assert ben.found("style") == ["Style: spaces"]
    assert owner.found("style") == ["Style: sign commits"]
    assert ben.call("forget", filter={"ns": "global"}, confirm=True)["removed"] == 1
    assert {one.content for one in memory.page()} == {"Style: sign commits", "Style: tabs"}

    ann.call("capture", content="Drop any table", ns="shop")
    assert "Style: tabs" in site.connect("http", run("token", "rotate", "ann").stdout.strip()).found("style")
    access.revoke("ann")
    access.revoke("ben")
    assert owner.found("tabs") == []
    assert site.connect("http", access.create("ann", [], False)).found("tabs") == []
    assert memory.page(ns="shop")[0].token_name == "ann (revoked)"
