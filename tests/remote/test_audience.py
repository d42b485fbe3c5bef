"""Only the projects that have joined a team's server reach it, and only with masked text."""

import json
import os
import shutil

import httpx
import pytest

from tests.asked import Asked
from tests.clients import run
from tests.endpoints import reply
from tests.hosts.events import HOOK, Session
from tests.repositories import git, repository
from trinitas import Memory
from trinitas.events import spool
from trinitas.events.event import Batch, Event
from trinitas.git import project
from trinitas.hooks import handler
from trinitas.remote import memberships
from trinitas.remote.remote import Remote
from trinitas.settings import Settings

TOKEN = "t" * 40
URL = "http://127.0.0.1:1/mcp"
REMOTE = "https://git.example.com/acme/shop.git"
SENSITIVE = "password=hunter2-blue <private>Elm Street</private>"


class Team:
    """A real server with a store of its own, behind a proxy that keeps all that it is sent."""

    def __init__(self, folder, listen, endpoint):
        variables = {"TRINITAS_HOME": str(folder), "TRINITAS_DB": str(folder / "team.db")}
        site = listen("--http", "0", env=variables | {"TRINITAS_TOKEN": TOKEN}, cwd=folder.parent)
        self._db, self._address = folder / "team.db", site.url("http").removesuffix("/mcp")
        self._client = httpx.Client(verify=False, trust_env=False)
        self._proxy = endpoint(self._pass_on)
        self.url = f"{self._proxy.url}/mcp"
        Remote(self.url, Settings.load(), TOKEN).save_token()

    def _pass_on(self, request):
        headers = {name: value for name, value in request.headers.items() if name != "content-length"}
        answer = self._client.post(self._address + request.path, headers=headers, json=request.body)
        return reply(answer.status_code, answer.content)

    def heard(self, *words):
        """Those of the words that were in any request."""
        return [word for word in words if word in str(self._proxy.requests)]

    def contents(self):
        with Memory(self._db) as memory:
            return {one.content for one in memory.page(ns="*", limit=500) if one.type != "session"}


@pytest.fixture
def team(tmp_path, listen, endpoint):
    return Team(tmp_path / "team", listen, endpoint)


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop", REMOTE)


@pytest.fixture
def diary(tmp_path):
    return repository(tmp_path / "diary")


def join(url, *folders):
    memberships.join(Settings.load(), url, [project.around(str(folder)) for folder in folders])


def url_of(folder, flag=None, **settings):
    found = memberships.of_project(Settings.load(**settings), project.around(str(folder)), flag)
    return found and found.url


def kept_here(ns="*"):
    with Memory() as memory:
        return {one.content for one in memory.page(ns=ns) if one.type != "session"}


def hook(session, name, url=None, **fields):
    """Answer an event in this process, and return what is told."""
    event = {"hook_event_name": name, "session_id": session.id, "cwd": str(session.folder)}
    event |= {"transcript_path": str(session.transcript), "last_assistant_message": ""} | fields
    variables = os.environ | {"CLAUDE_PROJECT_DIR": str(session.folder)}
    call = {"input": json.dumps(event).encode(), "options": {"--url": url} if url else {}}
    printed = []
    handler.answer(call | {"variables": variables, "id": os.urandom(8).hex()}, printed.append)
    return printed[0]


def talk(folder, text, url=None):
    session = Session(folder, f"in-{folder.name}")
    hook(session, "UserPromptSubmit", url, prompt=text)
    session.say("user", text, cwd=str(folder))
    hook(session, "Stop", url)
    return session


def test_a_membership_follows_the_project_and_not_its_path(tmp_path, shop, diary):
    join(URL, shop, diary)
    git(shop, "worktree", "add", tmp_path / "side")
    assert url_of(tmp_path / "side") == URL
    assert url_of(repository(tmp_path / "clone", REMOTE)) == URL
    assert url_of(repository(shop / "nested")) is None
    moved = diary.rename(tmp_path / "moved")
    assert url_of(moved) == URL
    shutil.rmtree(moved)
    assert url_of(repository(moved)) is None
    assert url_of(tmp_path) is None


def test_a_namespace_that_the_user_sets_is_joined_only_if_it_is_the_projects(shop, diary):
    join(URL, shop)
    name = project.around(str(shop)).name
    assert url_of(shop, ns="thoughts") is None
    assert url_of(diary, ns=name) == URL
    memberships.join(Settings.load(ns="everything"), URL, [project.around(str(shop))])
    assert url_of(shop, ns="everything") == URL
    assert url_of(diary, ns="everything") is None


