// What a hook told an agent, and the ways to put a wrong item right.

import { useData } from "../data.js";
import { startDraft } from "../pane/drafts.js";
import { get } from "../server.js";
import { BellOff, Pencil, Sparkles } from "../vendor/lucide.js";
import { html } from "../vendor/preact.js";
import { setArchived } from "./actions.js";
import { Button, counted, Icon, Problem, Time } from "./basics.js";
import { Doubts, KindBadge, Opener } from "./cards.js";
import { Content } from "./markdown.js";
import { Digest } from "./session-facts.js";
import { statesIn } from "./steps.js";

const IDS_PER_REQUEST = 100;

// Each host has its own names for these moments.
const MOMENTS = [
  [/subagent/i, "when a subagent started"],
  [/sessionstart|created/i, "at the start"],
  [/prompt|beforeagent|message/i, "at a prompt"],
  [/fail/i, "when a command failed"],
  [/tool|file/i, "as it used a tool"],
];

// Returns `{ byId, error }` with the memories that some injections name.
export function useToldMemories(entries) {
  const ids = [...new Set(entries.flatMap((entry) => entry.reasons.map(([id]) => id)))];
  const request = async (name) => {
    const batches = Map.groupBy(ids, (_, place) => Math.floor(place / IDS_PER_REQUEST)).values();
    const answers = await Promise.all([...batches].map((some) => get(name, { ids: JSON.stringify(some) })));
    return { items: answers.flatMap((answer) => answer.items) };
  };
  const { data, error } = useData("cards", { ids }, { request, keepsLast: true });
  return { byId: data && new Map(data.items.map((item) => [item.id, item])), error };
}

export function Injection({ entry, told, canEdit }) {
  const moment = MOMENTS.find(([pattern]) => pattern.test(entry.event))?.[1] ?? `at ${entry.event}`;
  const reasons = [...new Map(entry.reasons)]; // several passages of one memory are one item
  return html`
    <div class="injection">
      <div class="row heading">
        <${Icon} of=${Sparkles} />
        <strong title=${entry.event}>Told ${moment}</strong>
        ${entry.agent_id && html`<span class="soft">to the subagent ${entry.agent_id}</span>`}
        <span class="soft">${counted(entry.tokens, "token")}</span>
        <span class="push"><${Time} at=${entry.time} clock /></span>
      </div>
      <${Problem} error=${told.error} />
      ${entry.notices?.map((notice) => html`<p key=${notice} class="told-item soft">${notice}</p>`)}
      ${told.byId && reasons.map(([id, why]) => html`
        <${ToldItem} key=${id} item=${told.byId.get(id)} why=${explained(why)} canEdit=${canEdit} />`)}
    </div>`;
}

// With `whole` it shows all of the text, and otherwise two lines.
export function ToldItem({ item, why, canEdit, whole = false }) {
  if (!item) {
    return html`<p class="told-item soft">${why}. This memory has been forgotten, or is not in your reach.</p>`;
  }
  const states = statesIn(item);
  return html`
    <div class="told-item ${item.archived ? "silenced" : ""}">
      <div class="row">
        <${KindBadge} item=${item} />
        <span class="soft">${[why, ...states].filter(Boolean).join(" · ")}</span>
        ${canEdit && !item.no_change && html`
          <span class="row push tight">
            <${Button} class="quiet" icon=${Pencil} onClick=${() => startDraft(item.id, "edit")}>Correct<//>
            <${Button} class="quiet" icon=${BellOff} onClick=${() => setArchived(item.id, !item.archived)}>
              ${item.archived ? "Restore" : "Silence"}
            <//>
          </span>`}
      </div>
      <${Opener} id=${item.id} class="told-text ${whole ? "" : "excerpt"}">
        ${item.title && item.title !== item.content && html`<strong>${item.title}: </strong>`}
        ${whole && item.type === "session"
          ? html`<${Digest} whole digest=${item} />`
          : html`<${Content} flat item=${item} />`}
      <//>
      <${Doubts} item=${item} />
    </div>`;
}

function explained(why) {
  if (why === "briefing") return "Part of the briefing";
  if (why === "lesson, briefing") return "Part of the briefing, as your lesson";
  if (why.startsWith("lesson, ")) return `Your lesson (${why.slice("lesson, ".length)})`;
  if (why === "same error") return "The same error came before";
  if (why.startsWith("file ")) return `About ${why.slice("file ".length)}`;
  if (why.startsWith("prompt, by ")) return `Matched the prompt by ${why.slice("prompt, by ".length)}`;
  return why;
}
