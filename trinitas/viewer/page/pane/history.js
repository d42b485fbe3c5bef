// A memory's edits, newest first, each as what it changed.

import { usePages } from "../data.js";
import { fullTime } from "../dates.js";
import { Button, More } from "../parts/basics.js";
import { Difference } from "../parts/difference.js";
import { attempt } from "../parts/notices.js";
import { html } from "../vendor/preact.js";

const FIELDS = {
  title: "Title",
  content: "Content",
  tags: "Tags",
  refs: "Refs",
  type: "Type",
  status: "Status",
  ns: "Project",
  pinned: "Pinned",
  archived: "Archived",
  superseded_by: "Replaced by",
  importance: "Importance",
  metadata: "Metadata",
  expires_at: "Expires",
  created_at: "Created",
  agent_id: "Agent",
  session_id: "Session",
  role: "Role",
  speaker: "Speaker",
};
const TEXTS = ["title", "content", "metadata"];

const wording = ({ title = null, content, tags = [] }) => ({ title, content, tags });

export function History({ item, canEdit }) {
  const versions = usePages("versions", { id: item.id });
  const former = versions.items?.filter((old) => old.version < item.version) ?? [];
  return html`
    <section class="history" aria-label="History">
      <h3 class="label">History</h3>
      ${former.map((old, place) => html`
        <${Edit} key=${old.version} before=${old} after=${former[place - 1] ?? item}>
          ${!(former[place - 1] ?? item).conflict && old.rivals.map((side) => html`
            <${Dropped} item=${item} side=${side} canEdit=${canEdit} />`)}
          ${canEdit && html`<${Restore} item=${item} old=${old} />`}
        <//>`)}
      <${More} of=${versions} label="Show older edits" />
    </section>`;
}

// Brings back a version's title, text and tags, as a new edit.
function Restore({ item, old }) {
  const [fields, expected] = [old, item].map(wording);
  if (JSON.stringify(fields) === JSON.stringify(expected)) return null;
  const restore = () => attempt("update", { id: item.id, fields, expected }, `It reads as version ${old.version} did.`);
  return html`<${Button} class="quiet" onClick=${restore}>Restore version ${old.version}<//>`;
}

// The other side of a conflict that was settled.
function Dropped({ item, side: { by, text }, canEdit }) {
  if (text === item.content) return null;
  const values = { id: item.id, fields: { content: text }, expected: wording(item) };
  return html`
    <dl><dt>From ${by}</dt><dd class="plain">${text}</dd></dl>
    ${canEdit && html`<${Button} class="quiet" onClick=${() => attempt("update", values, "Saved.")}>Use this text<//>`}`;
}

function Edit({ before, after, children }) {
  const changed = Object.keys(FIELDS).filter((name) => JSON.stringify(before[name]) !== JSON.stringify(after[name]));
  return html`
    <div class="card">
      <p class="soft">Version ${before.version} → ${after.version} · ${fullTime(after.updated_at)}</p>
      ${before.conflict && !after.conflict
        ? html`<p>A conflict was settled.</p>`
        : !changed.length && html`<p>Only a mark changed, such as whether it is confirmed, shared or enforced.</p>`}
      ${changed.length > 0 && html`
        <dl>
          ${changed.map((name) => html`
            <dt>${FIELDS[name]}</dt>
            <dd><${Change} name=${name} before=${before[name]} after=${after[name]} /></dd>`)}
        </dl>`}
      ${children}
    </div>`;
}

function Change({ name, before, after }) {
  if (TEXTS.includes(name)) return html`<${Difference} before=${asText(before)} after=${asText(after)} />`;
  const [old, current] = [before, after].map((value) => asLabels(name, value));
  const label = (one) => {
    if (!current.includes(one)) return html`<del>${one}</del>`;
    return old.includes(one) ? html`<span>${one}</span>` : html`<ins>${one}</ins>`;
  };
  return html`<div class="row difference">${[...new Set([...old, ...current])].map(label)}</div>`;
}

const asText = (value = "") => (typeof value === "string" ? value : JSON.stringify(value, null, 1));

// A value that changes as a whole, as a list of none, one or several labels.
function asLabels(name, value = []) {
  if (Array.isArray(value)) return value;
  if (typeof value === "boolean") return [value ? "yes" : "no"];
  return [name.endsWith("_at") ? fullTime(value) : String(value)];
}