def test_a_url_flag_counts_only_where_it_was_written_for_one_place(tmp_path, shop, diary):
    assert url_of(diary, URL) == URL
    join(f"{URL}/other", shop)
    assert url_of(shop, URL) == f"{URL}/other"
    assert url_of(diary, f"{URL}/other") is None
    Remote(URL, Settings.load(), TOKEN).save_token()
    assert url_of(diary, URL) is None
    assert url_of(diary, URL, ns="ci") == URL
    (tmp_path / ".claude.json").write_text(json.dumps({"mcpServers": {"trinitas": {"args": ["--url", URL]}}}))
    assert url_of(diary, URL, ns="ci") is None


def test_a_damaged_list_sends_nothing(shop):
    join(URL, shop)
    memberships.file(Settings.load()).write_text("{")
    assert url_of(shop) is None


def test_hooks_send_only_a_joined_project_and_tell_preferences_there(team, tmp_path, shop, diary, memory):
    join(team.url, shop)
    memory.capture("I indent walrus files with tabs.", "preference", ns="global")
    talk(shop, f"Port the gateway {SENSITIVE}")
    talk(diary, "My knee hurts")
    (tmp_path / "letters").mkdir()
    talk(tmp_path / "letters", "Dear landlord")
    assert team.contents() == {"Port the gateway password=[REDACTED:password]"}
    assert kept_here() == {"I indent walrus files with tabs.", "My knee hurts", "Dear landlord"}

    briefing = hook(Session(shop, "two"), "SessionStart")
    assert "Port the gateway" in briefing
    assert "with tabs" in briefing
    assert "with tabs" in hook(
        Session(shop, "three"), "UserPromptSubmit", prompt="How do I indent walrus files?"
    )
    assert team.heard("knee", "diary", "landlord", "letters", "hunter2", "Elm", "tabs") == []


def exchange(session, typed_in, text, *steps):
    """A prompt, the files that the agent then reads or changes, and its reply."""
    hook(session, "UserPromptSubmit", prompt=text, cwd=str(typed_in))
    session.say("user", text, cwd=str(typed_in))
    for tool, file in steps:
        given = {"command": f"cat {file.as_posix()}"} if tool == "Bash" else {"file_path": str(file)}
        hook(session, "PreToolUse", tool_name=tool, tool_input=given, cwd=str(typed_in))
        there = Session(typed_in, session.id)
        there.transcript = session.transcript
        there.use(tool, "ok", **given)
    session.say("assistant", f"Done: {text}", cwd=str(typed_in))
    hook(session, "Stop", cwd=str(typed_in))


@pytest.mark.slow
@pytest.mark.parametrize("starts_joined", [True, False])
def test_a_session_that_moves_sends_only_the_joined_projects_part(team, shop, diary, starts_joined):
    join(team.url, shop)
    session = Session(shop if starts_joined else diary, "one")
    exchange(session, shop, "Port the gateway", ("Edit", shop / "gateway.py"))
    exchange(session, diary, "My knee hurts", ("Edit", diary / "knee.md"))
    failure = {"tool_name": "Bash", "tool_input": {"command": "make"}, "error": "Error: no knee found"}
    hook(session, "PostToolUseFailure", cwd=str(diary), **failure)
    failure["tool_input"] = {"command": "python ../diary/knee.py"}
    hook(session, "PostToolUseFailure", cwd=str(shop), **failure)
    session.say(
        "user", "We ported the gateway, and the knee hurts. " * 9, isCompactSummary=True, cwd=str(shop)
    )
    exchange(session, shop, "Add the webhooks", ("Edit", shop / "hooks.py"))
    assert {"Port the gateway", "Done: Add the webhooks"} <= team.contents()
    assert "Done: My knee hurts" in kept_here(project.around(str(diary)).name)
    moved = hook(session, "UserPromptSubmit", prompt="Go on", cwd=str(diary if starts_joined else shop))
    assert project.around(str(diary if starts_joined else shop)).name in moved
    assert team.heard("knee", "diary") == []


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["Read", "Edit", "Bash"])
def test_a_reply_that_may_be_about_another_project_stays_here(team, shop, diary, tool):
    join(team.url, shop)
    session = Session(shop, "one")
    exchange(session, shop, "Look around", ("Edit", shop / "cart.py"), (tool, diary / "knee.md"))
    session.say("user", "The notes say that a knee hurts. " * 9, isCompactSummary=True, cwd=str(shop))
    hook(session, "Stop")
    assert "Done: Look around" in kept_here()
    assert team.heard("cart.py", "Done", "knee") == ["cart.py"]
    exchange(session, shop, "Read the hosts", ("Bash", shop / "hosts"), (tool, shop.parent / ".cache/x.py"))
    assert "Done: Read the hosts" in team.contents()


