"""The hooks of every host but Claude Code, with events in the shape that each one's maker documents."""

import json
import os

import pytest

from tests.hosts import histories
from tests.hosts.histories import ASKED, DONE, ERROR, PATCH, RUNS, STORED, write_lines
from tests.repositories import repository
from trinitas import Memory, hosts
from trinitas.events import tool_calls
from trinitas.hooks import handler, precedence
from trinitas.install.installer import Installer
from trinitas.settings import Settings

RULE = "Never use floats for money."
DECISION = "Rates in tax.py are whole percents."


class Events:
    """Makes one session's events. A subclass has a method for each moment."""

    def __init__(self, folder, session="s1"):
        self.folder, self.session, self.file = folder, session, str(folder / "tax.py")
        self.transcript = folder.with_name(f"{session}.jsonl")

    def event(self, name, **fields):
        return {"hook_event_name": name, "session_id": self.session, "cwd": str(self.folder)} | fields

    def tool(self, name, arguments, response):
        return self.event("PostToolUse", tool_name=name, tool_input=arguments, tool_response=response)

    def start(self):
        return self.event("SessionStart")

    def prompt(self, text):
        return self.event("UserPromptSubmit", prompt=text)

    def context(self, output):
        return output["hookSpecificOutput"]["additionalContext"]


class Cursor(Events):
    id = "cursor"

    def event(self, name, **fields):
        common = {
            "conversation_id": self.session,
            "cursor_version": "2.5",
            "workspace_roots": [str(self.folder)],
        }
        return {"hook_event_name": name} | common | fields

    def start(self):
        return self.event("sessionStart")

    def prompt(self, text):
        return self.event("beforeSubmitPrompt", prompt=text, generation_id="g1")

    def edit(self):
        return self.event(
            "postToolUse", tool_name="Write", tool_input={"file_path": self.file}, tool_output="{}"
        )

    def run(self, command, output, code):
        fields = {"tool_name": "Shell", "tool_input": {"command": command}, "cwd": "/elsewhere"}
        if code:
            return self.event("postToolUseFailure", error_message=output, failure_type="error", **fields)
        return self.event("postToolUse", tool_output=json.dumps({"exitCode": 0, "stdout": output}), **fields)

    def reply(self, text):
        return self.event("afterAgentResponse", text=text)

    def compact(self):
        return self.event("preCompact")

    def context(self, output):
        return output["additional_context"]


class VsCode(Events):
    id = "vscode"

    def event(self, name, **fields):
        self.transcript = self.folder.with_name("GitHub.copilot-chat") / f"{self.session}.jsonl"
        return super().event(
            name, timestamp="2026-03-14T09:30:00Z", transcript_path=str(self.transcript), **fields
        )

    def edit(self):
        return self.tool("editFiles", {"files": ["tax.py"]}, "File edited successfully")

    def run(self, command, output, code):
        return self.tool(
            "run_in_terminal", {"command": command}, f"{output}\nCommand exited with code {code}"
        )

    def reply(self, text):
        write_lines(
            self.transcript, [{"type": "assistant.message", "data": {"content": text}}, {"type": "end"}]
        )
        return self.event("Stop")

    def compact(self):
        return self.event("PreCompact")


class Devin(Events):
    id = "devin"

    def edit(self):
        return self.tool("edit", {"file_path": self.file}, {"success": True, "output": "", "error": None})

    def run(self, command, output, code):
        return self.tool("exec", {"command": command}, {"success": not code, "output": output, "error": None})

    def reply(self, text):
        return self.event("Stop", last_assistant_message=text)

    def compact(self):
        return self.event("PostCompaction", summary="The rate is to be changed.")


class Copilot(Events):
    id = "copilot"

    def event(self, name, **fields):
        return super().event(name, timestamp="2026-03-14T09:30:00Z", **fields)

    def edit(self):
        return self.event("PostToolUse", tool_name="Edit", tool_input={"path": self.file})

    def run(self, command, output, code):
        result = {"text_result_for_llm": f"{output}\n<shellId: 0 completed with exit code {code}>"}
        return self.event(
            "PostToolUse", tool_name="Bash", tool_input={"command": command}, tool_result=result
        )

    def compact(self):
        return self.event("PreCompact")

    def context(self, output):
        return output["additionalContext"]


class Codex(Events):
    id = "codex"

    def event(self, name, **fields):
        return super().event(name, turn_id="t1", transcript_path=str(self.transcript), **fields)

    def edit(self):
        return self.tool("apply_patch", {"command": PATCH}, "Success.")

    def run(self, command, output, code):
        write_lines(self.transcript, [histories.codex_command(f"run{code}", command, output, code)])
        return self.tool("Bash", {"command": command}, output) | {"tool_use_id": f"run{code}"}


