"""What tools do differently for a client that takes questions.

Each function here runs in place of its tool, and is run again after every answer: see
`protocol/questions.py`. Other clients get the tool itself.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import asdict

from protocol import questions
from protocol.call import Call
from protocol.registry import Blocks, Tool
from trinitas.errors import InvalidInput, NotFound
from trinitas.memory import Memory
from trinitas.memory.scope import EVERY
from trinitas.reasoning.answers import BadAnswer
from trinitas.reasoning.distilling import Distiller, Job
from trinitas.records import Forgotten
from trinitas.results.budget import Json
from trinitas.tools import layers
from trinitas.tools import memory as memory_tools

MAX_SAMPLES = 4
"""How often one call asks the client's model. Clients limit a call's time and its rounds of questions."""
MAX_SAMPLED_TOKENS = 4096
EXCERPT_CHARACTERS = 80


def run(call: Call, memory: Memory, tool: Tool, arguments: dict[str, Any]) -> Json | Blocks:
    """Run a tool, with questions to the client if the tool has some and the client takes them."""
    variant = _VARIANTS.get(tool.name)
    if variant and call.can_ask(variant.capability):
        return variant.function(call, memory, **arguments)
    return tool.function(memory, **arguments)


def _forget(call: Call, memory: Memory, **arguments: Any) -> Json:
    """Erase as `forget` does, but let the person confirm a filter that matches several memories."""
    chosen = arguments.get("filter")
    if chosen and arguments.get("confirm") and not arguments.get("id"):
        conditions = asdict(chosen)
        preview = memory.forget(**conditions)
        if preview.matched > 1 or "shown" in call.notes:
            message = _describe_erasure(memory, conditions, preview, bool(arguments.get("purge_backups")))
            _require_consent(call, message, preview.matched)
    return memory_tools.forget(memory, **arguments)


def _require_consent(call: Call, message: str, matched: int) -> None:
    """Return once the person has agreed to erase at least this many memories. Raise if they do not."""
    question = questions.form(message, {"confirm": {"type": "boolean", "title": "Erase them for good"}})
    while True:
        if "shown" not in call.notes:
            call.notes["shown"] = matched
            call.answers.clear()  # an answer counts only for a question that was really asked
        values = questions.filled_in(call.ask("forget", question))
        if values is None or values.get("confirm") is not True:
            raise InvalidInput(
                "The user did not confirm, so nothing was erased. Do not try again unless they ask. "
                "They can also run `trinitas forget` in a terminal."
            )
        if matched <= call.notes.pop("shown"):
            return


def _describe_erasure(memory: Memory, conditions: Json, preview: Forgotten, purges: bool) -> str:
    """Return the question for the person: how many memories, where, chosen by what, and some of them."""
    ns = conditions["ns"] or (EVERY if conditions["session_id"] else memory.ns)
    place = "all namespaces" if ns == EVERY else f"the namespace {ns}"
    backups = ", and from the backups" if purges else ""
    lines = [f"Erase {preview.matched:,} memories from {place}{backups}? This cannot be undone."]
    for name, value in conditions.items():
        if value and name != "ns":
            lines.append(f"{name}: {_excerpt(', '.join(value) if isinstance(value, list) else value)}")
    lines.append("Among them:")
    lines += [f"- {_excerpt(record.title or record.content)}" for record in preview.sample]
    return "\n".join(lines)


def _excerpt(text: str) -> str:
    """Return the start of a text as one line, so that it cannot pass for part of the question."""
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return line if len(line) <= EXCERPT_CHARACTERS else f"{line[:EXCERPT_CHARACTERS]}..."


def _layer_distill(call: Call, memory: Memory, ns: str | None = None) -> Json:
    """Distil a few batches on the client's model. If it refuses or fails, hand the prompt to the agent."""
    distiller, notes = Distiller(memory), call.notes
    notes.setdefault("stored", 0)
    notes.setdefault("samples", 0)
    while job := distiller.extract(None, ns):
        may_sample = notes["samples"] < MAX_SAMPLES
        if not may_sample and not notes.get("problem"):
            return {"stored": notes["stored"], "done": False}
        text = _sample(call, job) if may_sample and job.tries_left > 1 else None  # the last is the agent's
        if text is None:
            return {"stored": notes["stored"]} | layers.job_result(job)
        notes["samples"] += 1
        notes["problem"] = None
        try:
            notes["stored"] += len(distiller.submit(job.id, text).ids)
        except BadAnswer as error:
            notes["problem"] = str(error)
        except NotFound:  # another agent has just answered the job
            continue
    return {"stored": notes["stored"], "done": True}


def _sample(call: Call, job: Job) -> str | None:
    """Return the answer of the client's model to a job, or None if it gave none."""
    problem = call.notes.get("problem")
    prompt = f"{job.prompt}\n\nYour last {problem}" if problem else job.prompt
    # Named after the job, so that an answer is dropped if its memories were changed or forgotten meanwhile.
    return questions.sampled_text(call.ask(f"job_{job.id}", questions.sampling(prompt, MAX_SAMPLED_TOKENS)))


class _Variant(NamedTuple):
    capability: str
    function: Callable[..., Json]


_VARIANTS = {
    "forget": _Variant("elicitation", _forget),
    "layer_distill": _Variant("sampling", _layer_distill),
}
