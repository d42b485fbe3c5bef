// The line at the foot of the page that says what a change did, or why it failed, and offers to undo it.

import { here } from "../address.js";
import { change } from "../data.js";
import { redraw } from "../drawing.js";
import { X } from "../vendor/lucide.js";
import { html } from "../vendor/preact.js";
import { Button } from "./basics.js";

const SHOWN_MS = 8000;
let notice = null;
let timer;

// Opening the pane, searching and filtering all stay on one screen.
function currentScreen() {
  const { view, ns, session, path } = here();
  return JSON.stringify([view, ns, session, path]);
}

// The options may be a write's answer: `about` names the memory, and `undo` is the `{ name, values }` of the call
// that takes the change back. `stays` is for what must not be missed. A notice that can be undone stays too, so that
// a keyboard can reach it.
export function notify(text, { about, undo, onUndone, stays = Boolean(undo) } = {}) {
  notice = { text, about, undo, onUndone, screen: currentScreen() };
  clearTimeout(timer);
  if (!stays) timer = setTimeout(dismiss, SHOWN_MS);
  redraw();
}

// Makes a change, and says how it went. Returns the answer, or null if the change was refused.
export async function attempt(name, values, done) {
  try {
    const answer = await change(name, values);
    notify(done, answer);
    return answer;
  } catch (error) {
    notify(error.message, { stays: true });
    return null;
  }
}

// Gives the notice of a change another text, if it is still shown.
export function reword(answer, text) {
  if (notice?.undo && notice.undo === answer.undo) notice.text = text;
  redraw();
}

async function takeBack() {
  const { about, undo, onUndone } = notice;
  if (!undo) return;
  notice.undo = null; // a second click must not send it again
  try {
    await change(undo.name, undo.values);
    onUndone?.();
    notify("Undone.", { about });
  } catch (error) {
    const mayPass = error.status === 0 || error.status >= 500;
    notify(error.message, { about, undo: mayPass ? undo : null, onUndone, stays: true });
  }
}

function dismiss() {
  notice = null;
  redraw();
}

export function Notices() {
  if (notice?.screen !== currentScreen()) notice = null;
  return html`
    <div role="status" aria-label="Notices">
      ${notice && html`
        <div class="notice">
          <div>${notice.about && html`<strong class="one-line">${notice.about}</strong>`} ${notice.text}</div>
          ${notice.undo && html`<${Button} onClick=${takeBack}>Undo<//>`}
          <${Button} icon=${X} aria-label="Dismiss" onClick=${dismiss} />
        </div>`}
    </div>`;
}
