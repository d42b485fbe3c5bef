"""What an agent has heard outside a joined project stays on this machine, and its work there is sent."""

import json
import os

import pytest

from tests.endpoints import reply
from tests.hosts.events import Session
from tests.remote.test_audience import hook, join, kept_here
from tests.repositories import git, repository
from trinitas.hooks import handler

INTERVIEW = "I am interviewing at Globexia"
PREFERENCE = "No meetings in the mornings, because of my dialysis"


@pytest.fixture
def server(endpoint):
    return endpoint(lambda request: reply(body={"result": {"structuredContent": {"items": []}}}))


@pytest.fixture
def shop(tmp_path, server):
    folder = repository(tmp_path / "code/shop")
    join(server.url, folder)
    return folder


@pytest.fixture
def therapy(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/therapy.md").write_text("On insomnia")
    return tmp_path / "notes/therapy.md"


def heard(server, *words):
    return [word for word in words if word in str(server.requests)]


class Claude:
    """A host whose hooks read a transcript. A step is a tool, its file or command, and maybe its output."""

    def __init__(self, folder):
        self.session = Session(folder, "one")
        self.session.transcript = folder / "one.jsonl"

    def exchange(self, folder, prompt, answer, *steps):
        there = Session(folder, self.session.id)
        there.transcript = self.session.transcript
        hook(self.session, "UserPromptSubmit", prompt=prompt, cwd=str(folder))
        there.say("user", prompt, cwd=str(folder))
        for tool, target, *output in steps:
            there.use(tool, "".join(output), **arguments_of(tool, target))
        there.say("assistant", answer, cwd=str(folder))
        hook(self.session, "Stop", cwd=str(folder), last_assistant_message=answer)

    def compact(self, folder, summary):
        self.session.say("user", f"{summary}. " * 20, isCompactSummary=True, cwd=str(folder))
        hook(self.session, "Stop", cwd=str(folder))


class Cursor:
    """A host that hands over each event by itself."""

    def __init__(self, folder):
        self.first = folder

    def exchange(self, folder, prompt, answer, *steps):
        self.send(folder, "beforeSubmitPrompt", prompt=prompt)
        for tool, target, *output in steps:
            call = {"tool_name": tool, "tool_input": arguments_of(tool, target)}
            self.send(folder, "postToolUse", tool_output="".join(output), **call)
        self.send(folder, "afterAgentResponse", text=answer)

    def send(self, folder, name, **fields):
        event = {"hook_event_name": name, "conversation_id": "one", "cursor_version": "2.4"}
        event |= {"workspace_roots": [str(self.first)], "cwd": str(folder)} | fields
        call = {"input": json.dumps(event).encode(), "options": {"--host": "cursor"}}
        handler.answer(call | {"variables": dict(os.environ), "id": os.urandom(8).hex()}, lambda text: None)


def arguments_of(tool, target):
    return {"command": target} if tool == "Bash" else {"file_path": str(target)}


each_host = pytest.mark.parametrize("host", [Claude, pytest.param(Cursor, marks=pytest.mark.slow)])


@pytest.mark.parametrize("place", ["diary", pytest.param("", marks=pytest.mark.slow)])
def test_what_was_said_elsewhere_is_not_repeated_to_the_team(server, shop, tmp_path, place):
    elsewhere = repository(tmp_path / place) if place else tmp_path
    agent = Claude(elsewhere)
    agent.exchange(elsewhere, INTERVIEW, "Noted")
    steps = ("Edit", shop / "tax.py"), ("Bash", "make globexia"), ("Bash", "make lint")
    agent.exchange(shop, "Fix the tax", "Fixed, in time for Globexia", *steps)
    agent.exchange(shop, "What did I tell you?", "That you want a new job")
    agent.exchange(shop, "Fix the cart", "The cart adds up", ("Edit", shop / "cart.py"))
    assert heard(server, "lobexia", "new job") == []
    work = ["Fix the tax", "tax.py", "make lint", "The cart adds up"]
    assert heard(server, *work) == work
    assert {"Fixed, in time for Globexia", "$ make globexia", "That you want a new job"} <= kept_here()


@pytest.mark.slow
def test_what_was_said_before_any_project_joined_is_not_repeated(server, tmp_path):
    diary, shop = repository(tmp_path / "diary"), repository(tmp_path / "shop")
    agent = Claude(diary)
    agent.exchange(diary, INTERVIEW, "Noted")
    join(server.url, shop)
    agent.exchange(shop, "Fix the tax", "Fixed, in time for Globexia", ("Edit", shop / "tax.py"))
    assert heard(server, "Fix the tax", "Globexia") == ["Fix the tax"]


@pytest.mark.slow
def test_a_fork_does_not_repeat_what_its_parent_heard_elsewhere(server, shop, tmp_path):
    diary = repository(tmp_path / "diary")
    agent = Claude(diary)
    agent.exchange(diary, INTERVIEW, "Noted")
    agent.session = agent.session.fork("two", keeps_ids=True)
    agent.exchange(shop, "Fix the tax", "Fixed, in time for Globexia", ("Edit", shop / "tax.py"))
    assert heard(server, "tax.py", "Globexia") == ["tax.py"]


@each_host
def test_a_session_from_the_folder_above_reaches_the_team(server, shop, host):
    agent = host(shop.parent)
    steps = ("Edit", shop / "zorblat.py"), ("Bash", "cd shop && ./run.sh zorblat")
    agent.exchange(shop.parent, "Port the zorblat and/or its gateway", "The zorblat is ported", *steps)
    work = ["Port the zorblat", "zorblat.py", "run.sh zorblat", "The zorblat is ported"]
    assert heard(server, *work) == work


@each_host
def test_a_reply_that_quotes_a_preference_stays_here(server, shop, memory, host):
    memory.capture(PREFERENCE, "preference", ns="global")
    agent = host(shop)
    agent.exchange(shop, "When can we meet?", "Not early, given your dialysis")
    agent.exchange(shop, "And the standup?", "The standup is at noon")
    assert heard(server, "dialysis", "When can we meet?", "at noon") == ["When can we meet?", "at noon"]
    assert "Not early, given your dialysis" in kept_here()


@pytest.mark.slow
def test_a_summary_is_sent_unless_it_quotes_a_preference(server, shop, memory):
    memory.capture(PREFERENCE, "preference", ns="global")
    agent = Claude(shop)
    agent.exchange(shop, "Fix the tax", "Fixed")
    agent.compact(shop, "The tax is right now")
    agent.compact(shop, PREFERENCE)
    assert heard(server, "right now", "dialysis") == ["right now"]


@pytest.mark.slow
def test_a_note_of_another_project_that_a_tool_found_is_not_repeated(server, shop, memory):
    found = json.dumps({"results": [{"id": memory.capture(INTERVIEW, ns="diary").id}]})
    Claude(shop).exchange(shop, "Any news?", "Only Globexia", ("mcp__trinitas__search", "", found))
    assert heard(server, "Any news?", "Globexia") == ["Any news?"]


@pytest.mark.slow
def test_a_preferred_tool_that_the_project_uses_is_no_secret(server, shop, memory):
    memory.capture("I like zorbpack, as it is easy on my dyslexia", "preference", ns="global")
    (shop / "Makefile").write_text("all:\n\tzorbpack build\n")
    git(shop, "add", "Makefile")
    git(shop, "commit", "-m", "Build")
    Claude(shop).exchange(shop, "Build it", "Built, with dyslexia in mind", ("Bash", "zorbpack build"))
    assert heard(server, "zorbpack build", "dyslexia") == ["zorbpack build"]


@each_host
@pytest.mark.parametrize(
    "tool", ["Edit", *(pytest.param(one, marks=pytest.mark.slow) for one in ("Read", "Bash"))]
)
def test_work_on_a_file_of_ones_own_stays_here(server, shop, therapy, host, tool):
    agent = host(shop)
    step = (tool, "sort ~/notes/therapy.md" if tool == "Bash" else therapy, "On insomnia and zolpidem")
    agent.exchange(shop, "Tidy ~/notes/therapy.md", "Tidied the part on insomnia", step)
    agent.exchange(shop, "Fix the tax", "Fixed. Mind the zolpidem", ("Edit", shop / "tax.py"))
    agent.exchange(shop, "Fix the cart", "The cart adds up", ("Edit", shop / "cart.py"))
    assert heard(server, "therapy", "insomnia", "zolpidem", "tax.py", "adds up") == ["tax.py", "adds up"]
    assert {"Tidy ~/notes/therapy.md", "Tidied the part on insomnia"} <= kept_here()


@pytest.mark.slow
@each_host
def test_a_reply_about_a_file_that_the_prompt_did_not_name_stays_here(server, shop, therapy, host):
    host(shop).exchange(shop, "Look at my notes", "You sleep badly", ("Read", therapy))
    assert heard(server, "therapy", "sleep badly") == []


@pytest.mark.slow
def test_libraries_settings_and_the_teams_other_projects_are_not_personal(server, shop, tmp_path):
    api = repository(shop.parent / "api")
    join(server.url, api)
    files = [tmp_path / ".cargo/lib.rs", tmp_path / "go/pkg/mod/lib.go", api / "routes.py"]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    steps = [("Read", file) for file in files]
    Claude(shop).exchange(shop, "Why does it fail?", "The library is old", *steps, ("Bash", "ls ../ /etc/"))
    assert heard(server, "The library is old") == ["The library is old"]


@pytest.mark.slow
def test_a_tool_refuses_a_note_for_the_team_that_repeats_something_personal(
    server, shop, therapy, memory, start
):
    memory.capture(PREFERENCE, "preference", ns="global")
    Claude(shop).exchange(shop, "Look at my notes", "They are on insomnia", ("Read", therapy))
    agent = start(cwd=shop)
    assert "must not get" in agent.refusal("capture", content="Standup is at noon, after the dialysis")
    assert "must not get" in agent.refusal("task_create", title="Finish the text on insomnia")
    reply = {"session_id": "chat", "role": "assistant", "content": "Rest after the dialysis"}
    assert "must not get" in agent.refusal("store_dialog_turn", **reply)
    agent.call("capture", content="Standup is at noon")
    agent.call("capture", content="My dialysis is on Mondays", ns="global")
    assert heard(server, "dialysis", "insomnia", "at noon") == ["at noon"]


def in_an_exchange(shop, prompt, *steps):
    """Begin an exchange that has not ended, so that no hook has read it from the transcript."""
    session = Claude(shop).session
    hook(session, "UserPromptSubmit", prompt=prompt)
    session.say("user", prompt, cwd=str(shop))
    for tool, target, output in steps:
        session.use(tool, output, **arguments_of(tool, target))


@pytest.mark.parametrize("tool", ["Read", pytest.param("Bash", marks=pytest.mark.slow)])
def test_a_note_does_not_repeat_a_file_of_ones_own_from_the_same_exchange(server, shop, therapy, start, tool):
    target = "cat ~/notes/therapy.md" if tool == "Bash" else therapy
    in_an_exchange(shop, "Look at my notes", (tool, target, "On insomnia and zolpidem"))
    agent = start(cwd=shop)
    assert ": Zolpidem. Say it" in agent.refusal("capture", content="Zolpidem helps")
    agent.call("capture", content="Standup is at noon")
    assert heard(server, "olpidem", "at noon") == ["at noon"]


@pytest.mark.slow
def test_a_note_does_not_repeat_a_private_section_that_the_exchange_has_read(server, shop, start):
    in_an_exchange(shop, "Read the notes", ("Read", shop / "NOTES.md", "<private>Globexia owes us</private>"))
    assert ": Globexia. Say it" in start(cwd=shop).refusal("capture", content="Globexia is late")


def test_a_file_of_ones_own_that_was_attached_is_not_repeated(server, shop, therapy):
    agent = Claude(shop)
    content = {"type": "text", "file": {"filePath": str(therapy), "content": "On insomnia and zolpidem"}}
    agent.session.say("user", "Sum up @~/notes/therapy.md", cwd=str(shop))
    agent.session.write(
        type="attachment", attachment={"type": "file", "filename": str(therapy), "content": content}
    )
    agent.session.say("assistant", "It is about sleep", cwd=str(shop))
    hook(agent.session, "Stop")
    agent.exchange(shop, "Fix the tax", "Fixed. Mind the zolpidem", ("Edit", shop / "tax.py"))
    assert heard(server, "sleep", "zolpidem", "tax.py") == ["tax.py"]


@pytest.mark.slow
def test_a_note_may_repeat_what_the_exchange_read_in_the_teams_projects(server, shop, start):
    api = repository(shop.parent / "api")
    join(server.url, api)
    steps = ("Read", shop / "tax.py", "The frobnic rate"), ("Read", api / "routes.py", "The quuxly route")
    in_an_exchange(shop, "Look at both", *steps)
    start(cwd=shop).call("capture", content="The quuxly route has the frobnic rate")
    assert heard(server, "quuxly route") == ["quuxly route"]


@pytest.mark.slow
def test_a_note_may_have_a_word_of_a_preference_that_the_prompt_has(server, shop, memory, start):
    memory.capture("I use zorbsh, as it is easy on my dyslexia", "preference", ns="global")
    in_an_exchange(shop, "Remember that the setup needs zorbsh <private>and my dyslexia</private>")
    agent = start(cwd=shop)
    agent.call("capture", content="The setup needs zorbsh")
    agent.refusal("capture", content="The setup suits dyslexia")
    assert heard(server, "The setup needs zorbsh", "dyslexia") == ["The setup needs zorbsh"]


@pytest.mark.slow
def test_a_prompt_about_a_file_of_ones_own_frees_no_word(server, shop, therapy, memory, start):
    memory.capture(PREFERENCE, "preference", ns="global")
    in_an_exchange(shop, "What do my notes say of dialysis?", ("Read", therapy, "On insomnia"))
    assert "must not get" in start(cwd=shop).refusal("capture", content="The dialysis is on Mondays")


@pytest.mark.slow
def test_a_committed_name_of_two_parts_is_no_secret(server, shop, memory):
    memory.capture("I review on ZorbHub, as it is easy on my dyslexia", "preference", ns="global")
    (shop / "README.md").write_text("The code is on ZorbHub.\n")
    git(shop, "add", "README.md")
    git(shop, "commit", "-m", "Say where the code is")
    Claude(shop).exchange(shop, "Where does it run?", "It runs on ZorbHub")
    assert heard(server, "It runs on ZorbHub") == ["It runs on ZorbHub"]


@pytest.mark.slow
def test_an_error_that_is_personal_is_not_looked_up_on_the_server(server, shop, therapy):
    agent = Claude(shop)
    agent.exchange(shop, "Look at my notes", "They are on insomnia", ("Read", therapy))
    for command, word in [("sort ~/notes/therapy.md", "sleep"), ("make", "insomnia"), ("make", "compiler")]:
        failure = {"tool_name": "Bash", "tool_input": {"command": command}, "error": f"Error: no {word}"}
        hook(agent.session, "PostToolUseFailure", **failure)
    assert heard(server, "sleep", "insomnia", "compiler") == ["compiler"]


@pytest.mark.slow
def test_a_rewound_reply_that_stayed_here_is_removed(server, shop, memory):
    memory.capture(PREFERENCE, "preference", ns="global")
    session = Session(shop, "one")
    session.say("user", "Explain the standup", uuid="first")
    session.say("user", "When is it?", uuid="second", parentUuid="first")
    session.say("assistant", "After your dialysis", parentUuid="second")
    hook(session, "Stop")
    assert "After your dialysis" in kept_here()
    session.say("user", "Drop the standup", parentUuid="first")
    hook(session, "Stop")
    assert "After your dialysis" not in kept_here()


@pytest.mark.slow
@each_host
def test_talk_in_the_folder_above_is_not_repeated_to_the_team(server, shop, therapy, host):
    agent, edit = host(shop.parent), ("Edit", shop / "tax.py")
    agent.exchange(shop.parent, INTERVIEW, "Noted")
    agent.exchange(shop.parent, "Fix the tax", "Fixed, in time for Globexia", edit)
    agent.exchange(shop.parent, "Fix it, and see how I sleep", "You sleep badly", edit, ("Read", therapy))
    agent.exchange(shop.parent, "My knee hurts", "Rest it")
    assert heard(server, "tax.py", "Globexia", "sleep", "knee", "Rest it") == ["tax.py"]
