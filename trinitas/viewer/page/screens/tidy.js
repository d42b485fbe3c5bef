// Notes that are stale, that conflict or that repeat each other, with the ways to settle each.

import { link, linkTo } from "../address.js";
import { useData } from "../data.js";
import { startDraft } from "../pane/drafts.js";
import { setArchived } from "../parts/actions.js";
import { Badge, Button, counted, Empty, Header, Problem, Time } from "../parts/basics.js";
import { Doubts, KindBadge, Opener } from "../parts/cards.js";
import { OneSide } from "../parts/difference.js";
import { Content } from "../parts/markdown.js";
import { attempt } from "../parts/notices.js";
import { ChooseProject, projectOf } from "../parts/one-project.js";
import { isOnTeamServer } from "../server.js";
import { Archive, Check, Pencil } from "../vendor/lucide.js";
import { html, useState } from "../vendor/preact.js";

const SHOWN_AT_A_TIME = 30;
const EXPLANATIONS = {
  stale: "It names code that is gone.",
  conflicting: "A later note says otherwise.",
  duplicate: "A later note says the same.",
};

export function Tidy({ place, overview }) {
  const ns = projectOf(place, overview);
  // A thorough look takes too long to repeat whenever an agent writes. The quick one stays until it has come.
  const further = useData("concerns", ns && place.thorough ? { ns, thorough: true } : null, { isLive: false });
  const thorough = Boolean(further.data || further.error);
  const quick = useData("concerns", ns && !thorough ? { ns } : null);
  const { data, error } = thorough ? further : quick;
  const [count, setCount] = useState(SHOWN_AT_A_TIME);
  const about = "Notes that may be out of date, or that repeat each other.";
  const header = html`<${Header} title="Needs a look" about=${about} />`;
  if (!ns) return html`${header}<${ChooseProject} overview=${overview} />`;
  if (!data) return html`${header}<${Problem} error=${error} />`;
  return html`
    ${header}
    <${Problem} error=${error} />
    <${Limits} data=${data} isThorough=${thorough} canEdit=${overview.can_edit} />
    ${data.items.length
      ? html`<h2 class="label">${counted(data.items.length, "thing")} to settle</h2>`
      : html`<${Empty} title=${data.has_sync_conflicts ? "Nothing else needs a look" : "Nothing needs a look"} />`}
    ${data.items.slice(0, count).map((item) => html`
      <${Concern} key="${item.kind} ${item.id} ${item.later?.id}" item=${item} canEdit=${overview.can_edit} />`)}
    ${count < data.items.length && html`
      <${Button} class="more" onClick=${() => setCount(count + SHOWN_AT_A_TIME)}>Show more<//>`}`;
}

// Says what was not looked at, so that an empty list does not mislead.
function Limits({ data, isThorough, canEdit }) {
  const command = isOnTeamServer ? "trinitas viewer --url" : "trinitas viewer";
  return html`
    ${data.has_sync_conflicts && html`
      <p class="callout row">
        Some notes were changed in two places at once.
        <a class="text-link" href=${linkTo("sync")}>Settle those under Sync</a>
      </p>`}
    ${data.truncated && !isThorough && html`
      <p class="callout row">
        Only the newest ${data.depth} notes were compared.
        <a class="text-link" href=${link({ thorough: "yes" })}>Look further back</a>
      </p>`}
    ${data.truncated && isThorough && html`<p class="callout">There may be more. They follow as these are settled.</p>`}
    ${!data.checks_code && html`
      <p class="callout">
        To find stale notes too, run <code>${command}</code> in this project's folder, with code checks on.
      </p>`}
    ${!canEdit && !isOnTeamServer && data.items.length > 0 && html`
      <p class="callout">To settle them here, start the viewer with <code>--edit</code>.</p>`}`;
}

function Concern({ item, canEdit }) {
  const { id, later } = item;
  const confirm = () => attempt("confirm", { id, kind: item.kind, later: later?.id }, later ? "Both stay." : "Confirmed.");
  const text = (note, side) => {
    if (!later) return html`<${Content} item=${note} />`;
    return html`<${OneSide} side=${side} before=${item.content} after=${later.content} />`;
  };
  return html`
    <article class="card concern stack">
      <h3 class="row"><${Badge} word=${item.kind} />${EXPLANATIONS[item.kind]}</h3>
      <div class="pair">
        <${Note} item=${item} name=${later ? "Earlier" : "Remembered"} other=${later} canEdit=${canEdit}>
          ${text(item, "before")}
        <//>
        ${later && html`
          <${Note} item=${later} name="Later" other=${item} canEdit=${canEdit}>${text(later, "after")}<//>`}
        ${item.kind === "stale" && html`
          <div class="stack"><span class="label">The code now</span><${Doubts} item=${item} /></div>`}
      </div>
      ${canEdit && !item.no_change && html`
        <div class="row">
          <${Button} icon=${Check} onClick=${confirm}>${later ? "Confirm both" : "Confirm that it holds"}<//>
        </div>`}
    </article>`;
}

function Note({ item, name, other, canEdit, children }) {
  const keep = () => {
    const expected = other.length ? {} : { content: other.content }; // only the start of a long one is here
    attempt("replace", { id: other.id, by: item.id, expected }, "Replaced by the one that you kept.");
  };
  return html`
    <div class="stack" role="group" aria-label=${name}>
      <${Opener} id=${item.id} class="row" title="Open this memory">
        <span class="label">${name}</span><${KindBadge} item=${item} />
        <span class="push"><${Time} at=${item.created_at} /></span>
      <//>
      ${item.title && html`<strong>${item.title}</strong>`}
      ${children}
      ${item.length && html`<span class="soft">Open it to read the rest.</span>`}
      ${canEdit && html`
        <div class="row tight choices">
          ${other && !other.no_change && html`<${Button} onClick=${keep}>Keep only this<//>`}
          ${item.no_change && html`<span class="soft">${item.no_change}</span>`}
          ${!item.no_change && html`
            <${Button} class="quiet" icon=${Pencil} onClick=${() => startDraft(item.id, "replace")}>Replace…<//>
            <${Button} class="quiet" icon=${Archive} onClick=${() => setArchived(item.id, true)}>Archive<//>`}
        </div>`}
    </div>`;
}
