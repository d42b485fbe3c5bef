"""What is kept out stays out of all that is made from it, and the work around it is still stored."""

import contextlib
import errno
import json
import os
import shutil
import time
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.clients import run
from tests.hooks.test_other_hooks import Cursor, Devin
from tests.hosts import histories
from tests.hosts.events import Session
from tests.remote.test_audience import Team, join
from tests.repositories import git, repository
from tests.stores import locked, traces
from trinitas import Memory, hosts, times
from trinitas.backups import archive
from trinitas.events import places
from trinitas.events.event import Event, batches
from trinitas.events.report import Report
from trinitas.exchange.importer import Importer
from trinitas.exchange.input_files import InputFiles
from trinitas.files import json_values
from trinitas.files.text_files import path_digest
from trinitas.hooks import session_screen
from trinitas.learning.learner import Learner
from trinitas.memory import writing
from trinitas.privacy.markers import MARKER
from trinitas.privacy.screening import Reason
from trinitas.sessions import recording
from trinitas.settings import Settings
from trinitas.store import memories, sources
from trinitas.store.filters import Filter
from trinitas.text import distinctive

SECRET = "Ping the box at <private>walrusq-7.corp.example, PIN 4821</private> please."
REFUSAL = "The user doesn't want to proceed with this tool use. To tell you how, the user said:"
SUMMARY = "The user spoke of a large sea mammal, and then of the cart."


class Chat(Session):
    """A session of Claude Code whose hooks run in this process."""

    def __init__(self, folder, id, answer):
        super().__init__(folder, id)
        self.answer, self.cwd = answer, folder
        self.transcript = Path.home() / ".claude/projects/shop" / f"{id}.jsonl"
        self.transcript.parent.mkdir(parents=True, exist_ok=True)

    def write(self, **fields):
        super().write(**fields | {"cwd": str(self.cwd)})

    def send(self, name, **fields):
        event = {"hook_event_name": name, "session_id": self.id, "cwd": str(self.cwd)}
        return self.answer("claude-code", event | {"transcript_path": str(self.transcript)} | fields)

    def exchange(self, prompt, reply):
        self.say("user", prompt)
        self.say("assistant", reply)
        self.send("Stop", last_assistant_message=reply)

    def compact(self, summary=SUMMARY):
        self.say("user", summary, isCompactSummary=True)
        self.send("Stop")

    def other(self, id):
        return Chat(self.folder, id, self.answer)


@pytest.fixture
def client(tmp_path):
    """Another project, which is opted out."""
    (repository(tmp_path / "client") / MARKER).touch()
    return tmp_path / "client"


def slow(*cases):
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def stored(*types):
    with Memory() as memory:
        found = memory.page(ns="*", types=list(types or ("turn", "command", "edit", "compaction")), limit=100)
        return sorted(one.content for one in found)


def learn(folder=None):
    with Memory() as memory:
        return Learner(memory.store, dry_run=False, progress=lambda left: None).run(folder)


def forget(text):
    with Memory() as memory:
        (found,) = [one for one in memory.page(types=["turn", "decision"]) if text in one.content]
        memory.forget(found.id, confirm=True)


# Private sections


@pytest.mark.parametrize("road", ["hooks", *slow("spool", "learn")])
def test_what_repeats_a_private_section_stays_out_and_the_rest_is_kept(chat, home, road):
    if road == "learn":
        chat.answer = lambda host, event: None
    chat.say("user", SECRET)
    chat.use("Bash", "ok", command="ping WALRUSQ-7.corp.example")
    chat.use("Bash", "ok", command="npm test")
    chat.say("assistant", "The machine of the sea mammal answers.")
    chat.send("Stop")
    chat.say("user", "Now tidy the cart.")
    chat.use("Bash", "Error: walrusq-7 refused", failed=True, command="make deploy")
    chat.use("Bash", "ok", command="curl 'https://x.test/?h=%77alrusq&n=1'")
    chat.use("Bash", "[main abc1234] x", command="git commit -m 'Unlock with 48 21'")
    chat.use("Write", "ok", file_path=str(chat.folder / "walrusqNotes.md"))
    chat.use("ExitPlanMode", "ok", plan="First log in to Walrusq.")
    chat.use("Task", "The host walrusq is up and well.", description="Look")
    chat.say("assistant", "The cart is tidy.")
    if road == "spool":
        with locked(home):
            chat.send("Stop")
    chat.exchange("And the rest?", "As before, -pwalrusq works.")
    chat.compact()
    learn()
    expected = ["$ npm test", "And the rest?", "Now tidy the cart.", "Ping the box at  please."]
    assert stored() == [*expected, "The cart is tidy."]
    assert traces(home, "alrusq", "mammal") == []


