"""Build the conversations in ChatGPT's and Claude's exports."""

import json

from tests.exchange.samples import ISO, SECONDS

NO_PARENT = "00000000-0000-4000-8000-000000000000"
DRAWING = '<svg viewBox="0 0 9 9"><path d="M1 1L8 8"/></svg>'


def markup(kind, *arguments):
    return "\ue200" + "\ue202".join([kind, *arguments]) + "\ue201"


def gpt_says(role, *parts, name=None, **more):
    return {"author": {"role": role, "name": name}, "content": {"parts": list(parts)}} | more


def gpt_calls(tool, **arguments):
    content = {"content_type": "code", "text": json.dumps(arguments)}
    return {"author": {"role": "assistant"}, "content": content, "recipient": tool}


def gpt_chat(*messages):
    mapping = {str(place): {"parent": str(place - 1), "message": one} for place, one in enumerate(messages)}
    return {"id": "g1", "title": "Ferries", "create_time": SECONDS, "mapping": mapping}


def claude_says(id, parent, sender, *blocks, **more):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    message = {"uuid": id, "parent_message_uuid": parent, "sender": sender, "content": content}
    return message | {"created_at": ISO} | more


def claude_calls(tool, **arguments):
    return {"type": "tool_use", "name": tool, "input": arguments}


def claude_chat(*messages, **more):
    return {"uuid": "k1", "name": "Ferries", "created_at": ISO, "chat_messages": list(messages)} | more


TIMETABLE = "# Timetable\n\nThe first boat leaves at 6:10 (weekdays).\nBikes go free."
CANVAS_CHAT = gpt_chat(
    gpt_says("user", {"content_type": "image_asset_pointer"}, "Write the timetable."),
    gpt_calls("web.run", search_query=[{"q": "boats"}]),
    gpt_calls("canmore.create_textdoc", name="Timetable", content=TIMETABLE + markup("cite", "turn0news1")),
    gpt_says("tool", "Successfully created", name="canmore.create_textdoc"),
    gpt_calls("canmore.update_textdoc", updates=[{"pattern": r"6:10 \(weekdays\)", "replacement": "6:25"}]),
    gpt_calls("canmore.update_textdoc", updates=[{"pattern": ".*", "replacement": "No boats\nin winter."}]),
    gpt_calls("canmore.comment_textdoc", comments=[{"pattern": "winter", "comment": "Say which months."}]),
    gpt_says("assistant", "Lives on an island.", recipient="bio"),
    gpt_says("assistant", "Ask " + markup("entity", '["company", "Fjord Line", 0]') + "."),
)
ARTIFACT_CHAT = claude_chat(
    claude_says("a", NO_PARENT, "human", "Write the timetable.", files=[{"file_name": "pier.jpg"}]),
    claude_says(
        "b",
        "a",
        "assistant",
        {"type": "thinking", "thinking": "Hm."},
        claude_calls("web_search", query="boats"),
        claude_calls("artifacts", command="create", id="t", title="Timetable", content=TIMETABLE),
        claude_calls("artifacts", command="update", id="t", old_str="6:10", new_str="6:25"),
        claude_calls("artifacts", command="create", id="logo", content=DRAWING),
        claude_calls("artifacts", command="update", id="logo", old_str="M1", new_str="M2"),
        claude_calls("create_file", path="/out/fares.txt", file_text="Adults pay 4.\nDogs pay 1."),
        claude_calls("str_replace", path="/out/fares.txt", old_str="1", new_str="2"),
        "Both are ready.",
    ),
)
PROJECT = {
    "uuid": "p1",
    "name": "Harbour",
    "prompt_template": "Give times in 24 hours.",
    "created_at": ISO,
    "docs": [
        {"uuid": "d1", "filename": "tides.md", "content": "Pier two is dry at low tide."},
        {"uuid": "d2", "filename": "map.svg", "content": DRAWING},
    ],
}
MEMORIES = {"conversations_memory": "Runs a ferry.", "project_memories": {"p1": "Is redoing the piers."}}
