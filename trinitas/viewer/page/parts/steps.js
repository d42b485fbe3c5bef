// One turn of a session, or one thing that the agent did in it.

import { CircleX, Eye, GitCommitHorizontal, Pencil, Terminal, Wrench } from "../vendor/lucide.js";
import { html, useState } from "../vendor/preact.js";
import { Button, capitalised, firstLine, Icon, spaced, Time } from "./basics.js";
import { FileChip, Opener, statesOf } from "./cards.js";
import { Content } from "./markdown.js";

const FOLDED_FROM = 1400;
const FILES_SHOWN = 8;
const ACTIVITIES = new Map(
  Object.entries({ read: Eye, edit: Pencil, command: Terminal, commit: GitCommitHorizontal, fix: Wrench }),
);

export function Step({ item, isTarget, host }) {
  const isActivity = !item.role && ACTIVITIES.has(item.type);
  const kind = isActivity ? "activity" : `turn ${item.role === "user" ? "user" : ""} ${item.role ? "" : "document"}`;
  return html`
    <div class="${kind} ${isTarget ? "target" : ""} ${item.archived ? "silenced" : ""}" data-step=${item.id}>
      ${isActivity
        ? html`<${Activity} item=${item} />`
        : html`<${Turn} item=${item} host=${host} isTarget=${isTarget} />`}
    </div>`;
}

function Turn({ item, host, isTarget }) {
  const [isUnfolded, setUnfolded] = useState(isTarget);
  const isFolded = item.content.length > FOLDED_FROM && !isUnfolded;
  const kind = item.role === "assistant" && host ? host : capitalised(spaced(item.role ?? item.type));
  const speaker = item.role && item.by ? capitalised(item.by) : (item.speaker ?? kind);
  return html`
    <${Opener} id=${item.id} class="row speaker" title="Open this memory">
      <strong>${speaker}</strong>
      <${Time} at=${item.created_at} clock />
      <span class="soft">${[...statesOf(item), ...(!item.role && item.by ? [`by ${item.by}`] : [])].join(" · ")}</span>
    <//>
    <div class=${isFolded ? "folded-text" : ""}>
      <${Content} item=${item} text=${isFolded ? item.content.slice(0, FOLDED_FROM) : item.content} />
    </div>
    ${isFolded && html`<${Button} class="quiet" onClick=${() => setUnfolded(true)}>Show more<//>`}
    ${!isFolded && item.length && html`
      <${Opener} id=${item.id} class="button quiet"
        data-item=${undefined}>Read all ${item.length.toLocaleString()} characters<//>`}`;
}

function Activity({ item }) {
  const hasFailed = item.status === "failed";
  const icon = html`
    <span class=${hasFailed ? "failed" : item.type}>
      <${Icon} of=${hasFailed ? CircleX : ACTIVITIES.get(item.type)} />
    </span>`;
  if (item.type === "command") return html`${icon}<${Command} item=${item} />`;
  if (item.refs && (item.type === "read" || item.type === "edit")) {
    return html`
      ${icon}
      <div class="row">
        <${Opener} id=${item.id}>${item.type === "read" ? "Read" : "Changed"}<//>
        ${item.refs.slice(0, FILES_SHOWN).map((path) => html`<${FileChip} key=${path} ns=${item.ns} path=${path} />`)}
        ${item.refs.length > FILES_SHOWN && `and ${item.refs.length - FILES_SHOWN} more`}
      </div>`;
  }
  const text =
    item.type === "commit"
      ? html`Committed <code>${item.commit?.slice(0, 7)}</code> ${firstLine(item.content)}`
      : html`Learnt a fix: <${Content} flat item=${item} />`;
  return html`${icon}<${Opener} id=${item.id} class="excerpt">${text}<//>`;
}

// A command is stored as its description, then "$ " and its line, then "Failed:" and the error.
function Command({ item }) {
  const [head, ...failure] = `\n${item.content}`.split("\nFailed:");
  const [description, ...line] = head.split("\n$ ");
  const error = failure.join("\nFailed:").trim();
  return html`
    <div>
      <${Opener} id=${item.id} class="one-line">
        ${item.status === "failed" && html`<strong class="failed">Failed: </strong>`}
        ${description.trim()} <code>${line.join(" ")}</code>
      <//>
      ${error && html`<pre class="error">${error}</pre>`}
    </div>`;
}