@pytest.mark.parametrize("door", ["answer", "file", *slow("refusal", "queue", "rewound")])
def test_a_private_section_is_known_however_it_came(chat, home, door):
    section = "<private>walrusq</private>"
    chat.say("user", "Set it up.", parentUuid="root")
    if door == "answer":
        chat.use("AskUserQuestion", f'"Which host?"="Ours, {section}"')
    elif door == "refusal":
        chat.use("Bash", f"{REFUSAL} Use {section}", failed=True)
    elif door == "queue":
        chat.write(type="attachment", attachment={"type": "queued_command", "prompt": f"Use {section}"})
    elif door == "file":
        chat.use("Read", "x\n" * 9000 + section, file_path="/etc/hosts.txt")
    else:
        chat.say("user", f"Use {section}", parentUuid="p")
        chat.say("user", "No, wait.", parentUuid="p")
    chat.send("Stop")
    chat.exchange("Go on.", "I used walrusq.")
    chat.exchange("Thanks.", "You are welcome.")
    assert traces(home, "walrusq", "welcome") == ["welcome"]


def test_a_refusal_does_not_end_the_answer_to_a_private_prompt(chat):
    chat.say("user", SECRET)
    chat.use("Bash", f"{REFUSAL} Not so.", failed=True)
    chat.say("assistant", "Then I leave the sea mammal alone.")
    chat.send("Stop")
    assert stored() == ["Not so.", "Ping the box at  please."]


def test_a_word_that_the_user_types_openly_is_not_hidden(chat):
    chat.exchange("Fix the invoicer. <private>The invoicer's owner is Quillon.</private>", "Yes.")
    chat.exchange("Go on.", "The invoicer is fixed.")
    assert "The invoicer is fixed." in stored()


def test_a_file_that_talks_about_the_tags_keeps_nothing_out(chat):
    chat.say("user", "Read the guide.")
    chat.use("Read", "Put it between `<private>` and `</private>`.", file_path="/etc/guide.md")
    chat.say("assistant", "It explains the tags.")
    chat.compact()
    assert stored() == ["It explains the tags.", "Read the guide.", SUMMARY]


def test_the_agent_is_asked_not_to_save_a_private_section(chat):
    assert "none of it in a memory" in json.dumps(chat.send("UserPromptSubmit", prompt=SECRET))


@pytest.mark.parametrize("kind", [Cursor, *slow(Devin)])
def test_a_host_without_a_transcript_keeps_repeats_out_too(chat, home, send, kind):
    host = kind(chat.folder)
    events = [host.prompt(SECRET), host.run("make WALRUSQ", "", 0), host.reply("The sea mammal answers.")]
    events += [host.prompt("Now the cart."), host.reply("It is 4821."), host.reply("The cart is tidy.")]
    for event in [*events, host.compact()]:
        send(host.id, event)
    assert stored() == ["Now the cart.", "Ping the box at  please.", "The cart is tidy."]
    assert traces(home, "walrusq", "WALRUSQ") == []


def test_a_host_without_a_transcript_keeps_repeats_of_a_forgotten_turn_out(chat, home, send):
    host = Cursor(chat.folder)
    for event in [host.reply("The invoicer is slow."), host.prompt("The invoicer hurt the walrusq.")]:
        send(host.id, event)
    forget("walrusq")
    for event in [host.prompt("Go on."), host.reply("Walrusq rests."), host.reply("The invoicer is fixed.")]:
        send(host.id, event)
    assert stored() == ["Go on.", "The invoicer is fixed.", "The invoicer is slow."]


def test_a_branch_that_is_named_after_a_private_section_is_not_noted(chat, home):
    chat.exchange(SECRET, "Yes.")
    git(chat.folder, "checkout", "-b", "fix-walrusq")
    chat.say("user", "Go on.", gitBranch="fix-walrusq")
    chat.exchange("And on.", "It is tidy.")
    assert traces(home, "walrusq", "tidy") == ["tidy"]


def test_a_private_section_is_known_however_far_back_it_lies(chat, monkeypatch):
    monkeypatch.setattr(session_screen, "HEARD_BYTES", 500)
    chat.exchange("Hello there.", "Hello.")
    chat.exchange(SECRET, "Yes.")
    chat.exchange("Go on.", "It is long. " * 100)
    chat.exchange("And on.", "It is on walrusq.")
    assert "It is on walrusq." not in stored()


@pytest.mark.parametrize("lost", [".cache/trinitas/key-*", "trinitas/hooks/*.terms"])
def test_without_its_terms_a_session_keeps_only_what_the_user_types(chat, send, tmp_path, lost):
    host = Cursor(chat.folder)
    send(host.id, host.prompt(SECRET))
    send(host.id, host.reply("Yes."))
    next(tmp_path.glob(lost)).unlink()
    send(host.id, host.prompt("Now the cart."))
    send(host.id, host.reply("It is on walrusq."))
    assert stored() == ["Now the cart.", "Ping the box at  please."]


def test_a_restart_of_the_machine_loses_no_terms(chat, send, tmp_path, monkeypatch):
    host = Cursor(chat.folder)
    send(host.id, host.prompt(SECRET))
    send(host.id, host.reply("Yes."))
    (tmp_path / "emptied").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "emptied"))
    for event in (host.prompt("Go on."), host.reply("It is on walrusq."), host.reply("It is tidy.")):
        send(host.id, event)
    assert stored() == ["Go on.", "It is tidy.", "Ping the box at  please."]


TALK = ["Hello there.", "Hello.", SECRET, "Yes.", "And?", "PIN 4821", "The cart?", "It is tidy."]
TALK_KEPT = ["And?", "Hello there.", "Hello.", "It is tidy.", "Ping the box at  please.", "The cart?"]


