"""A host with a key: it sends the prepared prompts to OpenAI-compatible endpoints. No server needs it."""

from trinitas.orchestrator.calls import Answer, Orchestrator, Provider
from trinitas.orchestrator.limits import OverBudget, Spending
from trinitas.orchestrator.workflows import distill, reason, review

__all__ = ["Answer", "Orchestrator", "OverBudget", "Provider", "Spending", "distill", "reason", "review"]
