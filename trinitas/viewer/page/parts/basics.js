// Small pieces that every screen uses. Stored text only ever becomes text nodes: nothing here or elsewhere parses
// a string as markup, and the content security policy would refuse it.

import { clockTime, dayName, dayOf, fullTime, shortDate } from "../dates.js";
import { h, html, useErrorBoundary } from "../vendor/preact.js";

const HUES = new Map(
  Object.entries({
    decision: 250,
    learning: 168,
    error: 350,
    note: 210,
    turn: 222,
    task: 30,
    handoff: 285,
    review: 320,
    rule: 190,
    lesson: 190,
    fact: 140,
    scenario: 190,
    persona: 265,
    session: 250,
    preference: 110,
    commit: 150,
    edit: 186,
    command: 30,
    fix: 130,
    plan: 270,
    block: 350,
    critical: 350,
    high: 15,
    revise: 34,
    medium: 34,
    approve: 150,
    low: 210,
    info: 210,
    waiting: 222,
    stale: 30,
    conflicting: 350,
    duplicate: 210,
    failed: 350,
    blocked: 350,
    done: 150,
  }),
);

export const spaced = (word) => word.replaceAll("_", " ");
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString()} ${count === 1 ? one : many}`;
export const firstLine = (text) => text.trimStart().split("\n", 1)[0];

// The style that gives an element the colour of a type or a status.
export function tint(word) {
  const mixed = [...word].reduce((hue, letter) => (hue * 31 + letter.codePointAt(0)) % 360, 7);
  return { "--hue": HUES.get(word) ?? mixed };
}

export function Icon({ of: shapes }) {
  const children = shapes.map(([tag, attributes]) => h(tag, attributes));
  return html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true">${children}</svg>`;
}

export const Badge = ({ word, hueOf = word }) => html`<span class="badge" style=${tint(hueOf)}>${spaced(word)}</span>`;

export function Button({ icon, children, ...attributes }) {
  return html`<button type="button" ...${attributes}>${icon && html`<${Icon} of=${icon} />`}${children}</button>`;
}

// With `clock` it shows the time of day, for lists that have a heading for each day.
export function Time({ at, clock = false }) {
  return html`<time class="soft" datetime=${at} title=${fullTime(at)}>${clock ? clockTime(at) : shortDate(at)}</time>`;
}

export function Header({ title, about, children }) {
  return html`
    <header class="header">
      <div><h1>${title}</h1>${about && html`<p>${about}</p>`}</div>
      ${children}
    </header>`;
}

export const Empty = ({ title, children }) => html`<div class="empty"><h2>${title}</h2>${children}</div>`;

export const Problem = ({ error }) => error && html`<p class="callout warning" role="alert">${error.message}</p>`;

// The end of a list from `usePages`: the error if there was one, and the way to its next page.
export function More({ of: list, label = "Show older" }) {
  return html`
    <${Problem} error=${list.error} />
    ${list.more && html`<${Button} class="more" onClick=${list.more}>${label}<//>`}`;
}

// Items under a heading for each day. `children` draws one day's items.
export function ByDay({ items, children }) {
  const days = Map.groupBy(items, (item) => dayOf(item.created_at));
  return [...days].map(([day, some]) => html`
    <section key=${day} data-day=${day}><h2 class="label">${dayName(day)}</h2>${children(some)}</section>`);
}

// Keeps one odd record from taking the whole page down.
export function Guarded({ children }) {
  const [error] = useErrorBoundary((caught) => console.error(caught));
  return error ? html`<p class="callout warning" role="alert">This cannot be shown: ${error.message}</p>` : children;
}