def entry_of(host, number):
    is_prompt, text = number % 2 == 0, TALK[number]
    role = "user" if is_prompt else "assistant"
    if host == "codex":
        return histories.codex_says("user" if is_prompt else "agent", text, number)
    if host == "gemini":
        return histories.gemini_says(f"m{number}", "user" if is_prompt else "gemini", text)
    if host == "copilot":
        return {"type": f"{role}.message", "id": f"m{number}", "data": {"content": text}}
    return histories.opencode_message(number, role, {"type": "text", "text": text})


@pytest.mark.parametrize("host", ["opencode", *slow("codex", "gemini", "copilot")])
def test_every_hosts_hooks_keep_repeats_out(chat, send, tmp_path, host):
    path = tmp_path / "chat.jsonl"
    event = {"hook_event_name": "AfterAgent" if host == "gemini" else "Stop", "session_id": "s1"}
    event |= {"cwd": str(chat.folder), "last_assistant_message": None}
    for number in range(0, len(TALK), 2):
        entries = [entry_of(host, number), entry_of(host, number + 1)]
        histories.write_lines(path, entries)
        send(host, event | ({"messages": entries} if host == "opencode" else {"transcript_path": str(path)}))
    assert stored() == TALK_KEPT


def read(host, text):
    entry = histories.codex_says("user", text, 0)
    if host == "opencode":
        entry = histories.opencode_message(0, "user", {"type": "text", "text": text})
    items = hosts.get(host).transcript_reader("s1").read(json_values.numbered([entry]))
    return next(item for _, item in items if isinstance(item, Event) and item.role)


@pytest.mark.parametrize("host", ["codex", "opencode"])
def test_a_source_says_nothing_of_a_private_section(host):
    one, other = (read(host, f"Unlock it with <private>{pin}</private> now.") for pin in (4821, 1234))
    assert list(batches([one], None)) == list(batches([replace(other, content=one.content)], None))


@pytest.mark.parametrize("is_forgotten", [False, True])
@pytest.mark.parametrize("road", ["hook", "import"])
def test_a_turn_is_still_known_by_the_source_that_had_its_private_section(shop, send, road, is_forgotten):
    entry = histories.opencode_message(0, "user", {"type": "text", "text": SECRET})
    turn = read("opencode", SECRET)
    old = sources.foreign("opencode", f"{entry['info']['time']['created']} user {SECRET}").hex()
    recording.record(shop.store, [replace(turn, source=old, former_source=None, content="As it was.")])
    if is_forgotten:
        forget("As it was.")
    if road == "hook":
        send("opencode", {"hook_event_name": "Stop", "session_id": "s1", "messages": [entry]})
    else:
        recording.record(shop.store, [turn])
    assert stored() == ([] if is_forgotten else ["As it was."])


def test_a_chat_that_is_one_entry_is_screened_in_its_order(shop, tmp_path):
    messages = [entry_of("gemini", number) for number in range(len(TALK))]
    (tmp_path / "chat.json").write_text(
        json.dumps({"sessionId": "s", "projectHash": "h", "messages": messages})
    )
    Importer(shop.store).run(InputFiles(tmp_path / "chat.json").items())
    assert stored() == TALK_KEPT


def store_unscreened(chat):
    """Store a session as earlier releases did."""
    chat.answer = lambda host, event: None
    chat.exchange("Hello there.", "Hello.")
    chat.say("user", "An early summary, of open talk.", isCompactSummary=True)
    chat.say("user", SECRET)
    chat.use("Bash", "ok", command="ping walrusq")
    chat.use("Bash", "ok", command="npm test")
    chat.use("Edit", "ok", file_path=str(chat.folder / "cart.py"))
    chat.say("assistant", "The walrusq answers.")
    chat.exchange("Go on.", "It is tidy.")
    chat.compact()
    events = [item for _, item in InputFiles(chat.transcript).items() if isinstance(item, Event)]
    with Memory() as memory:
        for batch in batches(recording.sendable(events, memory.settings, Report()), None):
            recording.record_batch(memory.store, batch)


def test_learn_erases_what_was_stored_though_it_quotes_a_private_section(chat, home):
    store_unscreened(chat)
    assert learn().erased == 3
    assert traces(home, "walrusq", "mammal") == []
    assert learn().erased == 0
    kept = [
        "$ npm test",
        "An early summary, of open talk.",
        "Go on.",
        "Hello there.",
        "Hello.",
        "It is tidy.",
    ]
    assert stored() == sorted([*kept, "Changed cart.py", "Ping the box at  please."])
    assert len(stored("session")) == 1


@pytest.mark.sqlite_only
def test_learn_takes_a_private_section_out_of_a_prompt_that_version_0_1_stored(chat, home):
    chat.exchange(SECRET, "Yes.")
    with Memory() as memory, memory.store.write() as tx:
        (prompt,) = memories.newest(tx, Filter(turns=True))
        writing.overwrite(tx, prompt, writing.analysed(replace(prompt, content=SECRET)))
        tx.execute("UPDATE memories SET author = NULL")
    if not memory.settings.uses_postgres:
        archive.keep_daily(memory.settings)
    learn()
    assert stored() == ["Ping the box at  please."]
    assert traces(home, "walrusq") == []


