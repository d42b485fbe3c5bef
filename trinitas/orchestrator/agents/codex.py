"""Codex as a model, with `codex exec`.

It has no switch for all tools. The user's config must stay in force, since it may name their provider, so
each source of tools is turned off by itself: the features, the MCP servers and the model's own description.
"""

import contextlib
import json
from collections.abc import Sequence
from typing import Any

import msgspec

from trinitas.orchestrator.agents.base import INSTRUCTIONS, Agent, Run, decode, failure
from trinitas.orchestrator.completions import Reply

_ARGUMENTS = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox=read-only")
_FEATURES_OFF = (
    "apps browser_use code_mode code_mode_only computer_use goals hooks image_generation memories "
    "multi_agent multi_agent_v2 plugins shell_snapshot shell_tool sleep_tool tool_suggest "
    "unbounded_connection_retries unified_exec view_image"
).split()
_SETTINGS = (
    *(f"features.{feature}=false" for feature in _FEATURES_OFF),
    "agents.enabled=false",
    "notify=[]",
    "skills.include_instructions=false",
    "tools.experimental_request_user_input.enabled=false",
    "web_search=disabled",
)
_ENVIRONMENT = {"CODEX_EXEC_SERVER_URL": "none"}
"""This leaves Codex with no machine to work on, in case a later version has a tool that is not listed."""
_WITHOUT_TOOLS: dict[str, object] = {
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "multi_agent_version": None,
    "supports_search_tool": False,
    "tool_mode": None,
}


class _Server(msgspec.Struct):
    name: str


class _Catalogue(msgspec.Struct):
    models: list[dict[str, Any]]


class _Item(msgspec.Struct):
    type: str = ""
    text: str = ""


class _Usage(msgspec.Struct):
    input_tokens: int = 0
    output_tokens: int = 0


class _Error(msgspec.Struct):
    message: str = ""


class _Event(msgspec.Struct):
    type: str
    item: _Item | None = None
    usage: _Usage | None = None
    error: _Error | None = None


class Codex(Agent):
    name = "codex"

    def _ask(self, run: Run, prompt: str) -> Reply:
        settings = [
            *_SETTINGS,
            _servers_off(run),
            _models_without_tools(run),
            f"model_instructions_file={_toml(self._write('instructions.md', INSTRUCTIONS))}",
        ]
        arguments = [*_ARGUMENTS, *_as_arguments(settings), *self._model_arguments(), "-"]
        done = run.start(arguments, prompt, _ENVIRONMENT)
        events = _events_in(done.stdout)
        texts = [event.item.text for event in events if event.item and event.item.type == "agent_message"]
        usages = [event.usage for event in events if event.type == "turn.completed" and event.usage]
        if done.returncode or not usages:
            raise failure(done, next((event.error.message for event in events if event.error), None))
        return Reply(texts[-1] if texts else "", usages[-1].input_tokens, usages[-1].output_tokens)


def _servers_off(run: Run) -> str:
    """Return the setting that turns off each of the user's MCP servers."""
    servers = decode(run.start(["mcp", "list", "--json", *_as_arguments(_SETTINGS)]), list[_Server])
    entries = [f"{_toml(server.name)}={{enabled=false}}" for server in servers]
    return f"mcp_servers={{{','.join(entries)}}}"


def _models_without_tools(run: Run) -> str:
    """Return the setting for a copy of Codex's list of models, in which no model brings its own tools."""
    catalogue = decode(run.start(["debug", "models", *_as_arguments(_SETTINGS)]), _Catalogue)
    file = run.scratch / "models.json"
    file.write_bytes(msgspec.json.encode({"models": [model | _WITHOUT_TOOLS for model in catalogue.models]}))
    return f"model_catalog_json={_toml(file)}"


def _as_arguments(settings: Sequence[str]) -> list[str]:
    return [f"--config={setting}" for setting in settings]


def _toml(value: object) -> str:
    """Return a value as a quoted TOML string."""
    return json.dumps(str(value), ensure_ascii=False)


def _events_in(output: bytes) -> list[_Event]:
    """Return the events that Codex printed, one to a line, except any of an unknown shape."""
    events = []
    for line in output.splitlines():
        with contextlib.suppress(msgspec.DecodeError, UnicodeError):
            events.append(msgspec.json.decode(line, type=_Event))
    return events
