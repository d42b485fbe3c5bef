"""What the official conformance suite expects of a server, built on our protocol and transports.

It prints its port, and serves until it is stopped.
"""

import base64
import io
import json
import time
import wave
from functools import partial

import anyio

from protocol import questions
from protocol.errors import Failure
from protocol.features import text_block
from protocol.registry import Effect, Prompt, Registry, Resource, Tool
from transports import addresses
from transports.guard import Guard
from transports.http.site import Options, Site
from transports.lifetime import Lifetime
from transports.network import Network

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "data": PIXEL, "mimeType": "image/png"}
TOOLS = []


def tool(function):
    function.__doc__ = f"The fixture {function.__name__}."
    TOOLS.append(Tool(function, Effect.READS))


def embedded(uri, text, mime_type="text/plain"):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": mime_type, "text": text}}


@tool
def test_simple_text(call):
    return [text_block("This is a simple text response for testing.")]


@tool
def test_image_content(call):
    return [IMAGE]


@tool
def test_audio_content(call):
    with wave.open(sound := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 1, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(8))
    return [{"type": "audio", "data": base64.b64encode(sound.getvalue()).decode(), "mimeType": "audio/wav"}]


@tool
def test_embedded_resource(call):
    return [embedded("test://embedded-resource", "An embedded resource.")]


@tool
def test_multiple_content_types(call):
    return [
        text_block("Three kinds:"),
        IMAGE,
        embedded("test://mixed-content-resource", "{}", "application/json"),
    ]


@tool
def test_error_handling(call):
    raise Failure("This tool always fails.")


@tool
def test_tool_with_progress(call):
    for done in (0, 50, 100):
        call.progress(done, 100)
        time.sleep(0.05)
    return [text_block("Done.")]


@tool
def test_tool_with_logging(call):
    for step in ("started", "working", "finished"):
        call.log("info", step)
        time.sleep(0.05)
    return [text_block("Done.")]


@tool
def test_logging_tool(call):
    call.log("info", "only for a client that asked")
    return [text_block("Done.")]


@tool
def test_streaming_elicitation(call):
    return [text_block("Nothing was asked.")]


def text_form(message, *names):
    return questions.form(message, {name: {"type": "string"} for name in names})


def shown(*answers):
    return [text_block(f"The client answered: {json.dumps(answers)}")]


def titled(*values):
    return [{"const": value, "title": value.title()} for value in values]


NAME = text_form("What is your name?", "name")
GREETING = questions.sampling("Write a greeting.", 50)
CONFIRMATION = questions.form("Go on?", {"ok": {"type": "boolean"}})


@tool
def test_missing_capability(call):
    return shown(call.ask("greeting", GREETING))


@tool
def test_sampling(call, prompt: str):
    return shown(questions.sampled_text(call.ask("reply", questions.sampling(prompt, 100))))


@tool
def test_elicitation(call, message: str):
    return shown(call.ask("user", text_form(message, "username", "email")))


@tool
def test_elicitation_sep1034_defaults(call):
    fields = {
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        "verified": {"type": "boolean", "default": True},
    }
    return shown(call.ask("user", questions.form("Check these.", fields, required=False)))


@tool
def test_elicitation_sep1330_enums(call):
    values = ["red", "green", "blue"]
    fields = {
        "untitledSingle": {"type": "string", "enum": values},
        "titledSingle": {"type": "string", "oneOf": titled(*values)},
        "legacyEnum": {"type": "string", "enum": values, "enumNames": [value.title() for value in values]},
        "untitledMulti": {"type": "array", "items": {"type": "string", "enum": values}},
        "titledMulti": {"type": "array", "items": {"anyOf": titled(*values)}},
    }
    return shown(call.ask("colours", questions.form("Choose.", fields, required=False)))


@tool
def test_input_required_result_elicitation(call):
    return shown(questions.filled_in(call.ask("user_name", NAME)))


@tool
def test_input_required_result_sampling(call):
    question = questions.sampling("What is the capital of France?", 100)
    return shown(questions.sampled_text(call.ask("capital_question", question)))


@tool
def test_input_required_result_list_roots(call):
    return shown(questions.roots_in(call.ask("client_roots", questions.ROOTS)))


@tool
def test_input_required_result_request_state(call):
    state = call.notes.get("state", "state-lost")
    call.notes["state"] = "state-ok"
    return shown(call.ask("confirm", CONFIRMATION), state)


@tool
def test_input_required_result_tampered_state(call):
    call.notes["asked"] = True
    return shown(call.ask("confirm", CONFIRMATION))


@tool
def test_input_required_result_multiple_inputs(call):
    call.notes["asked"] = True
    return shown(call.ask_all({"user_name": NAME, "greeting": GREETING, "client_roots": questions.ROOTS}))


@tool
def test_input_required_result_multi_round(call):
    answers = call.notes.setdefault("answers", {})
    for step, field in (("step1", "name"), ("step2", "color")):
        if step not in answers:
            answers[step] = call.ask(step, text_form(f"Your {field}?", field))
    return shown(answers)


@tool
def test_input_required_result_capabilities(call):
    wanted = {"user_name": NAME, "greeting": GREETING}
    return shown(call.ask_all({name: one for name, one in wanted.items() if call.can_ask(one.capability)}))


RESOURCES = [
    Resource("test://static-text", "text", "A text.", lambda call: "Some text.", "text/plain"),
    Resource(
        "test://static-binary", "binary", "A picture.", lambda call: base64.b64decode(PIXEL), "image/png"
    ),
    Resource("test://watched-resource", "watched", "To subscribe to.", lambda call: "Watched.", "text/plain"),
    Resource("test://template/{id}/data", "template", "By id.", lambda call, id: json.dumps({"id": id})),
]
PROMPTS = [
    Prompt(
        "test_input_required_result_prompt",
        "Asks before it answers.",
        lambda call: shown(call.ask("user_context", text_form("What is it for?", "context"))),
    ),
    Prompt("test_simple_prompt", "No arguments.", lambda call: "A simple prompt."),
    Prompt(
        "test_prompt_with_arguments",
        "Two arguments.",
        lambda call, arg1, arg2: f"arg1='{arg1}', arg2='{arg2}'",
        required={"arg1": "The first", "arg2": "The second"},
        completers={
            "arg1": lambda call, typed: [word for word in ("paris", "park") if word.startswith(typed)]
        },
    ),
    Prompt(
        "test_prompt_with_embedded_resource",
        "A resource, then text.",
        lambda call, resourceUri: [embedded(resourceUri, "Embedded."), text_block("Read the above.")],
        required={"resourceUri": "What to embed"},
    ),
    Prompt(
        "test_prompt_with_image",
        "An image, then text.",
        lambda call: [IMAGE, text_block("Look at the above.")],
    ),
]


async def main():
    lifetime = Lifetime(grace_seconds=1)
    registry = Registry("fixtures", "1", "For the conformance suite.", TOOLS, RESOURCES, PROMPTS)
    network = Network(registry, Guard(lambda token: "anyone"), lifetime)
    listening = addresses.listen(addresses.Address(addresses.LOOPBACK, 0))
    print(listening.getsockname()[1], flush=True)
    await lifetime.run([partial(network.serve, listening, Site(network, Options(lambda: True)).serve)])


if __name__ == "__main__":
    anyio.run(main)
