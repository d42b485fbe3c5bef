// The page is one function of its address, the loaded data and the drafts. Whoever changes one of those calls
// `redraw`. Preact then touches only what differs, so focus, selections and half-typed text stay.

import { h, render } from "./vendor/preact.js";

let Root = null;
let scheduled = null;

export function mount(component) {
  Root = component;
  return redraw();
}

// Resolves once the page is drawn.
export function redraw() {
  scheduled ??= Promise.resolve().then(() => {
    scheduled = null;
    if (Root) render(h(Root), document.getElementById("app"));
  });
  return scheduled;
}
