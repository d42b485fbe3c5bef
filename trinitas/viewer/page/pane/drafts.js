// Edits that are not saved yet. They outlast the pane, so looking at something else loses nothing. They are kept
// in RAM only, so the browser asks before the page is left.

import { go, here, link } from "../address.js";
import { redraw } from "../drawing.js";
import { html } from "../vendor/preact.js";

// By the memory's id: `{ mode, base, changes, newTag }`. `base` is the memory as it was when the edit began.
export const drafts = new Map();

// `mode` is "edit", or "replace" to write a new memory that supersedes this one.
export function startDraft(id, mode) {
  if (!drafts.has(id) || !isChanged(drafts.get(id))) drafts.set(id, { mode, base: null, changes: {}, newTag: "" });
  go(link({ id }));
  redraw();
}

export function dropDraft(id) {
  drafts.delete(id);
  redraw();
}

export const isChanged = (draft) => Object.keys(draft.changes).length > 0 || draft.newTag !== "";

export function DraftReminder() {
  const elsewhere = [...drafts].filter(([id, draft]) => id !== here().id && isChanged(draft));
  return elsewhere.map(([id, { base }]) => html`
    <p key=${id} class="callout row draft">
      <span class="one-line">You have an unsaved edit of “${(base.title || base.content).slice(0, 60)}”.</span>
      <a class="text-link" href=${link({ id })}>Return to it</a>
    </p>`);
}

addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some(isChanged)) event.preventDefault();
});
