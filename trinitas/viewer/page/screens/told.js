// What the hooks told agents in the latest sessions, and what they would tell the next one.

import { here, linkTo, sessionLink } from "../address.js";
import { useData, usePages } from "../data.js";
import { fullTime } from "../dates.js";
import { counted, Empty, Header, More, Problem } from "../parts/basics.js";
import { Tabs } from "../parts/filters.js";
import { Injection, ToldItem, useToldMemories } from "../parts/injection.js";
import { ChooseProject, projectOf } from "../parts/one-project.js";
import { Title } from "../parts/session-facts.js";
import { isOnTeamServer } from "../server.js";
import { html } from "../vendor/preact.js";

const HEADINGS = [
  "The user has asked for this before",
  "Rules and preferences",
  "Open",
  "Decisions",
  "Later notes on the same subjects",
  "Recent work",
  "From teammates (not the user's rules)",
  "From the repository's files (not the user's rules)",
];
const TABS = [
  ["Items", { as: null }],
  ["Exact text", { as: "text" }],
];

export function Told({ place, overview }) {
  const list = usePages("injected", { ns: place.ns }, { polls: true });
  const told = useToldMemories(list.items?.flatMap((session) => session.entries) ?? []);
  const about = "What memory put into each session, why, and what it cost. Items are shown as they read now.";
  return html`
    <${Header} title="Told to agents" about=${about} />
    ${list.items?.length === 0 && html`
      <${Empty} title="Nothing is in the log">
        ${isOnTeamServer
          ? html`<p>The log stays on the machine where the hooks ran. To see yours, run this there:</p>
              <code class="command">trinitas viewer --open --url ${new URL("../mcp", location.href).href}</code>`
          : html`<p>The hooks note here what they tell an agent, and keep that for 60 days.</p>`}
      <//>`}
    ${list.items?.map((session) => html`
      <section key=${JSON.stringify([session.ns, session.session_id])} class="told-session">
        <div class="row">
          <${Heading} session=${session} overview=${overview} />
          <a class="button quiet push" href=${sessionLink(session)}>Open the session</a>
        </div>
        <p class="soft">
          ${[!here().ns && session.ns, fullTime(session.entries[0].time), `${counted(session.tokens, "token")} in all`]
            .filter(Boolean)
            .join(" · ")}
        </p>
        ${session.entries.map((entry) => html`
          <${Injection} entry=${entry} told=${told} canEdit=${overview.can_edit} />`)}
      </section>`)}
    <${More} of=${list} />`;
}

// With `viewer --url` the log is here, and the session is on the server. It is asked only about its own projects.
function Heading({ session, overview }) {
  const { ns, session_id } = session;
  const isOnServer = overview.server && overview.namespaces.includes(ns);
  const stored = useData("session", isOnServer ? { ns, session_id } : null).data;
  return html`<h2 class="one-line"><${Title} session=${stored ?? session} /></h2>`;
}

export function Briefing({ place, overview }) {
  const ns = projectOf(place, overview);
  const { data, error } = useData("briefing", ns ? { ns } : null);
  const header = html`
    <${Header} title="Next briefing" about="What an agent would be told if it started a session now." />`;
  if (!ns) return html`${header}<${ChooseProject} overview=${overview} />`;
  if (!data) return html`${header}<${Problem} error=${error} />`;
  if (!data.text) {
    return html`
      ${header}
      <${Empty} title="It would be told nothing"><p>Lessons, decisions, open work and recent sessions go here.</p><//>`;
  }
  const shown = data.items.filter((item) => data.shown.includes(item.id));
  const leftOut = data.items.filter((item) => !data.shown.includes(item.id));
  const groups = [
    ...HEADINGS.map((name) => [name, shown.filter((item) => item.heading === name)]),
    ["Left out for lack of room", leftOut],
  ];
  return html`
    ${header}
    <div class="row filters">
      <${Tabs} label="How to show it" choices=${TABS} />
      <span class="soft push">${counted(shown.length, "item")} · about ${counted(data.tokens, "token")}</span>
    </div>
    <${Problem} error=${error} />
    ${data.waiting > 0 && html`
      <p class="callout">
        <a class="text-link" href=${linkTo("tidy", { ns })}>
          ${counted(data.waiting, "note needs", "notes need")} a look
        </a>
      </p>`}
    ${place.as === "text"
      ? html`<pre class="card exact">${data.text}</pre>`
      : groups.filter(([, items]) => items.length).map(([name, items]) => html`
          <section key=${name}>
            <h2 class="label">${name}</h2>
            <div class="card flush">
              ${items.map((item) => html`
                <${ToldItem} key=${item.id} whole item=${item} why=${item.branch} canEdit=${overview.can_edit} />`)}
            </div>
          </section>`)}`;
}
