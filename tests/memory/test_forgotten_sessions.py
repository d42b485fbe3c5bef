"""A forgotten session stays out whatever the clocks say, also in its forks. What is said later gets in."""

import gzip
import json
import time

import pytest

from tests.clients import run
from tests.hosts import histories
from tests.hosts.events import Session
from tests.memory import forgotten_earlier as earlier
from tests.repositories import repository
from trinitas import Memory
from trinitas.learning.learner import Learner

SUMMARY = "The user spoke of a sick sea mammal, and we went on from there."


@pytest.fixture
def stop(send):
    def send_stop(session, name="Stop", **fields):
        event = {"hook_event_name": name, "session_id": session.id, "cwd": str(session.folder)}
        send("claude-code", event | {"transcript_path": str(session.transcript)} | fields)

    return send_stop


@pytest.fixture
def one(project):
    return Session(project, "one")


def stored(memory):
    return sorted(record.content for record in memory.page(limit=100, ns="*") if record.type != "session")


def forget(memory, session):
    return memory.forget(session_id=session.id, confirm=True)


def id_of(memory, text):
    return next(record.id for record in memory.page(limit=100) if record.content == text)


def fork_of(session, id, *, keeps_ids=False, names_parent=False):
    fork = session.fork(id, keeps_ids)
    if names_parent:
        lines = map(json.loads, fork.transcript.read_text("utf-8").splitlines())
        earlier.write(fork.transcript, [line | {"forkedFrom": {"sessionId": session.id}} for line in lines])
    return fork


@pytest.mark.parametrize("keeps_ids", [True, False])
@pytest.mark.parametrize("known_by", ["history", "hook", "neighbour", "name"])
def test_a_fork_of_a_session_that_nothing_has_read(shop, one, stop, tmp_path, keeps_ids, known_by):
    if known_by == "history":
        one.transcript = tmp_path / ".claude/projects/shop/one.jsonl"
        one.transcript.parent.mkdir(parents=True)
    if known_by == "hook":
        stop(one, "SessionStart")
    one.say("user", "The walrus is ill.")
    one.use("Bash", "ok", command="make walrus")
    forget(shop, one)
    fork = fork_of(one, "two", keeps_ids=keeps_ids, names_parent=known_by == "name")
    if known_by != "neighbour":
        one.transcript.unlink()
    fork.say("user", "Something new", timestamp=time.time() + 1)
    stop(fork)
    assert stored(shop) == ["Something new"]


@pytest.mark.parametrize(("before", "after"), [(300, 0), (0, -300), (-300, -290), (300, 310)])
def test_clocks_do_not_decide_what_was_said_before(shop, one, stop, before, after):
    one.say("user", "The walrus is ill.", timestamp=time.time() + before)
    stop(one)
    one.say("user", "And so is the narwhal.", timestamp=time.time() + before + 1)
    forget(shop, one)
    one.say("assistant", "Poor narwhal.", timestamp=time.time() + after)
    stop(one, last_assistant_message="Poor narwhal.")
    one.say("user", "Something new", timestamp=time.time() + after + 1)
    one.say("assistant", "A new answer", timestamp=time.time() + after + 2)
    stop(one)
    assert stored(shop) == ["A new answer", "Something new"]


NEW = "Something new"
HISTORIES = {
    "codex": (
        ".codex/sessions/2026/03/14/rollout-2026-s1.jsonl",
        histories.codex_item("UserMessage", 9, content=NEW),
    ),
    "gemini": (".gemini/tmp/shop/chats/session-2026-s1.jsonl", histories.gemini_says("new", "user", NEW)),
    "copilot": (
        ".copilot/session-state/s1/events.jsonl",
        {"type": "user.message", "id": "new", "data": {"content": NEW}},
    ),
}


@pytest.mark.parametrize("host", HISTORIES)
def test_a_session_in_another_hosts_history_is_forgotten_as_far_as_it_went(shop, project, tmp_path, host):
    path, later = HISTORIES[host]
    entries = getattr(histories, host)(project)
    earlier.write(tmp_path / path, entries)
    shop.forget(session_id="s1", confirm=True)
    earlier.write(tmp_path / path, [*entries, later])  # with a time before that of forgetting
    Learner(shop.store, dry_run=False, progress=lambda left: None).run(project)
    assert [record.content for record in shop.page() if record.session_id] == [NEW]


