"""A hook gives the same result with a leader as without one."""

import contextlib
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pytest

import trinitas
from tests.clients import PATIENCE
from tests.leader.windows import TracedSession, leader_among, offers
from tests.network import eventually
from tests.repositories import repository
from trinitas import Memory
from trinitas.hooks import forwarded
from trinitas.hosts.hook_protocol import HookProtocol
from trinitas.leader import client
from trinitas.leader.listener import Listener

KEY = "ghp_" + "a1B2c3D4e5" * 4
REFUNDS = "Refunds over 500 euros need a second approval."


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(repository(tmp_path / "shop"))
    with Memory(use="brief") as memory:
        memory.capture(REFUNDS, "decision")
        yield memory


@pytest.fixture
def lead(shop, start, home, tmp_path):
    """Starts a leader in another project than the hooks'."""

    def start_leader(*arguments, **env):
        blog = repository(tmp_path / "blog")
        return leader_among(home, [start(*arguments, cwd=blog, env={"CLAUDE_PROJECT_DIR": str(blog)} | env)])

    return start_leader


def session_in(shop, id="one", *arguments, **env):
    return TracedSession(shop.scope.project.root, id, *arguments, env=env)


def said(memory, id="one"):
    return [turn.content for turn in memory.recent_turns(id, 100)]


def test_with_a_leader_a_hook_imports_only_its_client(shop, lead):
    lead()
    session = session_in(shop)
    assert REFUNDS in session.send("SessionStart")
    ours = {name for name in session.imported if name.startswith("trinitas")}
    assert ours <= {
        "trinitas",
        "trinitas.cli",
        "trinitas.cli.hook",
        "trinitas.leader",
        "trinitas.leader.client",
    }
    assert session.imported.isdisjoint({"json", "socket", "typing", "msgspec"})


def test_an_event_has_its_own_project_and_settings(shop, lead):
    leader = lead(TRINITAS_NS="private", TRINITAS_REDACT_SECRETS="off", TRINITAS_HOOKS="off")
    leader.call("capture", content="The blog has a secret sponsor.", type="decision")
    session = session_in(shop)
    assert "sponsor" not in session.send("SessionStart")
    session.say("user", f"Use {KEY}")
    session.send("Stop", transcript_path=f"../{session.transcript.name}")
    assert session.was_forwarded
    assert [(turn.ns, turn.content) for turn in shop.recent_turns("one")] == [
        (shop.ns, "Use [REDACTED:github]")
    ]

    private = session_in(shop, "two", TRINITAS_HOOKS="off")
    private.say("user", "Not for the record")
    private.send("Stop")
    assert private.was_forwarded
    assert said(shop, "two") == []

    named = session_in(shop, "three", TRINITAS_NS="private")
    assert "sponsor" in named.send("SessionStart")
    assert named.was_forwarded


@pytest.mark.sqlite_only
@pytest.mark.parametrize("env", [{"TZ": "Pacific/Kiritimati"}, {"TRINITAS_DB": "other.db"}])
def test_a_leader_declines_what_it_would_do_differently(shop, lead, env):
    lead()
    session = session_in(shop, **env)
    session.say("user", "Hello there")
    session.send("Stop")
    assert not session.was_forwarded
    with Memory(env.get("TRINITAS_DB"), use="brief") as memory:
        assert said(memory) == ["Hello there"]


@pytest.mark.sqlite_only
@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be deleted there")
def test_a_leader_tells_nothing_from_a_database_that_was_deleted(shop, lead, home):
    lead()
    for file in home.glob("memory.db*"):
        file.unlink()
    assert session_in(shop).send("SessionStart") == ""


def test_another_installation_is_not_asked(shop, lead, tmp_path):
    lead()
    copy = tmp_path / "other-version"
    shutil.copytree(Path(trinitas.__file__).parent, copy / "trinitas")
    shutil.copy(Path(__file__).parents[2] / "schema.sql", copy)
    session = session_in(shop, PYTHONPATH=str(copy))
    assert REFUNDS in session.send("SessionStart")
    assert not session.was_forwarded


@pytest.mark.slow
def test_a_locked_store_does_not_hold_up_a_forwarded_hook(shop, lead):
    lead(TRINITAS_CAPTURE="talk")
    session = session_in(shop)
    session.say("user", "While it is locked")
    session.use("Bash", "done", command="make deploy")
    with shop.store.write():
        session.send("Stop")
    assert session.was_forwarded
    assert eventually(lambda: said(shop)) == ["While it is locked"]
    assert len(shop.page(types=["command"])) == 1


def test_a_prompt_is_matched_by_meaning_with_the_leaders_model(model, shop, lead, start, home):
    shop.capture("The puppy needs its vaccination before Friday.")
    prompt = "When is the dog due for shots?"
    assert session_in(shop).send("UserPromptSubmit", prompt=prompt) == ""
    assert lead().found("puppy", ns="*")
    start(env={"TRINITAS_EMBEDDINGS": "off"})
    eventually(lambda: len(offers(home)) == 2)
    assert "vaccination" in session_in(shop, "two").send("UserPromptSubmit", prompt=prompt)
    assert session_in(shop, "three", TRINITAS_EMBEDDINGS="off").send("UserPromptSubmit", prompt=prompt) == ""