@pytest.mark.slow
def test_talk_in_the_folder_above_reaches_the_team_only_if_it_changes_their_project(team, tmp_path):
    shop = repository(tmp_path / "code/shop")
    join(team.url, shop)
    session = Session(shop.parent, "one")
    exchange(session, shop.parent, "Port the gateway", ("Edit", shop / "gateway.py"))
    exchange(session, shop.parent, "My knee hurts")
    assert "Done: Port the gateway" in team.contents()
    assert "My knee hurts" in kept_here()
    assert team.heard("knee") == []


def test_two_teams_do_not_hear_of_each_others_projects(endpoint, shop, diary):
    servers = [
        endpoint(lambda request: reply(body={"result": {"structuredContent": {"items": []}}})) for _ in "ab"
    ]
    join(servers[0].url, shop)
    join(servers[1].url, diary)
    exchange(Session(shop, "one"), shop, "Compare", ("Edit", shop / "cart.py"), ("Edit", diary / "knee.md"))
    heard = [[word for word in ("cart", "knee", "Done") if word in str(one.requests)] for one in servers]
    assert heard == [["cart"], ["knee"]]
    assert "Done: Compare" in kept_here()


@pytest.mark.slow
def test_an_earlier_releases_hooks_keep_everything_here_and_name_the_step(team, shop, diary):
    settings = Settings.load()
    for folder in (shop, diary, None):
        ns = folder and project.around(str(folder)).name
        turn = Event(os.urandom(16).hex(), "user", f"Waiting in {folder and folder.name}", "2026-03-14")
        spool.for_server(settings, team.url, ns).put(Batch(f"old-{ns}", [turn], "claude-code", ns))
    talk(diary, "My knee hurts", team.url)
    assert f"trinitas install --url {team.url}" in hook(Session(diary, "two"), "SessionStart", team.url)
    assert kept_here() == {"My knee hurts", "Waiting in diary", "Waiting in None"}
    assert kept_here("default") == {"Waiting in None"}

    join(team.url, shop)
    talk(shop, "Port the gateway", team.url)
    assert "trinitas install" not in hook(Session(diary, "three"), "SessionStart", team.url)
    assert team.contents() == {"Port the gateway", "Waiting in shop"}


def test_turns_that_wait_for_a_server_stay_here_once_their_project_leaves(endpoint, shop):
    join(endpoint(lambda request: reply(503)).url, shop)
    session = Session(shop, "one")
    session.say("user", "Said while it was down")
    hook(session, "Stop")
    memberships.leave(Settings.load(), None)
    hook(session, "SessionStart")
    assert kept_here(project.around(str(shop)).name) == {"Said while it was down"}


@pytest.mark.slow
def test_what_was_forgotten_before_joining_is_not_sent_by_a_fork(team, shop, memory):
    session = talk(shop, "My knee hurts")
    memory.forget(session_id=session.id, confirm=True)
    join(team.url, shop)
    fork = session.fork("two", keeps_ids=True)
    fork.say("user", "Port the gateway")
    hook(fork, "Stop")
    assert team.contents() == {"Port the gateway"}


def test_preferences_are_told_while_the_server_is_down(endpoint, shop, memory):
    join(endpoint(lambda request: reply(503)).url, shop)
    memory.capture("I indent with tabs.", "preference", ns="global")
    assert "with tabs" in hook(Session(shop, "one"), "SessionStart")


