"""Two teammates' commands, against a real server on which each has a token."""

import json
import sys
import zlib

import click
import httpx
import pytest
from click.testing import CliRunner

from tests.clients import run
from tests.endpoints import reply
from tests.learning.test_learn import past_session
from tests.lessons.test_history import runs  # noqa: F401  # a fixture
from tests.orchestrator.test_orchestrator import live, thinker
from tests.remote.test_audience import REMOTE, hook, join, kept_here
from tests.repositories import git, repository
from trinitas import Memory
from trinitas.access import audit
from trinitas.cli import own_store
from trinitas.cli.group import commands
from trinitas.errors import Forbidden, InvalidInput, NotFound, StoreError
from trinitas.files.text_files import path_digest
from trinitas.git import git_files
from trinitas.privacy.screening import Reason
from trinitas.remote.remote import Remote
from trinitas.settings import Settings

# Each command that follows the project, with arguments that it can be run with.
FOLLOW_THE_PROJECT = {
    **dict.fromkeys(["recall", "list", "stats", "tidy", "timeline", "sessions", "report", "learn"], ""),
    **dict.fromkeys(["distill", "export", "ns list", "lessons", "lessons list", "repl"], ""),
    **dict.fromkeys(["remember", "search", "show", "pin", "unpin", "forget", "reason"], "abc"),
    **dict.fromkeys([f"lessons {one}" for one in "show remove restore share enforce promote".split()], "abc"),
    "edit": "abc new",
    "lessons edit": "abc new",
    "call": "ping_mcp",
    "review": "notes.md",
    "import": "notes.md --yes",
    "team share": "--all -y",
}
FOLLOW_IT_WHEN_THEY_NEED_A_MEMORY = {"injected", "quiet", "unquiet", "viewer"}
ABOUT_THIS_MACHINES_STORE = {"backup", "restore", "copy", "reindex", "audit", "token", "mind", "sync"}
ABOUT_THIS_MACHINES_STORE |= {"cleanup", "ns merge", "ns name", "sync-export", "sync-import"}
CHANGE_NO_MEMORY = {"serve", "hook", "login", "logout", "team", "team leave", "route", "doctor"}
CHANGE_NO_MEMORY |= {"install", "uninstall", "install-skill", "install-hooks", "uninstall-hooks"}


def every_command(group=commands, prefix=""):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        is_group = isinstance(command, click.Group)
        if not is_group or command.invoke_without_command:
            yield prefix + name, command
        if is_group:
            yield from every_command(command, f"{prefix}{name} ")


def test_every_command_has_been_given_a_store():
    for name, command in every_command():
        says_so = any(option.callback is own_store.say_so for option in command.params)
        assert says_so == bool({name, name.split()[0]} & ABOUT_THIS_MACHINES_STORE), name
        assert says_so or name in {*FOLLOW_THE_PROJECT, *FOLLOW_IT_WHEN_THEY_NEED_A_MEMORY, *CHANGE_NO_MEMORY}


