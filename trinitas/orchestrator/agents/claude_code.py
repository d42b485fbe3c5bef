"""Claude Code as a model, with `claude -p`."""

import msgspec

from trinitas.orchestrator.agents.base import INSTRUCTIONS, Agent, Run, decode, failure
from trinitas.orchestrator.completions import Reply

OLDEST_VERSION = "2.1.169"
"""The first with `--safe-mode`."""
_ARGUMENTS = (
    "--print",
    "--output-format=json",
    "--tools=",
    "--strict-mcp-config",
    "--safe-mode",  # no hooks, plugins or instruction files; `--bare` would also drop the user's sign-in
    "--no-session-persistence",
    f"--system-prompt={INSTRUCTIONS}",
)
_ENVIRONMENT = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
"""Without this, `@path` in a prompt sends that file to the model, even with no tools."""


class _Usage(msgspec.Struct):
    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0


class _Message(msgspec.Struct):
    type: str
    is_error: bool = False
    result: str = ""
    usage: _Usage = msgspec.field(default_factory=_Usage)
    total_cost_usd: float | None = None
    models: dict[str, object] = msgspec.field(name="modelUsage", default_factory=dict)


class ClaudeCode(Agent):
    name = "claude"

    def _ask(self, run: Run, prompt: str) -> Reply:
        done = run.start([*_ARGUMENTS, *self._model_arguments()], prompt, _ENVIRONMENT)
        if done.returncode and b"--safe-mode" in done.stderr:
            raise failure(done, f"it needs Claude Code {OLDEST_VERSION} or later. Run `claude update`.")
        # With the user's setting `verbose`, it prints a list of all messages, with the result last.
        is_list = done.stdout.startswith(b"[{")
        outcome = decode(done, list[_Message])[-1] if is_list else decode(done, _Message)
        if done.returncode or outcome.is_error or outcome.type != "result":
            raise failure(done, outcome.result)
        usage = outcome.usage
        return Reply(
            outcome.result,
            usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens,
            usage.output_tokens,
            model=next(iter(outcome.models), None),
            dollars=outcome.total_cost_usd,
        )
