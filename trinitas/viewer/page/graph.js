// Memories and their links, laid out by springs. The same graph always gets the same layout.

import { badge, empty, h, soft, tinted } from "/dom.js";
import { ask, fresh, link } from "/place.js";

const [WIDTH, HEIGHT, MARGIN] = [940, 640, 70];
const ROUNDS = 400;
const LABEL_CHARACTERS = 26;

export async function graph({ ns, around }) {
  const { nodes, edges, is_cut } = await ask("graph", { ns, around });
  if (!edges.length) return empty("No links yet", "Corrections, notes on tasks, distilled facts and [[links]] in notes make them.");
  const byId = new Map(nodes.map((node) => [node.id, Object.assign(node, { degree: 0 })]));
  const springs = edges.map(([from, to, relation]) => ({ from: byId.get(from), to: byId.get(to), relation }));
  for (const { from, to } of springs) [from.degree, to.degree] = [from.degree + 1, to.degree + 1];
  arrange(nodes, springs);
  const labelled = withRoom(nodes);
  return [
    h("div", { class: "row filters" },
      around && h("a", { class: "button", href: fresh("graph") }, "← All links"),
      [...new Set(nodes.map((node) => node.type))].map((type) => badge(type)),
      soft("A dashed arrow points at what was replaced."),
      is_cut && soft(`The first ${nodes.length}. Open a memory and choose Graph to see around it.`)),
    h("div", { class: "card graph" },
      h("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, "aria-label": "Links among memories" },
        h("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 21, refY: 4, markerWidth: 8, markerHeight: 8, orient: "auto" },
          h("path", { d: "M0 0L8 4L0 8z" })),
        springs.map(({ from, to, relation }) =>
          h("line", { class: relation === "supersedes" && relation, x1: from.x, y1: from.y, x2: to.x, y2: to.y, "marker-end": "url(#arrow)" }, h("title", {}, relation))),
        nodes.map((node) => dot(node, labelled.has(node))))),
  ];
}

function dot(node, isLabelled) {
  const short = node.label.length > LABEL_CHARACTERS ? `${node.label.slice(0, LABEL_CHARACTERS - 1)}…` : node.label;
  return tinted(h("svg:a", { href: link({ id: node.id }), "data-id": node.id, class: !isLabelled && "quiet", "aria-label": node.label },
    h("circle", { cx: node.x, cy: node.y, r: 7 + Math.min(node.degree, 6) }),
    h("text", { x: node.x, y: node.y + 26 }, short)), node.type);
}

// The best linked nodes get their labels first. The others show theirs on hover or focus.
function withRoom(nodes) {
  const chosen = [];
  for (const node of nodes.toSorted((one, other) => other.degree - one.degree)) {
    if (chosen.every(({ x, y }) => Math.abs(x - node.x) > 160 || Math.abs(y - node.y) > 18)) chosen.push(node);
  }
  return new Set(chosen);
}

// Fruchterman and Reingold's method, from a spiral, with a pull to the middle that holds the islands together.
function arrange(nodes, springs) {
  nodes.forEach((node, place) => {
    [node.x, node.y] = [Math.cos, Math.sin].map((axis) => Math.sqrt(place + 1) * axis(place * 0.9));
  });
  for (let round = 0; round < ROUNDS; round++) {
    for (const node of nodes) {
      [node.dx, node.dy] = [-node.x * 0.5, -node.y * 0.5];
      for (const other of nodes) {
        const [x, y] = [node.x - other.x, node.y - other.y];
        node.dx += x / (x * x + y * y + 0.01);
        node.dy += y / (x * x + y * y + 0.01);
      }
    }
    for (const { from, to } of springs) {
      const [x, y] = [to.x - from.x, to.y - from.y];
      const pull = Math.hypot(x, y) * 0.6;
      [from.dx, from.dy, to.dx, to.dy] = [from.dx + x * pull, from.dy + y * pull, to.dx - x * pull, to.dy - y * pull];
    }
    for (const node of nodes) {
      const step = Math.min(0.1, 0.6 * (1 - round / ROUNDS) / (Math.hypot(node.dx, node.dy) || 1));
      [node.x, node.y] = [node.x + node.dx * step, node.y + node.dy * step];
    }
  }
  for (const [axis, size] of [["x", WIDTH], ["y", HEIGHT]]) {
    const [low, high] = [Math.min, Math.max].map((extreme) => extreme(...nodes.map((node) => node[axis])));
    const scale = Math.min((size - 2.6 * MARGIN) / (high - low || 1), 140);
    for (const node of nodes) node[axis] = size / 2 + (node[axis] - (low + high) / 2) * scale;
  }
}
