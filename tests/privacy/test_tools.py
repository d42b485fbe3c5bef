"""The tools know what the hooks have seen: what is private, and where the session works."""

import contextlib
import json
import os

import pytest

from protocol.call import Call, Peer
from protocol.errors import Failure
from tests.cli.calling import use_tool
from tests.endpoints import reply
from tests.hooks.test_other_hooks import Cursor
from tests.privacy.test_screening import SECRET, slow, stored
from tests.remote.test_audience import join, kept_here
from tests.repositories import repository
from tests.stores import traces
from trinitas import Memory
from trinitas.git import project as projects
from trinitas.hooks.backends import ServerFailed
from trinitas.privacy.markers import MARKER
from trinitas.store import sources
from trinitas.tools.server import build_registry, with_bridge
from trinitas.viewer import api
from trinitas.viewer.relay import Relay


def call(tool, **arguments):
    """Call a tool as an agent does, through the server that its host has started."""
    with Memory() as memory:
        registry = with_bridge(build_registry(memory), memory, None)
        return registry.run_tool(Call(Peer("stdio")), registry.tool(tool), arguments)


class Server:
    """Stands in for a team's server, which has forgotten the names that it is given."""

    def __init__(self, endpoint):
        self.is_down, self.forgotten = False, []
        self._endpoint = endpoint(self._answer)
        self.url = self._endpoint.url

    def _answer(self, request):
        result = {"items": [], "results": [], "forgotten": self.forgotten}
        return reply(503) if self.is_down else reply(body={"result": {"structuredContent": result}})

    def heard(self, *words):
        return [word for word in words if word in str(self._endpoint.requests)]

    def sources(self):
        calls = (request.body["params"]["arguments"] for request in self._endpoint.requests)
        return {turn["content"]: turn["source"] for one in calls for turn in one.get("turns", ())}


@pytest.fixture
def team(chat, endpoint):
    server = Server(endpoint)
    join(server.url, chat.folder)
    return server


@pytest.fixture
def diary(tmp_path):
    return repository(tmp_path / "diary")


def prompt(chat, text):
    chat.send("UserPromptSubmit", prompt=text)
    chat.say("user", text)


# Private sections


def test_no_tool_stores_a_repeat_of_a_private_section(chat, home):
    id = call("capture", content="The box is slow.")["id"]
    prompt(chat, SECRET)
    for tool, arguments in [
        ("capture", {"content": "The box is WALRUSQ-7."}),
        ("capture", {"content": "It has a code.", "metadata": {"code": 4821}}),
        ("capture", {"content": "It has a name.", "tags": ["walrusq"]}),
        ("handoff", {"task": "Ping walrusq", "status": "done", "progress": "All."}),
        ("task_create", {"title": "Change 48 21"}),
        ("store_dialog_turn", {"session_id": "s", "role": "assistant", "content": "It is walrusq."}),
        ("memory_update", {"id": id, "content": "Walrusq is slow."}),
    ]:
        with pytest.raises(Failure, match="keeps private"):
            call(tool, **arguments)
    assert traces(home, "alrusq", "WALRUSQ") == []


def test_a_refusal_names_the_words_as_the_agent_wrote_them(chat):
    prompt(chat, "Test it <private>on the second database</private>")
    with pytest.raises(Failure, match="keeps private: Second database\\. "):
        call("capture", content="Second database needs a migration.")


def test_ordinary_notes_and_the_users_own_are_stored_meanwhile(chat, diary, monkeypatch):
    chat.exchange("The invoicer is slow.", "Yes.")
    prompt(chat, "Fix it. <private>The invoicer belongs to Quillon and Zebedee.</private>")
    call("capture", content="The invoicer is fixed.")
    call("capture", content="It is paid for. <private>By Quillon.</private>")
    with Memory() as memory:
        use_tool(memory, "capture", {"content": "Quillon is a friend."})
    prompt(chat, "You may name Zebedee.")
    call("capture", content="Zebedee pays.")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(diary))
    call("capture", content="Quillon is in another project.")
    assert len(stored("note")) == 5