def invoke(*arguments, stdin=None):
    done = CliRunner().invoke(commands, list(map(str, arguments)), stdin, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def cli(*arguments):
    return invoke(*arguments).stdout.strip()


def data(*arguments):
    return json.loads(cli(*arguments, "--json"))


class Team:
    """A server behind a proxy that keeps all that it is sent, and can be away."""

    def __init__(self, folder, listen, endpoint, monkeypatch):
        self._folder, self._monkeypatch, self.db = folder, monkeypatch, folder / "server/team.db"
        self.variables = {"TRINITAS_HOME": str(folder / "server"), "TRINITAS_DB": str(self.db)}
        self._address = listen("--http", "0", env=self.variables).url("http").removesuffix("/mcp")
        self._client = httpx.Client(verify=False, trust_env=False, timeout=60)
        self._proxy, self.is_away = endpoint(self._pass_on), False
        self.url = f"{self._proxy.url}/mcp"

    def _pass_on(self, request):
        if self.is_away:
            return reply(503)
        headers = {name: value for name, value in request.headers.items() if name != "content-length"}
        answer = self._client.post(self._address + request.path, headers=headers, json=request.body)
        return reply(answer.status_code, answer.content)

    def be(self, name, *rights, joins=True):
        """Go to a teammate's machine and their clone, and return that."""
        home = self._folder / name
        for variable, value in {"HOME": home, "USERPROFILE": home, "TRINITAS_HOME": home / ".data"}.items():
            self._monkeypatch.setenv(variable, str(value))
        if not home.exists():
            repository(home / "shop", REMOTE)
            Remote(
                self.url, Settings.load(), cli("token", "create", name, *rights, "--db", self.db)
            ).save_token()
        self._monkeypatch.chdir(home / "shop")
        if joins:
            join(self.url, home / "shop")
        return home / "shop"

    def times_heard(self, word):
        return str([request.body for request in self._proxy.requests]).count(word)

    def contents(self):
        with Memory(self.db) as memory:
            return "\n".join(one.content for one in memory.page(ns="*", limit=500))


@pytest.fixture
def team(tmp_path, listen, endpoint, monkeypatch):
    monkeypatch.setattr("trinitas.hooks.backends.SERVER_TIMEOUT_SECONDS", 30)
    monkeypatch.setattr("trinitas.remote.forgetting.HOOK_SECONDS", 30)
    return Team(tmp_path, listen, endpoint, monkeypatch)


@pytest.mark.slow
def test_an_outage_is_an_error_and_changes_nothing_here(project, endpoint):
    url = f"{endpoint(lambda request: reply(500)).url}/mcp"
    cli("remember", "From before")
    join(url, project)
    (project / "notes.md").write_text("# Walrus\n\nTusks are long.\n")
    for name, arguments in FOLLOW_THE_PROJECT.items():
        with pytest.raises(StoreError, match="500"):
            invoke(*name.split(), *arguments.split(), stdin="note abc\n")
    assert kept_here() == {"From before"}
    done = run("remember", "abc")
    assert (done.returncode, done.stdout) == (1, "")
    assert url in invoke("reindex").stderr
    assert cli("remember", "Mine", "--ns", "global")
    assert cli("remember", "Also mine", "--db", "other.db")


@pytest.mark.slow
def test_teammates_work_on_the_same_memories(team, tmp_path, monkeypatch, view):
    shop = team.be("ann")
    saved = invoke("remember", "Refunds need approval. password=hunter2-blue <private>Elm</private>")
    id, own = saved.stdout.strip(), cli("remember", "I like walrus refunds.", "--ns", "global")
    assert team.url in saved.stderr
    assert "by" not in data("show", id)
    assert {one["id"] for one in data("search", "refunds")["results"]} == {id, own}
    cli("pin", own)
    (shop.parent / "diary").mkdir()
    (shop.parent / "diary/knee.md").write_text("It hurts.")
    for arguments in (["review", shop.parent / "diary/knee.md"], ["remember", "See ~/diary/knee.md"]):
        with pytest.raises(Forbidden, match="not the team's"):
            cli(*arguments)
    (shop / ".trinitas-no-hooks").touch()
    with pytest.raises(Forbidden, match="opted out"):
        cli("remember", "Elm")
    assert kept_here() == {"I like walrus refunds."}

    team.be("eve", "--read-only")
    assert data("tidy")["items"] == []
    with pytest.raises(InvalidInput, match="read-only"):
        cli("edit", id, "No.")
    team.be("limited", "--ns", "blog")
    with pytest.raises(InvalidInput, match="outside this token"):
        cli("export")

    shop = team.be("bob")
    assert team.url in view().log()
    assert data("show", id)["by"] == "teammate ann"
    cli("edit", id, "Refunds need two approvals.")
    cli("pin", id)
    assert [one["id"] for one in data("list", "--pinned")["items"]] == [id]
    assert [one["count"] for one in data("ns", "list")["namespaces"]] == [1]
    hook(past_session(shop.parent, shop, "told", "Hello"), "SessionStart", source="startup")
    assert "two approvals" in cli("injected")
    assert "note 1" in cli("stats")
    assert "two approvals" in cli("export", "--format", "markdown")
    cli("export", tmp_path / "shop.json")
    assert data("import", tmp_path / "shop.json", "--yes")["skipped"] == 1
    assert cli("forget", id) == "Erased 1."
    with pytest.raises(NotFound):
        cli("show", id)
    assert data("import", tmp_path / "shop.json", "--yes")["forgotten"] == 1
    monkeypatch.setenv("CLAUDECODE", "1")
    assert data("show", cli("remember", "An agent ran this."))["by"] == "agent"
    assert not any(map(team.times_heard, ["hunter2", "Elm", "walrus", "knee", "hurts"]))
    assert '"command_export"' in (team.db.parent / audit.files(Settings.load())[""].name).read_text()


@pytest.mark.slow
def test_lessons_and_thinking_are_the_teams(team, endpoint, monkeypatch):
    shop = team.be("ann")
    id = cli("remember", "Open drafts.", "--type", "rule")
    own = cli("remember", "Be brief.", "--type", "rule", "--ns", "global")
    assert {one["id"] for one in data("lessons")["items"]} == {id, own}
    cli("lessons", "edit", id[:8], "--when", "finish")
    assert data("lessons", "enforce", id)["enforced"]
    for arguments in (["share", id], ["edit", id, "--everywhere"], ["edit", own, "--project"]):
        with pytest.raises(InvalidInput):
            cli("lessons", *arguments)
    cli("lessons", "promote", id, "--yes")
    assert "Open drafts." in (shop / "AGENTS.md").read_text()
    assert data("lessons", "show", id)["promoted"] == "AGENTS.md"
    assert data("report")["lessons"] == 2

    shop = team.be("bob")
    with pytest.raises(InvalidInput):
        cli("lessons", "remove", id)
    model = endpoint(thinker)
    model.script = [reply(body={"choices": [{"message": {"content": "No JSON."}}]})]
    for name, value in live(model).items():
        monkeypatch.setenv(name, value)
    (shop / "a.sql").write_text("SELECT 1;")
    assert cli("reason", "Is it slow?", "--live") == "Cache it."
    assert data("review", "a.sql", "--live")["verdict"] == "approve"
    cli("remember", "Orders live in Postgres.")
    assert data("distill", "--live", "--through", "atom")["atom"]
    assert "Cache it." in team.contents()
    assert not kept_here()


@pytest.mark.slow
def test_learn_asks_and_sends_only_the_projects_own_past_once(team):
    shop = team.be("ann", joins=False)
    home = shop.parent
    (shop / "AGENTS.md").write_text("## Releases\n\nTag every release.\n")
    git(shop, "add", "-A")
    git(shop, "commit", "-m", "Explain the releases")
    (shop / "CLAUDE.local.md").write_text("## Mine\n\nMy sandbox is zebedee.\n")
    old = past_session(home, shop, "old", "Port the gateway, password=hunter2-blue <private>Elm</private>")
    old.say("assistant", "Done.", cwd=str(shop))
    old.say("user", "Summarise what I wrote", cwd=str(shop))
    old.use("Read", "Doctor Quillon", file_path=str(home / "gone/therapy.md"))
    old.say("assistant", "You saw Doctor Quillon.", cwd=str(shop))
    past_session(home, shop, "regret", "I said something rude")
    past_session(home, repository(home / "blog"), "post", "Write about walrus tusks")
    cli("forget", "--session", "regret", "--yes")
    cli("remember", "Invoices are monthly.")
    join(team.url, shop)
    hooked = past_session(home, shop, "hooked", "Fix the rounding")
    hooked.use("Edit", "Saved.", file_path=str(shop / "tax.py"))
    hooked.say("assistant", "It is fixed.", cwd=str(shop))
    hook(hooked, "Stop")
    past_session(home, shop, "there", "Drop the otter table")
    Remote(team.url, Settings.load()).call(
        "forget", {"filter": {"session_id": "there"}, "confirm": True}, None, 30
    )

    assert team.url in invoke("learn", "--dry-run").stderr
    with pytest.raises(InvalidInput, match="--yes"):
        cli("learn")
    assert not team.times_heard("gateway")
    assert data("learn", "--all", "--yes")["added"]["instruction"] == 1
    assert data("learn", "--all")["added"] == {}
    assert [team.times_heard(word) for word in ("gateway", "rounding", "Explain the")] == [1, 1, 1]
    cli("team", "share", "--all", "--yes")
    cli("export", "own.json", "--db", Settings.load().db_path)
    cli("import", "own.json", "--yes")
    private = ["hunter2", "Elm", "Quillon", "Summarise", "therapy", "rude", "walrus", "otter", "zebedee"]
    assert [word for word in private if team.times_heard(word)] == []
    assert {"Write about walrus tusks", "You saw Doctor Quillon."} <= kept_here()

    team.be("bob")
    assert {one["session_id"] for one in data("sessions")["items"]} == {"old", "hooked"}
    assert "teammate ann" in cli("search", "invoices")
    assert "gateway" in cli("timeline")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="the agent is a script with a #! line")
