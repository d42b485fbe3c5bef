"""Ask a stateless client for input: return the questions, and read the answers from its retry.

The retry may reach another process, so a handler's notes travel with the client as `requestState`. The state
is signed and not encrypted. It holds only for the same caller, method and arguments, and only for a while.
"""

import base64
import hmac
import json
import time

from protocol import limits
from protocol.errors import INVALID_PARAMS, Json, RpcError
from protocol.features import param
from protocol.jsonrpc import Request
from protocol.questions import Answers, InputRequired

METHODS = ("tools/call", "prompts/get", "resources/read")
"""The only methods whose result may be a question."""


def input_required(needed: InputRequired, state: str | None) -> Json:
    """Return the result that makes the client answer the questions and send its request again."""
    requests = {name: {"method": one.method, "params": one.params} for name, one in needed.questions.items()}
    result: Json = {"resultType": "input_required", "inputRequests": requests}
    if state is not None:
        result["requestState"] = state
    return result


def answers_in(request: Request) -> Answers:
    """Return the answers that a retry carries."""
    answers = param(request.params, "inputResponses", dict, {})
    if not all(isinstance(answer, dict) for answer in answers.values()):
        raise RpcError(INVALID_PARAMS, 'Each value in "inputResponses" must be an object.')
    return dict(answers)


def seal(notes: Json, request: Request, key: bytes) -> str:
    """Return a handler's notes as the state for this request's retry."""
    content = json.dumps({"notes": notes, "expires": time.time() + limits.ANSWER_SECONDS})
    body = base64.urlsafe_b64encode(content.encode()).decode()
    return f"{body}.{_signature(body, request, key)}"


def unseal(request: Request, key: bytes) -> Json:
    """Return the notes in a retry's state. Raise `RpcError` unless `seal` lately made it for this request."""
    body, _, signature = param(request.params, "requestState", str).partition(".")
    if not hmac.compare_digest(signature.encode(), _signature(body, request, key).encode()):
        raise RpcError(INVALID_PARAMS, '"requestState" was not given for this request. Send it without one.')
    content = json.loads(base64.urlsafe_b64decode(body))
    if content["expires"] < time.time():
        raise RpcError(INVALID_PARAMS, '"requestState" has expired. Send the request without it.')
    return dict(content["notes"])


def _signature(body: str, request: Request, key: bytes) -> str:
    subject = [request.params.get(name) or None for name in ("name", "uri", "arguments")]
    signed = json.dumps([body, request.method, subject], sort_keys=True)
    return hmac.digest(key, signed.encode(), "sha256").hex()
