"""A client that answers a server's questions, in either protocol era."""

import json

from tests.clients import STATELESS, request

CAPABILITIES = {
    "roots/list": "roots",
    "elicitation/create": "elicitation",
    "sampling/createMessage": "sampling",
}
YES = {"action": "accept", "content": {"confirm": True}}


def roots(*folders):
    return {"roots": [{"uri": folder.as_uri()} for folder in folders]}


def sampled(content):
    text = content if isinstance(content, str) else json.dumps(content)
    return {"role": "assistant", "model": "m", "content": {"type": "text", "text": text}}


class Asked:
    """Wraps a `Client`. Each keyword declares a capability, with a function from a question to its answer.

    With a handshake, an answer of None is sent as an error.
    """

    def __init__(self, client, stateless, **answerers):
        self.client, self.stateless, self.answerers, self.questions = client, stateless, answerers, []
        self.capabilities = {name: {} for name in answerers}
        if not stateless:
            client.ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": self.capabilities})

    def params(self, name, /, **arguments):
        """The parameters of a tool call."""
        meta = STATELESS | {"io.modelcontextprotocol/clientCapabilities": self.capabilities}
        return {"name": name, "arguments": arguments} | ({"_meta": meta} if self.stateless else {})

    def call(self, name, /, **arguments):
        """Return a tool's structured result, or the text of its refusal."""
        params = self.params(name, **arguments)
        result = self._retried(params) if self.stateless else self._answering(params)
        return result["content"][0]["text"] if result.get("isError") else result["structuredContent"]

    def answer(self, question):
        self.questions.append(question)
        return self.answerers[CAPABILITIES[question["method"]]](question["params"])

    def retry_of(self, params, result):
        """The parameters that answer a result's questions."""
        answers = {name: self.answer(one) for name, one in result["inputRequests"].items()}
        state = {"requestState": result["requestState"]} if "requestState" in result else {}
        return params | {"inputResponses": answers} | state

    def _retried(self, params):
        result = self.client.ask("tools/call", params)["result"]
        while result["resultType"] == "input_required":
            result = self.client.ask("tools/call", self.retry_of(params, result))["result"]
        return result

    def _answering(self, params):
        self.client.send(request("tools/call", params, "call"))
        while "method" in (message := self.client.receive()):
            answer = self.answer(message)
            outcome = {"error": {"code": -1, "message": "No."}} if answer is None else {"result": answer}
            self.client.send({"jsonrpc": "2.0", "id": message["id"]} | outcome)
        return message["result"]