@pytest.mark.slow
def test_learn_says_what_it_erases_and_a_dry_run_erases_nothing(chat):
    store_unscreened(chat)
    assert "would erase 3" in run("learn", "--dry-run").stdout
    assert "Erased 3" in run("learn").stdout


def test_learn_leaves_out_a_commit_that_a_hook_left_out(chat, send):
    host = Cursor(chat.folder)
    for message in ("Move to walrusq", "Tidy the cart"):
        git(chat.folder, "commit", "--allow-empty", "-m", message)
    send(host.id, host.prompt(SECRET))
    send(host.id, host.run("git commit -m 'Move to walrusq'", "", 0))
    learn(chat.folder)
    assert [text for text in stored("commit") if "walrusq" in text or "cart" in text] == ["Tidy the cart"]


@pytest.mark.parametrize(
    ("secret", "text", "is_repeat"),
    [
        ("12 Elm Street", "maps?q=12%20elm%20street", True),
        ("12 Elm Street", "q=12+ELM+Street", True),
        ("10.0.3.7", "ssh root@10.0.3.7:22", True),
        ("Zoë Müller", "zoe_muller.txt", True),
        ("Zoë Müller", r"Zo\u00eb", True),
        ("4111111111111234", "ending in 1234", True),
        ("xK9fTq2b", "XK9FTQ2B", True),
        ("the blue folder", "open BlueFolder", True),
        ("my boss Mark is leaving", "Ask Mark.", True),
        ("我住在北京朝阳区", "地址是朝阳", True),
        ("blue", "It is blue.", True),
        ("the blue folder", "The folder is empty.", False),
        ("10.0.3.7", "Version 10.2 has 3 fixes.", False),
        ("the password for the test server is walrusq", "The tests pass on the server.", False),
    ],
)
def test_what_counts_as_a_repeat(secret, text, is_repeat):
    assert bool(distinctive.terms_of_secret(secret).intersection(distinctive.pieces(text))) == is_repeat


@given(st.from_regex(r"[a-zA-Z]{3,20}[0-9]{1,9}", fullmatch=True), st.text(max_size=30), st.text(max_size=30))
def test_a_code_is_found_in_any_text(code, before, after):
    assert distinctive.terms_of_secret(code) & {*distinctive.pieces(f"{before} {code.upper()} {after}")}


# Summaries


def keep_something_out(chat, how, monkeypatch):
    if how == "private":
        chat.exchange(SECRET, "Yes.")
    elif how == "marker":
        (chat.folder / MARKER).touch()
        chat.exchange("The walrusq is ill.", "Poor thing.")
        (chat.folder / MARKER).unlink()
    elif how == "hooks off":
        with monkeypatch.context() as patch:
            patch.setenv("TRINITAS_HOOKS", "off")
            chat.exchange("The walrusq is ill.", "Poor thing.")
    else:
        chat.exchange("The walrusq is ill.", "Poor thing.")
        forget("walrusq")


WAYS = ["private", "forgotten", *slow("marker", "hooks off")]


@pytest.mark.parametrize("how", WAYS)
def test_later_repeats_and_summaries_stay_out_of_that_session_and_its_forks(chat, home, monkeypatch, how):
    keep_something_out(chat, how, monkeypatch)
    whole = chat.other("whole")
    whole.transcript.write_text(chat.transcript.read_text().replace('"one"', '"whole"'))
    for session in (chat, whole):
        session.exchange("Go on.", "As for the Walrusq, it rests.")
        session.compact()
    short = chat.other("short")
    short.compact()
    short.exchange("Now the totals.", "They are balanced.")
    short.compact("A second summary, on the sea mammal again.")
    ordinary = chat.other("ordinary")
    ordinary.exchange("Hello there.", "Hello.")
    ordinary.compact("An ordinary summary of ordinary work.")
    assert stored("compaction") == ["An ordinary summary of ordinary work."]
    assert traces(home, "alrusq", "balanced") == ["balanced"]


def test_a_reply_that_repeats_the_summary_which_opens_its_session_stays_out(chat, home):
    chat.exchange(SECRET, "Yes.")
    other = chat.other("two")
    other.compact("We pinged the box at walrusq.")
    other.exchange("Go on.", "It is on walrusq.")
    other.exchange("And on.", "It is tidy.")
    assert traces(home, "walrusq", "tidy") == ["tidy"]


def plan_of(chat, text):
    return f"Implement the following plan:\n\n{text}\n\nRead the full transcript at: {chat.transcript}"


@pytest.mark.parametrize("road", ["new session", *slow("same session", "no transcript", "second plan")])
@pytest.mark.parametrize("how", WAYS)
def test_a_plan_does_not_bring_back_what_was_kept_out(chat, home, monkeypatch, how, road):
    keep_something_out(chat, how, monkeypatch)
    if road == "no transcript":
        chat.exchange("Go on.", "Yes.")
        chat.transcript.unlink()
    if road == "second plan":
        chat, first = chat.other("between"), chat
        chat.exchange(plan_of(first, "Think it over."), "Yes.")
    other = chat if road == "same session" else chat.other("two")
    plan = plan_of(chat, "Feed the walrusq.")
    other.send("UserPromptSubmit", prompt=plan)
    other.exchange(plan, "The walrusq is fed.")
    other.exchange("And on.", "The walrusq rests.")
    other.exchange("And now?", "It is tidy.")
    assert traces(home, "alrusq", "tidy") == ["tidy"]


