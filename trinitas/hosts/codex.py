"""Codex CLI."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from trinitas import environment
from trinitas.events.readers.codex import CodexTranscript, typed_text
from trinitas.hosts.base import Host, PastSession, Paths
from trinitas.hosts.hook_protocol import HookInput, HookProtocol
from trinitas.settings import Settings

# Codex passes a server only the variables that are named. The server must agree with the hooks on these.
_PASSED_VARIABLES = """HF_HOME HF_HUB_CACHE HF_HUB_OFFLINE XDG_CACHE_HOME
    TRINITAS_DB TRINITAS_NS TRINITAS_EMBEDDINGS TRINITAS_HOOKS PGPASSWORD PGPASSFILE PGSSLROOTCERT
    HTTPS_PROXY HTTP_PROXY ALL_PROXY NO_PROXY https_proxy http_proxy all_proxy no_proxy
    SSL_CERT_FILE SSL_CERT_DIR TRINITAS_TOKEN TRINITAS_EMBEDDINGS_API_KEY""".split()
_PASSED_VARIABLES += [
    f"TRINITAS_{name.upper()}" for name in Settings.__struct_fields__ if name.startswith("orchestrator_")
]


class CodexHooks(HookProtocol):
    """Codex's hooks. The user must trust one again after any change to its command, timeout or matcher."""

    installed_events: Mapping[str, str | None] = {
        **HookProtocol.installed_events,
        "SubagentStart": None,
        "PreToolUse": "Bash|apply_patch",
        "PostToolUse": "Bash|apply_patch",
    }
    starts_again_after_compaction = True
    sends_subagent_turns = True
    stop_event = "Stop"

    def prompts_to_show_a_person(self) -> int:
        return 1  # its transcript marks a script's turns

    def timeout_of(self, event_name: str) -> int:
        return 3 if event_name == "SessionEnd" else self.timeout  # it allows no more there

    def parse_event(self, payload: dict[str, Any]) -> HookInput:
        event = super().parse_event(payload)
        event.prompt = typed_text(event.prompt or "")
        event.is_unrecorded = event.transcript_path is None
        event.last_assistant_message = None  # the transcript has it already
        return event


class Codex(Host):
    name = "Codex"
    aliases = ("codex-cli",)
    program = "codex"
    project_paths = Paths(servers=".codex/config.toml", hooks=".codex/hooks.json")
    servers_key = "mcp_servers"
    # It is not marked `required`, since Codex would then refuse to start without it.
    server_fields: Mapping[str, Any] = {"env_vars": _PASSED_VARIABLES}
    hook_protocol = CodexHooks()
    looks_for_config_in_root = True
    transcript_reader = CodexTranscript
    loaded_instructions = ("AGENTS.md",)

    def past_sessions(self) -> Iterator[PastSession]:
        for name in ("sessions", "archived_sessions"):
            for path in sorted((_config_folder() / name).rglob("*.jsonl*")):
                is_only_copy = path.suffix == ".zst" and not path.with_suffix("").exists()
                if path.suffix == ".jsonl" or is_only_copy:
                    yield PastSession(path)

    def user_paths(self) -> Paths:
        return Paths(servers=_config_folder() / "config.toml", hooks=_config_folder() / "hooks.json")

    def install_markers(self) -> list[Path]:
        return [_config_folder()]


def _config_folder() -> Path:
    return Path(environment.get("CODEX_HOME") or environment.home() / ".codex")


HOST = Codex
