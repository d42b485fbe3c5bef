"""Mask what is sent to a team's server. Names, ids, cursors and signed state must arrive as they are."""

import contextlib
import json
from typing import Any

from trinitas import redaction
from trinitas.errors import InvalidInput
from trinitas.privacy import session_secrets
from trinitas.redaction import masking, private_sections
from trinitas.settings import Settings

_NAMES = {"id", "ids", "ns", "uri", "supersedes", "superseded_by", "by", "around", "seen", "cursor"}
_NAMES |= {"source", "stand_in", "fork", "forked_from", "draws_on", "requestState"}
_NAME_ENDINGS = ("_id", "_ids")
_LABELS = ("branch", "origin", "client", "token_name", "speaker", "type")
"""The store masks only keys of known shapes in these, since they may rightly look random."""
_FREE_FORM = ("metadata", "details", "state", "inputResponses")
"""What these hold is text, whatever its keys are called."""


def masked(value: Any, settings: Settings, key: str = "") -> Any:
    """Return JSON without its private sections and secrets. `key` is the name under which it stands."""
    if key in _FREE_FORM and isinstance(value, dict):
        if key == "inputResponses":  # the server has named its questions
            return {name: masking.masked(answer, settings) for name, answer in value.items()}
        return masking.masked(value, settings)
    if isinstance(value, dict):
        return {name: masked(inner, settings, name) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [masked(inner, settings, key) for inner in value]
    return _masked_text(value, settings, key) if isinstance(value, str) else value


def masked_turn(arguments: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Return the arguments of `store_dialog_turn` without the secrets that earlier turns give away."""
    role, content = arguments.get("role"), arguments.get("content")
    if not (settings.redact_secrets and isinstance(role, str) and isinstance(content, str)):
        return arguments
    conversation = (str(arguments.get("ns")), str(arguments.get("session_id")))
    return arguments | {"content": session_secrets.masked_turn(conversation, role, content)}


def _masked_text(text: str, settings: Settings, key: str) -> str:
    if key in _NAMES or key.endswith(_NAME_ENDINGS):
        # Masked, it would name something else.
        if redaction.redact_known(private_sections.strip(text)) != text:
            raise InvalidInput(f"{key} looks like a secret key, and would be sent as it is. Choose another.")
        return text
    if key in _LABELS:
        public = private_sections.strip(text)
        return redaction.redact_known(public) if settings.redact_secrets else public
    if key == "ndjson":
        return "\n".join(_masked_json(line, settings, "") for line in text.split("\n"))
    if key == "output":
        return _masked_json(text, settings, "metadata")
    return masking.masked(text, settings)


def _masked_json(text: str, settings: Settings, key: str) -> str:
    """Mask JSON that is sent as text. Its escapes would hide a secret, and a mask could break its syntax."""
    with contextlib.suppress(json.JSONDecodeError, RecursionError):
        return json.dumps(masked(json.loads(text), settings, key))
    return masking.masked(text, settings)
