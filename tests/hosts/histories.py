"""The same short session as each host keeps it: a read, an edit, a failure, its fix, and a reply."""

import json
import os

import apsw

ASKED, DONE = "Lower the tax rate for books", "Books are now taxed at 7 percent."
ERROR = "OperationalError: no such table: orders"
INJECTED = "<trinitas-memory>\n- [2026-01-02 abc] FatalError: recalled text\n</trinitas-memory>"
ESCAPED = f"<hook_context>{INJECTED.replace('<', '&lt;').replace('>', '&gt;')}</hook_context>"
PATCH = "*** Begin Patch\n*** Update File: tax.py\n@@\n-a\n+b\n*** End Patch"
RUNS = [("make check", ERROR, 3), ("make migrate", "", 0), ("make check", "ok", 0)]
STORED = [
    ("turn", ASKED),
    ("read", "Read tax.py"),
    ("edit", "Changed tax.py"),
    ("command", f"$ make check\nFailed:\n{ERROR}"),
    ("command", "$ make migrate"),
    ("command", "$ make check"),
    ("turn", DONE),
]
START = 1773480600


def environment_with_home(home):
    """Return this process's variables, changed so that every host's history is looked for under `home`."""
    of_hosts = ("CLAUDE_", "CODEX_", "COPILOT_", "CURSOR_", "GEMINI_", "XDG_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(of_hosts)}
    return kept | {"HOME": str(home), "USERPROFILE": str(home)}


def write_lines(path, entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries)
    return path


def codex_line(kind, second=0, **payload):
    return {"timestamp": START + second, "type": kind, "payload": payload}


def codex_item(kind, second=0, **fields):
    return codex_line("event_msg", second, type="item_completed", item={"type": kind} | fields)


def codex_says(role, text, second=0):
    return codex_line("event_msg", second, type=f"{role}_message", message=text)


def codex_command(id, command, output, code):
    fields = {"command": ["/bin/bash", "-lc", command], "aggregated_output": output, "exit_code": code}
    return codex_item("CommandExecution", id=id, **fields)


def codex(folder):
    injected = [{"type": "input_text", "text": INJECTED}]
    return [
        codex_line("session_meta", id="s1", cwd=str(folder), git={"branch": "main"}),
        codex_line("response_item", type="message", role="developer", content=injected),
        codex_line("response_item", type="message", role="user", content=ASKED),
        codex_item("UserMessage", content=[{"type": "text", "text": ASKED}]),
        codex_command("read", "sed -n '1,200p' tax.py", "RATE = 0.19", 0),
        codex_item("FileChange", id="edit", changes={str(folder / "tax.py"): {}}, status="completed"),
        codex_item("FileChange", id="refused", changes={str(folder / "other.py"): {}}, status="declined"),
        *(codex_command(f"run{number}", *one) for number, one in enumerate(RUNS)),
        codex_item("AgentMessage", content=[{"type": "Text", "text": DONE}]),
    ]


def older_codex(folder):
    """Its tools have calls and outputs, and no items."""

    def call(id, name, arguments, output):
        return [
            codex_line("response_item", type="function_call", name=name, arguments=arguments, call_id=id),
            codex_line("response_item", type="function_call_output", call_id=id, output=output),
        ]

    def shell(id, command, output, code):
        result = json.dumps({"output": output, "metadata": {"exit_code": code}})
        return call(id, "shell", json.dumps({"command": ["bash", "-lc", command]}), result)

    def exec_command(id, command, output, code):
        result = f"Wall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{output}"
        return call(id, "exec_command", json.dumps({"cmd": command}), result)

    return [
        codex_line("session_meta", id="s1", cwd=str(folder)),
        codex_says("user", ASKED),
        *shell("read", "cat tax.py", "RATE = 0.19", 0),
        *shell("edit", f"apply_patch <<'END'\n{PATCH}\nEND", "Success.", 0),
        *(line for number, one in enumerate(RUNS) for line in exec_command(f"run{number}", *one)),
        codex_says("agent", DONE),
    ]


def gemini_says(id, kind, content, **more):
    return {"id": id, "timestamp": START, "type": kind, "content": content} | more


def gemini_call(id, name, output, **arguments):
    """A call is written when it is planned, and again when it has run."""
    call = {"name": name, "args": arguments, "status": "scheduled"}
    result = [{"functionResponse": {"response": {"output": f"{output}\n\n{ESCAPED}"}}}]
    return [
        gemini_says(id, "gemini", "", toolCalls=[call]),
        gemini_says(id, "gemini", "", toolCalls=[call | {"status": "success", "result": result}]),
        gemini_says(f"{id} result", "user", result),
    ]


def gemini_output(output, code):
    exit_line = f"Exit Code: {code}\n" if code else ""
    return f"<untrusted_context>\nOutput: {output}\n{exit_line}Process Group PGID: 7\n</untrusted_context>"


def gemini(folder):
    context = f"<session_context>\n- **Workspace Directories:**\n  - {folder}\n</session_context>"
    entries = [
        {"sessionId": "s1", "projectHash": "0f", "kind": "main"},
        gemini_says("context", "user", [{"text": context}]),
        gemini_says("asked", "user", [{"text": f"{ESCAPED}\n\n{ASKED}"}, {"text": ESCAPED}]),
        {"$set": {"lastUpdated": START}},
        *gemini_call("read", "read_file", "RATE = 0.19", file_path="tax.py"),
        *gemini_call("edit", "replace", "Done", file_path="tax.py"),
    ]
    for number, (command, *outcome) in enumerate(RUNS):
        entries += gemini_call(f"run{number}", "run_shell_command", gemini_output(*outcome), command=command)
    return [*entries, gemini_says("done", "gemini", DONE)]


def opencode_message(number, role, *parts, **info):
    time = {"created": (START + number) * 1000, "completed": (START + number) * 1000}
    return {"info": {"sessionID": "s1", "role": role, "time": time} | info, "parts": list(parts)}


def opencode_tool(number, tool, output, metadata=None, **arguments):
    state = {"status": "completed", "input": arguments, "output": output, "metadata": metadata}
    return opencode_message(
        number, "assistant", {"type": "tool", "tool": tool, "callID": "c", "state": state}
    )


def opencode(folder):
    added = {"type": "text", "text": "Called the Read tool", "synthetic": True}
    return [
        opencode_message(0, "user", {"type": "text", "text": f'"{ASKED}"'}, added),
        opencode_tool(1, "read", "RATE = 0.19", filePath=str(folder / "tax.py")),
        opencode_tool(2, "apply_patch", "Done", patchText=PATCH),
        *(
            opencode_tool(number, "bash", f"{output}\n\n{INJECTED}", {"exit": code}, command=command)
            for number, (command, output, code) in enumerate(RUNS, 3)
        ),
        opencode_message(6, "assistant", {"type": "text", "text": DONE}),
    ]


def write_opencode_database(path, folder, copies=1):
    path.parent.mkdir(parents=True)
    database = apsw.Connection(str(path))
    database.execute(
        "CREATE TABLE session (id, directory, parent_id, time_created);"
        "CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data);"
        "CREATE INDEX by_message ON part (message_id); PRAGMA synchronous = OFF"
    )
    database.executemany(
        "INSERT INTO session VALUES (?, ?, ?, 0)", [("s1", str(folder), None), ("s2", str(folder), "s1")]
    )
    for id, message in enumerate(opencode(folder) * copies):
        info = {key: value for key, value in message["info"].items() if key != "sessionID"}
        database.execute("INSERT INTO message VALUES (?, 's1', ?, ?)", (id, id, json.dumps(info)))
        for number, part in enumerate(message["parts"]):
            database.execute("INSERT INTO part VALUES (?, ?, ?)", (number, id, json.dumps(part)))
    database.close()


def copilot(folder):
    def call(name, output, outcome=None, **arguments):
        result = {"toolCallId": "c", "success": True, "result": {"content": f"{output}\n{INJECTED}"}}
        return [
            ("tool.execution_start", {"toolCallId": "c", "toolName": name, "arguments": arguments}),
            ("tool.execution_complete", result | {"shellExecution": outcome}),
        ]

    events = [
        ("session.start", {"sessionId": "s1", "context": {"cwd": str(folder)}}),
        ("user.message", {"content": ASKED, "transformedContent": f"{ASKED}\n{INJECTED}"}),
        ("user.message", {"content": "A subagent's task", "source": "agent-s1"}),
        *call("view", "RATE = 0.19", path=str(folder / "tax.py")),
        *call("edit", "Done", path=str(folder / "tax.py")),
    ]
    for command, output, code in RUNS:
        events += call("bash", output, {"exitCode": code}, command=command)
    events.append(("assistant.message", {"content": DONE}))
    return [
        {"type": kind, "id": f"e{number}", "timestamp": START, "data": data}
        for number, (kind, data) in enumerate(events)
    ]
