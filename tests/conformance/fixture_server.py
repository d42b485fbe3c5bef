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

from protocol.errors import MISSING_CAPABILITY, Failure, RpcError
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


@tool
def test_missing_capability(call):
    if "sampling" not in call.capabilities:
        raise RpcError(MISSING_CAPABILITY, "This needs sampling.", {"requiredCapabilities": {"sampling": {}}})
    return [text_block("Done.")]


RESOURCES = [
    Resource("test://static-text", "text", "A text.", lambda call: "Some text.", "text/plain"),
    Resource(
        "test://static-binary", "binary", "A picture.", lambda call: base64.b64decode(PIXEL), "image/png"
    ),
    Resource("test://watched-resource", "watched", "To subscribe to.", lambda call: "Watched.", "text/plain"),
    Resource("test://template/{id}/data", "template", "By id.", lambda call, id: json.dumps({"id": id})),
]
PROMPTS = [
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
