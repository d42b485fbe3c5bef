// Memories and their links. Zooming spreads the nodes and leaves the text its size, so more labels find room.

import { here, link, linkTo } from "../address.js";
import { useData } from "../data.js";
import { Badge, Button, Empty, Header, Problem, spaced, tint } from "../parts/basics.js";
import { kindOf } from "../parts/cards.js";
import * as d3 from "../vendor/d3.js";
import { Maximize, Minus, Plus } from "../vendor/lucide.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../vendor/preact.js";

const LABEL_CHARACTERS = 28;
const LABEL_FONT = "12px Inter, system-ui, sans-serif";
const LABEL_HEIGHT = 18;
const HUB_DEGREE = 5;
const MARGIN = 90;
const SMALLEST_FIT = 0.35; // below this the nodes run together, so a small window shows only a part
const ZOOM_STEP = 1.5;
const PAN_STEP = 80;
const PAN_KEYS = new Map(
  Object.entries({ ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }),
);

export function Graph({ place: { ns, around } }) {
  const centred = useData("graph", around ? { ns, around } : null);
  // Around a memory that is gone, or whose links are, the whole graph is the way on.
  const isGone = centred.error?.status === 404;
  const isCentred = Boolean(around) && !isGone && centred.data?.edges.length !== 0;
  const whole = useData("graph", isCentred ? null : { ns });
  const { data, error } = isCentred ? centred : whole;
  const header = html`
    <${Header} title="Graph" about="How memories are linked. Drag to move, and scroll or pinch to zoom." />
    ${around && !isCentred && html`
      <p class="callout" role="status">
        That memory ${isGone ? "has been forgotten, or is not in your reach" : "has no links"}. This is the whole graph.
      </p>`}`;
  if (!data) return html`${header}<${Problem} error=${error} />`;
  if (!data.edges.length) {
    return html`
      ${header}
      <${Empty} title="No links yet"><p>Corrections, digests, notes on tasks and [[links]] make them.</p><//>`;
  }
  return html`
    ${header}
    <div class="row filters">
      ${isCentred && html`<a class="button" href=${linkTo("graph")}>Show all links</a>`}
      ${[...new Set(data.nodes.map(kindOf))].map((kind) => html`<${Badge} key=${kind} word=${kind} />`)}
      ${data.is_cut && html`
        <span class="soft push">
          This is only a part. Open a memory and choose Graph to see around it.
        </span>`}
    </div>
    <${Canvas} key="${ns} ${isCentred && around}" graph=${data} />`;
}

function Canvas({ graph }) {
  const { nodes, edges } = useMemo(() => arranged(graph), [JSON.stringify(graph)]);
  const svg = useRef(null);
  const [view, setView] = useState(d3.zoomIdentity);
  const onZoom = ({ transform }) => setView(transform);
  const zoom = useMemo(() => d3.zoom().scaleExtent([0.05, 8]).on("zoom", onZoom), []);
  const surface = () => d3.select(svg.current);
  const fit = () => surface().call(zoom.transform, fitting(nodes, svg.current.getBoundingClientRect()));
  const scaleBy = (factor) => surface().call(zoom.scaleBy, factor);
  useLayoutEffect(() => {
    surface().call(zoom);
    fit();
    // What is in the middle stays there when the window is resized or the pane opens.
    let last = svg.current.getBoundingClientRect();
    const observer = new ResizeObserver(([{ target }]) => {
      const [now, { k }] = [target.getBoundingClientRect(), d3.select(target).property("__zoom")];
      surface().call(zoom.translateBy, (now.width - last.width) / 2 / k, (now.height - last.height) / 2 / k);
      last = now;
    });
    observer.observe(svg.current);
    return () => observer.disconnect();
  }, []);

  const onKeyDown = (event) => {
    const direction = PAN_KEYS.get(event.key);
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (direction) surface().call(zoom.translateBy, ...direction.map((sign) => (sign * PAN_STEP) / view.k));
    else if (event.key === "+" || event.key === "=") scaleBy(ZOOM_STEP);
    else if (event.key === "-") scaleBy(1 / ZOOM_STEP);
    else return;
    event.preventDefault();
  };
  const reveal = (node) => {
    const [x, y] = view.apply([node.x, node.y]);
    const { width, height } = svg.current.getBoundingClientRect();
    if (x < 0 || y < 0 || x > width || y > height) surface().call(zoom.translateTo, node.x, node.y);
  };

  const chosen = here().id ?? here().around;
  const offsets = placedLabels(nodes, view, svg.current?.clientWidth ?? 0, chosen);
  const drawn = (node) => {
    const [x, y] = view.apply([node.x, node.y]);
    const [dx, dy] = offsets.get(node) ?? [0, LABEL_HEIGHT];
    return html`
      <a key=${node.id} href=${link({ id: node.id })} style=${tint(kindOf(node))} onFocus=${() => reveal(node)}
        aria-label="${kindOf(node)}: ${node.label}" aria-current=${chosen === node.id ? "true" : undefined}>
        <title>${node.label}</title>
        <circle cx=${x} cy=${y} r=${node.radius} />
        <g class=${offsets.has(node) ? "" : "crowded"} transform="translate(${x + dx} ${y + dy})">
          <rect x=${-node.halfWidth} y=${-LABEL_HEIGHT / 2} width=${2 * node.halfWidth} height=${LABEL_HEIGHT} rx="5" />
          <text y="4">${node.short}</text>
        </g>
      </a>`;
  };
  return html`
    <div class="card graph" onKeyDown=${onKeyDown}>
      <div class="zoom">
        <${Button} icon=${Plus} aria-label="Zoom in" onClick=${() => scaleBy(ZOOM_STEP)} />
        <${Button} icon=${Minus} aria-label="Zoom out" onClick=${() => scaleBy(1 / ZOOM_STEP)} />
        <${Button} icon=${Maximize} aria-label="Fit to the window" onClick=${fit} />
      </div>
      <svg ref=${svg} class="canvas" role="group" aria-label="Links among memories. The arrow keys move it."
        tabindex="0">
        <marker id="arrow" viewBox="0 0 8 8" refX="20" refY="4" markerWidth="7" markerHeight="7" orient="auto">
          <path d="M0 0L8 4L0 8z" />
        </marker>
        ${edges.map(({ source, target, relation }) => html`
          <line class=${relation === "supersedes" ? "replaces" : ""} marker-end="url(#arrow)"
            x1=${view.applyX(source.x)} y1=${view.applyY(source.y)}
            x2=${view.applyX(target.x)} y2=${view.applyY(target.y)}>
            <title>${spaced(relation)}</title>
          </line>`)}
        ${nodes.map(drawn)}
      </svg>
    </div>`;
}

