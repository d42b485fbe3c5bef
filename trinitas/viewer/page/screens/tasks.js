// Tasks and handoffs as a board. Each column has its own pages, so closed work never crowds out open work.

import { usePages } from "../data.js";
import { canSetStatus, StatusChoice } from "../parts/actions.js";
import { Empty, Header, More } from "../parts/basics.js";
import { useBriefed } from "../parts/briefed.js";
import { Card } from "../parts/cards.js";
import { wholeText } from "../parts/markdown.js";
import { html, useRef } from "../vendor/preact.js";

export function Tasks({ place, overview }) {
  const { ns } = place;
  const latest = [
    ["To do", usePages("tasks", { ns, stage: "todo" })],
    ["Under way", usePages("tasks", { ns, stage: "doing" })],
    ["Closed", usePages("tasks", { ns, stage: "closed" })],
  ];
  // The columns change together. Otherwise a task that moves is in none for a moment, and loses the focus.
  const shown = useRef({});
  if (shown.current.ns !== ns || !shown.current.columns || !latest.some(([, list]) => list.isLoading)) {
    shown.current = { ns, columns: latest };
  }
  const { columns } = shown.current;
  const open = columns.slice(0, 2).flatMap(([, list]) => list.items ?? []);
  const briefed = useBriefed(place, overview, open.length > 0);
  const header = html`<${Header} title="Tasks and handoffs" about="Work that agents have left for later sessions." />`;
  if (columns.every(([, list]) => list.items?.length === 0)) {
    return html`
      ${header}<${Empty} title="None yet"><p>Agents leave them with the task_create and handoff tools.</p><//>`;
  }
  const card = (item) => {
    const hasChoice = overview.can_edit && canSetStatus(item);
    return html`
      <${Card} key=${item.id} item=${item} showsStatus=${!hasChoice}>
        ${open.includes(item) && briefed.mark(item)}
        ${hasChoice && html`
          <${StatusChoice} item=${item} where="board" label="Status of ${wholeText(item.title ?? item.snippet)}" />`}
      <//>`;
  };
  return html`
    ${header}
    ${briefed.line}
    <div class="board">
      ${columns.map(([name, list]) => html`
        <section key=${name} aria-label=${name}>
          <h2 class="label">${name} <span class="count">${list.pages?.[0].total}</span></h2>
          ${list.items?.map(card)}
          <${More} of=${list} />
        </section>`)}
    </div>`;
}