def test_a_transcript_that_is_found_later_and_has_not_changed_is_forgotten_whole(shop, one, stop):
    one.say("user", "The walrus is ill.", timestamp=time.time() + 300)
    forget(shop, one)
    stop(one)
    one.say("user", "Something new")
    stop(one)
    assert stored(shop) == ["Something new"]


def test_a_turn_that_was_rewound_stays_out_of_a_fork_that_has_it(shop, one, stop):
    one.say("user", "Hello there", uuid="root")
    stop(one)
    one.say("user", "The walrus is ill.", parentUuid="root")
    fork = fork_of(one, "two")
    one.say("user", "Let us start again.", parentUuid="root")
    forget(shop, one)
    stop(fork)
    assert stored(shop) == []


def test_a_host_without_transcripts_loses_only_the_answer_to_a_forgotten_prompt(shop, send, project):
    def tell(name, **fields):
        send(
            "cursor",
            {"hook_event_name": name, "conversation_id": "one", "workspace_roots": [str(project)]} | fields,
        )

    tell("beforeSubmitPrompt", prompt="The walrus is ill.")
    shop.forget(id_of(shop, "The walrus is ill."), confirm=True)
    tell("afterAgentResponse", text="Poor walrus.")
    tell("beforeSubmitPrompt", prompt="Something new")
    tell("afterAgentResponse", text="A new answer")
    assert stored(shop) == ["A new answer", "Something new"]


NOTE = "The walrus discount for the harbour client is eleven percent until spring."


@pytest.mark.parametrize("note", [NOTE, "The walrus is ill."])
def test_a_reply_that_confirms_forgetting_a_note_stays_out(shop, one, stop, note):
    id = shop.capture(note).id
    one.say("user", "Forget that.")
    shop.forget(id, confirm=True)
    one.say("assistant", f"I have erased this: {note}")
    one.say("assistant", "Is the walrus in the harbour?")
    stop(one)
    assert stored(shop) == ["Forget that.", "Is the walrus in the harbour?"]


@pytest.mark.parametrize("again", ["note", "prompt"])
def test_a_forgotten_note_that_is_said_again_may_be_repeated(shop, one, stop, again):
    shop.forget(shop.capture(NOTE).id, confirm=True)
    if again == "note":
        shop.capture(NOTE)
    else:
        one.say("user", NOTE)
    one.say("assistant", f"Noted: {NOTE}")
    stop(one)
    assert stored(shop) == [f"Noted: {NOTE}", NOTE]


def test_a_later_session_that_repeats_the_outcome_loses_that_reply(shop, one, stop, project):
    outcome = (
        "The walrus has a swollen left flipper and needs rest in the heated harbour pool until late spring."
    )
    one.say("user", "Find out what ails our biggest animal.")
    one.say("assistant", outcome)
    later = Session(project, "two")
    later.say("user", "Any news?")
    later.say("assistant", f"Last time: {outcome}")
    stop(one)
    stop(later)
    forget(shop, one)
    assert stored(shop) == ["Any news?"]


def test_forgetting_a_session_erases_the_copies_in_a_stored_fork(shop, one, stop):
    one.say("user", "The walrus is ill.")
    stop(one)
    fork = fork_of(one, "two")
    fork.say("user", "Something new")
    stop(fork)
    forget(shop, one)
    assert stored(shop) == ["Something new"]


def test_a_fork_that_was_read_first_gives_up_its_parents_turns(shop, one, stop):
    stop(one, "SessionStart")
    one.say("user", "The walrus is ill.")
    fork = fork_of(one, "two", keeps_ids=True)
    fork.say("user", "Something new")
    stop(fork)
    forget(shop, one)
    assert stored(shop) == ["Something new"]


@pytest.mark.parametrize("keeps_ids", [True, False])
def test_forgetting_a_fork_leaves_its_parent(shop, one, stop, keeps_ids):
    one.say("user", "The parent's words")
    stop(one)
    fork = fork_of(one, "two", keeps_ids=keeps_ids)
    fork.say("user", "The walrus is ill.")
    stop(fork)
    forget(shop, fork)
    one.say("assistant", "The parent's answer")
    stop(one)
    assert stored(shop) == ["The parent's answer", "The parent's words"]


