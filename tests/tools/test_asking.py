"""Roots, elicitation and sampling, through real servers."""

import itertools
import re

import pytest

from tests.asked import YES, Asked, roots, sampled
from tests.clients import run, tool_call
from tests.repositories import git, repository
from trinitas import Memory
from trinitas.git import project

pytestmark = pytest.mark.slow

EVERY_NOTE = {"filter": {"type": "note"}, "confirm": True}
both_eras = pytest.mark.parametrize("stateless", [False, True], ids=["handshake", "stateless"])


def cite_first(params):
    """Answer a distilling prompt with one item."""
    prompt = params["messages"][0]["content"]["text"]
    return sampled({"items": [{"content": f"Learned from {len(prompt)} characters."}]})


def fill(memory, count=3, **options):
    for number in range(count):
        memory.capture(f"Refund rule number {number}", **options)


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "my shöp")


def name_of(folder):
    return project.around(str(folder)).name


@pytest.fixture
def bridge(start):
    return lambda site, **options: start(
        "--url", site.url("http"), env={"TRINITAS_TOKEN": site.token} | options
    )


def test_all_three_work_on_every_transport_in_both_eras(listen, start, bridge, memory, tmp_path):
    site = listen()
    links = {name: lambda name=name: site.connect(name) for name in ("tcp", "ws", "http", "sse")}
    links |= {"stdio": start, "bridge": lambda: bridge(site)}
    for (name, connect), stateless in itertools.product(links.items(), [False, True]):
        folder = repository(tmp_path / f"{name}-{stateless}")
        client = Asked(
            connect(),
            stateless,
            roots=lambda params, folder=folder: roots(tmp_path / "gone", folder),
            elicitation=lambda params: YES,
            sampling=cite_first,
        )
        for text in ("Tabs", "Spaces"):
            stored = memory.get(client.call("capture", content=text)["id"])
            assert (stored.ns, stored.branch) == (name_of(folder), "main")
        assert client.call("layer_distill") == {"stored": 3, "done": True}
        assert client.call("forget", **EVERY_NOTE)["removed"] == 5
        asked = [question["method"].partition("/")[0] for question in client.questions]
        assert [asked.count(kind) for kind in ("roots", "sampling", "elicitation")] == [
            4 if stateless else 1,
            3,
            1,
        ]


