// The line at the foot of the page that says what a change did, or why it failed.

import { change } from "../data.js";
import { redraw } from "../drawing.js";
import { X } from "../vendor/lucide.js";
import { html } from "../vendor/preact.js";
import { Button } from "./basics.js";

const SHOWN_MS = 8000;
let notice = null;
let timer;

// `stays` is for what must not be missed. One that can be undone stays too, so that a keyboard can reach it.
export function notify(text, { undo, stays = Boolean(undo) } = {}) {
  notice = { text, undo };
  clearTimeout(timer);
  if (!stays) timer = setTimeout(dismiss, SHOWN_MS);
  redraw();
}

// Makes a change, and says how it went. Returns whether it was made.
export async function attempt(name, values, done, undo) {
  try {
    await change(name, values);
    notify(done, { undo });
    return true;
  } catch (error) {
    notify(error.message, { stays: true });
    return false;
  }
}

function dismiss() {
  notice = null;
  redraw();
}

export function Notices() {
  return html`
    <div role="status" aria-label="Notices">
      ${notice && html`
        <div class="notice">
          <span>${notice.text}</span>
          ${notice.undo && html`<${Button} onClick=${notice.undo}>Undo<//>`}
          <${Button} icon=${X} aria-label="Dismiss" onClick=${dismiss} />
        </div>`}
    </div>`;
}
