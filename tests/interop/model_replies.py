"""A mock model's replies, in the streaming format of each API. A reply is a list of texts and calls."""

import json
import os
from typing import NamedTuple

from tests.endpoints import reply


class Call(NamedTuple):
    tool: str
    arguments: dict | str
    """Text, for a tool that takes free-form input."""


def anthropic_messages(parts):
    message = {"id": _new_id("msg"), "role": "assistant", "model": "mock", "content": []}
    events = [
        {"type": "message_start", "message": message | {"usage": {"input_tokens": 1, "output_tokens": 1}}}
    ]
    for index, part in enumerate(parts):
        if isinstance(part, Call):
            start = {"type": "tool_use", "id": _new_id("toolu"), "name": part.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(part.arguments)}
        else:
            start, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": part}
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": "tool_use" if isinstance(parts[-1], Call) else "end_turn"}
    events += [
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ]
    return _stream(events)


def openai_responses(parts):
    response = {"id": _new_id("resp")}
    events = [{"type": "response.created", "response": response}]
    for part in parts:
        if not isinstance(part, Call):
            content = [{"type": "output_text", "text": part}]
            item = {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": content}
            item["phase"] = "commentary" if isinstance(parts[-1], Call) else "final_answer"
        elif isinstance(part.arguments, str):
            item = {"type": "custom_tool_call", "name": part.tool, "input": part.arguments}
        else:
            namespace, _, name = part.tool.rpartition(".")
            item = {"type": "function_call", "name": name, "arguments": json.dumps(part.arguments)}
            item["namespace"] = namespace or None
        events.append({"type": "response.output_item.done", "item": item | {"call_id": _new_id("call")}})
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return _stream([*events, {"type": "response.completed", "response": response | {"usage": usage}}])


def openai_chat(parts):
    delta = {"role": "assistant", "content": "".join(part for part in parts if isinstance(part, str))}
    calls = [part for part in parts if isinstance(part, Call)]
    for index, call in enumerate(calls):
        function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
        entry = {"index": index, "id": _new_id("call"), "type": "function", "function": function}
        delta.setdefault("tool_calls", []).append(entry)
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}
    return _stream([{"choices": [{"index": 0, "delta": delta}]}, {"choices": [end]}])


def gemini_content(parts):
    written = [
        {"functionCall": {"name": part.tool, "args": part.arguments}}
        if isinstance(part, Call)
        else {"text": part}
        for part in parts
    ]
    return _stream(
        [{"candidates": [{"content": {"role": "model", "parts": written}, "finishReason": "STOP"}]}]
    )


def _stream(events):
    body = ""
    for event in events:
        if "type" in event:
            body += f"event: {event['type']}\n"
        body += f"data: {json.dumps(event)}\n\n"
    return reply(body=body.encode(), content_type="text/event-stream")


def _new_id(prefix):
    return f"{prefix}_{os.urandom(6).hex()}"
