// The changes that several screens offer.

import { html, useState } from "../vendor/preact.js";
import { capitalised, spaced } from "./basics.js";
import { attempt } from "./notices.js";

const STATUSES = {
  task: ["todo", "in_progress", "blocked", "done", "cancelled"],
  handoff: ["assigned", "in_progress", "blocked", "needs_review", "done"],
};

export function setArchived(id, archived) {
  const done = archived ? "Archived. Agents are no longer told it, and searches leave it out." : "Restored.";
  return attempt("update", { id, fields: { archived } }, done);
}

export const hasStatus = (item) => Object.hasOwn(STATUSES, item.type);

const statusName = (status) => (status === "todo" ? "To do" : capitalised(spaced(status)));

// `where` tells apart two controls for one task, so that the focus stays with the right one.
export function StatusChoice({ item, label, where }) {
  const [chosen, setChosen] = useState(null); // shown until the item is loaded again
  const status = item.status ?? STATUSES[item.type][0];
  const options = new Set([...STATUSES[item.type], status]); // a task's status is free text
  const onChange = async ({ target: { value } }) => {
    setChosen({ value, over: item });
    const done = `The status is now “${statusName(value)}”.`;
    if (!(await attempt("set_status", { id: item.id, status: value }, done))) setChosen(null);
  };
  return html`
    <select class="small" aria-label=${label} data-key="status ${where} ${item.id}" onChange=${onChange}
      value=${chosen?.over === item ? chosen.value : status}>
      ${[...options].map((one) => html`<option key=${one} value=${one}>${statusName(one)}</option>`)}
    </select>`;
}
