// One memory, beside the screen: its text, links and history, and the ways to change it.

import { fileLink, here, link, linkTo, sessionLink } from "../address.js";
import { useData } from "../data.js";
import { fullTime } from "../dates.js";
import { canSetStatus, setArchived, setPinned, StatusChoice } from "../parts/actions.js";
import { Button, capitalised, Guarded, Icon, Problem, spaced } from "../parts/basics.js";
import { Doubts, KindBadge, statesOf } from "../parts/cards.js";
import { Content, isProse, matchedWords, PlainText } from "../parts/markdown.js";
import { attempt } from "../parts/notices.js";
import { projectOf } from "../parts/one-project.js";
import { Archive, MessageSquare, Pencil, Pin, Trash2, Waypoints, X } from "../vendor/lucide.js";
import { html, useLayoutEffect, useRef, useState } from "../vendor/preact.js";
import { Audience } from "./audience.js";
import { drafts, startDraft } from "./drafts.js";
import { Editor } from "./editor.js";
import { ForgetDialog } from "./forget.js";
import { History } from "./history.js";

const LINKS_AT_FIRST = 6;
const RELATIONS = new Map(
  Object.entries({
    "out derived_from": "Made from",
    "in derived_from": "Went into",
    "out supersedes": "Replaces",
    "in supersedes": "Replaced by",
    "out note_on": "A note on",
    "in note_on": "Notes",
    "in quoted_for": "Quotations",
    "out quoted_for": "Quoted for the lesson",
    "out silenced_with": "Archived along with",
    "in silenced_with": "Archived along with it",
    "in links_to": "Linked from",
  }),
);

export function Pane({ id, overview }) {
  const pane = useRef(null);
  useLayoutEffect(() => pane.current.scrollTo(0, 0), [id]);
  return html`
    <aside id="pane" ref=${pane} aria-label="Memory" tabindex="0">
      <a class="button quiet close" href=${link({ id: null })} aria-label="Close" title="Close (Esc)">
        <${Icon} of=${X} />
      </a>
      <${Guarded} key=${id}><${Memory} id=${id} overview=${overview} /><//>
    </aside>`;
}

function Memory({ id, overview }) {
  const { data, error } = useData("one", { id, q: here().q }, { keepsLast: true });
  const item = data?.item;
  const draft = drafts.get(id);
  const editor = draft && (item || draft.base) && html`<${Editor} id=${id} item=${item} draft=${draft} />`;
  const problem = error?.status === 404 ? new Error("This memory has been forgotten, or is not in your reach.") : error;
  return html`
    <div class="row top">
      ${item && html`<${KindBadge} item=${item} /><span class="soft">${statesOf(item).join(" · ")}</span>`}
    </div>
    <${Problem} error=${problem} />
    ${editor}
    ${item && !editor && html`
      <${Reading} item=${item} words=${matchedWords(data.marked)} overview=${overview}
        hasLinks=${data.links.length > 0} />`}
    ${item && html`
      <${Links} links=${data.links} />
      ${item.version > 1 && html`<${History} item=${item} canEdit=${overview.can_edit && !item.no_change} />`}
      <${Audience} item=${item} />
      <${About} item=${item} />`}`;
}