@pytest.mark.parametrize("command", ["learn", "import"])
def test_what_version_0_1_sent_is_known_and_what_it_passed_over_stays_out(team, command):
    shop = team.be("ann")
    old = past_session(shop.parent, shop, "old", "Port the gateway")
    old.say("assistant", "It is ported.", cwd=str(shop))
    cli("learn", "--yes")
    old.say("user", "The walrusq is ill.", cwd=str(shop))
    read, settings = old.transcript.read_bytes(), Settings.load()
    settings.hooks_folder.mkdir(exist_ok=True)
    state = settings.hooks_folder / f"{path_digest(f'{settings.db} old', 16)}.json"
    state.write_text(json.dumps({"read_to": [len(read), zlib.crc32(read[-64:])]}))
    outcome = data(command, *([old.transcript] if command == "import" else []), "--yes")
    assert outcome["private_by_reason"] == {Reason.OPTED_OUT: 1}
    assert [team.times_heard(word) for word in ("gateway", "walrusq")] == [1, 0]


@pytest.mark.slow
def test_an_agent_learns_lessons_on_the_server(team, runs):  # noqa: F811
    shop = team.be("ann")
    past_session(shop.parent, shop, "one", "always use tabs here")
    assert data("learn", "--agent", "claude", "--yes")["lessons"] == ["Always use tabs here"]
    assert [one["by"] for one in data("lessons")["items"]] == [None]
    assert not kept_here()


