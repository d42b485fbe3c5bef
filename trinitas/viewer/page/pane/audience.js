// Whose words a memory has, and who can see it.

import { linkTo } from "../address.js";
import { useData } from "../data.js";
import { capitalised, Problem } from "../parts/basics.js";
import { html } from "../vendor/preact.js";

const MACHINES = {
  sent: "Your other machines. It is in the folder that they sync through.",
  waits: "Your other machines, after the next sync.",
  sent_earlier: "Your other machines. It was sent before this one stopped syncing.",
};
const TEAM = {
  shared: "Everyone who has the repository. It is in the team's folder, which git carries to them.",
  waits: "Your team, after the next sync-export is committed and pushed.",
  shared_earlier: "Perhaps your team. It was in the team's folder, so git's history or another branch may have it.",
  forgotten: "Whoever reads git's history. It was forgotten in the team's folder, and this copy stays yours.",
};
const NOT_SYNCED = {
  left_out: "Its project is left out of your machines' sync. A machine that got it earlier keeps it.",
  stays: "Your machines do not sync it. Each reads the file for itself.",
};
const SOURCES = { git: "commit", repository: "file", markdown: "file", vault: "file" };

const listed = (names, type) => new Intl.ListFormat("en", { type }).format(names);

export function Audience({ item }) {
  const { data, error } = useData("audience", { id: item.id });
  if (!data) return html`<${Problem} error=${error} />`;
  const others = [MACHINES[data.machines], TEAM[data.team], ...throughServer(data)].filter(Boolean);
  const notes = [
    NOT_SYNCED[data.machines],
    data.team === "stays" && "It does not go to your team with a plain sync-export.",
    SOURCES[item.origin] && `Whoever can read the ${SOURCES[item.origin]} that it came from can read it there.`,
    data.joined && `This project has joined ${data.joined}. What learn or team share sent has a copy there.`,
    data.is_on_server && "Whoever runs the server can read its database.",
  ];
  const claimed = item.origin === "team" && item.author === "repository";
  return html`
    <h3 class="label">Whose it is, and who can see it</h3>
    <dl class="audience">
      <dt>Words of</dt>
      <dd>
        ${capitalised(data.whose)}
        ${claimed && html`<p class="soft">So says its file in the team's folder. Anyone who commits can write one.</p>`}
        ${item.conflict && !data.is_on_server && html`
          <p><a class="text-link" href=${linkTo("sync")}>Another edit of it disagrees</a></p>`}
      </dd>
      <dt>Seen by</dt>
      <dd>
        ${!others.length && html`<p>${data.is_on_server ? "Only you." : "Only this machine."}</p>`}
        ${others.map((line) => html`<p>${line}</p>`)}
        ${notes.filter(Boolean).map((line) => html`<p class="soft">${line}</p>`)}
        ${data.team === "forgotten" && html`<a class="text-link" href=${linkTo("sync")}>See who forgot it</a>`}
      </dd>
    </dl>`;
}

function throughServer({ readers, is_on_server, is_in_postgres }) {
  const where = is_on_server ? "On this server" : "Through a server of this store";
  if (readers.anybody) return [`${where}: anybody who can reach it, since it asks for no token.`];
  const who = [
    readers.its_person && "the person whose own namespace this is",
    readers.everyone && "everyone who can sign in",
    readers.groups.length > 0 && `people whose login has ${listed(readers.groups, "disjunction")}`,
    readers.tokens.length > 0 && `the ${readers.tokens.length > 1 ? "tokens" : "token"} of ${listed(readers.tokens)}`,
    readers.unknown && "people who sign in, as that server's settings allow",
  ].filter(Boolean);
  return [who.length && `${where}: ${who.join("; ")}.`, is_in_postgres && "Whoever can connect to the database."];
}