@pytest.mark.parametrize("keeps_ids", [True, False])
def test_a_turn_takes_the_later_summaries_of_its_session_and_of_forks(shop, one, stop, project, keeps_ids):
    one.say("user", "Hello there")
    one.say("user", "An earlier summary, which knows of no animal.", isCompactSummary=True)
    one.say("user", "The walrus is ill.")
    stop(one)
    fork, other = fork_of(one, "two", keeps_ids=keeps_ids), Session(project, "three")
    for session in (one, fork, other):
        session.say("user", f"{session.id}: {SUMMARY}", isCompactSummary=True)
        stop(session)
    id = id_of(shop, "The walrus is ill.")
    matched = shop.forget(id).matched
    assert shop.forget(id, confirm=True).removed == matched
    assert set(stored(shop)) == {
        "Hello there",
        "An earlier summary, which knows of no animal.",
        f"three: {SUMMARY}",
    }


@pytest.mark.parametrize(("by", "left"), [("session", []), ("ns", ["On the blog", "Still on the blog"])])
def test_a_session_that_worked_in_two_projects(shop, one, stop, project, tmp_path, by, left):
    blog = repository(tmp_path / "blog")
    one.say("user", "The walrus is ill.", cwd=str(project))
    stop(one)
    one.say("user", "And so is the narwhal.", cwd=str(project))
    one.say("user", "On the blog", cwd=str(blog))
    one.say("user", "Still on the blog", cwd=str(blog))
    shop.forget(confirm=True, **({"session_id": "one"} if by == "session" else {"ns": shop.ns}))
    stop(one, cwd=str(blog))
    assert stored(shop) == left


def test_what_a_limited_token_forgot_stays_out_after_a_merge(shop, one, stop):
    one.say("user", "The walrus is ill.")
    shop.capture("A note", ns="old")
    shop.scoped(allowed=("old",)).forget(session_id="one", ns="old", confirm=True)
    shop.merge_namespaces("old", shop.ns)
    stop(one)
    assert stored(shop) == ["A note"]


@pytest.fixture(params=["format1", "format2"])
def upgraded(request, home, tmp_path, monkeypatch):
    """The project of a store in which an earlier release has forgotten a session, a prompt and a reply."""
    home.mkdir()
    (home / "memory.db").write_bytes(gzip.decompress((earlier.HERE / f"{request.param}.db.gz").read_bytes()))
    monkeypatch.chdir(repository(tmp_path / "store", earlier.REMOTE))
    return tmp_path / "store"


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_learning_after_an_upgrade_leaves_out_the_work_on_what_was_forgotten(upgraded, tmp_path):
    with Memory() as memory:
        before = stored(memory)
    history = tmp_path / ".claude/projects/store"
    for session in earlier.SUBJECTS:
        earlier.write(history / f"{session}.jsonl", earlier.entries(session, upgraded))
    copies = [
        entry | {"sessionId": "a", "uuid": f"a{entry['uuid']}"}
        for entry in earlier.entries("whole", upgraded)
    ]
    earlier.write(history / "a.jsonl", copies)  # a fork, which is read before its parent
    assert run("learn").returncode == 0
    with Memory() as memory:
        after = stored(memory)
    assert {"$ make otterq", "$ make manateeq"} <= set(after)
    assert set(after) - set(before) <= {"$ make otterq", "$ make manateeq", "first"}  # that is a commit


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_summary_after_an_upgrade_is_left_out_if_a_turn_was_forgotten_before(upgraded, stop):
    session = Session(upgraded, "parts")
    earlier.write(session.transcript, earlier.entries("parts", upgraded))
    session.say("user", "Go on, please")
    session.say("user", SUMMARY, isCompactSummary=True)
    stop(session)
    with Memory() as memory:
        assert SUMMARY not in stored(memory)


@pytest.mark.parametrize(("earlier_setting", "present_setting"), [(True, False), (False, True)])
def test_a_turn_that_was_masked_otherwise_stays_out_of_a_fork(
    project, one, stop, monkeypatch, earlier_setting, present_setting
):
    monkeypatch.setenv("TRINITAS_REDACT_SECRETS", str(earlier_setting))
    one.say("user", "Hello there")
    one.say("user", "The walrus logs in with password=Tr0ub4dor3xq")
    one.say("user", "Thank you")
    stop(one)
    with Memory() as memory:
        (id,) = (record.id for record in memory.page() if record.role and "walrus" in record.content)
        memory.forget(id, confirm=True)
        monkeypatch.setenv("TRINITAS_REDACT_SECRETS", str(present_setting))
        stop(fork_of(one, "two"))
        assert set(stored(memory)) == {"Hello there", "Thank you"}
