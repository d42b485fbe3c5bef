"""Set up a real agent in the scratch home as its user would have it, with a mock for its model."""

import json
import os
from pathlib import Path

import tomlkit


def sign_in(agent, url, monkeypatch, server=None, hook=None):
    """`server` is an MCP server's entry, and `hook` a command for the start of a session."""
    for name in list(os.environ):
        if (
            name.upper().startswith(("ANTHROPIC_", "CLAUDE", "OPENAI_", "GEMINI_", "GOOGLE_"))
            or "proxy" in name.lower()
        ):
            monkeypatch.delenv(name)
    # Whatever else an agent would fetch goes to the mock too, which refuses it.
    env = {"HTTPS_PROXY": url, "HTTP_PROXY": url, "NO_PROXY": "127.0.0.1,localhost"}
    servers = {"their-own": server} if server else {}
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": hook}]}]} if hook else {}
    env |= {"claude": _claude, "codex": _codex, "gemini": _gemini}[agent](url, servers, hooks)
    for name, value in env.items():
        monkeypatch.setenv(name, value)


def _claude(url, servers, hooks):
    _write(".claude.json", json.dumps({"mcpServers": servers}))
    _write(".claude/settings.json", json.dumps({"hooks": hooks}))
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "mock",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def _codex(url, servers, hooks):
    config = {
        "model_provider": "mock",
        "analytics": {"enabled": False},
        "model_providers": {"mock": {"name": "mock", "base_url": url, "wire_api": "responses"}},
        "mcp_servers": {name: entry | {"required": True} for name, entry in servers.items()},
    }
    _write(".codex/config.toml", tomlkit.dumps(config))
    _write(".codex/hooks.json", json.dumps({"hooks": hooks}))
    return {}


def _gemini(url, servers, hooks):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
        "model": {"name": "gemini-2.5-flash"},
        "mcpServers": servers,
        "hooks": hooks,
    }
    _write(".gemini/settings.json", json.dumps(settings))
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "mock", "GEMINI_CLI_NO_RELAUNCH": "true"}


def _write(name, text):
    path = Path.home() / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
