// Where the user is. It lives in the address, as in `#/memories?q=refund&id=…`, so that it can be bookmarked.
// `ns` is the chosen project, and `id` the memory that is open in the pane.

import { redraw } from "./drawing.js";
import { encoded } from "./server.js";

export function here() {
  const [, view, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  return { ...Object.fromEntries(new URLSearchParams(query)), view: view ?? "timeline" };
}

export function address({ view, ...rest }) {
  return `#/${view}?${encoded(rest)}`.replace(/\?$/, "");
}

// This screen, with some values changed.
export const link = (changes) => address({ ...here(), ...changes });

// Another screen of the same project.
export const linkTo = (view, values) => address({ view, ns: here().ns, ...values });

// `in` is the namespace of the session or the file, which matters when all projects are shown.
// `at` is the step to show, and `words` the search that found it.
export const sessionLink = (item, at) =>
  linkTo("session", { in: item.ns, session: item.session_id, at, words: at && here().q });
export const fileLink = (ns, path) => linkTo("file", { in: ns, path });

// Goes to an address at once, so that no link on the page is ever older than it.
export function go(target, { replace = false } = {}) {
  if (target === location.hash) return;
  history[replace ? "replaceState" : "pushState"](null, "", target);
  redraw();
}

addEventListener("hashchange", redraw);
