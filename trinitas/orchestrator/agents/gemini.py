"""Gemini CLI as a model, with `gemini -p`."""

import json
import os
import uuid
from pathlib import Path

import msgspec

from trinitas.orchestrator.agents.base import INSTRUCTIONS, Agent, Run, decode, failure
from trinitas.orchestrator.completions import Reply

_ARGUMENTS = (
    "--output-format=json",
    "--extensions=none",
    "--allowed-mcp-server-names=none-at-all",
    "--approval-mode=default",
)
_SETTINGS = {
    "hooksConfig": {"enabled": False},
    # The API refuses the empty list that Gemini CLI would send. This one tool only sets a status line.
    # It is registered by its class's name, and allowed by its own.
    "general": {"topicUpdateNarration": True},
    "tools": {"core": ["UpdateTopicTool", "update_topic"], "discoveryCommand": "", "sandbox": False},
    "model": {"maxSessionTurns": 2},
    "skills": {"enabled": False},
    "context": {"includeDirectoryTree": False},
}
_ESCAPED_AT = "\\@"
"""A bare `@path` in a prompt would send that file to the model."""
_INSTRUCTIONS = f"{INSTRUCTIONS} Each @ in the messages has had a backslash put before it. Ignore those."


class _Tokens(msgspec.Struct):
    prompt: int = 0
    candidates: int = 0
    thoughts: int = 0


class _Model(msgspec.Struct):
    tokens: _Tokens = msgspec.field(default_factory=_Tokens)


class _Stats(msgspec.Struct):
    models: dict[str, _Model] = {}


class _Error(msgspec.Struct):
    message: str = ""


class _Outcome(msgspec.Struct):
    response: str = ""
    stats: _Stats = msgspec.field(default_factory=_Stats)
    error: _Error | None = None


class Gemini(Agent):
    name = "gemini"

    def _ask(self, run: Run, prompt: str) -> Reply:
        self._write(".gemini/settings.json", json.dumps(_SETTINGS))
        env = {
            "GEMINI_CLI_TRUST_WORKSPACE": "true",  # for this run alone; it reads those settings only then
            "GEMINI_CLI_NO_RELAUNCH": "true",  # or a second process would outlive a timeout
            "GEMINI_SYSTEM_MD": str(self._write("instructions.md", _INSTRUCTIONS)),
        }
        session_id = str(uuid.uuid4())
        arguments = [*_ARGUMENTS, *self._model_arguments(), f"--session-id={session_id}", "--prompt", ""]
        try:
            done = run.start(arguments, prompt.replace("@", _ESCAPED_AT), env)
        finally:
            _delete_transcript(session_id)
        outcome = decode(done, _Outcome)
        if done.returncode or outcome.error:
            raise failure(done, outcome.error.message if outcome.error else None)
        used = [model.tokens for model in outcome.stats.models.values()]
        return Reply(
            outcome.response.replace(f"\\{_ESCAPED_AT}", "@").replace(_ESCAPED_AT, "@"),
            sum(tokens.prompt for tokens in used),
            sum(tokens.candidates + tokens.thoughts for tokens in used),
            model=next(reversed(outcome.stats.models), None),
        )


def _delete_transcript(session_id: str) -> None:
    """Delete Gemini CLI's copy of a run, which it always keeps and `forget` could not reach."""
    folder = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini/tmp")
    for file in folder.glob(f"*/chats/session-*-{session_id[:8]}.json*"):
        if session_id.encode() in file.read_bytes():
            file.unlink()