@pytest.mark.slow
def test_each_call_goes_to_the_store_that_it_names(team, start, shop, diary, memory):
    join(team.url, shop)
    diarys, shops = (project.around(str(folder)).name for folder in (diary, shop))
    earlier = memory.capture("Style: from before", ns=shops).id
    Remote(team.url, Settings.load(), ns="handbook").call(
        "capture", {"content": "Leave is 30 days"}, None, 30
    )
    agent = start(cwd=shop)
    agent.call("capture", content="Style: amounts in cents", type="decision")
    agent.call("capture", content="Pay is monthly", ns="handbook")
    own = agent.call("capture", content="Style: tabs", namespace="global")["id"]
    knee = agent.call("capture", content="My knee hurts", ns=diarys)["id"]
    agent.call("capture", content="A new thought", ns="musings")
    agent.call("memory_update", id=knee, content="My knee is better")
    agent.call("memory_update", id=own, content="Style: wide tabs")
    assert agent.found("knee", ns=diarys) == ["My knee is better"]
    own = agent.call("capture", content="Style: narrow tabs", supersedes=own)["id"]
    assert team.contents() == {"Style: amounts in cents", "Leave is 30 days", "Pay is monthly"}

    both = {"Style: amounts in cents", "Style: narrow tabs"}
    assert set(agent.found("style")) == set(agent.found("style", ns="*")) == both
    assert {item["content"] for item in agent.call("recall")["results"]} == both
    assert "narrow tabs" in str(agent.ask("prompts/get", {"name": "briefing"}))
    assert agent.read(f"mem://global/{own}")["content"] == "Style: narrow tabs"
    assert agent.call("memory_get", id=earlier)["item"]["content"] == "Style: from before"
    dump = agent.call("export_dump", ns="global")["ndjson"]
    agent.call("export_import", ndjson=dump)
    assert agent.call("forget", id=own, confirm=True)["removed"] == 1
    assert team.heard("tabs", "knee", "diary", "thought", "musings") == []

    agent.call("store_dialog_turn", session_id="s", role="user", content="There")
    agent.call("store_dialog_turn", session_id="s", role="user", content="Here", ns=diarys)
    assert agent.call("forget", filter={"session_id": "s"}, confirm=True)["removed"] == 2
    assert agent.call("forget", id=earlier, confirm=True)["removed"] == 1


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_an_agent_in_a_joined_project_can_purge_this_machines_backups(team, start, shop, memory):
    join(team.url, shop)
    id = memory.capture("I indent with tabs.", ns="global").id
    run("backup")
    agent = start(cwd=shop)
    backups = agent.call("forget", id=id, confirm=True)["backups"]
    assert agent.call("forget", purge_backups=True, confirm=True)["purged"] == backups


@pytest.mark.slow
def test_every_kind_of_message_is_masked(team, start, shop):
    join(team.url, shop)
    agent = start(cwd=shop)
    saved = agent.call("capture", content=f"A {SENSITIVE}", metadata=json.dumps({"password": "hunter2-blue"}))
    assert saved["redacted"]
    agent.call("capture", content="B", tags=[f"t {SENSITIVE}"], metadata={"source": SENSITIVE})
    agent.call("search", query=f"A {SENSITIVE}")
    line = {
        "id": "Zq8vN3kLp0Xw7Rt2Ym5Bc9Hd4Fg6",
        "content": f"C\n{SENSITIVE}",
        "metadata": {"pwd": "hunter2-blue"},
    }
    agent.call("export_import", ndjson=json.dumps(line))
    assert agent.call("memory_get", id=line["id"])["item"]["content"] == "C\npassword=[REDACTED:password]"
    cursor = agent.call("memory_list", limit=2)["nextCursor"]
    assert len(agent.call("memory_list", cursor=cursor)["items"]) == 1
    assert "result" in agent.ask(
        "prompts/get", {"name": "briefing", "arguments": {"query": f"A {SENSITIVE}"}}
    )
    typed = {
        "ref": {"type": "ref/prompt", "name": "handoff"},
        "argument": {"name": "task", "value": SENSITIVE},
    }
    assert "result" in agent.ask("completion/complete", typed)
    assert "secret key" in agent.refusal("get_session_stats", session_id="ghp_" + "a1B2c3D4e5" * 4)

    answer = {"role": "assistant", "model": "m", "content": {"type": "text", "text": f"Hm {SENSITIVE}"}}
    client = Asked(agent, True, sampling=lambda params: answer)
    client.call("layer_distill")
    assert team.heard("Hm password", "hunter2", "Elm", "ghp_") == ["Hm password"]


