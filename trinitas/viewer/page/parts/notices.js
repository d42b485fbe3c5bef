// The line at the foot of the page that says what a change did, or why it failed, and offers to undo it.
// Earlier changes are undone from a list, which lasts as long as the page.

import { here } from "../address.js";
import { change } from "../data.js";
import { redraw } from "../drawing.js";
import { History, X } from "../vendor/lucide.js";
import { html, useState } from "../vendor/preact.js";
import { Button, Time } from "./basics.js";
import { Dialog } from "./dialog.js";

const SHOWN_MS = 8000;
const changes = []; // the notices that came with an undo, newest first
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
  notice = { text, about, undo, onUndone, screen: currentScreen(), at: new Date().toISOString() };
  if (undo) changes.unshift(notice);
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

// What an erasure took must not stay on the page, and only the server knows all that it took.
export function dropChanges() {
  changes.length = 0;
}

// The change's own text then says how that went.
async function takeBack(made) {
  const { undo, onUndone } = made;
  if (!undo) return;
  made.undo = null; // a second click must not send it again
  try {
    const { note } = await change(undo.name, undo.values);
    onUndone?.();
    made.text = note ?? "Undone.";
  } catch (error) {
    // A conflict passes once the later change is undone.
    const mayPass = error.status === 0 || error.status === 409 || error.status >= 500;
    Object.assign(made, { text: error.message, undo: mayPass ? undo : null });
  }
  redraw();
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
          <${Told} made=${notice} />
          <${Button} icon=${X} aria-label="Dismiss" onClick=${dismiss} />
        </div>`}
    </div>`;
}

export function Changes() {
  const [isOpen, setOpen] = useState(false);
  if (!changes.length) return null;
  const close = () => setOpen(false);
  return html`
    <${Button} class="quiet" icon=${History} aria-label="Your changes" title="Your changes" onClick=${() => setOpen(true)} />
    ${isOpen && html`
      <${Dialog} title="Your changes" onClose=${close}>
        <p class="soft">Those that you have made in this tab since it was loaded.</p>
        <ul class="changes" aria-live="polite">
          ${changes.map((made) => html`<li key=${made}><${Time} at=${made.at} clock /><${Told} made=${made} /></li>`)}
        </ul>
        <div class="row"><${Button} class="push" onClick=${close}>Close<//></div>
      <//>`}`;
}

const Told = ({ made }) => html`
  <div>${made.about && html`<strong class="one-line">${made.about}</strong>`} ${made.text}</div>
  ${made.undo && html`<${Button} onClick=${() => takeBack(made)}>Undo<//>`}`;