@pytest.mark.parametrize("road", ["hooks", *slow("learn")])
def test_a_plan_goes_with_its_exchange_and_the_work_on_it_is_kept(chat, road):
    if road == "learn":
        chat.answer = lambda host, event: None
    chat.exchange(SECRET, "Yes.")
    other = chat.other("a-plan")
    other.say("user", plan_of(chat, "Ping the sea mammal from invoicer.py."))
    other.use("Write", "ok", file_path=str(chat.folder / "invoicer.py"))
    other.send("Stop")
    learn()
    assert stored() == ["Changed invoicer.py", "Ping the box at  please."]


def test_a_plan_on_something_else_is_kept(chat):
    chat.exchange(SECRET, "Yes.")
    chat.exchange("Now plan the invoicer.", "Yes.")
    plan = plan_of(chat, "Split the invoicer.")
    chat.other("two").exchange(plan, "It is split.")
    with Memory() as memory:
        assert [one.content for one in memory.page(types=["plan"])] == [plan.partition("\n\n")[2]]


def test_learn_knows_a_fork_that_it_reads_before_its_original(chat):
    chat.answer = lambda host, event: None
    chat.exchange("Hello there.", "Hello.")
    chat.compact("All of this was on the record.")
    chat.exchange(SECRET, "Yes.")
    chat.other("a-fork").compact()
    assert learn().private_by_reason == {Reason.ANSWERS: 1, Reason.SUMMARY: 1}
    assert stored("compaction") == ["All of this was on the record."]


def test_a_session_may_open_with_a_summary_if_nothing_was_kept_out(chat):
    chat.compact()
    assert stored() == [SUMMARY]


@pytest.mark.parametrize("how", ["told", *slow("found")])
def test_a_summary_stays_out_if_its_session_had_a_memory_that_was_forgotten(chat, shop, how):
    id = shop.capture("The walrusq is ill.", "decision").id
    chat.say("user", "Hello there.")
    if how == "told":
        chat.send("SessionStart")
    else:
        chat.use("mcp__trinitas__search", json.dumps({"hits": [{"id": id}]}))
    chat.send("Stop")
    forget("walrusq")
    chat.compact()
    assert stored("compaction") == []


# The work goes on


@pytest.mark.parametrize("how", ["marker", "forgotten"])
def test_the_names_of_tracked_files_are_not_hidden(chat, monkeypatch, how):
    (chat.folder / "walrusq.py").touch()
    git(chat.folder, "add", "walrusq.py")
    keep_something_out(chat, how, monkeypatch)
    chat.send("UserPromptSubmit", prompt="Now rename it.")
    chat.say("user", "Now rename it.")
    chat.use("Bash", "ok", command="pytest test_walrusq.py")
    chat.send("Stop")
    assert stored("command") == ["$ pytest test_walrusq.py"]


def test_a_private_word_stays_hidden_though_the_project_has_it(chat, shop):
    (chat.folder / "walrusq.py").touch()
    git(chat.folder, "add", "walrusq.py")
    shop.capture("The walrusq is ours.", "decision")
    chat.exchange(SECRET, "Yes.")
    chat.exchange("Go on.", "It is on walrusq.")
    assert "It is on walrusq." not in stored()


def test_the_files_of_an_opted_out_subfolder_are_not_the_projects(chat):
    (chat.folder / "client").mkdir()
    for name in ("walrusq.py", MARKER):
        (chat.folder / "client" / name).touch()
    git(chat.folder, "add", "client")
    chat.exchange("Look at client/walrusq.py", "Yes.")
    chat.exchange("Go on.", "The walrusq rests.")
    assert stored() == ["Go on."]


@pytest.mark.parametrize("road", ["hooks", *slow("learn")])
def test_a_word_that_another_session_has_on_the_record_is_not_hidden(chat, road):
    chat.other("two").exchange("Who pays late?", "The invoicer does.")
    chat.exchange("The invoicer hurt the walrusq.", "Yes.")
    forget("walrusq")
    if road == "learn":
        chat.answer = lambda host, event: None
    chat.exchange("Go on.", "The invoicer is fixed.")
    chat.exchange("And on.", "The walrusq rests.")
    learn()
    assert [text for text in stored() if "fixed" in text or "rests" in text] == ["The invoicer is fixed."]


@pytest.mark.parametrize(("role", "edits"), [("assistant", ["Changed walrusq.py"]), ("user", [])])
def test_a_new_file_may_be_named_with_a_forgotten_word_of_the_agents_only(chat, role, edits):
    chat.say("user", "Hello there.")
    chat.say(role, "The walrusq is ill.")
    chat.send("Stop")
    forget("walrusq")
    chat.say("user", "Go on.")
    chat.use("Write", "ok", file_path=str(chat.folder / "walrusq.py"))
    chat.send("Stop")
    assert stored("edit") == edits