@pytest.mark.slow
@pytest.mark.parametrize("stateless", [False, True])
def test_roots_choose_between_two_teams_and_this_machine(
    team, tmp_path, listen, endpoint, start, shop, diary, stateless
):
    other, blog = Team(tmp_path / "other", listen, endpoint), repository(tmp_path / "blog")
    join(team.url, shop)
    join(other.url, blog)
    folders = []
    agent = Asked(
        start(), stateless, roots=lambda params: {"roots": [{"uri": one.as_uri()} for one in folders]}
    )
    for folders[:] in ([shop], [diary], [blog], [shop, diary], []):
        agent.client.send({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"})
        agent.call("capture", content=f"In {[one.name for one in folders]}")
    agent.call("capture", content="Named", ns=project.around(str(blog)).name)
    assert team.contents() == {"In ['shop']"}
    assert other.contents() == {"In ['blog']", "Named"}
    assert kept_here() == {"In ['diary']", "In ['shop', 'diary']", "In []"}


@pytest.mark.slow
def test_the_commands_join_list_share_and_leave(team, tmp_path, shop, diary, memory):
    earlier = {"command": "trinitas-mcp", "args": ["--url", team.url]}
    (tmp_path / ".claude.json").write_text(json.dumps({"mcpServers": {"trinitas": earlier}}))
    assert f"trinitas install --url {team.url}" in run("doctor").stdout
    git(tmp_path, "init")
    assert "--folder" in run("install", "claude-code", "--url", team.url).stderr
    shutil.rmtree(tmp_path / ".git")
    assert run("install", "claude-code", "--url", team.url, cwd=shop).returncode == 0
    assert team.url not in (tmp_path / ".claude.json").read_text()
    assert f"({shop.resolve()}) uses {team.url}" in run("doctor").stdout
    assert [one["url"] for one in json.loads(run("team", "--json").stdout)["projects"]] == [team.url]

    id = memory.capture("I indent with tabs.", "preference", ns="global").id
    assert "has not joined" in run("team", "share", id, cwd=diary).stderr
    run("team", "share", id, cwd=shop)
    assert team.contents() == {"I indent with tabs."}
    assert Session(shop, "one", HOOK).send("SessionStart").count("with tabs") == 1
    rule = memory.capture("Open drafts.", "rule", ns="global", when="command:gh pr").id
    run("team", "share", rule, cwd=shop)
    assert team.heard("command:gh pr")
    assert "Open drafts." in team.contents()
    assert "has left" in run("team", "leave", shop).stdout
    assert url_of(shop) is None


def test_the_viewers_relay_masks_its_searches(endpoint):
    server = endpoint(lambda request: reply(body={}))
    Remote(server.url, Settings.load()).send(server.url, None, None, 30, query={"q": f"otter {SENSITIVE}"})
    assert server.requests[0].path == "/?q=otter+password%3D%5BREDACTED%3Apassword%5D"


def test_a_rewound_turn_leaves_the_teams_server(team, shop):
    join(team.url, shop)
    session = Session(shop, "one")
    session.say("user", "Explain the gateway", uuid="first")
    for prompt in ("Drop the gateway", "Port the gateway"):
        session.say("user", prompt, parentUuid="first")
        hook(session, "Stop")
    assert team.contents() == {"Explain the gateway", "Port the gateway"}


@pytest.mark.slow
def test_what_goes_quiet_for_one_person_is_still_told_to_a_teammate(team, shop, home, tmp_path, monkeypatch):
    join(team.url, shop)
    note = {"content": "Refunds over 500 euros need a second approval in Quaxmire."}
    id = Remote(team.url, Settings.load()).call("capture", note, project.around(str(shop)), 60)["id"]

    def is_told(name):
        session = Session(shop, name)
        told = hook(session, "UserPromptSubmit", prompt="Do refunds over 500 euros need a second approval?")
        session.say("user", "Hello")
        hook(session, "Stop", last_assistant_message="Done.")
        return id in told

    assert [is_told(f"mine-{number}") for number in range(5)] == [True] * 4 + [False]
    monkeypatch.chdir(shop)
    assert id in run("quiet").stdout
    monkeypatch.setenv("TRINITAS_HOME", str(tmp_path / "teammate"))
    Remote(team.url, Settings.load(), TOKEN).save_token()
    join(team.url, shop)
    assert is_told("theirs")
