"""Time limits and malformed answers. `tests/tools/test_asking.py` has the usual cases."""

import anyio
import pytest

from protocol import limits, questions
from protocol.call import Peer
from protocol.session import Session
from tests.clients import STATELESS, request, tool_call
from tests.protocol.test_session import exchange, serving

CAPABLE = STATELESS | {"io.modelcontextprotocol/clientCapabilities": {"sampling": {}}}


def greet(call):
    """Asks the model."""
    call.notes["asked"] = True
    return {"said": questions.sampled_text(call.ask("hello", questions.sampling("Say hello.", 10)))}


def stateless_call(meta=CAPABLE, **more):
    (reply,) = exchange(serving(greet), request("tools/call", {"name": "greet", "_meta": meta} | more))
    return reply


def test_a_question_that_gets_no_answer_is_withdrawn(monkeypatch):
    monkeypatch.setattr(limits, "ANSWER_SECONDS", 0)
    sent = []

    async def send(message):
        sent.append(message)

    async def main():
        session = Session(serving(greet))
        await session.handle(request("initialize", {"capabilities": {"sampling": {}}}), Peer("test"), send)
        return await session.handle(tool_call("greet"), Peer("test"), send)

    assert anyio.run(main)["result"]["structuredContent"] == {"said": None}
    question, withdrawal = sent
    assert withdrawal["params"] == {"requestId": question["id"]}


def test_state_expires(monkeypatch):
    monkeypatch.setattr(limits, "ANSWER_SECONDS", -1)
    state = stateless_call()["result"]["requestState"]
    assert "expired" in stateless_call(requestState=state)["error"]["message"]


@pytest.mark.parametrize(
    "more", [{"inputResponses": 7}, {"inputResponses": {"hello": 7}}, {"requestState": 7}]
)
def test_a_malformed_retry_is_refused(more):
    assert stateless_call(**more)["error"]["code"] == -32602


def test_a_missing_capability_is_named():
    assert stateless_call(STATELESS)["error"]["data"] == {"requiredCapabilities": {"sampling": {}}}
