// For the screens that are about one project at a time.

import { link } from "../address.js";
import { html } from "../vendor/preact.js";
import { Empty } from "./basics.js";

// The chosen project, or the only one that there is, or nothing.
export function projectOf(place, overview) {
  const names = overview.namespaces.filter((ns) => ns !== "global" && ns !== overview.own_ns);
  if (place.ns || names.length > 1) return place.ns;
  return names[0] ?? overview.namespaces[0] ?? overview.home;
}

export function ChooseProject({ overview }) {
  const names = overview.namespaces;
  if (!names.length) return html`<${Empty} title="Nothing is remembered yet" />`;
  return html`
    <${Empty} title="Choose a project">
      <div class="row">${names.map((ns) => html`<a key=${ns} class="button" href=${link({ ns })}>${ns}</a>`)}</div>
    <//>`;
}
