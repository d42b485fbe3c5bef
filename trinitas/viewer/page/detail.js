// One memory: its text, sources, links and history, and with --edit the ways to change it.

import { badge, button, counted, fullTime, h, marked, soft } from "/dom.js";
import { announceChange, ask, fresh, go, here, link, tell } from "/place.js";

const RELATIONS = {
  "out derived_from": "Made from", "in derived_from": "Went into", "out supersedes": "Replaces",
  "in supersedes": "Replaced by", "out note_on": "A note on", "in note_on": "Notes", "in links_to": "Linked from",
};

export async function detail(id, canEdit) {
  const { item, links, history, marked: text } = await ask("one", { id, q: here().q });
  const body = h("div", {});
  const read = () => body.replaceChildren(h("div", {},
    item.title && h("h1", {}, item.title),
    item.content !== item.title && h("div", { class: "text" }, marked(text)),
    h("div", { class: "row" }, (item.tags ?? []).map((tag) => h("a", { class: "chip", href: fresh("memories", { tag }) }, tag))),
    h("div", { class: "row actions" },
      item.session_id && item.type !== "review" && h("a", { class: "button", href: fresh("conversations", { session: item.session_id, id }) }, "Conversation"),
      links.length > 0 && h("a", { class: "button", href: fresh("graph", { around: id, id }) }, "Graph"),
      canEdit && actions(item, body, read))));
  read();
  return [
    h("div", { class: "row" },
      badge(item.type), item.pinned && soft("pinned"), item.archived && soft("archived"), item.superseded_by && soft("superseded"),
      h("a", { class: "button push", href: link({ id: null }), "aria-label": "Close", title: "Close (Esc)" }, "×")),
    body,
    linked(links),
    history.length > 0 && [h("h2", {}, "History"), history.map(version)],
    h("h2", {}, "About"),
    facts(item),
  ];
}

function actions(item, body, read) {
  const change = async (fields) => {
    await tell("update", { id: item.id, fields });
    announceChange();
  };
  const show = (element) => {
    body.replaceChildren(element);
    element.querySelector("textarea, button:last-child").focus();
  };
  return [
    button("Edit", () => show(editor(item, change, read))),
    button(item.pinned ? "Unpin" : "Pin", () => change({ pinned: !item.pinned })),
    button(item.archived ? "Unarchive" : "Archive", () => change({ archived: !item.archived })),
    button("Forget", async () => show(warning(item, (await tell("forget", { id: item.id })).matched, read)), "danger"),
  ];
}

function editor(item, change, cancel) {
  const fields = {
    title: h("input", { value: item.title }),
    content: h("textarea", { required: true }, item.content),
    tags: h("input", { value: (item.tags ?? []).join(", ") }),
  };
  const before = Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, field.value]));
  const onsubmit = (event) => {
    event.preventDefault();
    const edited = Object.entries(fields).filter(([name, field]) => field.value !== before[name]);
    change(Object.fromEntries(edited.map(([name, field]) => [name, field.value])));
  };
  return h("form", { onsubmit },
    Object.entries(fields).map(([name, field]) => h("label", { class: "field" }, name, field)),
    h("div", { class: "row" }, h("button", { class: "main" }, "Save"), button("Cancel", cancel)));
}

function warning(item, matched, cancel) {
  const others = matched > 1 ? `, and ${counted(matched - 1, "memory", "memories")} made from it` : "";
  const erase = async () => {
    await tell("forget", { id: item.id, confirm: true });
    go({ id: null });
    announceChange();
  };
  return h("div", {},
    h("p", {}, `This erases it with its history${others}. It cannot be undone.`),
    h("div", { class: "row" }, button("Erase for good", erase, "danger"), button("Keep it", cancel)));
}

function linked(links) {
  const heading = ({ direction, relation }) =>
    RELATIONS[`${direction} ${relation}`] ?? `${direction === "in" ? "← " : ""}${relation.replaceAll("_", " ")}`;
  return [...Map.groupBy(links, heading)].flatMap(([name, some]) => [
    h("h2", {}, name),
    ...some.map((one) => h("a", { class: "card", href: link({ id: one.id }) }, one.title)),
  ]);
}

const version = (old) => h("div", { class: "card" },
  soft(`Version ${old.version} · ${fullTime(old.updated_at)}`), h("div", { class: "text" }, old.content));

function facts(item) {
  const rows = {
    Namespace: item.ns, Created: fullTime(item.created_at),
    Edited: item.updated_at !== item.created_at && fullTime(item.updated_at),
    Expires: item.expires_at && fullTime(item.expires_at), Status: item.status,
    "Written by": [item.agent_id, item.client, item.token_name].filter(Boolean).join(", "),
    Origin: item.origin, Branch: item.branch, Refs: item.refs?.join(", "), Id: item.id,
  };
  const own = Object.entries(item.metadata ?? {}).map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
  return h("dl", {}, [...Object.entries(rows), ...own].filter(([, value]) => value)
    .map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}
