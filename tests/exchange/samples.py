"""A small file of each format, with what it must become: (type or role, content, time)."""

import json

ISO, SECONDS = "2026-03-14T09:30:00Z", 1773480600
ASKED, ANSWERED = "Why does the café build fail?", "The lock file is stale."
TALK = [("user", ASKED, ISO), ("assistant", ANSWERED, ISO)]


def lines(*values):
    return "\n".join(json.dumps(value, ensure_ascii=False) for value in values)


def document(value):
    return json.dumps(value, indent=2, ensure_ascii=False)


def node(parent, role, content, **more):
    return {"parent": parent, "message": {"author": {"role": role}, "content": content} | more}


def code_line(uuid, role, content, **more):
    line = {"type": role, "uuid": uuid, "sessionId": "s1", "timestamp": ISO, "parentUuid": None}
    return line | {"message": {"role": role, "content": content}} | more


def codex(kind, **payload):
    return {"timestamp": ISO, "type": kind, "payload": payload}


def response(role, text):
    return codex("response_item", type="message", role=role, content=[{"type": "input_text", "text": text}])


def completed(kind, block, text):
    return codex(
        "event_msg", type="item_completed", item={"type": kind, "content": [{"type": block, "text": text}]}
    )


CAPTURE = {
    "id": "c1",
    "session_key": "shop",
    "agent_id": "bot",
    "type": "decision",
    "content": ANSWERED,
    "content_hash": "x",
    "tags": '["build"]',
    "created_at": SECONDS * 1000,
    "metadata": '{"pr": 7}',
}
MESSAGE = {
    "id": 1,
    "capture_id": "c1",
    "role": "user",
    "content": ASKED,
    "seq": 0,
    "created_at": SECONDS * 1000,
}
CHATGPT = {
    "title": "Build",
    "create_time": SECONDS,
    "id": "g1",
    "current_node": "e",
    "mapping": {
        "root": {"parent": None, "message": None},
        "a": node("root", "system", {"parts": ["You are helpful."]}),
        "h": node(
            "a", "user", {"parts": ["hidden"]}, metadata={"is_visually_hidden_from_conversation": True}
        ),
        "b": node("h", "user", {"content_type": "multimodal_text", "parts": [{"asset": 1}, ASKED]}),
        "c": node("b", "assistant", {"parts": ["A regenerated answer."]}),
        "d": node("b", "assistant", {"content_type": "thoughts", "text": "Hm."}),
        "e": node("d", "assistant", {"parts": [ANSWERED]}, create_time=float(SECONDS)),
    },
}
CLAUDE = {
    "uuid": "k1",
    "name": "",
    "created_at": ISO,
    "chat_messages": [
        {"sender": "human", "text": ASKED, "content": [{"type": "text", "text": None}], "created_at": ISO},
        {
            "sender": "assistant",
            "text": "x",
            "content": [{"type": "thinking"}, {"type": "text", "text": ANSWERED}],
        },
    ],
}
OPENING = codex("session_meta", id="x1", cwd="/nowhere")
MIRRORS = [
    response("developer", "Follow the rules."),
    response("user", "<environment_context>cwd</environment_context>"),
    response("user", ASKED),
    response("assistant", ANSWERED),
]

SAMPLES = {
    "memory.jsonl": (
        lines(
            {"type": "relation", "from": "Shop", "to": "Café", "relationType": "sells_to"},
            {
                "type": "entity",
                "name": "Shop",
                "entityType": "project",
                "observations": ["Uses Go", "Is small"],
            },
            {"type": "entity", "entityName": "Café", "entityType": "customer", "observations": []},
        ),
        [
            ("relation", "Shop sells to Café", None),
            ("entity", "Uses Go\nIs small", None),
            ("entity", "Café", None),
        ],
    ),
    "tdai.json": (
        document({"version": 1, "exported_at": 1, "count": 1, "captures": [CAPTURE], "messages": [MESSAGE]}),
        [("decision", ANSWERED, ISO), ("user", ASKED, ISO)],
    ),
    "memory-export.jsonl": (lines(CAPTURE), [("decision", ANSWERED, ISO)]),
    "manager.ndjson": (
        lines(
            {
                "Id": "7c9e-66",
                "Namespace": "shop",
                "Type": "note",
                "Content": ASKED,
                "Tags": ["a"],
                "Pin": True,
            }
            | {"Importance": 0.3, "Metadata": None, "CreatedAt": "2026-03-14T10:30:00.0000000+01:00"}
        ),
        [("note", ASKED, ISO)],
    ),
    "service.json": (
        document(
            {
                "export_metadata": {"total_memories": 1},
                "memories": [
                    {"content": ASKED, "content_hash": "x", "tags": ["a"], "created_at": float(SECONDS)}
                    | {"memory_type": "learning", "metadata": {}, "embedding": [0.1]}
                ],
            }
        ),
        [("learning", ASKED, ISO)],
    ),
    "note.md": (
        f"---\ntitle: Build\ntype: learning\ncreated: {ISO}\n---\n\n{ASKED}\n",
        [("learning", ASKED, ISO)],
    ),
    "conversations.json": (document([CHATGPT]), TALK),
    "claude.json": (document([CLAUDE]), TALK),
    "session.jsonl": (
        lines(
            {"type": "file-history-snapshot", "snapshot": {}},
            code_line("1", "user", "<command-name>/clear</command-name>"),
            code_line("2", "user", f"<system-reminder>be brief</system-reminder>{ASKED}"),
            code_line("3", "assistant", [{"type": "tool_use", "id": "t", "name": "Bash", "input": {}}]),
            code_line("4", "user", [{"type": "tool_result", "tool_use_id": "t", "content": "output"}]),
            code_line("5", "user", "a subagent's task", isSidechain=True),
            code_line("6", "user", "a summary", isCompactSummary=True),
            code_line("7", "user", "<trinitas-memory>recalled</trinitas-memory>"),
            {"type": "api-request-blob", "message": {"role": "user", "content": "blob"}},
            code_line("8", "assistant", [{"type": "text", "text": ANSWERED}]),
        ),
        TALK,
    ),
    "rollout-old.jsonl": (
        lines(
            OPENING,
            *MIRRORS,
            codex("event_msg", type="user_message", message=ASKED),
            codex("event_msg", type="agent_message", message=ANSWERED),
        ),
        TALK,
    ),
    "rollout-new.jsonl": (
        lines(
            OPENING,
            completed("UserMessage", "text", ASKED),
            *MIRRORS,
            completed("AgentMessage", "Text", ANSWERED),
        ),
        TALK,
    ),
    "rollout-bare.jsonl": (lines(OPENING, *MIRRORS), TALK),
    "own.ndjson": (
        lines({"trinitas": 1, "id": "a", "content": ASKED, "created_at": ISO}),
        [("note", ASKED, ISO)],
    ),
}
