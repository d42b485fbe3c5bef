// The frame: which view is shown, the side bar, the search box and the keyboard.

import { conversations } from "/conversations.js";
import { detail } from "/detail.js";
import { empty, h, soft, tinted } from "/dom.js";
import { graph } from "/graph.js";
import { decisions, memories } from "/memories.js";
import { address, ask, fresh, go, here, link } from "/place.js";
import { reviews, tasks } from "/work.js";

const VIEWS = { memories, conversations, decisions, tasks, reviews, graph };
const TYPING_PAUSE_MS = 90;
const [view, pane, search, namespaces] = ["view", "detail", "q", "ns"].map((id) => document.getElementById(id));
const shown = new Map();
let overview;

// Draws a part again only if what it depends on has changed, and drops an answer that a later one overtook.
async function draw(part, key, build) {
  if (shown.get(part) === key) return false;
  shown.set(part, key);
  const children = await build().catch((error) => empty("That did not work", error.message));
  if (shown.get(part) !== key) return false;
  part.replaceChildren(...[children].flat(Infinity).filter(Boolean));
  return true;
}

async function render() {
  const { id, ...place } = here();
  const name = Object.hasOwn(VIEWS, place.view) ? place.view : "memories";
  if (overview?.ns !== (place.ns ?? "")) overview = { ns: place.ns ?? "", data: ask("overview", { ns: place.ns }) };
  if (document.activeElement !== search) search.value = place.q ?? "";
  document.title = `${place.q || name[0].toUpperCase() + name.slice(1)} · Trinitas`;
  document.getElementById("views").replaceChildren(...Object.keys(VIEWS).map((one) =>
    h("a", { href: fresh(one), "aria-current": one === name && "page" }, one[0].toUpperCase() + one.slice(1))));
  pane.hidden = !id;
  const [, opened] = await Promise.all([
    draw(view, address(place), () => VIEWS[name](place)),
    draw(pane, id, async () => id && detail(id, (await overview.data).can_edit)),
    overview.data.then((data) => drawSide(data, here())),
  ]);
  for (const one of view.querySelectorAll("[data-id]")) {
    one.dataset.id === id ? one.setAttribute("aria-current", "true") : one.removeAttribute("aria-current");
  }
  if (opened && id && document.activeElement !== search) pane.focus();
}

function drawSide(data, place) {
  const options = Object.entries(data.namespaces).map(([name, count]) =>
    h("option", { value: name }, `${name} (${count.toLocaleString()})`));
  namespaces.replaceChildren(h("option", { value: "" }, "All"), ...options);
  namespaces.value = place.ns ?? "";
  const facet = (key, value) => {
    const change = { [key]: place[key] === value ? null : value, id: null };
    const href = place.view === "memories" ? link(change) : fresh("memories", change);
    return { href, "aria-current": place[key] === value && "true", "data-facet": `${key} ${value}` };
  };
  const types = Object.entries(data.types).map(([type, count]) =>
    h("a", { class: "facet", ...facet("type", type) },
      tinted(h("span", { class: "dot" }), type), type.replaceAll("_", " "), h("span", { class: "push" }, soft(count.toLocaleString()))));
  const tags = Object.keys(data.tags).map((tag) => h("a", { class: "chip", ...facet("tag", tag) }, tag));
  const focused = document.activeElement.dataset?.facet;
  document.getElementById("facets").replaceChildren(
    ...(types.length ? [h("h2", {}, "Types"), ...types] : []),
    ...(tags.length ? [h("h2", {}, "Tags"), h("div", { class: "row" }, tags)] : []),
  );
  [...types, ...tags].find((one) => one.dataset.facet === focused)?.focus();
  document.getElementById("mode").textContent = data.can_edit ? "Editing is on" : "Read-only";
}

function searchNow() {
  const place = here();
  const target = ["memories", "decisions"].includes(place.view) ? link({ q: search.value }) : fresh("memories", { q: search.value });
  // One step of history for a search, not one for each letter.
  place.q ? location.replace(target) : location.assign(target);
}

function onKey(event) {
  const isTyping = event.target.matches("input, textarea, select");
  const step = { ArrowDown: 1, ArrowUp: -1, ...(isTyping ? {} : { j: 1, k: -1 }) }[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/" && !isTyping) {
    search.select();
    search.focus();
  } else if (event.key === "Escape" && here().id && !pane.querySelector("form")) {
    view.querySelector("[data-id][aria-current]")?.focus();
    go({ id: null });
  } else if (step && (event.target === search || !isTyping) && !pane.contains(event.target)) {
    const cards = [...view.querySelectorAll("a.card")];
    if (!cards.length) return;
    const next = cards.indexOf(document.activeElement) + step;
    (next < 0 ? search : cards[Math.min(next, cards.length - 1)]).focus();
  } else {
    return;
  }
  event.preventDefault();
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = dataset.theme = isDark ? "light" : "dark";
}

function notify(text) {
  const notice = Object.assign(document.getElementById("notice"), { textContent: text, hidden: false });
  setTimeout(() => (notice.hidden = true), 6000);
}

let pause;
search.addEventListener("input", () => {
  clearTimeout(pause);
  pause = setTimeout(searchNow, TYPING_PAUSE_MS);
});
namespaces.addEventListener("change", () => location.assign(address({ view: here().view, q: here().q, ns: namespaces.value })));
document.getElementById("theme").addEventListener("click", toggleTheme);
addEventListener("keydown", onKey);
addEventListener("hashchange", render);
addEventListener("unhandledrejection", ({ reason }) => notify(reason.message));
addEventListener("changed", () => {
  shown.clear();
  overview = null;
  render();
});
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
history.replaceState(null, "", `/${location.hash}`); // the token is in a cookie by now, and stays out of bookmarks
render();
