"""The session of `histories.py` as Cursor and Antigravity keep it, and a database of claude-mem's."""

import contextlib
import hashlib
import json

import apsw

from tests.hosts.histories import ASKED, DONE, RUNS, START, write_lines
from trinitas import times
from trinitas.hosts.base import app_config_folder

LOGIN = "the-token-of-the-login"


@contextlib.contextmanager
def database(path, **tables):
    """Open a database in WAL mode, with these tables and their columns."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(apsw.Connection(str(path))) as connection:
        connection.pragma("synchronous", "off")
        connection.pragma("journal_mode", "wal")
        for table, columns in tables.items():
            connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
        yield connection


# Cursor's editor


def editors_database():
    return app_config_folder() / "Cursor/User/globalStorage/state.vscdb"


def bubble(type, text="", **fields):
    return {"type": type, "text": text} | fields


def editor_call(name, params, result=None, **fields):
    call = {"name": name, "status": "completed", "params": json.dumps(params), "result": json.dumps(result)}
    return bubble(2, toolFormerData=call | fields)


def editor_run(command, output, code):
    return editor_call("run_terminal_command_v2", {"command": command}, {"output": output, "exitCode": code})


def editor(folder):
    return [
        bubble(1, ASKED),
        editor_call("read_file_v2", {"targetFile": str(folder / "tax.py")}),
        editor_call("edit_file_v2", {"relativeWorkspacePath": "tax.py"}),
        *(editor_run(*one) for one in RUNS),
        editor_call("run_terminal_command_v2", {"command": "make drop"}, {"rejected": True}),
        editor_call("edit_file_v2", {"relativeWorkspacePath": "skipped.py"}, status="cancelled"),
        bubble(2, DONE),
    ]


def write_editor_chat(
    folder, bubbles, id="s1", *, listed_in="headers", is_subagent=False, path=None, **fields
):
    """`listed_in` says what names its project: "headers", "workspace", or nothing."""
    path, pairs = path or editors_database(), "key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB"
    workspace = path.parent.with_name("workspaceStorage") / folder.name
    workspace.mkdir(parents=True, exist_ok=True)
    (workspace / "workspace.json").write_text(json.dumps({"folder": folder.as_uri()}))
    heads = [{"bubbleId": f"b{number}"} for number in range(len(bubbles))]
    records = {
        f"composerData:{id}": {"createdAt": START * 1000, "fullConversationHeadersOnly": heads} | fields
    }
    for number, one in enumerate(bubbles):
        time = {"createdAt": times.iso(times.from_ms((START + number) * 1000))}
        records[f"bubbleId:{id}:b{number}"] = time | one if isinstance(one, dict) else one
    headers = {
        "composerHeaders": "composerId PRIMARY KEY ON CONFLICT REPLACE, workspaceId, createdAt, isSubagent"
    }
    with database(
        path, ItemTable=pairs, cursorDiskKV=pairs, **headers if listed_in == "headers" else {}
    ) as db:
        db.execute("INSERT INTO ItemTable VALUES ('cursorAuth/accessToken', ?)", (LOGIN,))
        for key, value in records.items():
            db.execute("INSERT INTO cursorDiskKV VALUES (?, ?)", (key, _encoded(value)))
        if listed_in == "headers":
            db.execute("INSERT INTO composerHeaders VALUES (?,?,?,?)", (id, folder.name, START, is_subagent))
    if listed_in == "workspace":
        with database(workspace / "state.vscdb", ItemTable=pairs) as db:
            listed = json.dumps({"allComposers": [{"composerId": id}]})
            db.execute("INSERT INTO ItemTable VALUES ('composer.composerData', ?)", (listed,))
    return path


def _encoded(value):
    return value if isinstance(value, bytes) else json.dumps(value).encode()


# Cursor's command line


def cli_prompt(text, before=""):
    stamp = "<timestamp>Saturday, Mar 14, 2026, 3:00 PM (UTC+5:30)</timestamp>"
    return {"role": "user", "content": f"{before}{stamp}\n<user_query>\n{text}\n</user_query>"}


def cli_call(tool, output, **arguments):
    call = {"type": "tool-call", "toolCallId": "c", "toolName": tool, "args": arguments}
    result = {"type": "tool-result", "toolCallId": "c", "result": output}
    return [{"role": "assistant", "content": [call]}, {"role": "tool", "content": [result]}]


def cli(folder):
    """Return the messages as a store has them."""
    runs = [
        (line, f"Exit code: {code}\n\nCommand output:\n\n```\n{output}\n```\n") for line, output, code in RUNS
    ]
    return [
        {"role": "system", "content": "You are an agent."},
        {"role": "user", "content": "<user_info>OS: linux</user_info>"},
        cli_prompt(ASKED),
        *cli_call("Read", "a = 1", path=str(folder / "tax.py")),
        *cli_call("StrReplace", "Updated", path=str(folder / "tax.py")),
        *(message for line, output in runs for message in cli_call("Shell", output, command=line)),
        *cli_call("Shell", "Rejected: ", command="make drop"),
        {
            "role": "assistant",
            "content": [{"type": "reasoning", "text": "Hm"}, {"type": "text", "text": DONE}],
        },
    ]


def as_transcript(messages):
    def part(one):
        is_call = one["type"] == "tool-call"
        return {"type": "tool_use", "name": one["toolName"], "input": one["args"]} if is_call else one

    said = [(one["role"], one["content"]) for one in messages if one["role"] in ("user", "assistant")]
    parts = [(role, [{"type": "text", "text": one}] if isinstance(one, str) else one) for role, one in said]
    lines = [{"role": role, "message": {"content": list(map(part, one))}} for role, one in parts]
    return [*lines, {"type": "turn_ended"}]


def write_cli_transcript(home, folder, messages, id="s1"):
    path = home / f".cursor/projects/slug/agent-transcripts/{id}/{id}.jsonl"
    path.unlink(missing_ok=True)
    write_lines(path, as_transcript(messages))
    if folder:
        (path.parents[2] / ".workspace-trusted").write_text(json.dumps({"workspacePath": str(folder)}))
    return path


def write_cli_store(home, folder, messages, id="s1", root=None, **meta):
    path = home / f".cursor/chats/digest/{id}/store.db"
    blobs = list(map(_encoded, messages))
    ids = b"".join(b"\x0a\x20" + hashlib.sha256(blob).digest() for blob in blobs)
    root = b"\x50\x96\x01" + ids + b"\x4a\x02hi" if root is None else root
    named = json.dumps({"latestRootBlobId": hashlib.sha256(root).hexdigest()} | meta).encode().hex()
    with database(path, meta="key PRIMARY KEY, value", blobs="id PRIMARY KEY, data") as db:
        db.execute("REPLACE INTO meta VALUES ('0', ?)", (named,))
        for blob in [*blobs, root]:
            db.execute("REPLACE INTO blobs VALUES (?, ?)", (hashlib.sha256(blob).hexdigest(), blob))
    path.with_name("meta.json").write_text(json.dumps({"cwd": str(folder), "createdAtMs": START * 1000}))
    return path


# Antigravity


def step(source, type, content="", **fields):
    common = {"status": "DONE", "created_at": "2026-03-14T09:30:00Z"}
    return {"source": source, "type": type, "content": content} | common | fields


def request(text):
    added = "<ADDITIONAL_METADATA>\nIt is morning.\n</ADDITIONAL_METADATA>"
    return step("USER_EXPLICIT", "USER_INPUT", f"<USER_REQUEST>\n{text}\n</USER_REQUEST>\n{added}")


def antigravity_call(name, type, output, **arguments):
    call = {"name": name, "args": {key: json.dumps(value) for key, value in arguments.items()}}
    result = step("MODEL", type, f"Created At: 2026-03-14T09:30:00Z\n{output}")
    return [step("MODEL", "PLANNER_RESPONSE", tool_calls=[call]), result]


def antigravity(folder):
    lines = [request(ASKED), step("SYSTEM", "CONVERSATION_HISTORY", "An earlier chat was about walruses.")]
    lines += antigravity_call("view_file", "VIEW_FILE", "a = 1", AbsolutePath=str(folder / "tax.py"))
    lines += antigravity_call("write_to_file", "CODE_ACTION", "Created", TargetFile=str(folder / "tax.py"))
    for command, output, code in RUNS:
        outcome = f"exited with code {code}" if code else "completed successfully"
        text = f"\n\t\tThe command {outcome}.\n\t\tOutput:\n\t\t{output}\n"
        lines += antigravity_call("run_command", "RUN_COMMAND", text, CommandLine=command, Cwd=str(folder))
    return [*lines, step("MODEL", "PLANNER_RESPONSE", DONE, thinking="Hm")]


def write_antigravity_chat(home, folders, lines, id="s1"):
    top = home / ".gemini/antigravity-cli"
    cache = top / "cache/conversation_metadata.json"
    chats = json.loads(cache.read_text())["conversations"] if cache.exists() else {}
    chats[id] = {"summary": {"WorkspaceURIs": [folder.as_uri() for folder in folders]}}
    cache.parent.mkdir(parents=True, exist_ok=True)
    cache.write_text(json.dumps({"conversations": chats}))
    return write_lines(top / f"brain/{id}/.system_generated/logs/transcript.jsonl", lines)


# claude-mem


def claude_mem(project="shop", session="s1"):
    """Return each table's rows."""
    common = {"memory_session_id": f"m-{session}", "project": project, "created_at_epoch": START * 1000}
    seen = {"id": 1, "type": "decision", "title": "Rates", "narrative": "Rates are whole percents."}
    seen |= {"facts": '["Books have 7, food has 5"]', "concepts": '["gotcha"]', "files_read": '["tax.py"]'}
    typed = {"content_session_id": session, "prompt_number": 1, "prompt_text": ASKED, "created_at": START + 1}
    sensitive = {"id": 2, "memory_session_id": "another", "type": "sensitive", "title": "Salaries"}
    return {
        "sdk_sessions": [common | {"content_session_id": session}],
        "observations": [common | seen, common | sensitive],
        "session_summaries": [common | {"id": 1, "request": "Lower a rate", "learned": "Migrate first"}],
        "user_prompts": [typed],
    }


def write_claude_mem(path, tables):
    columns = {name: list({key: 0 for row in rows for key in row}) for name, rows in tables.items()}
    with database(path, **{name: ", ".join(its) for name, its in columns.items()}) as db:
        for name, rows in tables.items():
            marks = ", ".join("?" * len(columns[name]))
            db.executemany(
                f"INSERT INTO {name} VALUES ({marks})", [list(map(one.get, columns[name])) for one in rows]
            )
    return path