@pytest.mark.parametrize("how", ["end", "silence"])
def test_the_refusal_lapses_until_the_session_is_resumed(chat, home, how):
    prompt(chat, SECRET)
    if how == "end":
        chat.send("SessionEnd")
    else:
        os.utime(next(home.glob("hooks/live/*")), (0, 0))
    call("capture", content="The box is walrusq.")
    chat.send("SessionStart", source="resume")
    with pytest.raises(Failure, match="Walrusq"):
        call("capture", content="Walrusq is up.")


@pytest.mark.parametrize("road", ["stop", "fork", "cursor", *slow("opted out", "other temporary folder")])
def test_tools_learn_of_a_private_section_by_every_road(chat, send, monkeypatch, road):
    if road == "stop":
        chat.exchange(SECRET, "Yes.")
    elif road == "fork":
        chat.say("user", SECRET)
        chat.send("UserPromptSubmit", prompt="Go on.")
    elif road == "cursor":
        send("cursor", Cursor(chat.folder).prompt(SECRET))
    elif road == "opted out":
        (chat.folder / MARKER).touch()
        prompt(chat, SECRET)
    else:
        prompt(chat, SECRET)
        monkeypatch.setenv("TMPDIR", str(chat.folder))
    with pytest.raises(Failure, match="walrusq"):
        call("capture", content="The box is walrusq.")


# A team's server


def test_a_search_that_repeats_a_private_section_is_not_sent(chat, team):
    prompt(chat, SECRET)
    with pytest.raises(Failure, match="keeps private"):
        call("search", query="walrusq")
    call("search", query="gateway")
    assert team.heard("walrusq", "gateway") == ["gateway"]


def test_tools_send_nothing_from_an_opted_out_project(chat, team, diary):
    join(team.url, diary)
    (chat.folder / MARKER).touch()
    assert "opted out" in call("capture", content="My knee hurts.")["warning"]
    with pytest.raises(Failure, match="opted out"):
        call("search", query="knee", ns=projects.around(str(diary)).name)
    assert kept_here() == {"My knee hurts."}
    assert team.heard("knee") == []


@pytest.mark.parametrize("way", ["moves", "reads", "opted out"])
def test_tools_follow_a_session_out_of_the_team_and_back(chat, team, diary, way):
    if way == "opted out":
        (diary / MARKER).touch()
    chat.cwd = diary if way == "moves" else chat.folder
    prompt(chat, "Look at it.")
    chat.send("PreToolUse", tool_name="Read", tool_input={"file_path": str(diary / "notes.md")})
    call("capture", content="My knee hurts.")
    assert kept_here(projects.around(str(chat.folder if way == "opted out" else diary)).name) == {
        "My knee hurts."
    }
    chat.cwd = chat.folder
    prompt(chat, "Back to work.")
    call("capture", content="Port the gateway.")
    assert team.heard("knee", "gateway") == ["gateway"]


def test_a_session_that_has_stopped_elsewhere_does_not_hold_back_the_next(chat, team, diary):
    chat.cwd = diary
    prompt(chat, "Look at it.")
    other = chat.other("two")
    prompt(other, "Hello there.")
    assert projects.around(str(chat.folder)).name in call("capture", content="In doubt.")["warning"]
    call("capture", content="Named.", ns=projects.around(str(chat.folder)).name)
    chat.send("Stop")
    prompt(other, "Go on.")
    call("capture", content="Port the gateway.")
    assert team.heard("doubt", "Named", "gateway") == ["Named", "gateway"]