def test_a_program_that_the_agent_ran_during_an_opt_out_may_be_run_again(chat):
    (chat.folder / MARKER).touch()
    chat.say("user", "Look at this.")
    chat.use("Bash", "ok", command="gofmtq walrusq")
    chat.send("Stop")
    (chat.folder / MARKER).unlink()
    chat.send("UserPromptSubmit", prompt="Go on.")
    chat.say("user", "Go on.")
    for command in ("ls && gofmtq .", "gofmtq walrusq"):
        chat.use("Bash", "ok", command=command)
    chat.send("Stop")
    assert stored("command") == ["$ ls && gofmtq ."]


# Opt-outs


def test_what_was_on_the_record_before_an_opt_out_may_be_repeated_after_it(chat):
    chat.exchange("Look at this.", "The invoicer rounds wrongly.")
    (chat.folder / MARKER).touch()
    chat.exchange("The invoicer overcharged Quillon.", "I see.")
    (chat.folder / MARKER).unlink()
    chat.say("user", "Go on.")
    chat.send("UserPromptSubmit", prompt="Go on.")
    chat.say("assistant", "The invoicer is fixed.")
    chat.say("assistant", "Tell Quillon.")
    chat.send("Stop")
    assert stored() == ["Go on.", "Look at this.", "The invoicer is fixed.", "The invoicer rounds wrongly."]


@pytest.mark.parametrize("way", ["path", "cd", *slow("cwd", "relative", "subfolder")])
def test_work_in_an_opted_out_folder_stays_out_even_once_its_marker_is_gone(chat, client, home, way):
    if way == "subfolder":
        client = Path(shutil.move(client, chat.folder / "client"))
        shutil.rmtree(client / ".git")
    chat.exchange("Hello there.", "Hello.")
    chat.say("user", "Now lower the rate for Quillon.")
    if way == "cwd":
        chat.cwd = client
    if way == "cd":
        chat.use("Bash", "", command=f"cd '{client}'")
        chat.use("Bash", "walrusq", command="make rates")
    elif way == "relative":
        chat.use("Bash", "walrusq", command="python ../client/src/rates.py")
    else:
        chat.use("Read", "walrusq", file_path=str(client / "src/rates.py"))
        chat.use("Edit", "ok", file_path=str(client / "src/rates.py"))
    chat.say("assistant", "It is lower.")
    chat.send("Stop")
    chat.cwd = chat.folder
    chat.say("user", "Back to our work.")
    chat.use("Edit", "ok", file_path=str(chat.folder / "cart.py"))
    chat.say("assistant", "Unlike the walrusq, this is easy.")
    chat.compact()
    (client / MARKER).unlink()
    learn()
    assert stored() == ["Back to our work.", "Changed cart.py", "Hello there.", "Hello."]
    assert traces(home, "walrusq", "Quillon", "rates.py") == []


@pytest.mark.parametrize(("seen_by", "then"), [("tool", "stop"), ("prompt", "learn")])
def test_a_visit_stays_out_if_its_marker_is_gone_before_any_stop(chat, client, home, seen_by, then):
    text = f"Lower the rate in {client}/src." if seen_by == "prompt" else "Lower the rate."
    chat.send("UserPromptSubmit", prompt=text)
    chat.say("user", text)
    if seen_by == "tool":
        chat.send("PreToolUse", tool_name="Read", tool_input={"file_path": str(client / "rates.py")})
    chat.use("Bash", "ok", command="make -C ../client/src walrusq")
    chat.say("assistant", "It is lower.")
    (client / MARKER).unlink()
    chat.send("Stop") if then == "stop" else learn()
    assert stored() == []
    chat.send("Stop")
    chat.say("user", "Now on the record.")
    chat.use("Edit", "ok", file_path=str(client / "tax.py"))
    chat.send("Stop")
    learn()
    assert stored() == ["Changed tax.py", "Now on the record."]


def test_a_visit_that_no_hook_saw_stays_out_if_any_has_seen_the_marker(chat, client, send):
    def read(prompt, reply):
        now = times.iso(times.now())
        chat.say("user", prompt, timestamp=now)
        chat.say("user", f"It is in {client}/src/rates.py", timestamp=now)
        chat.say("assistant", reply, timestamp=now)

    Chat(client, "earlier", send).send("SessionStart")
    read("Look.", "The walrusq is there.")
    time.sleep(0.02)  # a file's time may be a tick behind the clock
    (client / MARKER).unlink()
    time.sleep(0.02)
    read("Look again.", "It is tidy.")
    chat.send("Stop")
    assert "It is tidy." in stored()
    assert "walrusq" not in str(stored())


@pytest.mark.parametrize(
    ("command", "entered"),
    [
        ("cd a && cd 'b c'; make", ["/w/a", "/w/a/b c"]),
        (r"if true; then pushd -- my\ dir; fi", ["/w/my dir"]),
        ('bash -lc "cd ../a && make"', ["/a"]),
        ("echo $(cd a; ls)", ["/w/a"]),
        (r"cd /d ..\a", ["/a"]),
        ("cat <<END\ncd a\nEND", []),
        ("abcd a", []),
    ],
)
@pytest.mark.skipif(os.name == "nt", reason="the paths are those of POSIX")
def test_the_folders_that_a_command_enters(command, entered):
    assert places.of(Event("", "", f"$ {command}", "", "command", folder="/w")).entered == entered


