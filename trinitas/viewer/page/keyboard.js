// The shortcuts that work on every screen.

import { go, here, link } from "./address.js";
import { redraw } from "./drawing.js";
import { closeMenu, menu } from "./parts/side-bar.js";

const STEPS = { ArrowDown: 1, ArrowUp: -1, j: 1, k: -1 };

export function onKey(event) {
  const isModified = event.ctrlKey || event.metaKey || event.altKey;
  if (isModified || event.defaultPrevented || event.isComposing || document.querySelector("dialog[open]")) return;
  const search = document.getElementById("search");
  if (!search) return; // the page is still loading
  const isTyping = event.target.matches("input, textarea, select");
  const leavesSearch = event.target === search && event.key === "ArrowDown";
  if (event.key === "/" && !isTyping) {
    showSearch(search);
  } else if (event.key === "Escape" && menu.isOpen) {
    closeMenu();
  } else if (event.key === "Escape" && here().id) {
    go(link({ id: null }));
  } else if (Object.hasOwn(STEPS, event.key) && (!isTyping || leavesSearch) && !event.target.closest("#pane")) {
    if (!moveInList(STEPS[event.key], search)) return;
  } else {
    return;
  }
  event.preventDefault();
}

// In a narrow window the menu or the pane may cover the search box, and must go first.
async function showSearch(search) {
  const isCovered = () => getComputedStyle(search).visibility === "hidden";
  if (isCovered()) await closeMenu();
  if (isCovered()) {
    go(link({ id: null }));
    await redraw();
  }
  search.focus();
  search.select();
}

// Focuses the next or the previous item, from wherever the focus is. Returns false if there is none.
function moveInList(step, search) {
  const items = [...document.querySelectorAll("main [data-item]")];
  const side = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const beyond = items.filter((item) => document.activeElement.compareDocumentPosition(item) & side);
  const next = step > 0 ? beyond.at(0) : (beyond.at(-1) ?? search);
  if (!next || !items.length) return false;
  next.focus();
  return true;
}
