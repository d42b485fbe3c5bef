// A memory that was changed in two places at once: the sides of each field, and the ways to settle it.

import { here } from "../address.js";
import { fullTime } from "../dates.js";
import { Check, Pencil } from "../vendor/lucide.js";
import { html, useLayoutEffect, useRef, useState } from "../vendor/preact.js";
import { Badge, Button, capitalised } from "./basics.js";
import { Opener } from "./cards.js";
import { OneSide } from "./difference.js";
import { attempt } from "./notices.js";

const PASSED_ON = { machines: "The next sync passes it on.", team: "The next sync-export passes it on." };

// The merged texts that are being written. They outlast a visit to another screen.
const drafts = new Map();

export function Conflict({ item, machine, canEdit }) {
  return html`
    <article class="card concern stack">
      <h3>
        <${Opener} id=${item.id} class="row unwrapped" title="Open this memory">
          <${Badge} word=${item.type} /><span class="one-line">${item.label}</span>
          ${!here().ns && html`<span class="soft push one-line">${item.ns}</span>`}
        <//>
      </h3>
      ${Object.entries(item.sides).map(([field, sides]) => html`
        <${Field} key=${field} item=${item} field=${field} sides=${sides} machine=${machine} canEdit=${canEdit} />`)}
    </article>`;
}

function Field({ item, field, sides, machine, canEdit }) {
  const [inUse, other] = sides;
  const settle = (choice) =>
    attempt("settle", { id: item.id, expected: item.fingerprint, field, ...choice }, `Settled. ${PASSED_ON[other.road]}`);
  const nameOf = ({ by, road }) => {
    if (road !== "machines") return capitalised(by);
    return by === machine ? `This machine, ${by}` : `Your machine ${by}`;
  };
  return html`
    <div class="pair sides">
      ${sides.map((side) => html`
        <div class="stack" role="group" aria-label=${nameOf(side)}>
          <div class="row">
            <strong>${nameOf(side)}</strong>${side === inUse && html`<span class="chip">In use</span>`}
            <time class="soft push" datetime=${side.at}>${fullTime(side.at)}</time>
          </div>
          <${OneSide} side=${side === inUse ? "before" : "after"} before=${inUse.text}
            after=${(side === inUse ? other : side).text} />
          ${canEdit && html`
            <div class="choices">
              <${Button} icon=${Check} onClick=${() => settle({ rival: side.rival })}>Keep this<//>
            </div>`}
        </div>`)}
    </div>
    ${canEdit && field === "text" && html`<${Merge} id=${item.id} start=${inUse.text} settle=${settle} />`}`;
}

function Merge({ id, start, settle }) {
  const [text, setText] = useState(drafts.get(id));
  const place = useRef(null);
  const isOpen = text !== undefined;
  const wasOpen = useRef(isOpen);
  useLayoutEffect(() => {
    if (isOpen !== wasOpen.current) place.current.querySelector("textarea, button").focus();
    wasOpen.current = isOpen;
  });
  const write = (value) => {
    drafts.set(id, value);
    setText(value);
  };
  const onSubmit = async (event) => {
    event.preventDefault();
    if (await settle({ text })) drafts.delete(id);
  };
  if (!isOpen) {
    return html`
      <div ref=${place}><${Button} class="quiet" icon=${Pencil} onClick=${() => write(start)}>Write a merged text…<//></div>`;
  }
  return html`
    <form ref=${place} class="stack" onSubmit=${onSubmit}>
      <textarea aria-label="Merged text" rows="5" required value=${text} onInput=${({ target }) => write(target.value)} />
      <div class="row">
        <button class="primary">Keep this text</button><${Button} onClick=${() => write(undefined)}>Cancel<//>
      </div>
    </form>`;
}
