// A memory as an item of a list, and the links and marks that go with one.

import { fileLink, here, link } from "../address.js";
import { FileCode, TriangleAlert, Users } from "../vendor/lucide.js";
import { html } from "../vendor/preact.js";
import { Badge, Icon, spaced, Time } from "./basics.js";
import { Content, matchedWords, PlainText, wholeText } from "./markdown.js";

const TAGS_SHOWN = 4;
const ATOM_KINDS = ["decision", "rejected", "deferred", "fact", "state"];
const RULE_TYPES = ["rule", "preference", "feedback"];
const SHARED = { folder: "In the team's folder", server: "Others can read it" };

const byline = ({ whose }) => whose && `${/^an? (file|import|commit)$/.test(whose) ? "from" : "by"} ${whose}`;

// A link that opens a memory in the pane. With the class `cover`, all of its card is the link.
export function Opener({ id, children, ...attributes }) {
  const current = here().id === id ? "true" : undefined;
  return html`<a href=${link({ id })} data-item data-id=${id} aria-current=${current} ...${attributes}>${children}</a>`;
}

// The manual's word for a memory. What was distilled has the type "atom", and a tag that says what it is. A rule is a
// lesson if it is the user's own, in their words or an agent's.
export function kindOf({ type, tags, by }) {
  if (type === "atom") return tags?.find((tag) => ATOM_KINDS.includes(tag)) ?? "fact";
  return RULE_TYPES.includes(type) && (!by || by === "user, as an agent put it") ? "lesson" : type;
}

export function KindBadge({ item }) {
  const type = kindOf(item);
  return html`<${Badge} word=${item.by ? type : (item.speaker ?? item.role ?? type)} hueOf=${type} />`;
}

export function statesOf(item) {
  if (item.type === "quotation") return []; // it is stored as archived, which keeps it out of searches
  const hasExpired = item.expires_at && new Date(item.expires_at) <= Date.now();
  const states = { pinned: item.pinned, archived: item.archived, replaced: item.superseded_by, expired: hasExpired };
  return Object.keys(states).filter((name) => states[name]);
}

// `item` is what the server calls a card. `children` go at its foot.
export function Card({ item, clock = false, showsStatus = true, children }) {
  const labels = [
    item.ns !== here().ns && item.ns,
    ...statesOf(item),
    showsStatus && item.status && spaced(item.status),
    byline(item),
  ];
  const { title, snippet } = item;
  const tags = item.tags?.filter((tag) => tag !== kindOf(item)) ?? [];
  return html`
    <article class="card">
      <div class="row">
        <${KindBadge} item=${item} />
        <span class="soft">${labels.filter(Boolean).join(" · ")}</span>
        ${item.shared && html`<span class="fact"><${Icon} of=${Users} />${SHARED[item.shared]}</span>`}
        ${tags.slice(0, TAGS_SHOWN).map((tag) => html`<span class="chip">${tag}</span>`)}
        <span class="push"><${Time} at=${item.created_at} clock=${clock} /></span>
      </div>
      <${Opener} id=${item.id} class="cover">
        ${title && html`<h3><${PlainText} flat text=${wholeText(title)} words=${matchedWords(title)} /></h3>`}
        ${snippet.length > 0 && html`
          <p class="excerpt ${item.type === "command" ? "command" : ""}">
            <${Content} flat item=${item} text=${wholeText(snippet)} words=${matchedWords(snippet)} />
          </p>`}
      <//>
      ${item.why && html`<p class="why">Found ${item.why.startsWith("near ") ? "" : "by "}${item.why}</p>`}
      ${children}
    </article>`;
}

// The reasons to doubt a memory that a check against the code found, and its correction.
export function Doubts({ item }) {
  const unchecked = item.unchecked && `unchecked: ${item.unchecked}`;
  const newer = item.newer && html`<${Opener} id=${item.newer} class="text-link">A later note says otherwise.<//>`;
  return [item.stale, item.moved, item.unmerged, unchecked, newer].filter(Boolean).map((text) => html`
    <p class="doubt"><${Icon} of=${TriangleAlert} /><span>${text}</span></p>`);
}

export function FileChip({ ns, path }) {
  const name = path.split("/").at(-1) || path;
  return html`<a class="chip file" href=${fileLink(ns, path)} title=${path}><${Icon} of=${FileCode} />${name}</a>`;
}
