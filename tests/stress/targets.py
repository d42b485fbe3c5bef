"""Each parser of ours as a function of bytes, with some good inputs. It may refuse, but only as it means
to."""

import contextlib
import functools
import io
import json
import tempfile
import zipfile
from pathlib import Path

import anyio

from protocol.call import Peer
from protocol.codec import decode, encode
from protocol.errors import INTERNAL_ERROR, Unreadable
from protocol.framing import Frame, Framer
from protocol.session import Session
from tests.clients import STATELESS, request, tool_call
from tests.exchange import exports
from tests.exchange.samples import SAMPLES
from tests.stress import chat_targets, sync_targets, transcript_targets
from trinitas import InvalidInput, Memory, redaction
from trinitas.exchange.importer import Importer
from trinitas.exchange.input_files import InputFiles
from trinitas.files import markdown, pdf
from trinitas.mirrors import documents
from trinitas.reasoning import answers, findings, loop, steps
from trinitas.reasoning.distilling import layer_prompts, reading
from trinitas.tools.server import TOOLSETS, build_registry
from trinitas.viewer import views

KEY = "ghp_" + "a1B2c3D4e5" * 4
_SUFFIXES = (".json", ".jsonl", ".md", ".zip")


@functools.cache
def _store():
    folder = tempfile.TemporaryDirectory()
    off = dict.fromkeys(("embeddings", "registry_url", "prices_url", "audit_log"), "off")
    memory = Memory(Path(folder.name, "memory.db"), ns="fuzz", use="brief", **off)
    for text in ("getUserById fails on POL-358 since 2026-03-14", "用户身份 don't C++"):
        memory.capture(text)
        memory.store_turn("s", "user", text)
    return memory, build_registry(memory), folder


def framing(data):
    def events(pieces):
        framer = Framer()
        found = [event for piece in [*filter(None, pieces), b""] for event in framer.feed(piece)]
        return [str(event.payload) if isinstance(event, Frame) else event for event in found]

    cut = data[0] % len(data) if data else 0
    assert events([data]) == events([data[:cut], data[cut:]])
    with contextlib.suppress(Unreadable):
        encode(decode(data))


def dispatch(data):
    async def send(message):
        encode(message)

    async def answer(message):
        session = Session(_store()[1])
        session.close()
        reply = await session.handle(message, Peer("fuzz"), send)
        for one in reply if isinstance(reply, list) else [reply or {}]:
            assert decode(encode(one)).get("error", {}).get("code") != INTERNAL_ERROR, one

    with contextlib.suppress(Unreadable):
        anyio.run(answer, decode(data))


def queries(data):
    memory, text = _store()[0], data.decode(errors="replace")
    for ask in (memory.search, functools.partial(views.found, memory), lambda text: memory.page(before=text)):
        with contextlib.suppress(InvalidInput):
            ask(text)


def importers(data):
    memory, _, folder = _store()
    path = Path(folder.name, "input" + _SUFFIXES[data[0] % len(_SUFFIXES) if data else 0])
    path.write_bytes(data[1:])
    with contextlib.suppress(InvalidInput):
        Importer(memory.store, dry_run=len(data) % 8 > 0).run(InputFiles(path).items())


def chats(data):
    importers(b"\0" + data)


def notes(data):
    memory, _, folder = _store()
    (root := Path(folder.name, "notes")).mkdir(exist_ok=True)
    (root / "a.md").write_bytes(data)
    try:
        Importer(memory.store, dry_run=True).run(InputFiles(root).items())
    except InvalidInput:
        assert data.startswith(b"SQLite format 3\0")  # a database is no note, whatever it is called
    with contextlib.suppress(documents.Unsuitable):
        documents.read(root, "a.md", 1000)
    pdf.with_whole_words(data.decode(errors="replace"))


def masking(data):
    text = data.decode(errors="replace")
    assert KEY not in redaction.redact(f"{text} {KEY} {text}")
    markdown.parse(text)
    with contextlib.suppress(Unreadable):
        redaction.redact_json(decode(data))


