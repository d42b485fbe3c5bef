"""A secret that one event gives away stays out of the rest of its session, on every road to the store."""

import contextlib

import pytest

from tests.privacy.test_screening import Chat
from tests.stores import everything, traces
from trinitas import Memory
from trinitas.exchange.importer import Importer
from trinitas.exchange.input_files import InputFiles
from trinitas.hooks import capture
from trinitas.hooks.backends import LocalStore
from trinitas.hooks.destination import Destination
from trinitas.remote import outgoing
from trinitas.settings import Settings

QUESTION = "What is the database password?"
MASK = "[REDACTED:password]"


@pytest.fixture
def chat(project, send):
    return Chat(project, "one", send)


@pytest.fixture
def searched(monkeypatch):
    """The prompts and error lines that hooks give to their backend, which may be a team's server."""
    texts = []
    monkeypatch.setattr(LocalStore, "about_failure", lambda _, lines: texts.extend(lines) or [])
    monkeypatch.setattr(LocalStore, "reminders", lambda _, prompt, seen: texts.append(prompt.text) or [])
    return texts


def test_an_answer_and_its_repeats_are_masked_across_hooks(chat, home):
    chat.exchange("Connect to the shop", QUESTION)
    chat.exchange("swordfish", "Trying it.")
    chat.exchange("Did it work?", "Yes, swordfish is right.")
    assert {MASK, f"Yes, {MASK} is right."} <= set(everything())
    assert traces(home, "swordfish") == []


def test_an_answer_is_masked_when_the_transcript_lacks_the_question_at_first(chat):
    chat.say("user", "Connect to the shop")
    chat.send("Stop", last_assistant_message="Enter the PIN:")
    chat.say("assistant", "Enter the PIN:")
    chat.exchange("4821", "Done.")
    assert MASK in everything()


def test_only_the_next_prompt_is_an_answer(chat):
    chat.exchange("Connect to the shop", QUESTION)
    chat.exchange("it's in the vault", "Which branch?")
    chat.exchange("release-2026", "Done.")
    assert {"it's in the vault", "release-2026"} <= set(everything())


@pytest.mark.parametrize("delay", ["one sec", "Hold on, it's on my phone", "ok, let me look it up"])
def test_an_answer_is_masked_after_a_delay(chat, delay):
    chat.exchange("Connect to the shop", QUESTION)
    chat.exchange(delay, "Sure.")
    chat.exchange("swordfish", "Done.")
    chat.exchange("release-2026", "Merged.")
    assert {delay, MASK, "release-2026"} <= set(everything())


def test_a_usual_word_as_a_password_stays_elsewhere(chat):
    chat.exchange("Connect to the shop", QUESTION)
    chat.exchange("database", "The database is up.")
    assert {MASK, "The database is up."} <= set(everything())


def test_a_private_section_in_an_answer_stays_out(chat, home):
    chat.exchange("Connect to the shop", QUESTION)
    chat.exchange("<private>Otter51kiln walrusq</private> there", "Done.")
    assert traces(home, "walrusq") == []


@pytest.mark.parametrize("road", ["hook", "import"])
@pytest.mark.parametrize(
    "command", ["make seed && vault login Otter51kiln", "make seed && vault login - <<EOF\nOtter51kiln\nEOF"]
)
def test_a_commands_secret_is_in_nothing_that_is_made_from_it(chat, home, road, command):
    chat.say("user", "Seed the shop")
    error = "Exit code 1\nError: the server refused Otter51kiln as expired"
    chat.use("Bash", error, failed=True, command=command, description="Sign in with Otter51kiln")
    chat.use("Edit", "ok", file_path=str(chat.folder / "seed.py"), new_string="x")
    chat.use("Bash", "ok", command=command)
    chat.say("assistant", "Otter51kiln works now.")
    if road == "hook":
        chat.send("Stop")
    else:
        with Memory() as memory:
            Importer(memory.store).run(InputFiles(chat.transcript).items())
    assert traces(home, "Otter51kiln", "refused") == ["refused"]