class Gemini(Events):
    id = "gemini"

    def edit(self):
        return self.tool("replace", {"file_path": "tax.py"}, {}) | {"hook_event_name": "AfterTool"}

    def run(self, command, output, code):
        response = {"llmContent": histories.gemini_output(output, code)}
        return self.tool("run_shell_command", {"command": command}, response) | {
            "hook_event_name": "AfterTool"
        }


def stored(*types):
    with Memory() as memory:
        return [
            (one.type, one.content) for one in sorted(memory.page(types=list(types)), key=lambda one: one.key)
        ]


def remember(text, type):
    with Memory() as memory:
        memory.capture(text, type)


def install_hooks(*host_ids, project=None):
    for id in host_ids:
        Installer(Settings.load(), project=project).apply(hosts.get(id, project), "hooks")


def work(send, host):
    events = [host.start(), host.prompt(ASKED), host.edit(), *(host.run(*one) for one in RUNS)]
    for event in [*events, host.run("ls", "tax.py", 0), host.reply(DONE)]:
        send(host.id, event)


@pytest.mark.parametrize("host", [Cursor, VsCode, Devin])
def test_a_host_without_a_transcript_has_its_events_stored(host, project, send):
    work(send, host(project))
    assert stored("turn", "edit", "command") == [one for one in STORED if one[0] != "read"]


@pytest.mark.parametrize("host_class", [Cursor, VsCode, Devin, Copilot, Codex, Gemini])
def test_each_host_is_told_at_the_start_at_a_file_and_at_a_failure(host_class, project, send):
    work(send, Devin(project))
    host = host_class(project, "s2")
    briefing = send(host.id, host.start())
    if host.id == "gemini":
        assert briefing is None
        briefing = send(host.id, host.event("BeforeAgent", prompt="Carry on"))
    assert f"Asked: {ASKED}" in host.context(briefing)
    remember(DECISION, "decision")
    assert DECISION in host.context(send(host.id, host.edit()))
    assert send(host.id, host.edit()) is None
    assert send(host.id, host.run("make test", ERROR, 0)) is None
    assert "`make migrate`" in host.context(send(host.id, host.run("make test", ERROR, 3)))


@pytest.mark.parametrize("host_class", [Cursor, VsCode])
def test_an_editor_is_told_at_a_prompt_which_is_stored_once(host_class, project, send):
    remember(RULE, "decision")
    host = host_class(project)
    told = send(host.id, host.prompt("Should we use floats for money?"))
    assert RULE in host.context(told)
    assert told.get("continue") is (True if host.id == "cursor" else None)
    assert stored("turn") == [("turn", "Should we use floats for money?")]


@pytest.mark.parametrize("marks", [1, 2])
def test_byte_order_marks_before_an_event_are_ignored(marks, project):
    remember(RULE, "preference")
    data = ("\ufeff" * marks + json.dumps(Cursor(project).start())).encode()
    outputs = []
    call = {"input": data, "options": {"--host": "cursor"}, "variables": dict(os.environ), "id": "1"}
    handler.answer(call, outputs.append)
    assert RULE in outputs[0]


def test_a_file_in_another_of_cursors_roots_gets_its_own_projects_notes(project, tmp_path, send, monkeypatch):
    monkeypatch.chdir(other := repository(tmp_path / "other"))
    (other / "tax.py").touch()
    remember(DECISION, "decision")
    monkeypatch.chdir(project)
    roots = {"workspace_roots": [str(project), str(other)]}
    assert send("cursor", Cursor(project).edit() | roots) is None
    assert DECISION in send("cursor", Cursor(other).edit() | roots)["additional_context"]


@pytest.mark.parametrize("host_class", [Cursor, VsCode, Devin, Copilot])
def test_the_briefing_comes_again_after_compaction(host_class, project, send):
    remember(RULE, "preference")
    host = host_class(project)
    assert RULE in host.context(send(host.id, host.start()))
    assert send(host.id, host.edit()) is send(host.id, host.compact()) is None
    assert RULE in host.context(send(host.id, host.edit()))
    assert send(host.id, host.edit()) is None
    assert len(stored("compaction")) == (host.id == "devin")