@pytest.mark.parametrize("way", ["Read", "cd", *slow("Grep", "sh")])
def test_with_stops_alone_a_reply_about_another_repository_stays_here(chat, team, diary, way):
    chat.say("user", "Hello there.")
    chat.use("Edit", "", file_path=str(chat.folder / "pay.py"))
    chat.say("assistant", "The gateway is ported.")
    chat.say("user", "Look next door.")
    if way == "Read":
        chat.use("Read", "x", file_path=str(diary / "notes.md"))
    elif way == "Grep":
        chat.use("Grep", "x", pattern="x", path=str(diary))
    else:
        command = "cd .. && cd diary && cat notes.md"
        chat.use("Bash", "x", command=command if way == "cd" else f"sh -c '{command}' | wc")
    chat.say("assistant", "Let me think.")
    chat.send("PreCompact")
    chat.say("assistant", "A knee hurts.")
    chat.say("user", "Back to work.")
    chat.use("Edit", "", file_path=str(chat.folder / "pay.py"))
    chat.say("assistant", "The webhooks are added.")
    chat.send("Stop")
    assert team.heard("gateway", "knee", "webhooks") == ["gateway", "webhooks"]
    assert "A knee hurts." in kept_here()


@pytest.mark.parametrize("has_transcript", [True, False])
def test_a_repeat_of_forgotten_text_is_not_sent_when_the_server_is_back(chat, team, send, has_transcript):
    def exchange(asked, answered):
        if has_transcript:
            return chat.exchange(asked, answered)
        host = Cursor(chat.folder, chat.id)
        with contextlib.suppress(ServerFailed):  # nothing can be recalled while the server is away
            send(host.id, host.prompt(asked))
        return send(host.id, host.reply(answered))

    exchange("The walrusq is ill.", "Poor thing.")
    team.forgotten = [team.sources()["The walrusq is ill."], sources.of_part_of_session(chat.id).hex()]
    team.is_down = True
    exchange("Go on.", "As for the Walrusq, it rests.")
    exchange("Now the cart.", "It is tidy.")
    team.is_down = False
    for _ in range(4):  # each hook has time for one batch at least
        exchange("Thanks.", "")
    assert team.heard("Walrusq", "cart", "tidy") == ["cart", "tidy"]


@pytest.mark.parametrize("has_joined", [True, False])
def test_the_viewer_names_only_a_project_that_has_joined(chat, endpoint, shop, has_joined):
    server = endpoint(lambda request: reply(body={}))
    join(server.url if has_joined else "http://127.0.0.1:1/mcp", chat.folder)
    Relay(shop, server.url, None).answer(api.Request("found", {}))
    assert ("shop" in json.dumps(dict(server.requests[0].headers))) == has_joined


# Where a note goes


def edit(chat, file):
    chat.send("PostToolUse", tool_name="Write", tool_input={"file_path": str(file)}, tool_response={})


def captured_in(text, **arguments):
    id = call("capture", content=text, **arguments)["id"]
    with Memory() as memory:
        return memory.get(id).ns


def test_a_note_goes_to_the_repository_that_its_session_has_changed(chat, diary):
    own, other = (projects.around(str(folder)).name for folder in (chat.folder, diary))
    prompt(chat, "Mend the diary's dates.")
    assert captured_in("Nothing is changed yet.") == own
    edit(chat, diary / "dates.py")
    assert call("capture", content="Dates are in UTC.")["ns"] == other
    assert captured_in("Weeks start on Monday.") == other
    assert captured_in("This one names its place.", ns=own) == own
    edit(chat, chat.folder / "cart.py")
    assert captured_in("Both are changed now.") == own


def test_a_note_follows_only_a_session_that_is_at_work(chat, diary):
    prompt(chat, "Look around.")
    chat.send("PostToolUse", tool_name="Bash", tool_input={"command": "ls"}, cwd=str(diary))
    assert captured_in("Entries are plain text.") == projects.around(str(diary)).name
    chat.send("Stop", cwd=str(diary))
    assert captured_in("Another host says this.") == projects.around(str(chat.folder)).name


@pytest.mark.parametrize("kind", ["joined", "opted out"])
def test_a_note_does_not_follow_to_a_team_or_an_opted_out_folder(chat, diary, endpoint, kind):
    server = Server(endpoint)
    join(server.url, diary) if kind == "joined" else (diary / MARKER).touch()
    prompt(chat, "Mend the dates.")
    edit(chat, diary / "dates.py")
    assert captured_in("Walruses are in UTC.") == projects.around(str(chat.folder)).name
    assert not server.heard("Walruses")