def test_roots_are_asked_again_when_they_change(server, shop, memory, tmp_path):
    open_folders = [shop]
    client = Asked(server, False, roots=lambda params: roots(*open_folders))
    client.call("capture", content="Tabs")
    open_folders[0] = repository(tmp_path / "blog")
    server.send({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"})
    client.call("capture", content="Tabs")
    assert memory.namespaces() == {name_of(shop): 1, name_of(open_folders[0]): 1}


@both_eras
def test_roots_are_not_asked_for_when_the_project_is_known(start, shop, stateless, tmp_path):
    for server in (start(cwd=shop), start("--ns", "a"), start(env={"CLAUDE_PROJECT_DIR": str(tmp_path)})):
        client = Asked(server, stateless, roots=lambda params: roots(shop))
        assert client.call("capture", content="Tabs")["id"]
        assert client.questions == []


def test_a_home_folder_in_git_is_not_taken_for_the_project(start, shop, memory, tmp_path):
    git(tmp_path, "init")
    Asked(start(), False, roots=lambda params: roots(shop)).call("capture", content="Tabs")
    assert list(memory.namespaces()) == [name_of(shop)]


def test_useless_roots_leave_the_default_namespace(server, memory, shop):
    uris = ["https://example.invalid/x", f"file://elsewhere{shop}", "file:///a%00b", "file://[", "my shöp"]
    for answer in (None, {}, {"roots": 7}, {"roots": [7, {"uri": 7}, *({"uri": uri} for uri in uris)]}):
        server.send({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"})
        client = Asked(server, False, roots=lambda params, answer=answer: answer)
        assert memory.get(client.call("capture", content=str(answer))["id"]).ns == "default"
        assert len(client.questions) == 1


def test_many_writes_wait_for_one_answer_and_keep_their_order(server, shop, memory):
    Asked(server, False, roots=None)
    for number in range(100):  # more than may be in flight
        server.send(tool_call("store_dialog_turn", number, session_id="s", role="user", content=str(number)))
    server.send({"jsonrpc": "2.0", "id": server.receive()["id"], "result": roots(shop)})
    assert sorted(server.receive()["id"] for _ in range(100)) == list(range(100))
    turns = memory.recent_turns("s", 100, ns=name_of(shop))
    assert [turn.content for turn in turns] == [str(number) for number in range(100)]


def test_a_team_s_files_are_read_in_a_root(start, shop, tmp_path):
    teammate = {"TRINITAS_HOME": str(tmp_path / "teammate")}
    run("remember", "Refunds need approval.", "--type", "decision", cwd=shop, env=teammate)
    assert run("sync-export", cwd=shop, env=teammate).returncode == 0
    client = Asked(start(), False, roots=lambda params: roots(shop))
    assert "Refunds need approval." in str(client.call("search", query="refunds"))


@both_eras
def test_a_named_token_s_roots_count_only_through_the_bridge(listen, bridge, shop, memory, stateless):
    site, token = (
        listen(),
        run("token", "create", "ann", "--ns", "docs", "--ns", name_of(shop)).stdout.strip(),
    )
    direct = Asked(site.connect("ws", token), stateless, roots=lambda params: roots(shop))
    assert memory.get(direct.call("capture", content="Tabs")["id"]).ns == "docs"
    assert direct.questions == []

    folders = [shop]
    bridged = Asked(bridge(site, TRINITAS_TOKEN=token), stateless, roots=lambda params: roots(*folders))
    assert memory.get(bridged.call("capture", content="Tabs")["id"]).ns == name_of(shop)
    git(shop, "switch", "-c", "feature")
    assert memory.get(bridged.call("capture", content="Spaces")["id"]).branch == "feature"
    folders[0] = repository(shop.parent / "blog")
    bridged.client.send({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"})
    assert "outside this token's namespaces" in bridged.call("capture", content="Tabs")


def test_the_bridge_still_asks_after_it_reconnects(listen, start, shop, memory):
    site = listen()
    fill(memory, ns=name_of(shop))
    link = start("--url", site.url("http"), env={"TRINITAS_TOKEN": site.token}, cwd=shop)
    client = Asked(link, False, elicitation=lambda params: {"action": "decline"})
    git(shop, "switch", "-c", "feature")  # a new branch makes a new connection
    assert "did not confirm" in client.call("forget", **EVERY_NOTE)


@both_eras
def test_nothing_is_erased_without_a_clear_yes(server, memory, stateless):
    fill(memory)
    refusals = [{"action": "decline"}, {"action": "cancel"}, {"action": "accept"}, {}]
    refusals += [{"action": "accept", "content": {"confirm": value}} for value in (False, "false")]
    for answer in refusals + [None] * (not stateless):
        client = Asked(server, stateless, elicitation=lambda params, answer=answer: answer)
        assert "nothing was erased" in client.call("forget", **EVERY_NOTE)
    message = client.questions[0]["params"]["message"]
    assert re.match(r"Erase 3 memories from the namespace default\?.*type: note.*Refund rule", message, re.S)
    assert memory.stats().types == {"note": 3}


def test_one_memory_a_count_and_other_clients_need_no_consent(server, memory):
    fill(memory)
    client = Asked(server, True, elicitation=lambda params: YES)
    assert client.call("forget", filter={"type": "note"})["matched"] == 3
    assert client.call("forget", id=memory.page()[0].id, confirm=True)["removed"] == 1
    client.capabilities = {"elicitation": {"url": {}}}
    assert client.call("forget", **EVERY_NOTE)["removed"] == 2
    assert client.questions == []


@both_eras
def test_the_person_is_asked_again_if_more_has_come_to_match(server, memory, stateless):
    fill(memory)

    def agree_slowly(params):
        memory.capture("One more")
        return YES

    client = Asked(server, stateless, elicitation=agree_slowly)
    assert client.call("forget", **EVERY_NOTE)["removed"] == 4
    assert [question["params"]["message"][:7] for question in client.questions] == ["Erase 3", "Erase 4"]


def test_open_questions_hold_up_no_write_and_end_with_their_request(server, memory):
    fill(memory)
    Asked(server, False, elicitation=None)
    for number in range(5):  # more than there are threads for writes
        server.send(tool_call("forget", number, **EVERY_NOTE))
    questions = [server.receive() for _ in range(5)]
    assert server.call("capture", content="Tabs")["id"]
    server.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 0}})
    assert server.receive()["params"] == {"requestId": questions[0]["id"]}
    server.send({"jsonrpc": "2.0", "id": questions[0]["id"], "result": YES})
    assert server.close() == 0
    assert memory.stats().types == {"note": 4}


def test_a_stopping_http_server_answers_a_call_that_waits(listen, memory):
    fill(memory)
    site = listen()
    link = Asked(site.connect("http"), False, elicitation=None).client
    link.send(tool_call("forget", **EVERY_NOTE))
    assert link.receive()["method"] == "elicitation/create"
    site.process.terminate()
    assert link.receive()["method"] == "notifications/cancelled"
    assert link.receive()["result"]["isError"]


def test_a_retry_may_reach_another_process_but_only_unchanged_and_from_its_caller(listen, memory):
    fill(memory)
    first, second = listen("--http", "0"), listen("--http", "0")
    client = Asked(first.connect(), True, elicitation=lambda params: YES)
    params = client.params("forget", **EVERY_NOTE)
    retry = client.retry_of(params, client.client.ask("tools/call", params)["result"])

    owner, other = second.connect(), second.connect(token=run("token", "create", "ann").stdout.strip())
    wider = retry | {"arguments": {"filter": {"type": "note", "ns": "*"}, "confirm": True}}
    for link, changed in ((other, retry), (owner, wider), (owner, retry | {"requestState": "é.é"})):
        assert "requestState" in link.ask("tools/call", changed)["error"]["message"]
    unasked = params | {"inputResponses": retry["inputResponses"]}
    assert owner.ask("tools/call", unasked)["result"]["resultType"] == "input_required"
    assert owner.ask("tools/call", retry)["result"]["structuredContent"]["removed"] == 3


@both_eras
def test_a_malformed_sample_is_asked_for_again_and_facts_cite_their_sources(server, memory, stateless):
    cited = memory.capture("We deploy on Fridays.").id
    memory.capture("Hello")
    answers = [
        sampled("Sure!"),
        sampled({"items": [{"content": "Deploys are on Fridays.", "sources": [cited]}]}),
    ]
    client = Asked(
        server, stateless, sampling=lambda params: answers.pop(0) if answers else cite_first(params)
    )
    assert client.call("layer_distill") == {"stored": 3, "done": True}
    assert "in this shape" in str(client.questions[1])
    assert "in this shape" not in str(client.questions[2])
    assert [link.id for link in memory.links(memory.page(types=["atom"])[0].id) if link.id == cited]


def test_the_agent_gets_the_prompt_if_sampling_is_missing_refused_or_useless(server, memory):
    memory.capture("We deploy on Fridays.")
    for answerers in ({}, {"sampling": lambda params: None}, {"sampling": lambda params: sampled("Sure!")}):
        result = Asked(server, False, **answerers).call("layer_distill")
        assert result["stored"] == 0
        assert "We deploy on Fridays." in result["prompt"]


def test_a_sample_of_what_was_forgotten_meanwhile_is_dropped(server, memory):
    secret = memory.capture("The launch is in May.").id

    def too_late(params):
        memory.forget(secret, confirm=True)
        return sampled({"items": [{"content": "It launches in May."}]})

    assert Asked(server, True, sampling=too_late).call("layer_distill") == {"stored": 0, "done": True}
    with Memory() as reopened:
        assert reopened.page() == []
