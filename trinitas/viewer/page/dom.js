// Elements are built from text nodes alone. Nothing here, or anywhere else, parses a string as markup.

const SHAPES = new Set(["svg", "rect", "line", "circle", "text", "title", "marker", "path"]);
const HUES = {
  decision: 243, learning: 168, error: 350, note: 210, turn: 215, task: 32, handoff: 285, review: 320,
  atom: 140, scenario: 190, persona: 265, session: 50, preference: 100,
  block: 350, critical: 350, high: 15, revise: 38, medium: 38, approve: 150, low: 210, info: 210,
};

export function h(tag, attributes, ...children) {
  const isShape = SHAPES.has(tag) || tag === "svg:a";
  const element = isShape
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.replace("svg:", ""))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function tinted(element, word) {
  const mixed = [...word].reduce((hue, letter) => (hue * 31 + letter.codePointAt(0)) % 360, 7);
  element.dataset.hue = "";
  element.style.setProperty("--hue", Object.hasOwn(HUES, word) ? HUES[word] : mixed);
  return element;
}

export const badge = (word, hueOf = word) => tinted(h("span", { class: "badge" }, word.replaceAll("_", " ")), hueOf);
export const soft = (...children) => h("span", { class: "soft" }, children);
export const marked = (parts) => parts.map(([text, isMatch]) => (isMatch ? h("mark", {}, text) : text));
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString()} ${count === 1 ? one : many}`;
export const empty = (heading, ...rest) => h("div", { class: "empty" }, h("h1", {}, heading), rest);
export const button = (label, onclick, kind) => h("button", { type: "button", class: kind, onclick }, label);
export const fullTime = (iso) => new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function when(iso) {
  const minutes = (Date.now() - new Date(iso)) / 60_000;
  const [unit, size] = minutes < 60 ? ["minute", 1] : minutes < 1440 ? ["hour", 60] : ["day", 1440];
  const text = minutes >= 0 && minutes < 14 * 1440
    ? new Intl.RelativeTimeFormat().format(-Math.max(Math.round(minutes / size), 1), unit)
    : new Date(iso).toLocaleDateString(undefined, { dateStyle: "medium" });
  return h("time", { class: "soft push", datetime: iso, title: fullTime(iso) }, text);
}

// A button that puts the next page in its own place.
export function more(label, nextPage) {
  return button(label, async ({ target }) => {
    target.disabled = true;
    target.replaceWith(...(await nextPage()).flat().filter(Boolean));
  }, "more");
}