def test_learn_leaves_out_a_removed_worktree_of_an_opted_out_project(chat, client, tmp_path):
    git(client, "commit", "--allow-empty", "-m", "Start")
    chat.answer = lambda host, event: None
    for project, prompt in ((client, "The walrusq is ill."), (chat.folder, "Hello there.")):
        session = chat.other(project.name)
        session.cwd = tmp_path / f"{project.name}.worktrees" / "tax"
        session.say("user", prompt)
    learn()
    assert stored() == ["Hello there."]


def test_nothing_is_recalled_while_a_session_is_in_an_opted_out_folder(chat, client):
    with contextlib.chdir(client), pytest.MonkeyPatch.context() as patch:
        patch.delenv("CLAUDE_PROJECT_DIR")
        with Memory() as memory:
            memory.capture("Rates in rates.py are whole percents.", "decision", refs=["rates.py"])
    read = {"tool_name": "Read", "tool_input": {"file_path": str(client / "rates.py")}}
    assert chat.send("PreToolUse", **read) is None
    chat.cwd = client
    assert chat.send("SessionStart", source="compact") is None
    (client / MARKER).unlink()
    assert "whole percents" in json.dumps(chat.send("SessionStart", source="compact"))


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("grep -r price ..", "../shop/cart.py:1\n" * 500 + "../client/src/rates.py:walrusq"),
        ("cd .. && grep -rn price .", "./client/rates.py:3:walrusq"),
        ("rg --heading price ..", "../client/rates.py\n3:walrusq"),
        ("head ../*/rates.py", "==> ../client/rates.py <==\nwalrusq"),
        ("find .. -name '*.py'", "../client/walrusq.py"),
    ],
    ids=["grep", "cd", "heading", "head", "find"],
)
def test_output_that_shows_an_opted_out_file_is_a_visit(chat, client, home, command, output):
    chat.say("user", "Look around.")
    chat.use("Bash", output, command=command)
    chat.say("assistant", "It has walrusq.")
    chat.send("Stop")
    chat.exchange("Go on.", "The walrusq rests.")
    chat.exchange("And on.", "It is tidy.")
    assert traces(home, "walrusq", "tidy") == ["tidy"]


def test_output_that_only_mentions_an_opted_out_folder_is_no_visit(chat, client):
    chat.say("user", "Look around.")
    chat.use("Bash", "client\nshop\nsrc/cart.py:see ../client/rates.py", command="ls ..; grep -r see .")
    chat.say("assistant", "It is tidy.")
    chat.send("Stop")
    assert stored("turn") == ["It is tidy.", "Look around."]


@pytest.mark.parametrize("by", ["mention", "attachment"])
def test_a_file_that_a_prompt_brings_from_an_opted_out_folder_is_a_visit(chat, client, by):
    chat.say("user", "Explain @../client/rates.py" if by == "mention" else "Explain this.")
    if by == "attachment":
        chat.write(type="attachment", attachment={"type": "file", "filename": str(client / "rates.py")})
    chat.say("assistant", "It has walrusq.")
    chat.send("Stop")
    assert stored() == []


def test_an_attached_file_from_an_opted_out_folder_is_not_repeated_later(chat, client, home):
    attachment = {"type": "file", "filename": str(client / "rates.py"), "content": "walrusq = 17"}
    chat.say("user", "Explain this.")
    chat.write(type="attachment", attachment=attachment)
    chat.say("assistant", "It sets a rate.")
    chat.send("Stop")
    chat.exchange("Go on.", "I used walrusq.")
    chat.exchange("Thanks.", "You are welcome.")
    assert traces(home, "walrusq", "welcome") == ["welcome"]


def test_the_end_of_a_long_opted_out_file_is_not_repeated_later(chat, client, home):
    chat.say("user", "Look over there.")
    chat.use("Read", "rate = 1\n" * 5000 + "walrusq = 17", file_path=str(client / "rates.py"))
    chat.say("assistant", "It sets a rate.")
    chat.send("Stop")
    chat.exchange("Go on.", "I used walrusq.")
    chat.exchange("Thanks.", "You are welcome.")
    assert traces(home, "walrusq", "welcome") == ["welcome"]


def test_work_at_home_in_the_same_exchange_is_kept(chat, client):
    chat.say("user", "Fix the cart, and look over there.")
    chat.use("Edit", "ok", file_path=str(chat.folder / "cart.py"))
    chat.use("Read", "walrusq", file_path=str(client / "rates.py"))
    chat.use("Bash", "ok", command="npm test")
    chat.send("Stop")
    assert stored() == ["$ npm test", "Changed cart.py"]


def test_a_host_without_a_transcript_keeps_a_visit_out(chat, client, send, home):
    host = Cursor(chat.folder)
    events = [host.prompt("Lower the rate."), host.run(f"cd {client} && make rates", "walrusq", 0)]
    events += [host.reply("It is lower."), host.prompt("And here?"), host.reply("No walrusq."), host.edit()]
    for event in events:
        send(host.id, event)
    assert stored() == ["And here?", "Changed tax.py"]
    with Memory() as memory:
        memory.store.finish_erasure()  # as a server does every second
    assert not traces(home, "Lower")


