"""What the user really said is kept whole, and what the host said is never the user's."""

import json

import pytest

from tests.clients import run
from tests.hosts.events import Session
from tests.repositories import repository
from trinitas import Memory


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.chdir(repository(tmp_path / "shop"))
    return Session(tmp_path / "shop", "one")


@pytest.fixture(params=["hook", "import"])
def stored(request, session):
    """Takes the transcript in, and returns each memory's role or type with its text."""

    def read():
        session.send("Stop") if request.param == "hook" else run("import", session.transcript)
        with Memory() as memory:
            return [
                (one.role or one.type, one.content) for one in memory.timeline(session_id="one", limit=99)
            ]

    return read


def test_prompts_that_were_typed_while_the_agent_worked(session, stored):
    def queued(prompt, kind="human"):
        session.write(
            type="attachment",
            attachment={"type": "queued_command", "prompt": prompt, "origin": {"kind": kind}},
        )

    def operation(name, content, **more):
        session.write(type="queue-operation", operation=name, content=content, uuid=None, **more)

    operation("enqueue", "Use tabs.")
    operation("remove", "Use tabs.")
    queued([{"type": "text", "text": "Use tabs."}])
    operation("remove", "Skip the header.", reason="absorbed_mid_turn")
    operation("remove", "Sort by date.", reason="absorbed_mid_turn")
    queued("Sort by date.")
    queued("Another agent's wish.", "peer")
    operation("enqueue", "Then rest.")
    session.say("user", "Then rest.")
    assert stored() == [
        ("user", text) for text in ("Use tabs.", "Skip the header.", "Sort by date.", "Then rest.")
    ]


@pytest.mark.slow
def test_answers_plans_reports_and_summaries(session, stored):
    session.use("AskUserQuestion", 'Your questions have been answered: "Which port?"="8081". Go on.')
    refusal = (
        "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"
    )
    session.use("ExitPlanMode", f"{refusal}Too long.", failed=True, plan="# Long plan")
    session.use(
        "ExitPlanMode", "User has approved your plan.\n\n## Approved Plan:\n# Short plan", plan="# Draft"
    )
    session.use(
        "Agent",
        "The port is set in two places, both in the compose file.\nagentId: a1 (to resume)",
        description="Find it",
    )
    session.use(
        "Bash", "The user doesn't want to proceed with this tool use.", failed=True, command="rm -r x"
    )
    summary = "This session is being continued from an earlier one.\n\nSummary:\nPorts."
    summary += "\nPlease continue the conversation from here."
    session.say("user", summary, isCompactSummary=True)
    assert stored() == [
        ("answer", "Which port?\nThe user answered: 8081"),
        ("user", "Too long."),
        ("plan", "# Short plan"),
        ("report", "Find it\nThe port is set in two places, both in the compose file."),
        ("compaction", "Ports."),
    ]


@pytest.mark.slow
def test_the_users_own_tags_stay_and_the_hosts_words_go(session, stored):
    own = [
        "<INSTRUCTIONS>Be brief.</INSTRUCTIONS> Now go.",
        "<command-name> is our placeholder.",
        "Why is `<system-reminder>x</system-reminder>` in the log?",
    ]
    for text in own:
        session.say("user", text)
    session.say("assistant", "It emits <skill>Knitting</skill>.")
    session.say(
        "user", "<task-notification>\n<status>done</status>\n</task-notification>\nRead the output file."
    )
    session.say("user", '<teammate-message teammate_id="a">Drop it.</teammate-message>')
    session.say("user", "A peer says so.", origin={"kind": "peer"})
    session.say("user", "<command-name>/clear</command-name>\n<command-message>clear</command-message>")
    assert stored() == [*(("user", text) for text in own), ("assistant", "It emits <skill>Knitting</skill>.")]


def test_a_rewound_branch_is_left_out_and_what_came_before_a_compaction_stays(session, stored):
    session.say("user", "Start", uuid="a")
    session.say("assistant", "Started", uuid="b", parentUuid="a")
    session.say("user", "Wrong way", uuid="c", parentUuid="b")
    session.say("assistant", "Gone wrong", uuid="d", parentUuid="c")
    session.say("user", "Right way", uuid="e", parentUuid="b")
    session.write(type="system", subtype="compact_boundary", uuid="f", parentUuid=None, logicalParentUuid="e")
    session.say("assistant", "Gone right", uuid="g", parentUuid="f")
    assert [text for _, text in stored()] == ["Start", "Started", "Right way", "Gone right"]


def test_claude_codes_own_notes_go_to_the_project_of_the_transcripts_beside_them(tmp_path):
    for name in ("blog", "shop"):
        folder = tmp_path / "projects" / f"-x-{name}"
        (folder / "memory").mkdir(parents=True)
        (folder / "memory/note.md").write_text(f"About the {name}.")
        line = {
            "type": "user",
            "sessionId": name,
            "cwd": str(repository(tmp_path / name)),
            "message": {"content": "hi"},
        }
        (folder / "z.jsonl").write_text(json.dumps(line))
    run("import", tmp_path / "projects")
    with Memory() as memory:
        assert sorted((one.ns[:4], one.content) for one in memory.page(types=["note"])) == [
            ("blog", "About the blog."),
            ("shop", "About the shop."),
        ]
