// One turn of a session, or one thing that the agent did in it.

import { CircleX, Eye, GitCommitHorizontal, Pencil, Terminal, Wrench } from "../vendor/lucide.js";
import { html, useState } from "../vendor/preact.js";
import { Button, capitalised, firstLine, Icon, spaced, Time } from "./basics.js";
import { FileChip, Opener, statesOf } from "./cards.js";
import { Content, PlainText } from "./markdown.js";

const FOLDED_FROM = 1400;
const FILES_SHOWN = 8;
const ACTIVITIES = new Map(
  Object.entries({ read: Eye, edit: Pencil, command: Terminal, commit: GitCommitHorizontal, fix: Wrench }),
);

const marked = (text, words) => html`<${PlainText} flat text=${text} words=${words} />`;

// In a session, "silenced" says better than "archived" that no agent is told of it.
export const statesIn = (item) => statesOf(item).map((state) => (state === "archived" ? "silenced" : state));

export function Step({ item, isTarget, host }) {
  const isActivity = !item.role && ACTIVITIES.has(item.type);
  const kind = isActivity ? "activity" : `turn ${item.role === "user" ? "user" : ""} ${item.role ? "" : "document"}`;
  const words = new Set(item.words);
  return html`
    <div class="${kind} ${isTarget ? "target" : ""} ${item.archived ? "silenced" : ""}" data-step=${item.id}>
      ${isActivity
        ? html`<${Activity} item=${item} words=${words} />`
        : html`<${Turn} item=${item} host=${host} words=${words} isTarget=${isTarget} />`}
      ${isActivity && statesOf(item).length > 0 && html`<span class="states">${statesIn(item).join(" · ")}</span>`}
    </div>`;
}

function Turn({ item, host, words, isTarget }) {
  const [isUnfolded, setUnfolded] = useState(isTarget);
  const isFolded = item.content.length > FOLDED_FROM && !isUnfolded;
  const kind = item.role === "assistant" && host ? host : capitalised(spaced(item.role ?? item.type));
  const speaker = item.role && item.by ? capitalised(item.by) : (item.speaker ?? kind);
  return html`
    <${Opener} id=${item.id} class="row speaker" title="Open this memory">
      <strong>${speaker}</strong>
      <${Time} at=${item.created_at} clock />
      <span class="soft">${[...statesIn(item), ...(!item.role && item.by ? [`by ${item.by}`] : [])].join(" · ")}</span>
    <//>
    <div class=${isFolded ? "folded-text" : ""}>
      <${Content} item=${item} words=${words} text=${isFolded ? item.content.slice(0, FOLDED_FROM) : item.content} />
    </div>
    ${isFolded && html`<${Button} class="quiet" onClick=${() => setUnfolded(true)}>Show more<//>`}
    ${!isFolded && item.length && html`
      <${Opener} id=${item.id} class="button quiet"
        data-item=${undefined}>Read all ${item.length.toLocaleString()} characters<//>`}`;
}

function Activity({ item, words }) {
  const hasFailed = item.status === "failed";
  const icon = html`
    <span class=${hasFailed ? "failed" : item.type}>
      <${Icon} of=${hasFailed ? CircleX : ACTIVITIES.get(item.type)} />
    </span>`;
  if (item.type === "command") return html`${icon}<${Command} item=${item} words=${words} />`;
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
      ? html`Committed <code>${item.commit?.slice(0, 7)}</code> ${marked(words.size ? item.content : firstLine(item.content), words)}`
      : html`Learnt a fix: <${Content} flat item=${item} words=${words} />`;
  return html`${icon}<${Opener} id=${item.id} class=${words.size ? "" : "excerpt"}>${text}<//>`;
}

// A command is stored as its description, then "$ " and its line, then "Failed:" and the error.
function Command({ item, words }) {
  const [head, ...failure] = `\n${item.content}`.split("\nFailed:");
  const [description, ...line] = head.split("\n$ ");
  const error = failure.join("\nFailed:").trim();
  return html`
    <div>
      <${Opener} id=${item.id} class=${words.size ? "" : "one-line"}>
        ${item.status === "failed" && html`<strong class="failed">Failed: </strong>`}
        ${marked(description.trim(), words)} <code>${marked(line.join(" "), words)}</code>
      <//>
      ${error && html`<pre class="error">${marked(error, words)}</pre>`}
    </div>`;
}
