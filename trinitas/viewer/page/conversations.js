// The list of conversations, and one as a transcript.

import { badge, counted, empty, h, more, soft, when } from "/dom.js";
import { ask, fresh, here, link } from "/place.js";

export async function conversations({ ns, session }) {
  if (session) return transcript(session);
  const page = async (offset) => {
    const answer = await ask("conversations", { ns, offset });
    return [...answer.items.map(summary), answer.offset && more("Show older", () => page(answer.offset))];
  };
  const first = await page();
  return first[0]
    ? [h("h1", {}, "Conversations"), first]
    : empty("No conversations yet", "The hooks store them as you work:", h("code", {}, "trinitas install-hooks"));
}

const summary = (item) => h("a", { class: "card", href: fresh("conversations", { session: item.session_id }) },
  h("div", { class: "row" }, badge(item.origin ?? "conversation", "turn"), soft(`${item.ns} · ${counted(item.turns, "turn")}`), when(item.last_at)),
  h("p", {}, item.title));

async function transcript(session_id) {
  const page = async (offset) => {
    const answer = await ask("transcript", { session_id, offset });
    return [answer.offset && more("Show earlier", () => page(answer.offset)), ...answer.items.map(turn)];
  };
  const turns = (await page()).filter(Boolean);
  const chosen = turns.find((one) => one.dataset.id === here().id);
  requestAnimationFrame(() => chosen?.scrollIntoView({ block: "center" }));
  return [
    h("div", { class: "row filters" }, h("a", { class: "button", href: fresh("conversations") }, "← All conversations"), soft(session_id)),
    turns.length ? turns : empty("This conversation has no turns"),
  ];
}

const turn = (item) => h("a", { class: `card turn ${item.role}`, href: link({ id: item.id }), "data-id": item.id },
  h("div", { class: "row" }, h("strong", { class: "soft" }, item.speaker ?? item.role), when(item.created_at)),
  h("p", { class: "text" }, item.content, item.length && "…"));
