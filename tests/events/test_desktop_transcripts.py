"""What Codex Desktop and Conductor write, and plans sent as prompts. Hooks and `learn` must agree."""

import json
import shutil

import pytest

from tests.events.test_other_transcripts import imported, learned, stop, stored, texts
from tests.exchange.samples import code_line
from tests.hosts.histories import codex_command, codex_line, codex_says, opencode_message, write_lines
from tests.repositories import git, repository
from trinitas import Memory
from trinitas.events.readers import codex_scripts
from trinitas.events.readers.base import OF_SUBAGENTS
from trinitas.events.readers.codex import typed_text

ASKED = "Round the invoice totals to cents"
PLAN = "# Rounding\n\nRound each line before the sum."
HEARTBEAT = "<heartbeat>\n  <automation_id>ci</automation_id>\n  {}\n</heartbeat>"
FAILURE = "FAILED test_tax.py::test_rate - assert 19 == 7"


def call(id, name, arguments, output):
    return [
        codex_line(
            "response_item", type="function_call", name=name, arguments=json.dumps(arguments), call_id=id
        ),
        codex_line("response_item", type="function_call_output", call_id=id, output=output),
    ]


def script(id, source, *printed, heading="Script completed", meanwhile=()):
    parts = [f"{heading}\nWall time 0.1 seconds\nOutput:\n", *printed]
    output = [
        {"type": "input_text", "text": one if isinstance(one, str) else json.dumps(one)} for one in parts
    ]
    return [
        codex_line("response_item", type="custom_tool_call", name="exec", input=source, call_id=id),
        *meanwhile,
        codex_line("response_item", type="custom_tool_call_output", call_id=id, output=output),
    ]


def end(id, command, code, **more):
    words = ["zsh", "-lc", command]
    return codex_line("event_msg", type="exec_command_end", call_id=id, command=words, exit_code=code, **more)


def records(*types):
    with Memory() as memory:
        return sorted(memory.page(ns="*", types=list(types), limit=100), key=lambda one: one.key)


def commands():
    return [(one.content.splitlines()[0], one.status) for one in records("command")]


@pytest.fixture
def shop(project):
    return project


@pytest.fixture(params=["hooks", "learn"])
def take_in(request, tmp_path, shop, send):
    """Store a Codex thread turn by turn through hooks, or through `learn`, which then finds nothing new."""

    def take_in(*turns):
        path = tmp_path / ".codex/sessions/rollout-s1.jsonl"
        write_lines(path, [codex_line("session_meta", id="s1", cwd=str(shop), git={"branch": "main"})])
        for turn in turns:
            write_lines(path, turn)
            if request.param == "hooks":
                send("codex", stop("codex", path, shop))
        if request.param == "learn":
            learned(shop)
        before = stored()
        learned(shop)
        assert stored() == before

    return take_in


def test_commands_and_patches_are_read_from_scripts(take_in):
    both = 'text(await Promise.all([tools.exec_command({cmd:"pytest"}),tools.exec_command({"cmd":`make`})]))'
    results = [{"value": {"exit_code": 1, "output": FAILURE}}, {"value": {"exit_code": 0, "output": ""}}]
    patch = json.dumps(
        "*** Begin Patch\n*** Update File: tax.py\n+tools.exec_command({cmd:'no'})\n*** End Patch"
    )
    take_in(
        [
            codex_says("user", ASKED),
            *script("a", both, results),
            *script("b", f"const patch = {patch}; text(await tools.apply_patch(patch))", {}),
            *script("c", "text((await tools.exec_command({cmd: 'npm ci'})).output)", "added 3 packages"),
            *script(
                "d", 'await tools.exec_command({cmd: "make all"}) }', "SyntaxError", heading="Script failed"
            ),
            *script("e", 'text(await tools.exec_command({cmd: "tox"}))', {"session_id": 7, "output": ""}),
            *script(
                "f", "text(await tools.write_stdin({session_id: 7}))", heading="Script running with cell ID 2"
            ),
            *call("g", "wait", {"cell_id": "2"}, 'Script completed\nOutput:\n{"exit_code": 2, "output": ""}'),
        ]
    )
    assert commands() == [
        ("$ pytest", "failed"),
        ("$ make", "passed"),
        ("$ npm ci", None),
        ("$ tox", "failed"),
    ]
    assert FAILURE in records("command")[0].content
    assert [one.refs for one in records("edit")] == [["tax.py"]]


