"""The links among memories, as a graph."""

import re
from typing import NamedTuple

from trinitas.memory import lookup, mirror_checks
from trinitas.memory.capability import Capability
from trinitas.memory.layers import LAYERS
from trinitas.reasoning.grounding import clipped
from trinitas.records import Record
from trinitas.store import links, memories
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

MAX_NODES = 60
MAX_EDGES = 200
LABEL_CHARACTERS = 60


class Graph(NamedTuple):
    """Memories and the links between them. `is_cut` is true if some were left out."""

    nodes: list[Record]
    edges: list[tuple[str, str, str]]
    """Each link's source id, target id and relation."""
    is_cut: bool

    def mermaid(self) -> str:
        """The graph as a Mermaid flowchart."""
        names = {node.id: f"n{number}" for number, node in enumerate(self.nodes)}
        lines = [f'  {names[node.id]}["{_escaped(f"{node.type}: {label(node)}")}"]' for node in self.nodes]
        lines += [
            f'  {names[source]} -->|"{_escaped(relation)}"| {names[target]}'
            for source, target, relation in self.edges
        ]
        return "\n".join(["flowchart TD", *lines])


class Canvas(Capability):
    """Builds graphs of the links among memories."""

    def graph(self, ns: str | None = None, id: str | None = None, limit: int = MAX_NODES) -> Graph:
        """Return the graph around one memory, or around a namespace's distilled memories and newest links."""
        with self.store.read() as tx:
            if id:
                visible = Filter.in_any_state()
                seeds = [lookup.find(tx, id).key]
            else:
                visible = Filter.in_any_state(self.store.scope.to_search(ns))
                seeds = _default_seeds(tx, visible, limit)
            reached = _reachable(tx, seeds, visible, limit)
            checker = mirror_checks.Checker(self.store, tx)
            nodes = list(filter(None, map(checker.current, memories.by_keys(tx, reached[:limit]))))
            ids = {node.key: node.id for node in nodes}
            among = _nearest_first(links.among(tx, list(ids)), reached)
        edges = [(ids[source], ids[target], relation) for source, target, relation in among]
        return Graph(nodes, edges[:MAX_EDGES], len(reached) > limit or len(edges) > MAX_EDGES)


def _default_seeds(tx: Transaction, visible: Filter, limit: int) -> list[int]:
    """Return the keys to start from: each layer's newest memories, then the sources of the newest links."""
    seeds: list[int] = []
    for layer in LAYERS:
        in_layer = Filter(namespaces=visible.namespaces, types=(layer,))
        seeds += [record.key for record in memories.newest(tx, in_layer, limit // 3)]
    return seeds + links.newest_sources(tx, visible, limit)


def _reachable(tx: Transaction, seeds: list[int], visible: Filter, limit: int) -> list[int]:
    """Return the keys found by a breadth-first search from each seed. It stops once it is past `limit`."""
    reached: dict[int, None] = {}  # an ordered set
    for seed in seeds:
        frontier = [seed]
        while frontier and len(reached) <= limit:
            reached |= dict.fromkeys(frontier)
            neighbours = links.neighbours(tx, frontier, visible, 2 * limit)
            frontier = [key for key in neighbours if key not in reached]
    return list(reached)


def _nearest_first(edges: list[tuple[int, int, str]], reached: list[int]) -> list[tuple[int, int, str]]:
    """Order links for a cut: those by which each memory was reached, then the others from the start out."""
    places = {key: place for place, key in enumerate(reached)}
    outward = sorted(edges, key=lambda edge: sorted((places[edge[0]], places[edge[1]])))
    first_to = {max(edge[:2], key=places.__getitem__): edge for edge in reversed(outward)}
    needed = set(first_to.values())
    return sorted(outward, key=lambda edge: edge not in needed)


def label(record: Record) -> str:
    """A memory's title or first words, on one short line."""
    return clipped(" ".join((record.title or record.content[:400]).split()), LABEL_CHARACTERS)


def _escaped(text: str) -> str:
    """Shorten a text, and escape the characters that Mermaid would read as syntax."""
    return re.sub(r"[^\w ,.:'…?!/-]", lambda match: f"#{ord(match[0])};", text[: 2 * LABEL_CHARACTERS])
