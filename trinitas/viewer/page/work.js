// Tasks and handoffs as a board, and reviews with their findings.

import { badge, empty, h, soft, when } from "/dom.js";
import { card } from "/memories.js";
import { ask, link } from "/place.js";

export async function tasks({ ns }) {
  const { items } = await ask("tasks", { ns });
  if (!items.length) return empty("No tasks or handoffs yet", "Agents leave them with task_create and handoff.");
  const column = (item) => (!item.is_open ? "Closed" : (item.status ?? "todo") === "todo" ? "To do" : "Under way");
  const groups = Map.groupBy(items, column);
  return [
    h("h1", {}, "Tasks and handoffs"),
    h("div", { class: "board" }, ["To do", "Under way", "Closed"].map((name) =>
      h("section", {}, h("h2", {}, `${name} · ${groups.get(name)?.length ?? 0}`), groups.get(name)?.map(card)))),
  ];
}

export async function reviews({ ns }) {
  const { items } = await ask("reviews", { ns });
  if (!items.length) return empty("No reviews yet", "Ask your agent for one, or run:", h("code", {}, "git diff | trinitas review - --live"));
  return [h("h1", {}, "Reviews"), items.map(review)];
}

const review = (item) => h(item.id ? "a" : "div", { class: "card", href: item.id && link({ id: item.id }), "data-id": item.id },
  h("div", { class: "row" },
    badge(item.verdict ?? "pending"),
    soft(item.ns, item.pending.length > 0 && ` · waiting for ${item.pending.join(", ").replaceAll("_", " ")}`),
    when(item.created_at)),
  h("h3", {}, item.task),
  item.findings.map(finding));

const finding = (one) => h("div", { class: "finding" },
  badge(one.severity), " ", one.summary, " ", one.location && h("code", { class: "soft" }, one.location),
  h("div", {}, soft(one.suggestion && `${one.suggestion} `, `Found by ${one.perspectives.join(", ").replaceAll("_", " ")}.`)));
