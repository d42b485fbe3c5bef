// The files that were changed lately, and the past of one.

import { fileLink, go, here, link, sessionLink } from "../address.js";
import { useData, usePages } from "../data.js";
import { ByDay, counted, Empty, firstLine, Header, Icon, More, Problem, Time } from "../parts/basics.js";
import { Card, KindBadge, Opener } from "../parts/cards.js";
import { Content } from "../parts/markdown.js";
import { backTo } from "../position.js";
import { ArrowLeft, FileCode, GitBranch } from "../vendor/lucide.js";
import { html } from "../vendor/preact.js";

export function Files({ place }) {
  const { data, error } = useData("files", { ns: place.ns });
  const typed = place.name ?? "";
  const matching = data?.items.filter((file) => file.path.toLowerCase().includes(typed.trim().toLowerCase())) ?? [];
  const onSubmit = (event) => {
    event.preventDefault();
    if (typed.trim()) go(fileLink(place.ns, typed.trim()));
  };
  return html`
    <${Header} title="Files" about="What was changed lately. Open a file to see who changed it, when and why." />
    <form class="row filters" onSubmit=${onSubmit}>
      <input class="grow" aria-label="File" placeholder="Filter, or type the path of any file" value=${typed}
        onInput=${({ target }) => go(link({ name: target.value }), { replace: true })} />
      <button>Show its past</button>
    </form>
    <${Problem} error=${error} />
    ${data && !matching.length && html`
      <${Empty} title=${typed ? "No recent change matches" : "No changes are recorded yet"}>
        <p>
          ${typed ? "Press Enter to look further back." : "The hooks record them as agents work."}
        </p>
      <//>`}
    <div class="rows">${matching.map((file) => html`<${FileRow} key="${file.ns} ${file.path}" file=${file} />`)}</div>`;
}

function FileRow({ file }) {
  const cut = file.path.lastIndexOf("/") + 1;
  return html`
    <a href=${fileLink(file.ns, file.path)} data-item class="file-row">
      <${Icon} of=${FileCode} />
      <span class="one-line">
        <strong>${file.path.slice(cut)}</strong> <span class="soft">${file.path.slice(0, cut)}</span>
      </span>
      ${!here().ns && html`<span class="soft project">${file.ns}</span>`}
      <span class="soft">${counted(file.changes, "change")}</span>
      <${Time} at=${file.last_at} />
    </a>`;
}

export function File({ place }) {
  const path = place.path ?? "";
  const list = usePages("file", { path, ns: place.in ?? place.ns });
  const notes = list.pages?.[0].notes ?? [];
  return html`
    <a class="button quiet back" href=${backTo("files")}><${Icon} of=${ArrowLeft} />Files</a>
    <${Header} title=${path.split("/").at(-1) || "File"} about=${path.includes("/") && html`<code>${path}</code>`} />
    ${list.items?.length === 0 && !notes.length && html`<${Empty} title="Nothing is known of this file" />`}
    ${notes.length > 0 && html`
      <h2 class="label">Notes and decisions about it</h2>
      ${notes.map((note) => html`<${Card} key=${note.id} item=${note} />`)}`}
    <${ByDay} items=${list.items ?? []}>
      ${(items) => html`
        <div class="thread">${folded(items).map((run) => html`<${Change} key=${run.at(-1).id} run=${run} />`)}</div>`}
    <//>
    <${More} of=${list} />`;
}

// Joins the edits in a row that were made for the same request.
function folded(items) {
  const runs = [];
  for (const item of items) {
    const last = runs.at(-1)?.[0];
    const continues =
      item.type === "edit" &&
      last?.type === "edit" &&
      last.session_id === item.session_id &&
      last.request === item.request;
    if (continues) runs.at(-1).push(item);
    else runs.push([item]);
  }
  return runs;
}

function Change({ run }) {
  const [item] = run;
  const text = item.type === "commit" ? firstLine(item.content) : item.content;
  const body = html`
    <p class="excerpt">
      ${item.request ? `For “${item.request}”` : html`<${Content} flat item=${item} text=${text} />`}
    </p>`;
  return html`
    <article class="card">
      <div class="row facts">
        <${KindBadge} item=${item} />
        ${run.length > 1 && html`<span class="soft">${run.length} times</span>`}
        ${item.commit && html`<code class="soft">${item.commit.slice(0, 7)}</code>`}
        ${item.session_id && item.host && html`<span class="soft">${item.host}</span>`}
        ${item.branch && html`<span class="fact"><${Icon} of=${GitBranch} />${item.branch}</span>`}
        <span class="push"><${Time} at=${item.created_at} clock /></span>
      </div>
      ${item.session_id
        ? html`<a class="cover" data-item href=${sessionLink(item, item.id)}>${body}</a>`
        : html`<${Opener} id=${item.id} class="cover">${body}<//>`}
    </article>`;
}