def test_a_prompt_that_is_typed_again_on_the_record_is_stored(chat):
    (chat.folder / MARKER).touch()
    for reply in ("The walrusq is ill.", "The cart is tidy."):
        chat.send("UserPromptSubmit", prompt="Please go on with the work.")
        chat.exchange("Please go on with the work.", reply)
        (chat.folder / MARKER).unlink(missing_ok=True)
    learn()
    assert stored() == ["Please go on with the work.", "The cart is tidy."]


def test_replies_alone_are_stored_again_after_an_opt_out(chat, send):
    host = Devin(chat.folder)
    (chat.folder / MARKER).touch()
    send(host.id, host.reply("The walrusq is ill."))
    (chat.folder / MARKER).unlink()
    for text in ("Poor walrusq.", "The cart is tidy."):
        send(host.id, host.reply(text))
    assert stored() == ["The cart is tidy."]


def test_an_import_during_an_opt_out_does_not_bar_a_later_one(chat, shop):
    chat.say("user", "Hello there.")
    chat.say("user", SUMMARY, isCompactSummary=True)
    (chat.folder / MARKER).touch()
    Importer(shop.store).run(InputFiles(chat.transcript).items())
    (chat.folder / MARKER).unlink()
    Importer(shop.store).run(InputFiles(chat.transcript).items())
    assert stored() == ["Hello there.", SUMMARY]


@contextlib.contextmanager
def full(home, monkeypatch):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextlib.contextmanager
def read_only(home, monkeypatch):
    """Permissions would not stop the root user."""

    def refusing(path, flags, *rest, real=os.open, **more):
        if flags & os.O_CREAT and Path(path).is_relative_to(home):
            raise OSError(errno.EROFS, "Read-only file system")
        return real(path, flags, *rest, **more)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refusing)
        yield


@pytest.mark.parametrize("trouble", [full, *slow(read_only)])
@pytest.mark.parametrize("is_opted_out", [True, False])
def test_an_opt_out_holds_when_the_data_folder_takes_no_writes(
    chat, home, monkeypatch, trouble, is_opted_out
):
    chat.exchange("Hello there.", "Hello.")
    chat.say("user", "The walrusq is ill.")
    chat.say("assistant", "Poor thing.")
    if is_opted_out:
        (chat.folder / MARKER).touch()
    with trouble(home, monkeypatch), contextlib.suppress(OSError):
        chat.send("Stop" if is_opted_out else "UserPromptSubmit")
    (chat.folder / MARKER).unlink(missing_ok=True)
    chat.exchange("Go on.", "The cart is tidy.")
    assert traces(home, "tidy", "walrusq") == ["tidy"] + ([] if is_opted_out else ["walrusq"])


@pytest.mark.parametrize("then", ["learn", *slow("resume", "fork")])
def test_what_version_0_1_passed_over_stays_out(chat, home, then):
    chat.exchange("Hello there.", "Hello.")
    chat.say("user", "The walrusq is ill.")
    chat.say("assistant", "Poor thing.")
    read = chat.transcript.read_bytes()
    state = {"read_to": [len(read), zlib.crc32(read[-64:])], "seen": [], "is_off_the_record": False}
    name = path_digest(f"{Settings.load().db} one", 16)
    path = home / "hooks" / f"{name}.json"
    path.write_text(json.dumps(state))
    os.utime(path, (0, 0))
    chat.other("two").send("SessionStart")  # it clears out old states
    chat.say("user", "Go on.")
    if then == "fork":
        chat = chat.other("fork")
        shutil.copy(chat.other("one").transcript, chat.transcript)
    if then != "learn":
        chat.send("Stop")
    learn()
    assert stored() == ["Go on.", "Hello there.", "Hello."]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["private", "forgotten"])
def test_a_teams_server_hears_no_repeat_and_no_summary(chat, tmp_path, listen, endpoint, how):
    git(chat.folder, "remote", "add", "origin", "https://git.example.com/acme/shop.git")
    team = Team(tmp_path / "team", listen, endpoint)
    join(team.url, chat.folder)
    chat.exchange(SECRET if how == "private" else "The walrusq is ill.", "Yes.")
    if how == "forgotten":
        with Memory(tmp_path / "team/team.db") as memory:
            memory.forget(memory.search("walrusq", ns="*")[0].id, confirm=True)
    else:
        chat.send(
            "PostToolUseFailure", tool_name="Bash", tool_input={"command": "make"}, error="Error: Walrusq"
        )
    chat.exchange("Go on.", "As for the Walrusq, it rests.")
    chat.exchange("Now the cart.", "It is tidy.")
    chat.compact()
    assert team.heard("Walrusq", "mammal", "tidy") == ["tidy"]


@pytest.mark.slow
def test_import_and_the_doctor_say_what_was_left_out(chat):
    chat.exchange(SECRET, "Yes.")
    assert f"1 {Reason.ANSWERS}" in run("import", chat.transcript).stdout
    assert f"1 that {Reason.ANSWERS}" in run("learn").stdout
    assert f"1 events that {Reason.ANSWERS}" in run("doctor").stdout