// Lays a graph out by forces. The same graph always gets the same layout.
function arranged(graph) {
  const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: LABEL_FONT });
  const nodes = graph.nodes.map((node) => {
    const degree = graph.edges.filter(([from, to]) => from === node.id || to === node.id).length;
    const letters = [...node.label.replaceAll("`", "")];
    const short =
      letters.length > LABEL_CHARACTERS ? `${letters.slice(0, LABEL_CHARACTERS - 1).join("")}…` : letters.join("");
    return {
      ...node,
      degree,
      short,
      radius: 5 + Math.min(degree, 10) / 2,
      halfWidth: ruler.measureText(short).width / 2 + 4,
    };
  });
  nodes.sort((one, other) => one.degree - other.degree); // so the hubs are drawn on top
  const edges = graph.edges.map(([source, target, relation]) => ({ source, target, relation }));
  d3.forceSimulation(nodes)
    .force("links", d3.forceLink(edges).id((node) => node.id).distance(120))
    .force("apart", d3.forceManyBody().strength(-520))
    .force("room", d3.forceCollide(46))
    .force("x", d3.forceX().strength(0.06))
    .force("y", d3.forceY().strength(0.085)) // wider than high, as labels and screens are
    .stop()
    .tick(300);
  return { nodes, edges };
}

function fitting(nodes, { width, height }) {
  const [xs, ys] = [nodes.map((node) => node.x), nodes.map((node) => node.y)];
  const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  const scale = Math.min((width - 2 * MARGIN) / (right - left), (height - MARGIN) / (bottom - top), 1.6);
  return d3.zoomIdentity
    .translate(width / 2, height / 2)
    .scale(Math.max(scale, SMALLEST_FIT))
    .translate(-(left + right) / 2, -(top + bottom) / 2);
}

// Finds each label a place beside its node where it covers no other label and no node: first the chosen one, then
// the best linked. It and the hubs may cover nodes. The labels that get no place show on hover or focus. Returns where
// each one's middle is.
function placedLabels(nodes, view, width, chosen) {
  const boxAt = (node, dx, dy, halfWidth, halfHeight) => ({
    x: node.x * view.k + dx,
    y: node.y * view.k + dy,
    halfWidth,
    halfHeight,
  });
  const overlap = (one, other) =>
    Math.abs(one.x - other.x) < one.halfWidth + other.halfWidth &&
    Math.abs(one.y - other.y) < one.halfHeight + other.halfHeight;
  const dots = nodes.map((node) => boxAt(node, 0, 0, node.radius, node.radius));
  const labels = [];
  const offsets = new Map();
  for (const node of nodes.toReversed().sort((one, other) => (other.id === chosen) - (one.id === chosen))) {
    const [across, down] = [node.halfWidth + node.radius + 2, LABEL_HEIGHT / 2 + node.radius + 1];
    const boxFor = ([dx, dy]) => boxAt(node, dx, dy, node.halfWidth, LABEL_HEIGHT / 2);
    const isClearOf = (boxes) => (offset) => !boxes.some((box) => overlap(box, boxFor(offset)));
    const x = view.applyX(node.x);
    const isUncut = ([dx]) => x < 0 || x > width || (x + dx > node.halfWidth && x + dx < width - node.halfWidth);
    const free = [[0, down], [0, -down], [across, 0], [-across, 0]].filter(isUncut).filter(isClearOf(labels));
    const offset = free.find(isClearOf(dots)) ?? (node.degree >= HUB_DEGREE || node.id === chosen ? free[0] : null);
    if (!offset) continue;
    labels.push(boxFor(offset));
    offsets.set(node, offset);
  }
  return offsets;
}