@pytest.mark.slow
def test_a_session_that_is_forgotten_in_an_outage_is_never_sent_and_erased_later(team, home):
    shop = team.be("ann")
    session = past_session(shop.parent, shop, "one", "The first walrus")
    hook(session, "Stop")
    Remote(team.url, Settings.load()).call("capture", {"content": "A tag.", "ns": "shared"}, None, 30)
    team.is_away = True
    session.say("user", "The second otter", cwd=str(shop))
    hook(session, "Stop")
    heard = team.times_heard("otter")
    team.is_away = False
    assert cli("forget", "--ns", "shared", "--yes").startswith("Erased 1.")
    team.is_away = True
    assert list(shop.parent.glob(".data/hooks/spool-*/*"))
    with pytest.raises(StoreError, match="only on this machine"):
        cli("forget", "--session", "one", "--yes")
    assert not list(shop.parent.glob(".data/hooks/spool-*/*"))
    assert "walrus" in team.contents()
    team.is_away = False
    hook(past_session(shop.parent, shop, "two", "Go on"), "Stop")
    assert "walrus" not in team.contents()
    assert team.times_heard("otter") == heard
    cli("forget", "--session", "two", "--yes")
    assert not team.contents()


@pytest.mark.slow
def test_learn_gives_the_commits_of_a_teams_agents_their_files(team):
    shop = team.be("ann")
    cli("learn", "--yes")

    def commit(message, file):
        (shop / file).touch()
        git(shop, "add", file)
        git(shop, "commit", "-m", message)
        session = past_session(shop.parent, shop, file, "Commit it")
        printed = f"[main {git_files.head(shop / '.git')}] {message}"
        session.use("Bash", printed, command=f"git commit -m '{message}'")
        session.say("assistant", "Done.", cwd=str(shop))
        return session

    hook(commit("Round once", "tax.py"), "Stop")
    with pytest.raises(InvalidInput, match="--yes"):
        cli("learn")
    assert data("learn", "--dry-run")["added"] == {}
    assert "Round once" not in cli("timeline", "--file", "tax.py")
    commit("Empty the cart", "cart.py")
    assert data("learn", "--yes")["added"]["commit"] == 1
    assert data("learn")["added"] == {}
    team.be("bob")
    assert "Round once" in cli("timeline", "--file", "tax.py")
    assert "Empty the cart" in cli("timeline", "--file", "cart.py")
