"""Use a coding agent that the user is signed in to as the orchestrator's model.

To add one, write a subclass of `Agent`, list it here, and add its name to `settings.AgentName`.
"""

from trinitas.orchestrator.agents.base import Agent
from trinitas.orchestrator.agents.claude_code import ClaudeCode
from trinitas.orchestrator.agents.codex import Codex
from trinitas.orchestrator.agents.gemini import Gemini

AGENTS: dict[str, type[Agent]] = {agent.name: agent for agent in (ClaudeCode, Codex, Gemini)}

__all__ = ["AGENTS", "Agent"]
