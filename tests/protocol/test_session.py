import threading
import time

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protocol.call import Peer
from protocol.codec import decode, encode
from protocol.registry import Effect, Registry, Tool
from protocol.session import Session
from tests.clients import STATELESS, request, tool_call
from tests.transports.helpers import cancellation
from trinitas.tools.server import build_registry


def exchange(registry, *messages):
    """Start the messages in order without waiting, and give all that was sent back, in order."""
    sent = []

    async def send(message):
        sent.append(decode(encode(message)))

    async def answer(session, message):
        if (reply := await session.handle(message, Peer("test"), send)) is not None:
            await send(reply)

    async def main():
        session = Session(registry)
        with anyio.fail_after(20):
            async with anyio.create_task_group() as tasks:
                for message in messages:
                    tasks.start_soon(answer, session, message)
                session.close()

    anyio.run(main)
    return sent


def serving(*functions, effect=Effect.READS, **options):
    return Registry("test", "1", tools=[Tool(function, effect) for function in functions], **options)


def crash(call):
    raise KeyError(" ".join(["private", "words"]))


@pytest.mark.parametrize(
    ("message", "code", "id"),
    [
        (7, -32600, None),
        ([], -32600, None),
        ([request("ping")] * 101, -32600, None),
        ({"id": 0, "method": "ping"}, -32600, 0),
        ({"jsonrpc": "2.0", "id": "a", "method": 5}, -32600, "a"),
        (request("ping", id=None), -32600, None),
        (request("ping", id=True), -32600, None),
        (request("nope", id=0), -32601, 0),
        (request("ping", [1]), -32602, 1),
        (request("tools/list", {"cursor": "bogus"}), -32602, 1),
        (request("prompts/get", {"name": "nope"}), -32602, 1),
        (tool_call("nope"), -32602, 1),
        (tool_call("crash"), -32603, 1),
        (request("resources/read", {"uri": "no://pe"}), -32002, 1),
        (request("resources/read", {"uri": "no://pe", "_meta": STATELESS}), -32602, 1),
        (request("ping", {"_meta": STATELESS}), -32601, 1),
        (
            request("tools/list", {"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}}),
            -32602,
            1,
        ),
        (
            request("tools/list", {"_meta": STATELESS | {"io.modelcontextprotocol/protocolVersion": "3"}}),
            -32022,
            1,
        ),
    ],
)
def test_error_codes(message, code, id, caplog):
    (reply,) = exchange(serving(crash), message)
    assert (reply["error"]["code"], reply.get("id")) == (code, id)
    assert "private words" not in str(reply) + caplog.text


def test_a_server_whose_files_were_replaced_asks_for_a_restart():
    def outdated(call):
        import protocol.moved_by_an_upgrade  # noqa: F401

    (reply,) = exchange(serving(outdated), tool_call("outdated"))
    assert "restart it" in reply["error"]["message"]
    (reply,) = exchange(serving(crash), tool_call("crash"))
    assert "restart" not in reply["error"]["message"]


def test_notifications_and_responses_get_no_reply():
    quiet = [{"jsonrpc": "2.0", "method": "nope"}, {"jsonrpc": "2.0", "id": 1, "result": {}}]
    assert exchange(serving(), *quiet, quiet) == []


def test_a_batch_is_answered_as_one():
    batch = [request("ping", id=0), {"jsonrpc": "2.0", "method": "x"}, 5, request("initialize", id=2)]
    (replies,) = exchange(serving(), batch)
    assert [(reply.get("id"), "result" in reply) for reply in replies] == [
        (0, True),
        (None, False),
        (2, False),
    ]


def test_calls_run_at_the_same_time():
    both = threading.Barrier(2, timeout=10)

    def meet(call):
        return {"place": both.wait()}

    replies = exchange(serving(meet), tool_call("meet", 1), tool_call("meet", 2))
    assert {reply["result"]["structuredContent"]["place"] for reply in replies} == {0, 1}


def test_a_cancelled_call_gets_no_reply():
    released = threading.Event()

    def wait(call):
        return {"released": released.wait(10)}

    replies = exchange(serving(wait), tool_call("wait", 0), cancellation(0), request("ping", id=2))
    released.set()
    assert [reply["id"] for reply in replies] == [2]


@settings(max_examples=60)
@given(st.lists(st.lists(st.none() | st.integers(0, 11), min_size=1, max_size=3), max_size=8))
@pytest.mark.slow
def test_writes_never_overlap_or_overtake_whatever_is_batched_or_cancelled(plan):
    """Each inner list is a message or a batch. In it, None is a write and a number cancels that request."""
    steps = []

    def write(call, number: int):
        steps.append(number)
        time.sleep(0.002)
        steps.append(number)
        return {}

    messages, written, cancelled = [], [], set()
    for group in [*plan, [None]]:
        batch = []
        for target in group:
            if target is None:
                batch.append(tool_call("write", len(written), number=len(written)))
                written.append(len(written))
            else:
                batch.append(cancellation(target))
                cancelled |= {target} & set(written)
        messages.append(batch if len(batch) > 1 else batch[0])

    replies = exchange(serving(write, effect=Effect.ADDS), *messages)
    assert steps == sorted(steps)
    assert set(steps) >= set(written) - cancelled
    answered = {one["id"] for reply in replies for one in (reply if isinstance(reply, list) else [reply])}
    assert answered >= set(written) - cancelled


def test_progress_rises_and_is_sent_only_when_asked_for():
    def work(call):
        for done in (0, 2, 1, 3):
            call.progress(done, 3)
        return {}

    *notes, reply = exchange(
        serving(work), request("tools/call", {"name": "work", "_meta": {"progressToken": 0}})
    )
    assert [note["params"] for note in notes] == [
        {"progressToken": 0, "progress": n, "total": 3} for n in (0, 2, 3)
    ]
    assert exchange(serving(work), tool_call("work")) == [reply]


def test_lists_come_in_pages():
    registry = serving(crash, crash, crash, page_size=2)
    first = exchange(registry, request("tools/list", {"cursor": ""}))[0]["result"]
    last = exchange(registry, request("tools/list", {"cursor": first["nextCursor"]}))[0]["result"]
    assert (len(first["tools"]), len(last["tools"]), "nextCursor" in last) == (2, 1, False)


@pytest.mark.parametrize(
    ("params", "answer"),
    [
        (None, "2025-11-25"),
        ({"protocolVersion": "2024-11-05"}, "2024-11-05"),
        ({"protocolVersion": "2026-07-28"}, "2025-11-25"),
    ],
)
def test_the_handshake_offers_a_revision_that_has_one(params, answer):
    assert exchange(serving(), request("initialize", params))[0]["result"]["protocolVersion"] == answer


def test_one_connection_may_mix_the_eras():
    stateless = {"_meta": STATELESS}
    messages = [
        request("server/discover", stateless),
        request("initialize"),
        request("tools/list", stateless),
    ]
    replies = exchange(serving(), *messages, request("tools/list"))
    assert ["resultType" in reply["result"] for reply in replies] == [True, False, True, False]


@pytest.mark.slow
def test_no_json_value_crashes_the_dispatcher(memory):
    registry = build_registry(memory)
    scalars = (
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats(allow_nan=False, allow_infinity=False)
        | st.text()
    )
    values = st.recursive(
        scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=6
    )
    methods = """initialize ping server/discover tools/list tools/call resources/read
        resources/subscribe prompts/get completion/complete logging/setLevel subscriptions/listen
        notifications/cancelled""".split()
    keys = """name arguments uri cursor ref argument level notifications requestId protocolVersion
        clientInfo""".split()
    meta = st.fixed_dictionaries(
        {}, optional={key: st.just(value) | values for key, value in STATELESS.items()}
    )
    params = st.builds(
        lambda p, m: p | {"_meta": m}, st.dictionaries(st.sampled_from(keys), values), meta | values
    )
    calls = st.sampled_from(registry.tools).flatmap(
        lambda tool: st.fixed_dictionaries(
            dict.fromkeys(tool.arguments.schema().get("required", ()), st.text(min_size=1) | scalars),
            optional={
                name: values
                for name in tool.arguments.schema()["properties"]
                if name not in tool.arguments.schema().get("required", ())
            },
        ).map(lambda arguments: request("tools/call", {"name": tool.name, "arguments": arguments}))
    )

    @settings(max_examples=400)
    @given(values | st.builds(request, st.sampled_from(methods), params, scalars) | calls)
    def check(message):
        for sent in exchange(registry, message):
            for reply in sent if isinstance(sent, list) else [sent]:
                assert len(reply.keys() & {"result", "error", "method"}) == 1
                assert reply.get("error", {}).get("code") != -32603

    check()
