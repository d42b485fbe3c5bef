"""Several windows share one leader, and carry on when it goes."""

import random
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.harness import resident_mb
from tests.clients import StdioClient
from tests.hosts.events import Session
from tests.leader.windows import TracedSession, has_loaded_model, leader_among, offers
from tests.network import eventually
from tests.repositories import repository
from trinitas import Memory

pytestmark = pytest.mark.slow

PUPPY = "The puppy needs its vaccination before Friday."
DOG = "When is the dog due for shots?"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def by_meaning(server, query=DOG):
    result = server.call("search", query=query, mode="vector", limit=1)
    assert result["mode"] == "vector"
    return [hit["content"] for hit in result["results"]]


@on_linux
def test_only_the_leader_loads_the_model_and_the_next_takes_over(model, start, home):
    servers = [start() for _ in range(3)]
    servers[0].call("capture", content=PUPPY)
    assert [by_meaning(server) for server in servers] == [[PUPPY]] * 3
    leader = leader_among(home, servers)
    assert list(filter(has_loaded_model, servers)) == [leader]

    leader.close()
    servers.remove(leader)
    assert [by_meaning(server) for server in servers] == [[PUPPY]] * 2
    assert list(filter(has_loaded_model, servers)) == [leader_among(home, servers)]
    for server in servers:
        server.close()
    assert offers(home) == []


def test_the_leader_runs_the_jobs_for_what_a_follower_writes(model, start, home, tmp_path):
    leader_among(home, [first := start()])
    second, third = start(), start()
    third.call("store_dialog_turn", session_id="s", role="user", content=PUPPY)
    eventually(lambda: third.call("ping_mcp")["pending_embeddings"] == 0)
    first.process.kill()
    third.call("store_dialog_turn", session_id="s", role="user", content="And the cat on Monday.")
    eventually(lambda: second.call("ping_mcp")["pending_embeddings"] == 0)


def test_a_window_with_other_settings_does_its_own_work(model, start, home):
    leader_among(home, [start(env={"TRINITAS_EMBEDDINGS": "off"})])
    other = start()
    other.call("store_dialog_turn", session_id="s", role="user", content=PUPPY)
    eventually(lambda: other.call("ping_mcp")["pending_embeddings"] == 0)
    assert by_meaning(other) == [PUPPY]


@on_linux
def test_a_read_only_server_never_leads_and_uses_the_leaders_model(model, start, home):
    servers = [start("--read-only"), start()]
    assert leader_among(home, servers) is servers[1]
    servers[1].call("capture", content=PUPPY)
    assert by_meaning(third := start("--read-only")) == [PUPPY]
    assert not has_loaded_model(third)


def test_a_server_with_the_model_replaces_a_leader_without(model, start, home, tmp_path):
    first = leader_among(home, [start(env={"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"})])
    first.call("capture", content=PUPPY)
    assert leader_among(home, [start()])
    eventually(lambda: first.call("search", query=DOG)["mode"] == "hybrid")


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
def test_a_suspended_leader_is_replaced_and_follows_when_it_wakes(model, start, home, tmp_path):
    leader = leader_among(home, [start()])
    leader.call("capture", content=PUPPY, type="decision")
    follower = start()
    assert by_meaning(follower) == [PUPPY]
    leader.process.send_signal(signal.SIGSTOP)
    try:
        session = TracedSession(tmp_path, "one")
        assert PUPPY in session.send("SessionStart")
        assert by_meaning(follower) == [PUPPY]
        assert leader_among(home, [follower])
    finally:
        leader.process.send_signal(signal.SIGCONT)
    assert by_meaning(leader) == [PUPPY]
    assert leader_among(home, [leader, follower]) is follower
    if sys.platform == "linux":
        eventually(lambda: resident_mb(leader.process.pid) < resident_mb(follower.process.pid) - 25)


class Window:
    """An editor's window in a project of its own: a server, and a session whose hooks fire."""

    def __init__(self, folder, host):
        self.folder, self.host = repository(folder), host
        self.session = Session(self.folder, folder.name)
        self.session.command += f" --host {host}"
        self.server = StdioClient(cwd=self.folder)
        self.lock = threading.Lock()
        """Held during a call, so that only other windows' calls are in flight when this server is killed."""
        self.said, self.noted = [], []

    def work(self, chance):
        text = f"Step {len(self.said)} in {self.folder.name}"
        self.said.append(text)
        if self.host == "devin":  # its prompts are stored from the event, which has no id
            self.session.send("UserPromptSubmit", prompt=text)
        else:
            self.session.say("user", text)
            self.session.send("Stop")
        assert self.session.complaint == ""
        with self.lock:
            if chance.random() < 0.5 or not self.noted:
                self.noted.append(f"Parcel {len(self.noted)} of {self.folder.name} was sent.")
                self.server.call("capture", content=self.noted[-1])
            assert by_meaning(self.server, "a shipped package")

    def kill_and_reopen(self):
        with self.lock:
            self.server.process.kill()
            self.server.close()
            self.server = StdioClient(cwd=self.folder)


def test_killing_leaders_among_five_windows_loses_no_event_and_fails_no_call(model, home, tmp_path):
    chance, done = random.Random(24), threading.Event()
    windows = [Window(tmp_path / f"project{n}", "devin" if n % 2 else "claude-code") for n in range(5)]

    def keep_working(window, seed):
        own_chance = random.Random(seed)
        while not done.is_set():
            window.work(own_chance)

    try:
        with ThreadPoolExecutor(5) as threads:
            working = [threads.submit(keep_working, window, chance.random()) for window in windows]
            try:
                for _ in range(8):
                    leader = leader_among(home, [window.server for window in windows])
                    done.wait(chance.uniform(0, 2))
                    next(window for window in windows if window.server is leader).kill_and_reopen()
            finally:
                done.set()
            for one in working:
                one.result()
        eventually(lambda: not list(home.glob("hooks/spool-*/*.json")))
        for window in windows:
            with Memory(ns=window.server.call("ping_mcp")["ns"], use="brief", embeddings="off") as memory:
                turns = memory.recent_turns(window.session.id, 1000)
                notes = memory.page(ns=memory.ns, types=["note"], limit=1000)
            assert sorted(turn.content for turn in turns) == sorted(window.said)
            assert {turn.ns for turn in turns} == {memory.ns}
            assert sorted(note.content for note in notes) == sorted(window.noted)
    finally:
        for window in windows:
            window.server.close()
