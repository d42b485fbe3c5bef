// The controls above a list. Each keeps its value in the address.

import { go, here, link } from "../address.js";
import { isDay } from "../dates.js";
import { X } from "../vendor/lucide.js";
import { html, useLayoutEffect, useRef } from "../vendor/preact.js";
import { Icon } from "./basics.js";

// Links of which one is current. `choices` has a label and the changes to the address for each.
export function Tabs({ label, choices }) {
  const place = here();
  const isCurrent = (changes) => Object.entries(changes).every(([name, value]) => (place[name] ?? null) === value);
  return html`
    <nav class="tabs" aria-label=${label}>
      ${choices.map(([name, changes]) => html`
        <a key=${name} href=${link(changes)} aria-current=${isCurrent(changes) ? "true" : undefined}>${name}</a>`)}
    </nav>`;
}

// `counts` has the values to choose from, with how many memories have each.
export function Choice({ name, label, any, counts }) {
  const value = here()[name] ?? "";
  const options = new Map(
    Object.entries(counts ?? {}).map(([one, count]) => [one, `${one} (${count.toLocaleString()})`]),
  );
  if (value && !options.has(value)) options.set(value, value);
  return options.size ? html`<${Select} name=${name} label=${label} any=${any} options=${options} />` : null;
}

// Only a store that others write to through a server has teammates apart from the repository.
export function WhoseChoice({ hasTeammates }) {
  const options = [
    ["you", "You"],
    ["agents", "Your agents and tools"],
    (hasTeammates || here().whose === "teammates") && ["teammates", "Teammates"],
    ["repository", "The repository"],
  ];
  return html`<${Select} name="whose" label="Author" any="Any author" options=${options.filter(Boolean)} />`;
}

function Select({ name, label, any, options }) {
  return html`
    <select class="small" aria-label=${label} value=${here()[name] ?? ""}
      onChange=${({ target }) => go(link({ [name]: target.value }))}>
      <option value="">${any}</option>
      ${[...options].map(([one, text]) => html`<option key=${one} value=${one}>${text}</option>`)}
    </select>`;
}

export function Dates() {
  return html`
    <span class="row dates"><${DateField} name="since" label="From" /><${DateField} name="until" label="To" /></span>`;
}

export function Removable({ name, children }) {
  return html`
    <a class="chip" href=${link({ [name]: null })} title="Remove this filter">${children}<${Icon} of=${X} /></a>`;
}

function DateField({ name, label }) {
  const input = useRef(null);
  const written = useRef(null);
  const value = here()[name] ?? "";
  // Setting the value would reset a date that is half typed, so that is done only if something else changed it.
  useLayoutEffect(() => {
    if (value !== written.current) input.current.value = isDay(value) ? value : "";
    written.current = value;
  }, [value]);
  const onInput = ({ target }) => {
    if (target.value.startsWith("0")) return; // the year is still being typed
    written.current = target.value;
    go(link({ [name]: target.value }), { replace: Boolean(value) });
  };
  return html`
    <label class="row soft">
      ${label}<input ref=${input} class="small" type="date" max="9999-12-31" onInput=${onInput} />
    </label>`;
}