@pytest.mark.parametrize("logged", [codex_command("x", "make", "", 0), end("x", "make", 0)])
def test_a_scripts_command_that_codex_logs_itself_is_stored_once(take_in, logged):
    source = 'text((await tools.exec_command({cmd: "make"})).output)'
    take_in([codex_says("user", ASKED), *script("a", source, "", meanwhile=[logged])])
    assert commands() == [("$ make", "passed")]


@pytest.mark.parametrize(
    ("source", "command"),
    [
        (r'tools.exec_command({cmd: "echo \"a\\n\"\n\u00e4 \ud83d\ude00"})', 'echo "a\\n"\nä 😀'),
        ("// tools.exec_command({cmd: 'no'})\ntools.exec_command({\n  cmd: 'it\\'s',\n})", "it's"),
        ("tools.exec_command({cmd: `rm ${file}`})", None),
        ('tools.exec_command({cmd: "rm " + file})', None),
        ('tools.exec_command({cmd: "cut off', None),
    ],
)
def test_only_a_command_that_is_written_out_counts(source, command):
    assert [arguments.get("cmd") for _, arguments in codex_scripts.calls_in(source)] == [command]


def test_a_script_that_reads_an_opted_out_folder_keeps_the_reply_out(take_in, tmp_path):
    (repository(tmp_path / "diary") / ".trinitas-no-hooks").touch()
    source = f"text(await tools.exec_command({{cmd: 'cat {(tmp_path / 'diary/may.md').as_posix()}'}}))"
    read = script("a", source, {"exit_code": 0, "output": "Met Quillfeather"})
    take_in([codex_says("user", ASKED), *read, codex_says("agent", "You met Quillfeather.")])
    assert "Quillfeather" not in str(texts())


def test_a_command_that_outlasts_its_call_is_stored_when_it_ends(take_in):
    running = "Process running with session ID {}\nOutput:\n{}".format
    take_in(
        [
            codex_says("user", ASKED),
            *call("a", "exec_command", {"cmd": "pytest"}, running(7, FAILURE + "\n")),
            *call("b", "exec_command", {"cmd": "make"}, running(8, "")),
            *call("c", "exec_command", {"cmd": "npm run dev"}, running(9, "")),
            *call("d", "write_stdin", {"session_id": 7}, "Process exited with code 1\nOutput:\n1 failed"),
            end("b", "make", 0, process_id="8"),
            *call("e", "write_stdin", {"session_id": 8}, "Process exited with code 0\nOutput:\n"),
        ]
    )
    assert commands() == [("$ pytest", "failed"), ("$ make", "passed")]
    assert FAILURE in records("command")[0].content


def test_a_subagents_report_is_stored_once_with_its_parent(take_in):
    status = {"completed": "The rounding is wrong in two places."}
    notice = (
        f"<subagent_notification>{json.dumps({'agent_path': 'a1', 'status': status})}</subagent_notification>"
    )
    told = codex_line("response_item", type="message", role="user", content=notice)
    waited = call("a", "wait_agent", {}, json.dumps({"status": {"a1": status, "a2": "running"}}))
    take_in([codex_says("user", ASKED), *waited], [told])
    assert stored() == [("turn", ASKED), ("report", f"Subagent\n{status['completed']}")]


def test_heartbeats_leave_only_what_the_user_was_shown(take_in):
    beat = codex_says("user", HEARTBEAT.format("<instructions>Always watch the build</instructions>"))
    aside = codex_line("event_msg", type="agent_message", message="Looking at it.", phase="commentary")
    reply = HEARTBEAT.format("<decision>{}</decision><message>{}</message>").format
    take_in(
        [codex_says("user", ASKED), aside],
        [beat, aside, codex_says("agent", "No news.\n" + reply("DONT_NOTIFY", "No news."))],
        [beat, codex_says("agent", reply("NOTIFY", "The build broke."))],
    )
    assert texts() == [ASKED, "Looking at it.", "The build broke."]
    assert typed_text(beat["payload"]["message"]) == ""


