// What is said of a session both on the timeline and on its own screen.

import { here, linkTo } from "../address.js";
import { duration } from "../dates.js";
import { Bot, GitBranch, GitCommitHorizontal } from "../vendor/lucide.js";
import { html } from "../vendor/preact.js";
import { counted, firstLine, Icon } from "./basics.js";
import { Opener } from "./cards.js";
import { Markdown } from "./markdown.js";

const LABELLED = /^(Asked|Task|Script|Then|Plan|Outcome|Latest|Later|Commits|Pull request|Changed|Open): (.*)/;
const SHOWN_ELSEWHERE = ["Asked", "Commits", "Changed"];

// A digest's lines as pairs of a label and a text. One that a person has rewritten may have no labels.
function linesOf(digest) {
  const lines = digest?.content.split("\n").filter((line) => line.trim()) ?? [];
  return lines.map((line) => line.match(LABELLED)?.slice(1) ?? ["", line]);
}

export function Title({ session }) {
  const asked = linesOf(session.digest).find(([label]) => ["Asked", "Task", "Script"].includes(label));
  return html`<${Markdown} flat text=${asked?.[1] ?? session.title ?? `Session ${session.session_id.slice(0, 8)}`} />`;
}

// Unless `whole`, it leaves out the lines that a session's title, commits and files show.
export function Digest({ digest, whole = false }) {
  const lines = linesOf(digest).filter(([label]) => whole || !SHOWN_ELSEWHERE.includes(label));
  if (!lines.length) return null;
  return html`
    <dl class="digest">
      ${lines.map(([label, text]) => html`
        <dt class=${label.toLowerCase()}>${label || "Digest"}</dt><dd><${Markdown} flat text=${text} /></dd>`)}
    </dl>`;
}

export function Facts({ session, children }) {
  const { host, branch, counts } = session;
  const facts = [
    !here().ns && session.ns,
    session.author?.replace(/^user:/, ""),
    counted(counts.turn ?? 0, "turn"),
    counts.command && counted(counts.command, "command"),
    counts.commit && counted(counts.commit, "commit"),
    duration(session.first_at, session.last_at),
    session.is_part && "part of a longer session",
  ];
  return html`
    <div class="row facts">
      ${host && html`<span class="fact"><${Icon} of=${Bot} />${host}</span>`}
      ${branch && html`
        <a class="fact" href=${linkTo("timeline", { branch })} title="The timeline of this branch">
          <${Icon} of=${GitBranch} />${branch}
        </a>`}
      <span class="soft">${facts.filter(Boolean).join(" · ")}</span>
      ${children}
    </div>`;
}

export function Commit({ item }) {
  return html`
    <${Opener} id=${item.id} class="commit" title=${firstLine(item.content)} data-item=${undefined}>
      <${Icon} of=${GitCommitHorizontal} />
      ${item.commit && html`<code>${item.commit.slice(0, 7)}</code>`}
      <span class="one-line">${firstLine(item.content)}</span>
    <//>`;
}
