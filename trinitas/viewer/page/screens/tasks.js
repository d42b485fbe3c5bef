// Tasks and handoffs as a board. Each column has its own pages, so closed work never crowds out open work.

import { usePages } from "../data.js";
import { StatusChoice } from "../parts/actions.js";
import { Empty, Header, More } from "../parts/basics.js";
import { Card } from "../parts/cards.js";
import { wholeText } from "../parts/markdown.js";
import { html } from "../vendor/preact.js";

export function Tasks({ place: { ns }, overview }) {
  const columns = [
    ["To do", usePages("tasks", { ns, stage: "todo" })],
    ["Under way", usePages("tasks", { ns, stage: "doing" })],
    ["Closed", usePages("tasks", { ns, stage: "closed" })],
  ];
  const header = html`
    <${Header} title="Tasks and handoffs" about="Open ones go into the briefing of the next session." />`;
  if (columns.every(([, list]) => list.items?.length === 0)) {
    return html`
      ${header}<${Empty} title="None yet"><p>Agents leave them with the task_create and handoff tools.</p><//>`;
  }
  const card = (item) => html`
    <${Card} key=${item.id} item=${item} showsStatus=${!overview.can_edit}>
      ${overview.can_edit && html`
        <${StatusChoice} item=${item} where="board" label="Status of ${wholeText(item.title ?? item.snippet)}" />`}
    <//>`;
  return html`
    ${header}
    <div class="board">
      ${columns.map(([name, list]) => html`
        <section key=${name} aria-label=${name}>
          <h2 class="label">${name} <span class="count">${list.pages?.[0].total}</span></h2>
          ${list.items?.map(card)}
          <${More} of=${list} />
        </section>`)}
    </div>`;
}
