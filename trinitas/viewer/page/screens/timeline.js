// A project's sessions, day by day, among the commits and notes that were made outside any.

import { here, sessionLink } from "../address.js";
import { usePages } from "../data.js";
import { instants } from "../dates.js";
import { ByDay, Empty, firstLine, Header, More, Time } from "../parts/basics.js";
import { FileChip, KindBadge, Opener } from "../parts/cards.js";
import { Dates, Removable, Tabs } from "../parts/filters.js";
import { Content } from "../parts/markdown.js";
import { Commit, Digest, Facts, Title } from "../parts/session-facts.js";
import { html } from "../vendor/preact.js";

const FILES_SHOWN = 4;
const TABS = [
  ["Everything", { only: null }],
  ["Sessions", { only: "sessions" }],
];

export function Timeline({ place, overview }) {
  const { ns, branch, only } = place;
  const list = usePages(
    "timeline",
    { ns, branch, only_sessions: Boolean(only), ...instants(place) },
    { keepsLast: true },
  );
  if (!overview.namespaces.length) return html`<${Header} title="Timeline" /><${Welcome} />`;
  return html`
    <${Header} title="Timeline" about="What your agents did, newest first." />
    <div class="row filters">
      <${Tabs} label="What to show" choices=${TABS} />
      ${branch && html`<${Removable} name="branch">Branch ${branch}<//>`}
      <${Dates} />
    </div>
    ${list.items?.length === 0 && html`
      <${Empty} title="Nothing happened here">
        <p>Take a filter off, or read this project's past sessions and commits:</p>
        <code class="command">trinitas learn</code>
      <//>`}
    <${ByDay} items=${list.items ?? []}>${(items) => html`<div class="thread">${items.map(entry)}</div>`}<//>
    <${More} of=${list} />`;
}

export function Welcome() {
  return html`
    <${Empty} title="Nothing is remembered yet">
      <p>Connect your agents, and they will remember as they work:</p>
      <code class="command">trinitas install</code>
      <p>Or begin with the sessions and commits that a project already has:</p>
      <code class="command">trinitas learn</code>
    <//>`;
}

function entry(item) {
  if (item.counts) return html`<${SessionCard} key=${JSON.stringify([item.ns, item.session_id])} session=${item} />`;
  return html`<${Event} key=${item.id} item=${item} />`;
}

function SessionCard({ session }) {
  const { files, commits } = session;
  return html`
    <article class="card session">
      <div class="title">
        <h3><a class="cover" data-item href=${sessionLink(session)}><${Title} session=${session} /></a></h3>
        <${Time} at=${session.created_at} clock />
      </div>
      <${Facts} session=${session} />
      <${Digest} digest=${session.digest} />
      ${commits.length > 0 && html`
        <div>${commits.map((commit) => html`<${Commit} key=${commit.id} item=${commit} />`)}</div>`}
      ${files.length > 0 && html`
        <div class="row">
          ${files.slice(0, FILES_SHOWN).map((path) => html`<${FileChip} key=${path} ns=${session.ns} path=${path} />`)}
          ${files.length > FILES_SHOWN && html`<span class="soft">+${files.length - FILES_SHOWN}</span>`}
        </div>`}
    </article>`;
}

function Event({ item }) {
  const text = item.type === "commit" ? firstLine(item.content) : item.content;
  return html`
    <${Opener} id=${item.id} class="event">
      <${KindBadge} item=${item} />
      ${item.commit && html`<code class="soft">${item.commit.slice(0, 7)}</code>`}
      <span class="one-line">${item.title ?? html`<${Content} flat item=${item} text=${text} />`}</span>
      ${!here().ns && html`<span class="soft project">${item.ns}</span>`}
      <${Time} at=${item.created_at} clock />
    <//>`;
}