def test_attachments_and_empty_compactions_are_left_out(take_in):
    pasted = '\n# Files pasted by the user:\n\n## "Always…": /tmp/pasted-text.txt\n\n## My request:\n'
    named = "# Files mentioned by the user:\n\n## a.png: /tmp/a.png\n\n## My request for Codex:\n"
    take_in(
        [codex_says("user", pasted), codex_says("user", pasted + ASKED), codex_line("compacted", message="")],
        [codex_says("user", named + "Like this")],
    )
    assert texts() == [ASKED, "Like this"]


def test_a_repeated_header_only_updates_the_branch(take_in, shop):
    again = codex_line("session_meta", id="s1", cwd=str(shop), git={"branch": "cents"})
    take_in([codex_says("user", ASKED)], [again, codex_says("user", "Go on"), again])
    assert [(one.session_id, one.branch) for one in records("turn")] == [("s1", "main"), ("s1", "cents")]


def test_a_plan_that_codex_sends_as_a_prompt_is_a_plan(take_in):
    take_in([codex_says("user", ASKED)], [codex_says("user", f"PLEASE IMPLEMENT THIS PLAN:\n{PLAN}")])
    assert stored() == [("turn", ASKED), ("plan", PLAN)]
    assert records("plan")[0].author == "agent"
    assert records("session")[0].content == f"Asked: {ASKED}\nPlan: Rounding"


def test_a_plan_that_opens_a_session_is_stored_once_and_stays_forgotten(tmp_path):
    footer = (
        "If you need specific details from before exiting plan mode, read the full transcript at: /a.jsonl"
    )
    lines = [
        *(code_line(id, "user", f"Implement the following plan:\n\n{PLAN}\n\n\n{footer}") for id in "01"),
        code_line("2", "user", "<system_instruction>Use Conductor.</system_instruction>\n\nOpen a PR"),
    ]
    imported(path := write_lines(tmp_path / "s.jsonl", lines), path)
    assert stored() == [("plan", PLAN), ("turn", "Open a PR")]
    with Memory() as memory:
        memory.forget(records("plan")[0].id, confirm=True)
    imported(path)
    assert texts() == ["Open a PR"]


@pytest.mark.parametrize("fate", ["kept", "deleted", "removed"])
def test_a_thread_in_codexs_worktree_belongs_to_the_repository(tmp_path, shop, fate):
    worktree = tmp_path / ".codex/worktrees/1a2b/shop"
    git(shop, "worktree", "add", "--detach", str(worktree))
    patch = json.dumps(f"*** Begin Patch\n*** Add File: {worktree / 'tax.py'}\n*** End Patch")
    lines = [codex_line("session_meta", id="s1", cwd=str(worktree)), codex_says("user", ASKED)]
    write_lines(tmp_path / ".codex/sessions/r.jsonl", lines + script("a", f"tools.apply_patch({patch})"))
    if fate != "kept":
        shutil.rmtree(worktree.parent)
    if fate == "removed":
        git(shop, "worktree", "prune")
    learned(shop)
    assert texts() == [ASKED, "Changed tax.py"]
    assert len({one.ns for one in records("turn", "edit", "commit")}) == 1


def test_a_thread_that_moves_to_a_worktree_keeps_its_files(take_in, tmp_path, shop):
    worktree = tmp_path / ".codex/worktrees/1a2b/shop"
    git(shop, "worktree", "add", "--detach", str(worktree))
    read = call("a", "exec_command", {"cmd": f"cat {worktree.as_posix()}/tax.py"}, "Exit code: 0\nOutput:\n")
    take_in([codex_says("user", ASKED)], [codex_line("turn_context", cwd=str(worktree)), *read])
    assert texts() == [ASKED, "Read tax.py"]


def test_an_exported_subagent_of_opencode_is_no_session(tmp_path):
    def export(text, **info):
        message = opencode_message(1, "user", {"type": "text", "text": text})
        return {"info": {"projectID": "p", **info}, "messages": [message]}

    write_lines(tmp_path / "all/a.jsonl", [export("Review the rounding code", parentID="s0")])
    write_lines(tmp_path / "all/b.jsonl", [export(ASKED)])
    assert OF_SUBAGENTS in imported(tmp_path / "all").left_out
    assert texts() == [ASKED]