def test_gemini_is_briefed_again_once_its_transcript_shows_a_compaction(project, send):
    remember(RULE, "preference")
    host = Gemini(project)
    prompt = host.event("BeforeAgent", prompt="Carry on")
    assert send(host.id, host.start()) is None
    assert send(host.id, prompt)
    assert send(host.id, prompt) is None
    summary = histories.gemini_says(
        "1", "user", "<state_snapshot>The rate is to be changed.</state_snapshot>"
    )
    send(host.id, host.event("AfterAgent", transcript_path=str(write_lines(host.transcript, [summary]))))
    assert RULE in host.context(send(host.id, prompt))


def test_what_gemini_would_drop_after_an_error_is_kept_for_the_next_call(project, send):
    remember(DECISION, "decision")
    edit = Gemini(project).edit()
    assert send("gemini", edit | {"tool_response": {"error": {"message": "No match"}}}) is None
    assert DECISION in Gemini(project).context(send("gemini", edit))


def test_copilot_and_gemini_are_reached_through_the_text_that_they_send_on(project, send):
    remember(RULE, "preference")
    prompt = {
        "sessionId": "s1",
        "cwd": str(project),
        "prompt": "Floats for money?",
        "transformedPrompt": "Hi",
    }
    changed = send("copilot", prompt)["modifiedTransformedPrompt"]
    assert changed.startswith("Hi\n\n<trinitas-memory>")
    assert RULE in changed
    task = Gemini(project).event(
        "BeforeTool", tool_name="invoke_agent", tool_input={"name": "a", "prompt": "Go"}
    )
    arguments = send("gemini", task)["hookSpecificOutput"]["tool_input"]
    assert arguments["name"] == "a"
    assert arguments["prompt"].startswith("Go\n\n")
    assert RULE in arguments["prompt"]
    assert send("gemini", task | {"tool_name": "read_file"}) is None


@pytest.mark.parametrize(
    ("host_class", "variable", "others"),
    [
        (Cursor, "UNUSED", ["claude-code"]),
        (Devin, "DEVIN_PROJECT_DIR", ["claude-code"]),
        (Copilot, "COPILOT_CLI", ["claude-code", "vscode"]),
        (VsCode, "UNUSED", ["claude-code", "copilot"]),
    ],
)
def test_of_all_the_hooks_that_a_host_runs_only_the_best_acts(
    host_class, variable, others, project, send, monkeypatch
):
    remember(RULE, "preference")
    monkeypatch.setenv(variable, str(project))
    host, hooks = host_class(project), []
    for id, scope in [*((id, None) for id in others), (host.id, None), (host.id, "project")]:
        install_hooks(id, project=project if scope else None)
        hooks.append((id, scope))
        *worse, best = [send(id, host.start(), scope=scope) for id, scope in hooks]
        assert RULE in host.context(best)
        assert not any(worse)


def test_claude_code_in_another_agents_shell_is_still_claude_code(monkeypatch):
    for name in ("DEVIN_PROJECT_DIR", "COPILOT_CLI", "VSCODE_PID", "CLAUDE_CODE_ENTRYPOINT"):
        monkeypatch.setenv(name, "1")
    assert precedence.caller({"transcript_path": "a.jsonl"}, {}).id == "claude-code"
    assert precedence.caller({}, {}).id == "devin"
    assert precedence.caller({"timestamp": 1}, {"--host": "gemini"}).id == "gemini"


def test_nothing_is_stored_from_an_exchange_that_began_off_the_record(project, send):
    host = Devin(project)
    (project / ".trinitas-no-hooks").touch()
    send(host.id, host.prompt(ASKED))
    (project / ".trinitas-no-hooks").unlink()
    for event in (host.edit(), host.reply(DONE), host.compact(), host.prompt("On the record")):
        send(host.id, event)
    assert stored("turn", "edit", "compaction") == [("turn", "On the record")]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("sed -n '1,20p' src/a.py && cat 'my notes.md'", ["src/a.py", "my notes.md"]),
        ("nl -ba a.py | sed -n 5,9p; head -n 20 Makefile", ["a.py", "Makefile"]),
        ("sed -i s/a/b/ a.py; cat a.py > b.py; cat *.py; rg a b.py; cat 'open", []),
        (r"Get-Content src\billing.py | Select-Object -First 5", ["src/billing.py"]),
        (r"Get-Content app\@shop\[id].tsx; cat .\docs\a.md", ["app/@shop/[id].tsx", "./docs/a.md"]),
        (r"Get-Content -Path 'C:\My shop\a.py' -Encoding UTF8", ["C:/My shop/a.py"]),
        (r"cat my\ notes.md", ["my notes.md"]),
    ],
)
def test_the_files_that_a_command_shows(command, expected):
    assert tool_calls.files_shown_by(command) == expected
