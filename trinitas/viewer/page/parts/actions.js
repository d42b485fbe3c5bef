// The changes that several screens offer.

import { whileBusy } from "../data.js";
import { redraw } from "../drawing.js";
import { get } from "../server.js";
import { html, useRef } from "../vendor/preact.js";
import { capitalised, spaced } from "./basics.js";
import { statesOf } from "./cards.js";
import { attempt, reword } from "./notices.js";

const KEYS_PAUSE_MS = 700;
const STATUSES = {
  task: ["todo", "in_progress", "blocked", "done", "cancelled"],
  handoff: ["assigned", "in_progress", "blocked", "needs_review", "done"],
};

export function setArchived(id, archived) {
  const done = archived ? "Archived. Agents are no longer told it, and searches leave it out." : "Restored.";
  return attempt("update", { id, fields: { archived } }, done);
}

// `ns` is the project whose briefing the notice is about.
export async function setPinned(item, pinned, ns) {
  const answer = await attempt("update", { id: item.id, fields: { pinned } }, pinned ? "Pinned." : "Unpinned.");
  const briefing = answer && (await whileBusy(() => get("briefing", { ns }), "briefing").catch(() => null));
  if (briefing?.shown.includes(item.id)) {
    reword(answer, `${pinned ? "Pinned. It is" : "Unpinned. It is still"} in the next briefing of ${ns}.`);
  } else if (briefing && pinned) {
    const [state] = statesOf(item);
    reword(answer, `Pinned, but it is not in the next briefing of ${ns}${state ? `, since it is ${state}` : ""}.`);
  }
}

export const canSetStatus = (item) => Object.hasOwn(STATUSES, item.type) && !item.no_status;

const statusName = (status) => (status === "todo" ? "To do" : capitalised(spaced(status)));

// By the task's id: `{ status, timer }`, from when it is chosen until the page shows it as saved. It is kept out here,
// since a control is made anew when its card changes columns.
const choices = new Map();
let saving = Promise.resolve(); // one at a time, so that the last choice is saved last

function choose(id, status, delay) {
  clearTimeout(choices.get(id)?.timer);
  const choice = { status };
  const save = async () => {
    saving = saving.then(() => attempt("set_status", { id, status }, `The status is now “${statusName(status)}”.`));
    await saving;
    await settled();
    if (choices.get(id) === choice) choices.delete(id);
    redraw();
  };
  choice.timer = setTimeout(save, delay);
  choices.set(id, choice);
  redraw();
}

// Resolves once the page has loaded what a change made old.
async function settled() {
  while (document.documentElement.hasAttribute("data-busy")) await new Promise((resolve) => setTimeout(resolve, 50));
}

// An arrow key changes a closed list at each press, so a choice by keys is saved only once they pause.
// `where` tells apart two controls for one task, so that the focus stays with the right one.
export function StatusChoice({ item, label, where }) {
  const isByKeys = useRef(false);
  const status = item.status ?? STATUSES[item.type][0];
  const options = new Set([...STATUSES[item.type], status]); // a task's status is free text
  return html`
    <select class="small" aria-label=${label} data-key="status ${where} ${item.id}"
      value=${choices.get(item.id)?.status ?? status}
      onKeyDown=${() => (isByKeys.current = true)} onPointerDown=${() => (isByKeys.current = false)}
      onChange=${({ target }) => choose(item.id, target.value, isByKeys.current ? KEYS_PAUSE_MS : 0)}>
      ${[...options].map((one) => html`<option key=${one} value=${one}>${statusName(one)}</option>`)}
    </select>`;
}
