// Keeps the user's place: how far each screen was scrolled, and where the focus is.

import { here, linkTo } from "./address.js";
import { useLayoutEffect, useRef } from "./vendor/preact.js";

const places = new Map();
let lastFocused = []; // the element that last had the focus, and then its ancestors
const main = () => document.querySelector("main");
const linkWith = (href) => [...main().querySelectorAll("a")].find((one) => one.getAttribute("href") === href);

export const wasVisited = (screen) => places.has(screen);

// The address of a screen with the filters that it last had in this project.
export const backTo = (view) => sessionStorage.getItem(linkTo(view)) ?? linkTo(view);

// The step that was at the top of the window when the page was reloaded: `{ screen, at, offset }`, or null.
export const beforeReload = JSON.parse(sessionStorage.getItem("step"));
sessionStorage.removeItem("step");

// Notes that step for a screen that loads its steps in pages, where a distance from the top would not last.
export function useStepMemory(screen) {
  useLayoutEffect(() => {
    const save = () => {
      const steps = main().scrollTop > 0 ? [...main().querySelectorAll("[data-step]")] : [];
      const step = steps.find((one) => one.getBoundingClientRect().bottom > 0);
      const offset = step?.getBoundingClientRect().top;
      if (step) sessionStorage.setItem("step", JSON.stringify({ screen, at: step.dataset.step, offset }));
    };
    addEventListener("pagehide", save);
    return () => removeEventListener("pagehide", save);
  }, [screen]);
}

// Puts a screen back as it was left. `screen` is its address without the pane.
export function useScrollMemory(screen) {
  const shown = useRef(screen);
  if (shown.current !== screen) {
    // This runs before the old screen is taken down.
    const focused = main().contains(document.activeElement) ? document.activeElement.getAttribute("href") : null;
    places.set(shown.current, { top: main().scrollTop, focused });
    shown.current = screen;
  }
  useLayoutEffect(() => {
    const unfiltered = linkTo(here().view);
    if (screen === unfiltered) sessionStorage.removeItem(unfiltered);
    else sessionStorage.setItem(unfiltered, screen);
    const { top = 0, focused } = places.get(screen) ?? {};
    main().scrollTop = top;
    if (focused && document.activeElement === document.body) linkWith(focused)?.focus({ preventScroll: true });
  }, [screen]);
}

// Moves the focus into the pane when it opens, and back to its opener when it closes.
export function usePaneFocus(id) {
  const opener = useRef(null);
  useLayoutEffect(() => {
    const pane = document.getElementById("pane");
    if (id) {
      if (main().contains(lastFocused.at(0))) opener.current = lastFocused.at(0);
      if (!pane.contains(document.activeElement)) pane.focus();
    } else if (opener.current?.isConnected && document.activeElement === document.body) {
      opener.current.focus({ preventScroll: true });
    }
  }, [id]);
}

// When the focused control leaves the page, the focus goes to the nearest thing around it that is left, so that Tab
// goes on from there. If a control with the same `data-key` turns up, as when a task changes columns, it takes over.
export function keepFocus() {
  let missing = null;
  addEventListener("focusin", (event) => {
    lastFocused = event.composedPath().filter((one) => one instanceof Element);
    missing = null;
  });
  const observer = new MutationObserver(() => {
    const [focused] = lastFocused;
    if (focused && !focused.isConnected) {
      const heir = lastFocused.find((one) => one.isConnected);
      if (heir.tabIndex < 0) heir.tabIndex = -1;
      heir.focus({ preventScroll: true });
      missing = focused.dataset.key;
    }
    if (missing) document.querySelector(`[data-key="${CSS.escape(missing)}"]`)?.focus();
  });
  observer.observe(document.getElementById("app"), { childList: true, subtree: true });
}