function Reading({ item, words, overview, hasLinks }) {
  const [showsSource, setShowsSource] = useState(false);
  const hasText = item.content !== item.title;
  const Text = showsSource ? PlainText : Content;
  return html`
    <div class="stack">
      ${item.title ? html`<h2>${item.title}</h2>` : html`<h2 class="unseen">${capitalised(spaced(item.type))}</h2>`}
      <div class="tools">
        ${overview.can_edit && html`<${Changes} item=${item} overview=${overview} />`}
        <div class="row tight">
          ${item.session_id && item.type !== "review" && html`
            <a class="button quiet" href=${sessionLink(item, item.type === "session" ? null : item.id)}>
              <${Icon} of=${MessageSquare} />Show in its session
            </a>`}
          ${hasLinks && html`
            <a class="button quiet" href=${linkTo("graph", { around: item.id })}>
              <${Icon} of=${Waypoints} />Graph
            </a>`}
          ${hasText && isProse(item) && html`
            <${Button} class="quiet" aria-pressed=${showsSource}
              onClick=${() => setShowsSource(!showsSource)}>Source<//>`}
        </div>
      </div>
      <${Doubts} item=${item} />
      ${hasText && html`<div class="content"><${Text} item=${item} text=${item.content} words=${words} /></div>`}
      ${item.tags && html`
        <div class="row">${item.tags.map((tag) => html`
          <a key=${tag} class="chip" href=${linkTo("memories", { tag })}>${tag}</a>`)}</div>`}
    </div>`;
}

function Changes({ item, overview }) {
  const [isForgetting, setForgetting] = useState(false);
  const { id, pinned, archived } = item;
  const isEverywhere = item.ns === "global" || item.ns === overview.own_ns;
  const project = (isEverywhere && (projectOf(here(), overview) ?? overview.home)) || item.ns;
  const reinstate = () =>
    attempt("update", { id, fields: { superseded_by: null } }, "It is no longer replaced. What replaced it stays too.");
  return html`
    ${item.no_change && html`<p class="soft">${item.no_change}</p>`}
    <div class="row">
      ${canSetStatus(item) && html`<${StatusChoice} item=${item} label="Status" where="pane" />`}
      ${!item.no_change && item.type !== "quotation" && html`
        <${Button} icon=${Pencil} data-key="edit ${id}" onClick=${() => startDraft(id, "edit")}>Edit<//>
        <${Button} icon=${Pin} onClick=${() => setPinned(item, !pinned, project)}>${pinned ? "Unpin" : "Pin"}<//>
        <${Button} icon=${Archive} onClick=${() => setArchived(id, !archived)}>${archived ? "Restore" : "Archive"}<//>
        ${item.superseded_by && html`<${Button} onClick=${reinstate}>Make current again<//>`}`}
      ${!item.no_erasure && html`
        <${Button} icon=${Trash2} class="danger" onClick=${() => setForgetting(true)}>Forget<//>`}
    </div>
    ${isForgetting && html`<${ForgetDialog} item=${item} onClose=${() => setForgetting(false)} />`}`;
}

function Links({ links }) {
  const heading = ({ direction, relation }) =>
    RELATIONS.get(`${direction} ${relation}`) ?? `${direction === "in" ? "← " : ""}${capitalised(spaced(relation))}`;
  return [...Map.groupBy(links, heading)].map(([name, some]) => html`
    <${LinkGroup} key=${name} name=${name} links=${some} />`);
}

function LinkGroup({ name, links }) {
  const [showsAll, setShowsAll] = useState(false);
  const shown = showsAll ? links : links.slice(0, LINKS_AT_FIRST);
  return html`
    <h3 class="label">${name}</h3>
    <div class="rows">
      ${shown.map(({ id, title }) => html`
        <a key=${id} href=${link({ id })}><span class="one-line">${title}</span></a>`)}
    </div>
    ${shown.length < links.length && html`
      <${Button} class="quiet" onClick=${() => setShowsAll(true)}>Show all ${links.length}<//>`}`;
}

function About({ item }) {
  const reference = (ref) =>
    ref.includes("://") ? ref : html`<a class="text-link" href=${fileLink(item.ns, pathIn(ref))}>${ref}</a>`;
  const facts = Object.entries({
    Project: item.ns,
    Created: fullTime(item.created_at),
    Edited: item.updated_at !== item.created_at && fullTime(item.updated_at),
    Expires: item.expires_at && fullTime(item.expires_at),
    Status: item.status && spaced(item.status),
    "Written by": [item.agent_id, item.client, item.token_name].filter(Boolean).join(", "),
    Origin: item.origin,
    Branch: item.branch,
    Refs: item.refs?.map((ref) => html`<div>${reference(ref)}</div>`),
    Id: html`<code>${item.id}</code>`,
  });
  const own = Object.entries(item.metadata ?? {}).map(([name, value]) => [
    name,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);
  return html`
    <h3 class="label">About</h3>
    <dl>${[...facts, ...own].filter(([, value]) => value).map(([name, value]) => html`
      <dt>${name}</dt><dd>${value}</dd>`)}</dl>`;
}

// A ref may end in a line number, an anchor or a symbol.
const pathIn = (ref) => ref.replace(/(:\d+(-\d+)?|#.*|::\w+)$/, "");