def test_a_bridge_answers_the_hooks_of_a_teams_server(shop, listen, start, home, tmp_path):
    site = listen("--http", "0", env={"TRINITAS_HOME": str(tmp_path / "team"), "TRINITAS_TOKEN": "t" * 40})
    bridge = start("--url", site.url("http"), env={"TRINITAS_TOKEN": "t" * 40})
    leader_among(home, [bridge])
    session = session_in(shop, "one", "--url", site.url("http"), TRINITAS_TOKEN="t" * 40)
    session.say("user", "For the team")
    session.send("Stop")
    assert session.was_forwarded
    assert bridge.call("retrieve_recent_context", session_id="one")["count"] == 1

    stranger = session_in(shop, "two", "--url", site.url("http"), TRINITAS_TOKEN="wrong" * 8)
    assert stranger.send("SessionStart") == ""
    assert "token" in stranger.complaint


@pytest.fixture
def pretend(shop, home):
    """Makes this process the leader, with a function that stands in for its answer to hooks."""
    listeners = []

    def start_listener(answer_hook):
        folder = home / client.FOLDER
        folder.mkdir()
        listeners.append(Listener(folder, {"hook": answer_hook}))
        (folder / f"{client.BUILD}-test{client.OFFER_SUFFIX}").write_bytes(listeners[0].offer_as_file())

    yield start_listener
    listeners[0].close()


@pytest.mark.skipif("TESTED_PROGRAMS" in os.environ, reason="the hook must be this process's build")
def test_an_event_whose_answer_was_lost_is_stored_once_and_still_answered(shop, pretend):
    def lose(answer):
        raise ConnectionError

    identity = shop.settings.db_identity()
    pretend(lambda request, send: forwarded.answer_from_store(shop, identity, request, lose))
    session = session_in(shop, "one", "--host", "devin")
    assert REFUNDS in session.send("UserPromptSubmit", prompt="Do refunds over 500 euros need approval?")
    session.send("PostToolUse", tool_name="exec", tool_input={"command": "make deploy"}, tool_response="ok")
    assert sorted(one.type for one in shop.page() if one.session_id and one.type != "session") == [
        "command",
        "turn",
    ]


@pytest.mark.skipif("TESTED_PROGRAMS" in os.environ, reason="the hook must be this process's build")
def test_a_leader_that_wakes_late_stores_nothing_that_was_said_since(shop, pretend):
    requests = []
    pretend(lambda request, send: requests.append(request))
    session = session_in(shop)
    session.say("user", "On the record")
    session.send("Stop")
    session.say("user", "Off the record")
    late = requests[0] | {"deadline": time.time() - 1}
    with pytest.raises(TimeoutError):
        forwarded.answer_from_store(shop, shop.settings.db_identity(), late, print)
    assert said(shop) == ["On the record"]


def test_a_caller_without_the_key_learns_nothing(lead, home):
    lead()
    ((address, _, leaders_key),) = offers(home)
    with pytest.raises(client.NoAnswer):
        client.ask((address, b"0" * 32, leaders_key), "pid", None, PATIENCE, PATIENCE)
    if sys.platform != "win32":
        assert {
            path.stat().st_mode & 0o077 for path in [home / "leaders", *home.glob("leaders/*.offer")]
        } == {0}


def test_a_stranger_at_a_dead_leaders_port_gets_no_event(shop, lead, home):
    leader = lead()
    (file,) = map(Path, client.offer_files(str(home)))
    leader.process.kill()
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        keys = file.read_bytes().split(b"\n")[1:]
        file.write_bytes(b"\n".join([str(stranger.getsockname()[1]).encode(), *keys]))
        event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "approval for large refunds?"})
        command = shlex.split(session_in(shop).command)
        with subprocess.Popen(command, stdin=-1, stdout=-1, stderr=subprocess.DEVNULL) as hook:
            hook.stdin.write(event.encode())
            hook.stdin.close()
            stranger.settimeout(PATIENCE)
            with stranger.accept()[0] as connection:
                heard = connection.recv(100)
                connection.sendall(heard)
                heard += connection.recv(100_000)
            assert REFUNDS.encode() in hook.stdout.read()
    assert b"refunds" not in heard


@pytest.mark.skipif(sys.platform == "win32", reason="it always uses loopback there")
@pytest.mark.parametrize(("name", "kind"), [("short", str), ("long" * 30, int)])
def test_a_leader_is_reached_by_a_socket_file_or_else_by_loopback(name, kind):
    with tempfile.TemporaryDirectory(dir="/tmp") as parent:
        (folder := Path(parent, name)).mkdir()
        with contextlib.closing(Listener(folder, {"echo": lambda text, send: send(text)})) as listener:
            assert isinstance(listener.offer[0], kind)
            assert client.ask(listener.offer, "echo", "x" * 500_000, PATIENCE, PATIENCE) == "x" * 500_000
        assert list(folder.iterdir()) == []


@pytest.mark.skipif("TESTED_PROGRAMS" in os.environ, reason="the hook must be this process's build")
def test_a_reply_that_the_host_writes_just_after_its_event_is_stored(shop, pretend, monkeypatch):
    session = session_in(shop)
    session.say("user", "Anything else?")

    def answer_before_the_host_has_written(request, send):
        threading.Timer(0.05, session.say, ["assistant", "No, that is all."]).start()
        forwarded.answer_from_store(shop, shop.settings.db_identity(), request, send)

    monkeypatch.setattr(HookProtocol, "transcript_lag", 2)
    pretend(answer_before_the_host_has_written)
    session.send("SessionEnd")
    assert said(shop) == ["Anything else?", "No, that is all."]
