"""The `layers` toolset: distil raw memories into atoms, scenarios and a persona."""

from typing import Annotated

from protocol.arguments import about
from protocol.registry import Effect
from trinitas.errors import InvalidInput
from trinitas.memory import Memory
from trinitas.reasoning.canvas import Canvas, label
from trinitas.reasoning.distilling import UPWARDS, Distiller, Job, Layer
from trinitas.results import bylines, shapes
from trinitas.results.budget import Json
from trinitas.tools.toolset import Ns, Output, SearchNs, Toolset

toolset = Toolset("layers")


@toolset.tool(Effect.ADDS)
def layer_extract(
    memory: Memory,
    layer: Annotated[str | None, about("lesson, atom, scenario or persona")] = None,
    ns: Ns = None,
) -> Json:
    """Get a batch to learn from, as a prompt. Answer it with layer_submit."""
    job = Distiller(memory).extract(_parse_layer(layer) if layer else None, ns)
    result = job_result(job) if job else {"done": True}
    if memory.settings.detail == "brief":  # the prompt has the ids, and some hosts print a line for each
        result.pop("sources", None)
    return result


@toolset.tool(Effect.ADDS)
def layer_distill(memory: Memory, ns: Ns = None) -> Json:
    """Distil new memories on the host's model, outside this conversation. Repeat until done. If it returns a
    prompt instead, answer that with layer_submit."""
    # This serves clients without sampling. `client_questions.py` serves the others.
    return {"stored": 0} | layer_extract(memory, ns=ns)


@toolset.tool(Effect.ADDS)
def layer_submit(memory: Memory, job_id: str, output: Output) -> Json:
    """Store the answer to layer_extract's prompt."""
    made = Distiller(memory).submit(job_id, output)
    counts: Json = {"stored": len(made.ids), "superseded": made.superseded, "skipped": made.skipped}
    more = {"lessons": made.lessons, "refused": made.refused, "judged": made.judged or None}
    return counts | {"ids": made.ids} | shapes.without_empty(more)


@toolset.tool(Effect.READS)
def canvas_get(
    memory: Memory, ns: SearchNs = None, id: Annotated[str | None, about("Draw around this")] = None
) -> Json:
    """Draw how memories are linked, such as a fact to its sources: nodes, edges and a Mermaid chart."""
    graph = Canvas(memory).graph(ns, id)
    result: Json = {
        "nodes": [
            {"id": node.id, "type": node.type, "label": label(node)} | bylines.field(node)
            for node in graph.nodes
        ],
        "edges": [{"from": start, "to": end, "relation": relation} for start, end, relation in graph.edges],
        "mermaid": graph.mermaid(),
    }
    if graph.is_cut:
        result["truncated"] = True
    return result


def job_result(job: Job) -> Json:
    """A job as the result that asks the agent to answer it."""
    return {"job_id": job.id, "layer": job.layer, "prompt": job.prompt, "sources": job.sources}


def _parse_layer(name: str) -> Layer:
    """The layer with this name. Models also send "atoms", "L1" or "1" for "atom"."""
    for level, layer in enumerate(UPWARDS):
        if name.strip().lower() in (layer, f"{layer}s", f"l{level}", str(level)):
            return layer
    raise InvalidInput(f"layer must be one of {', '.join(UPWARDS)}, not {name[:40]!r}.")
