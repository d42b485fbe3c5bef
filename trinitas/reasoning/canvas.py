"""The links among memories, as a graph."""

import re
from typing import NamedTuple

from trinitas.memory import lookup
from trinitas.memory.capability import Capability
from trinitas.memory.layers import LAYERS
from trinitas.reasoning.grounding import clipped
from trinitas.records import Record
from trinitas.store import links, memories
from trinitas.store.filters import Filter

MOST_NODES = 60
MOST_EDGES = 200
LABEL_CHARACTERS = 60


class Graph(NamedTuple):
    """Memories and the links between them. `is_cut` says that there were more."""

    nodes: list[Record]
    edges: list[tuple[str, str, str]]
    """From which id, to which, and by what relation."""
    is_cut: bool

    def mermaid(self) -> str:
        """The graph as a Mermaid flowchart."""
        names = {node.id: f"n{number}" for number, node in enumerate(self.nodes)}
        lines = [f'  {names[node.id]}["{_escaped(f"{node.type}: {label(node)}")}"]' for node in self.nodes]
        lines += [
            f'  {names[one]} -->|"{_escaped(relation)}"| {names[other]}'
            for one, other, relation in self.edges
        ]
        return "\n".join(["flowchart TD", *lines])


class Canvas(Capability):
    """Draws the links among memories."""

    def graph(self, ns: str | None = None, id: str | None = None, most: int = MOST_NODES) -> Graph:
        """The graph around one memory, or else around a namespace's distilled memories and newest links."""
        with self.store.read() as tx:
            if id:
                visible, seeds = Filter.in_any_state(), [lookup.find(tx, id).key]
            else:
                visible = Filter.in_any_state(self.store.scope.to_search(ns))
                upper = (Filter(namespaces=visible.namespaces, types=(layer,)) for layer in LAYERS)
                seeds = [one.key for wanted in upper for one in memories.newest(tx, wanted, most // 3)]
                seeds += links.newest_sources(tx, visible, most)
            reached: dict[int, None] = {}
            for seed in seeds:
                frontier = [seed]
                while frontier and len(reached) <= most:
                    reached |= dict.fromkeys(frontier)
                    frontier = [
                        key for key in links.neighbours(tx, frontier, visible, 2 * most) if key not in reached
                    ]
            nodes = memories.by_keys(tx, list(reached)[:most])
            ids = {node.key: node.id for node in nodes}
            edges = [(ids[one], ids[other], relation) for one, other, relation in links.among(tx, list(ids))]
        return Graph(nodes, edges[:MOST_EDGES], len(reached) > most or len(edges) > MOST_EDGES)


def label(record: Record) -> str:
    """A memory's title or first words, on one short line."""
    return clipped(" ".join((record.title or record.content[:400]).split()), LABEL_CHARACTERS)


def _escaped(text: str) -> str:
    """Text in which Mermaid sees no syntax."""
    return re.sub(r"[^\w ,.:'…?!/-]", lambda sign: f"#{ord(sign[0])};", text[: 2 * LABEL_CHARACTERS])
