"""Send prepared prompts to the user's coding agent or to OpenAI-compatible endpoints. No tool needs this."""

from trinitas.orchestrator.calls import Answer, Orchestrator
from trinitas.orchestrator.completions import Provider
from trinitas.orchestrator.limits import OverBudget, Spending
from trinitas.orchestrator.workflows import distill, reason, review

__all__ = ["Answer", "Orchestrator", "OverBudget", "Provider", "Spending", "distill", "reason", "review"]