def patches(data):
    text = data.decode(errors="replace")
    for stream in "GCS":
        state = loop.State(problem="p", profile="fast", max_iterations=2, stream=stream, hypothesis="h")
        with contextlib.suppress(InvalidInput):
            steps.prompt(loop.advance(state, answers.object_in(text, loop.KEYS[stream], "")), ())
    with contextlib.suppress(InvalidInput):
        findings.merge(dict.fromkeys("ab", findings.read(text)))
    with contextlib.suppress(InvalidInput):
        layer_prompts.items_in(text, "atom")
    with contextlib.suppress(InvalidInput):
        reading.answer_in(text)


def _example(schema):
    if "properties" in schema:
        return {name: _example(inner) for name, inner in schema["properties"].items()}
    simple = {"string": "2026-03-14", "integer": 2, "number": 0.5, "boolean": True, "object": {"a": 1}}
    return (
        [_example(schema["items"])] if "items" in schema else schema.get("enum", [simple[schema["type"]]])[0]
    )


def _archive():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.json", SAMPLES["claude.json"][0])
    return file.getvalue()


_MESSAGES = [
    tool_call(
        tool.name,
        **{
            name: value
            for name, value in _example(schema).items()
            if whole or name in schema.get("required", ())
        },
    )
    for toolset in TOOLSETS.values()
    for tool in toolset.tools
    for schema in [tool.arguments.schema()]
    for whole in (True, False)
] + [
    request("initialize", {"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": {"name": "x"}}),
    request("resources/read", {"uri": "conversation://s", "_meta": STATELESS}),
    request("prompts/get", {"name": "briefing", "arguments": {"query": "x"}}),
    request(
        "completion/complete",
        {"ref": {"type": "ref/prompt", "name": "reason"}, "argument": {"name": "profile", "value": ""}},
    ),
    [request("tools/list", {"cursor": "1"}), request("resources/subscribe", {"uri": "review://x"})],
]
_ANSWERS = [
    {
        "hypothesis": "h",
        "evidence": ["e"],
        "critiques": [{"a": 1}],
        "confidence": 0.5,
        "decision": "halt",
        "resolved": [1],
    },
    {
        "findings": [{"severity": "high", "summary": "s", "location": "a.py:1"}],
        "items": [{"content": "c", "sources": ["x"]}],
    },
]
TARGETS = {
    "framing": (
        framing,
        [b'{"id":1}\r\n', b"Authorization: x\r\nContent-Length: 2\r\nContent-Type: y\r\n\r\n{}"],
    ),
    "dispatch": (dispatch, [json.dumps(message).encode() for message in _MESSAGES]),
    "queries": (
        queries,
        [
            text.encode()
            for text in ('"a b" AND getUser* 用户', "early May 2023, 3 weeks ago", "14 Mar 2026 9:30 +01:00")
        ],
    ),
    "importers": (
        importers,
        [
            bytes([_SUFFIXES.index(Path(name.replace(".ndjson", ".jsonl")).suffix)]) + text.encode()
            for name, (text, _) in SAMPLES.items()
        ]
        + [b"\3" + _archive()],
    ),
    "chats": (
        chats,
        [
            json.dumps([value]).encode()
            for value in (exports.CANVAS_CHAT, exports.ARTIFACT_CHAT, exports.PROJECT, exports.MEMORIES)
        ],
    ),
    "notes": (
        notes,
        [
            text.encode()
            for text in (
                "---\ncreated: 202603140930\nup: [[b]]\nmetadata: &m {type: x}\nagain: *m\n---\nA-\nb",
                f"---\ndate created: 14. März 2026 9:30\ntags: [a]\n---\n[a](../a%20b.md) {exports.DRAWING}",
                "---\ntrinitas: 2\nid: a\nns: b\ntags: [c]\nupdated: 2026年3月14日\n---\n- needs [[./a#b]]",
            )
        ],
    ),
    **transcript_targets.targets(_store),
    **chat_targets.targets(_store),
    **sync_targets.TARGETS,
    "redaction": (
        masking,
        [
            b'{"password": "hunter2!", "u": "a://b:c@d Bearer abc"}',
            b"---\ntags: [a]\n---\n-----BEGIN PRIVATE KEY----- [[x]] #y",
        ],
    ),
    "patches": (patches, [f"<think></think>So: {json.dumps(answer)}".encode() for answer in _ANSWERS]),
}
