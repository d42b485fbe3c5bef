"""What a server can ask its client for: a person's input, a model's answer, or the open folders.

A handler never waits for an answer. It calls `Call.ask`, which ends it with `InputRequired`, and it is run
again from its start once the client has answered. So it asks before it changes anything, or keeps its place
in `Call.notes`. With a handshake, `asking.py` sends the questions. Without one, `retries.py` returns them.
"""

from collections.abc import Mapping
from typing import NamedTuple

from protocol.errors import Json


class Question(NamedTuple):
    """A request to the client, with the capability that the client must have declared for it."""

    capability: str
    method: str
    params: Json


Answers = dict[str, Json | None]
"""The client's results, by the names of their questions. None means that it refused or did not answer."""

ROOTS = Question("roots", "roots/list", {})


class InputRequired(Exception):
    """A handler cannot go on until the client has answered these questions."""

    def __init__(self, questions: Mapping[str, Question]) -> None:
        self.questions = questions


def form(message: str, fields: Json, required: bool = True) -> Question:
    """Return a question for the person. `fields` has a flat JSON schema for each value to fill in."""
    schema = {"type": "object", "properties": fields, "required": list(fields) if required else []}
    return Question("elicitation", "elicitation/create", {"message": message, "requestedSchema": schema})


def sampling(prompt: str, max_tokens: int) -> Question:
    """Return a question for the client's model."""
    messages = [{"role": "user", "content": {"type": "text", "text": prompt}}]
    return Question("sampling", "sampling/createMessage", {"messages": messages, "maxTokens": max_tokens})


def is_declared(capability: str, capabilities: Json) -> bool:
    """Return whether a client with these capabilities takes this kind of question."""
    declared = capabilities.get(capability)
    if not isinstance(declared, dict):
        return False
    opens_links_only = capability == "elicitation" and "url" in declared and "form" not in declared
    return not opens_links_only


def filled_in(answer: Json | None) -> Json | None:
    """Return the values of a form that the person accepted, or None."""
    if answer is None or answer.get("action") != "accept":
        return None
    content = answer.get("content")
    return content if isinstance(content, dict) else {}


def sampled_text(answer: Json | None) -> str | None:
    """Return what the client's model wrote, or None if the answer holds no text."""
    content = (answer or {}).get("content")
    blocks = content if isinstance(content, list) else [content]
    texts = [block.get("text") for block in blocks if isinstance(block, dict)]
    return "".join(text for text in texts if isinstance(text, str)) or None


def roots_in(answer: Json | None) -> list[Json]:
    """Return the roots in an answer to `ROOTS`, without any that are malformed."""
    roots = (answer or {}).get("roots")
    if not isinstance(roots, list):
        return []
    return [root for root in roots if isinstance(root, dict) and isinstance(root.get("uri"), str)]
