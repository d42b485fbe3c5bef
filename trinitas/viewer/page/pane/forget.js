// The dialog that says what goes with a memory and what stays, before it is erased.

import { go, link } from "../address.js";
import { change, dropUnused, useData } from "../data.js";
import { Button, counted, Problem, spaced } from "../parts/basics.js";
import { KindBadge } from "../parts/cards.js";
import { Dialog } from "../parts/dialog.js";
import { Content, wholeText } from "../parts/markdown.js";
import { dropChanges, notify } from "../parts/notices.js";
import { html, useState } from "../vendor/preact.js";
import { dropDraft } from "./drafts.js";

export function ForgetDialog({ item, onClose }) {
  const { data: plan, error } = useData("forgetting", { id: item.id });
  const [purges, setPurges] = useState(false);
  const [failure, setFailure] = useState(null);
  const erase = async () => {
    try {
      const outcome = await change("forget", { id: item.id, confirm: true, purge_backups: purges });
      dropDraft(item.id);
      dropChanges();
      dropUnused();
      go(link({ id: null }), { replace: true });
      notify(report(outcome), { stays: !outcome.erased || outcome.backups.length > 0 });
    } catch (caught) {
      setFailure(caught);
    }
  };
  return html`
    <${Dialog} title="Forget this memory?" onClose=${onClose}>
      <blockquote class="excerpt">
        ${item.title ?? html`<${Content} flat item=${item} text=${item.content.slice(0, 300)} />`}
      </blockquote>
      ${plan && html`<${Plan} plan=${plan} item=${item} />`}
      ${plan?.can_purge && html`
        <label class="row check">
          <input type="checkbox" checked=${purges} onChange=${({ target }) => setPurges(target.checked)} />
          Also erase all that was ever forgotten from the backups
        </label>`}
      <${Problem} error=${failure ?? error} />
      <div class="row">
        <${Button} onClick=${onClose}>Keep it<//>
        <${Button} class="danger" disabled=${!plan} onClick=${erase}>Erase for good<//>
      </div>
    <//>`;
}

function Plan({ plan, item }) {
  const others = Object.values(plan.types).reduce((sum, count) => sum + count, 0);
  const kinds = Object.entries(plan.types)
    .map(([type, count]) => `${spaced(type)}: ${count}`)
    .join(", ");
  return html`
    <section aria-label="What is erased">
      <h3 class="label">Erased, with no way back</h3>
      <ul>
        <li>This memory${plan.versions > 0 && `, and its ${counted(plan.versions, "former version")}`}</li>
        ${plan.links > 0 && html`<li>Its ${counted(plan.links, "link")} with other memories</li>`}
        ${others > 0 && html`
          <li>${counted(others, "memory that quotes or belongs", "memories that quote or belong")} to it (${kinds})
            <${Named} cards=${plan.others} />
            ${others > plan.others.length && html`<p class="soft">and ${others - plan.others.length} more</p>`}
          </li>`}
      </ul>
    </section>
    <section aria-label="What stays">
      <h3 class="label">Not erased</h3>
      <ul>
        ${!others && html`<li>Any other memory</li>`}
        ${item.session_id && html`<li>The rest of its session, and the host's own transcript</li>`}
        ${plan.earlier.length > 0 && html`
          <li>What it replaced, which stays out of searches<${Named} cards=${plan.earlier} /></li>`}
        <li>
          Copies in exports, in your own files${plan.can_purge ? " and, unless you tick the box," : " and"} in backups
          ${plan.can_purge && " that you made"}
        </li>
      </ul>
    </section>`;
}

function Named({ cards }) {
  return cards.map((card) => html`
    <p key=${card.id} class="named">
      <${KindBadge} item=${card} /><span class="one-line">${wholeText(card.title ?? card.snippet)}</span>
    </p>`);
}

function report({ removed, erased, obstacle, backups }) {
  const sentences = [`${erased ? "Erased" : "Removed"} ${counted(removed, "memory", "memories")}.`];
  if (obstacle) sentences.push(obstacle);
  if (backups.length) sentences.push(`The text is still in ${counted(backups.length, "backup")}.`);
  return sentences.join(" ");
}
