// How the sync stands, between the user's machines and with each team's folder, and its conflicts.

import { useData, usePages } from "../data.js";
import { fullTime } from "../dates.js";
import { Badge, counted, Empty, Header, More, Problem } from "../parts/basics.js";
import { Opener } from "../parts/cards.js";
import { Conflict } from "../parts/conflict.js";
import { html } from "../vendor/preact.js";

const PROBLEMS_SHOWN = 5;

export function Sync({ place, overview }) {
  const { data, error } = useData("machines", {}, { polls: true });
  const conflicts = usePages("sync_conflicts", { ns: place.ns });
  const header = html`<${Header} title="Sync" about="What goes to your other machines, and to your team through git." />`;
  if (data?.is_on_server) {
    return html`
      ${header}
      <${Empty} title="There is nothing to sync">
        <p>Everybody reads and writes these memories on the server. Open one to see who can read it.</p>
        ${overview.server && html`<p>For this machine's own store, start the viewer outside this project.</p>`}
      <//>`;
  }
  if (!data && !error) return header;
  const total = conflicts.pages?.[0].total;
  return html`
    ${header}
    ${total > 0 && html`
      <h2 class="label">${counted(total, "memory was", "memories were")} changed in two places at once</h2>
      ${!overview.can_edit && html`<p class="callout">To settle a conflict here, start the viewer with <code>--edit</code>.</p>`}
      ${conflicts.items.map((item) => html`
        <${Conflict} key=${item.id} item=${item} machine=${data?.status?.name} canEdit=${overview.can_edit} />`)}`}
    ${total === 0 && html`<p class="soft">There are no conflicts${place.ns && " in this project"}.</p>`}
    <${More} of=${conflicts} label="Show more" />
    <h2 class="label">Your machines</h2>
    <${Problem} error=${error} />
    ${data && html`<section class="card sync stack"><${Machines} ...${data} /></section>`}
    <h2 class="label">The team's folder</h2>
    <${TeamFolders} ns=${place.ns} />`;
}

function Machines({ status, is_in_postgres }) {
  if (is_in_postgres) return html`<p>This store is in PostgreSQL. Connect each of your machines to it.</p>`;
  if (!status || status.is_stopped) {
    return html`
      <h3>${status ? "Stopped" : "Not set up"}</h3>
      <p>Your machines can keep the same memories, encrypted, through a folder that Syncthing, Dropbox or iCloud carries.</p>
      <div>
        <code class="command">trinitas sync setup ${status?.folder ?? "FOLDER"}</code>
        ${!status && html`
          <p>Take what <code>trinitas sync key</code> prints to the other machine, and run there:</p>
          <code class="command">trinitas sync setup FOLDER --key-file FILE</code>`}
      </div>`;
  }
  const others = status.machines.filter((one) => !one.is_this);
  const heard = (one) => html`
    <p>${one.name} <span class="soft">last wrote on ${fullTime(one.heard_at)}</span>
      ${one.is_silent && html` <${Badge} word="silent" hueOf="stale" />`}</p>`;
  const waiting = [
    status.to_send > 0 && `${counted(status.to_send, "memory", "memories")}${status.has_more_to_send ? " or more" : ""} to send`,
    status.to_read > 0 && `${counted(status.to_read, "file")} to read`,
  ];
  const problems = status.problems.map(({ finding, advice }) => `${finding} ${advice}`);
  return html`
    <h3>This machine is ${status.name}</h3>
    <${Problems} texts=${status.fault ? [status.fault] : problems} />
    <${Facts} facts=${{
      Folder: html`<code>${status.folder}</code>`,
      "Last sync": status.last_run ? fullTime(status.last_run) : "None yet",
      "Other machines": others.length ? others.map(heard) : "None has been heard yet",
      Waiting: waiting.filter(Boolean).join(", ") || (status.fault ? "Nothing to send" : "Nothing"),
      "Left out": status.left_out.join(", "),
    }} />
    <p class="soft">It syncs by itself while an agent is open. <code>trinitas sync</code> does it now.</p>`;
}

// Each look reads all of a folder's files, so it is not repeated whenever an agent writes.
function TeamFolders({ ns }) {
  const { data, error } = useData("team_folders", { ns }, { isLive: false });
  if (error) return html`<${Problem} error=${error} />`;
  if (!data) return null;
  if (data.items.length) {
    return data.items.map((one) => html`<${TeamFolder} key=${one.ns} folder=${one} isRead=${data.is_read_by_itself} />`);
  }
  return html`
    <section class="card sync stack">
      <h3>Not set up${ns && " for this project"}</h3>
      <p>To share a project's decisions, tasks and chosen lessons through git, run this in its folder, and commit:</p>
      <code class="command">trinitas sync-export</code>
    </section>`;
}

function TeamFolder({ folder, isRead }) {
  const waiting = Object.entries({ new: folder.to_add, edited: folder.to_update, forgotten: folder.to_remove })
    .filter(([, count]) => count)
    .map(([name, count]) => `${count.toLocaleString()} ${name}`);
  const news = `It has changed since, and ${isRead ? "your agent's next call" : "`trinitas sync-import`"} reads it.`;
  return html`
    <section class="card sync stack">
      <h3>${folder.ns}</h3>
      <${Problems} texts=${folder.problems} />
      <${Facts} facts=${{
        Folder: html`<code>${folder.path}</code>`,
        Branch: folder.branch,
        Holds: counted(folder.memories, "memory", "memories"),
        "Last read": withCode(folder.read_at ? `${fullTime(folder.read_at)}${folder.has_news ? `. ${news}` : ""}` : "Never"),
        Waiting: withCode(waiting.length ? `${waiting.join(", ")}. Run \`trinitas sync-export\`, and commit.` : "Nothing"),
        "Left out": folder.left_out.length > 0 && folder.left_out.map((line) => html`<p>${withCode(line)}</p>`),
      }} />
      ${folder.forgotten.map((one) => html`<${Forgotten} key=${one.id} item=${one} />`)}
    </section>`;
}

function Forgotten({ item }) {
  return html`
    <div class="callout stack">
      <p>
        <strong>Your ${item.type} was forgotten in the folder${item.by && `, in a commit by ${item.by}`}.</strong>
        ${item.holds ? " Your team has lost it, but it stays in your store." : " Agents are not told it here."}
      </p>
      ${item.holds
        ? html`<${Opener} id=${item.id} class="plain text-link">${item.content}<//>`
        : html`<p class="plain">${item.content}</p>`}
      <p class="soft">To share it again, store it in new words. <code>trinitas forget ${item.id}</code> erases your copy.</p>
    </div>`;
}

const Facts = ({ facts }) => html`
  <dl>${Object.entries(facts).filter(([, value]) => value).map(([name, value]) => html`
    <dt>${name}</dt><dd>${value}</dd>`)}</dl>`;

function Problems({ texts }) {
  const more = texts.length - PROBLEMS_SHOWN;
  const shown = more > 0 ? [...texts.slice(0, PROBLEMS_SHOWN), `And ${counted(more, "more problem")}.`] : texts;
  return shown.map((text) => html`<p class="callout warning">${withCode(text)}</p>`);
}

// The commands' sentences have each command between backticks.
const withCode = (text) => text.split("`").map((part, place) => (place % 2 ? html`<code>${part}</code>` : part));
