"""A window of each host that a hook can hold up. Events and transcripts have the shapes of the real ones."""

import os

from tests.hosts.histories import PATCH, write_lines
from tests.lessons.talk import learnt
from trinitas import hosts, times
from trinitas.install.installer import Installer
from trinitas.memory.lessons import choices
from trinitas.settings import Settings


def enforced(memory, wording, when, part=None):
    """Store a lesson that the user has made a check, and return its id."""
    id = learnt(memory, wording, f"I keep saying: {wording}", when=when)
    if part:
        choices.change(memory.store, id, choices.Change(ns=memory.ns, part=part))
    choices.change(memory.store, id, choices.Change(enforced=True))
    return id


class Claude:
    id = "claude-code"
    START, PROMPT, BEFORE_TOOL, STOP = "SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"
    SHELL, EDIT = "Bash", "Edit"

    def __init__(self, send, folder, **at_start):
        self._send, self.folder, self.session = send, folder, os.urandom(4).hex()
        self.transcript = folder.with_name(f"{self.session}.jsonl")
        if not hosts.get(self.id).servers_file.exists():
            Installer(Settings.load()).apply(hosts.get(self.id), "server")
        self.send(self.START, source="startup", **at_start)

    def send(self, name, **fields):
        event = {"hook_event_name": name, "session_id": self.session, "cwd": str(self.folder)}
        return self._send(self.id, event | {"transcript_path": str(self.transcript)} | fields)

    def write(self, **entry):
        write_lines(self.transcript, [{"timestamp": times.iso(times.now())} | entry])

    def prompt(self, text, **fields):
        self.send(self.PROMPT, prompt=text, **fields)
        self.said("user", text)

    def answer(self, text, **fields):
        """Give a reply and stop. Return the request with which a hook makes the agent go on, if any."""
        self.said("assistant", text)
        output = self.stop(text, **fields)
        return output and self.hear(output)

    def exchange(self, prompt="Lower the tax rate", answer="It is lower now.", **fields):
        self.prompt(prompt)
        return self.answer(answer, **fields)

    def try_to_run(self, command, **fields):
        """Return why a command is refused, or None."""
        given = {"tool_name": self.SHELL, "tool_input": {"command": command}}
        return self.refusal_in(self.send(self.BEFORE_TOOL, **given, **fields) or {})

    def try_to_edit(self, name):
        given = {"tool_name": self.EDIT, "tool_input": self.arguments_of_edit(name)}
        return self.refusal_in(self.send(self.BEFORE_TOOL, **given) or {})

    def arguments_of_edit(self, name):
        return {"file_path": str(self.folder / name)}

    def refusal_in(self, output):
        output = output.get("hookSpecificOutput", {})
        return output["permissionDecisionReason"] if output.get("permissionDecision") == "deny" else None

    def said(self, role, content, **more):
        place = {"uuid": os.urandom(8).hex(), "sessionId": self.session, "cwd": str(self.folder)}
        self.write(type=role, message={"role": role, "content": content}, **place, **more)

    def used(self, tool, output="", failed=False, **arguments):
        id = os.urandom(4).hex()
        self.said("assistant", [{"type": "tool_use", "id": id, "name": tool, "input": arguments}])
        result = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}
        self.said("user", [result], toolUseResult={})

    def edited(self, name):
        self.used(self.EDIT, **self.arguments_of_edit(name))

    def stop(self, text, **fields):
        return self.send(self.STOP, last_assistant_message=text, **fields)

    def hear(self, output):
        request = output["hookSpecificOutput"]["additionalContext"]
        attachment = {"type": "hook_additional_context", "content": [request], "hookEvent": "Stop"}
        self.write(type="attachment", attachment=attachment)
        return request


class Codex(Claude):
    id = "codex"
    EDIT = "apply_patch"

    def prompt(self, text, trigger="user", mode="default"):
        if not self.transcript.exists():
            self.write(type="session_meta", payload={"id": self.session, "cwd": str(self.folder)})
        turn = {"turn_attribution": {"turn_trigger": trigger}, "collaboration_mode_kind": mode}
        self.write(type="event_msg", payload={"type": "task_started"} | turn)
        super().prompt(text)

    def item(self, type, **fields):
        item = {"type": type, "id": os.urandom(4).hex()} | fields
        self.write(type="event_msg", payload={"type": "item_completed", "item": item})

    def said(self, role, content):
        self.item("UserMessage" if role == "user" else "AgentMessage", content=[{"text": content}])

    def arguments_of_edit(self, name):
        return {"command": PATCH.replace("tax.py", name)}

    def edited(self, name):
        self.item("FileChange", changes={str(self.folder / name): {}})

    def hear(self, output):
        assert output["decision"] == "block"
        self.item("HookPrompt", fragments=[{"text": output["reason"]}])
        return output["reason"]


class Gemini(Claude):
    id = "gemini"
    PROMPT, BEFORE_TOOL, STOP = "BeforeAgent", "BeforeTool", "AfterAgent"
    SHELL, EDIT = "run_shell_command", "replace"

    def said(self, role, content, **more):
        self._last_prompt = content if role == "user" else self._last_prompt
        self.write(id=os.urandom(8).hex(), type=role.replace("assistant", "gemini"), content=content, **more)

    def edited(self, name):
        call = {"name": self.EDIT, "args": self.arguments_of_edit(name), "status": "success"}
        self.said("assistant", "", toolCalls=[call])

    def refusal_in(self, output):
        return output["reason"] if output.get("decision") == "deny" else None

    def hear(self, output):
        assert output["decision"] == "block"
        assert self.send(self.PROMPT, prompt=output["reason"]) is None
        self.said("user", output["reason"], displayContent=self._last_prompt)
        return output["reason"]


class Cursor(Claude):
    id = "cursor"
    START, PROMPT, BEFORE_TOOL = "sessionStart", "beforeSubmitPrompt", "preToolUse"
    SHELL, EDIT = "Shell", "Write"

    def said(self, role, content):
        if role == "assistant":
            self.send("afterAgentResponse", text=content)

    def edited(self, name):
        self.send("postToolUse", tool_name=self.EDIT, tool_input=self.arguments_of_edit(name), tool_output="")

    def stop(self, text, status="completed"):
        return self.send("stop", status=status)

    def refusal_in(self, output):
        return output["agent_message"] if output.get("permission") == "deny" else None

    def hear(self, output):
        self.prompt(output["followup_message"])
        return output["followup_message"]


HOSTS = (Claude, Codex, Gemini, Cursor)
