// Lists of memories, searched or newest first.

import { chart } from "/chart.js";
import { badge, counted, empty, h, marked, more, soft, when } from "/dom.js";
import { ask, go, link } from "/place.js";

export function card(item) {
  const states = [item.pinned && "pinned", item.archived && "archived", item.superseded_by && "superseded", item.status];
  const isRetired = item.archived || item.superseded_by;
  return h("a", { class: `card ${isRetired ? "retired" : ""}`, href: link({ id: item.id }), "data-id": item.id },
    h("div", { class: "row" },
      badge(item.speaker ?? item.role ?? item.type, item.type),
      soft([item.ns, ...states, item.origin === "team" && "team's"].filter(Boolean).join(" · ").replaceAll("_", " ")),
      (item.tags ?? []).slice(0, 4).map((tag) => h("span", { class: "chip" }, tag)),
      when(item.created_at)),
    item.title && h("h3", {}, marked(item.title)),
    item.snippet.length > 0 && h("p", { class: "snippet" }, marked(item.snippet)),
    item.why && h("p", { class: "why" }, item.why));
}

export async function memories({ ns, q, type, tag, since, until, retired }) {
  const wanted = { ns, q, type, tag, since, until, retired };
  const page = (answer) => [
    answer.items.map(card),
    answer.cursor && more("Show older", async () => page(await ask("found", { ...wanted, cursor: answer.cursor }))),
  ].flat();
  const zone = -new Date().getTimezoneOffset();
  const [answer, activity] = await Promise.all([ask("found", wanted), q ? null : ask("activity", { ns, type, tag, zone })]);
  if (!answer.items.length && !(q || type || tag || activity.days.length)) return welcome();
  return [
    activity?.days.length > 0 && chart(activity.days, since),
    filters(wanted, answer),
    answer.items.length ? page(answer) : empty("Nothing matches", "Try fewer words, or take a filter off."),
  ];
}

export async function decisions(place) {
  const [any] = (await ask("found", { ns: place.ns, type: "decision", retired: true })).items;
  if (!any) return empty("No decisions yet", "Agents record them with the adr tool, or with capture.");
  return memories({ ...place, type: "decision" });
}

function filters(wanted, answer) {
  const date = (key, label) => h("label", { class: "soft" }, `${label} `,
    h("input", { type: "date", value: wanted[key], onchange: ({ target }) => {
      if (!target.value.startsWith("0")) go({ [key]: target.value }); // a year that is still being typed
    } }));
  const how = answer.mode === "hybrid" ? "by words and meaning" : "by words";
  return h("div", { class: "row filters" },
    h("span", { class: "soft", role: "status" }, wanted.q ? `${counted(answer.items.length, "hit")}, ${how}` : "Newest first"),
    wanted.tag && h("a", { class: "chip", href: link({ tag: null }), "aria-label": "Remove the tag filter" }, `#${wanted.tag} ×`),
    h("span", { class: "push" }),
    date("since", "From"),
    date("until", "to"),
    h("label", { class: "soft", title: "Archived, expired and superseded memories too" },
      h("input", { type: "checkbox", checked: Boolean(wanted.retired), onchange: ({ target }) => go({ retired: target.checked }) }),
      " Retired"));
}

function welcome() {
  return empty("Nothing is remembered yet",
    h("p", {}, "Connect your agents, and they will remember as they work:"), h("code", {}, "trinitas install"),
    h("p", {}, "Or begin with what you have:"),
    h("code", {}, 'trinitas remember "We deploy on Tuesdays."'),
    h("code", {}, "trinitas import ~/.claude/projects"));
}