def test_a_host_without_a_transcript_masks_answers_too(project, send, home):
    common = {"conversation_id": "one", "workspace_roots": [str(project)], "cursor_version": "2.0"}
    for name, fields in [
        ("afterAgentResponse", {"text": QUESTION}),
        ("beforeSubmitPrompt", {"prompt": "swordfish"}),
        ("afterAgentResponse", {"text": "I used swordfish for the walrus."}),
    ]:
        send("cursor", common | {"hook_event_name": name} | fields)
    assert traces(home, "swordfish", "walrus") == ["walrus"]


@pytest.mark.parametrize("has_stop_hook", [True, False])
@pytest.mark.parametrize("is_written", [True, False])
def test_an_answer_is_not_searched_with(chat, searched, has_stop_hook, is_written):
    chat.say("user", "Connect to the shop")
    chat.say("assistant", QUESTION)
    if has_stop_hook:
        chat.send("Stop")
    if is_written:
        chat.say("user", "Use Otter51kiln for the shop")
    chat.send("UserPromptSubmit", prompt="Use Otter51kiln for the shop")
    assert searched == [f"Use {MASK} for the shop"]


def test_an_id_that_answers_no_such_question_is_searched_with(chat, searched):
    chat.exchange("Look at the shop", "Which commit?")
    chat.send("UserPromptSubmit", prompt="4f9a2c71")
    assert searched == ["4f9a2c71"]


def test_a_failure_is_looked_up_without_its_commands_secret(chat, searched):
    tool = {"tool_name": "Bash", "tool_input": {"command": "vault login Otter51kiln"}}
    chat.send("PostToolUseFailure", error="Error: the server refused Otter51kiln", **tool)
    assert searched == ["Error: the server refused [REDACTED:secret]"]


def test_turns_that_are_stored_one_by_one_are_masked(memory):
    turns = [
        ("assistant", QUESTION),
        ("user", "swordfish"),
        ("assistant", "Got swordfish."),
        ("user", "marzipan"),
    ]
    stored = [memory.store_turn("s", role, text).content for role, text in turns]
    assert stored == [QUESTION, MASK, f"Got {MASK}.", "marzipan"]


def test_a_question_that_another_process_stored_counts(server, memory):
    server.call("store_dialog_turn", session_id="s", role="assistant", content=QUESTION)
    assert memory.store_turn("s", "user", "swordfish").content == MASK


def test_an_answer_is_masked_before_the_bridge_sends_it():
    turns = [{"role": "assistant", "content": QUESTION}, {"role": "user", "content": "swordfish"}]
    sent = [outgoing.masked_turn(turn | {"session_id": "bridged"}, Settings.load()) for turn in turns]
    assert sent[1]["content"] == MASK


def test_nothing_is_masked_with_redaction_off(chat, monkeypatch):
    monkeypatch.setenv("TRINITAS_REDACT_SECRETS", "off")
    chat.exchange("Connect to the shop", QUESTION)
    chat.exchange("swordfish", "Got swordfish.")
    assert {"swordfish", "Got swordfish."} <= set(everything())


def test_a_text_that_no_hook_has_time_for_waits_for_learn_and_blocks_nothing(chat, monkeypatch):
    def send_unless_long(destination, events, *more):
        if any(len(event.content) > 100 for event in events):
            raise TimeoutError
        send(destination, events, *more)

    send, long_text = Destination.send, "walrus " * 20 + "end"
    monkeypatch.setattr(Destination, "send", send_unless_long)
    monkeypatch.setattr(capture, "LONG_TEXT", 100)
    chat.say("user", long_text)
    chat.say("assistant", "That is long.")
    for _ in range(capture.MOST_TRIES + 1):
        with contextlib.suppress(TimeoutError):
            chat.send("Stop")
    assert "That is long." in everything()
    assert long_text not in everything()
    with Memory() as memory:
        Importer(memory.store).run(InputFiles(chat.transcript).items())
    assert long_text in everything()
