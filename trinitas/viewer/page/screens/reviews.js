// Reviews with their findings. Those that still wait for an answer come first, however old they are.

import { here } from "../address.js";
import { usePages } from "../data.js";
import { Badge, Empty, Header, More, spaced, Time } from "../parts/basics.js";
import { Opener, statesOf } from "../parts/cards.js";
import { Markdown } from "../parts/markdown.js";
import { html } from "../vendor/preact.js";

const names = (perspectives) => spaced(perspectives.join(", "));

export function Reviews({ place: { ns } }) {
  const sections = [
    ["Under way", usePages("reviews", { ns, finished: "false" })],
    ["Finished", usePages("reviews", { ns, finished: "true" })],
  ];
  return html`
    <${Header} title="Reviews" about="Work that was checked from several perspectives." />
    ${sections.every(([, list]) => list.items?.length === 0) && html`
      <${Empty} title="None yet">
        <p>Ask your agent for one, or run:</p><code class="command">git diff | trinitas review - --live</code>
      <//>`}
    ${sections.map(([name, list]) => html`
      <section key=${name} aria-label=${name}>
        ${list.items?.length > 0 && html`<h2 class="label">${name}</h2>`}
        ${list.items?.map((item) => html`<${Review} key=${item.review_id} item=${item} />`)}
        <${More} of=${list} />
      </section>`)}`;
}

function Review({ item }) {
  const task = html`<${Markdown} flat text=${item.title ?? item.task} />`;
  const labels = [
    !here().ns && item.ns,
    item.pending.length > 0 && `for ${names(item.pending)}`,
    ...statesOf(item),
    (item.title || item.content) && "edited",
  ];
  return html`
    <article class="card review">
      <div class="row">
        <${Badge} word=${item.content ? "review" : (item.verdict ?? "waiting")} />
        ${item.warning && html`<${Badge} word="partly hidden" />`}
        <span class="soft">${labels.filter(Boolean).join(" · ")}</span>
        <span class="push"><${Time} at=${item.created_at} /></span>
      </div>
      <h3 class="excerpt">${item.id ? html`<${Opener} id=${item.id} class="cover">${task}<//>` : task}</h3>
      ${item.content && html`<${Markdown} text=${item.content} />`}
      ${!item.content && item.findings.map((finding) => html`
        <div class="finding">
          <${Badge} word=${finding.severity} />
          <div>
            <${Markdown} text=${finding.summary} />
            ${finding.other_wordings?.map((wording) => html`<p class="soft">Also: ${wording}</p>`)}
            ${finding.suggestion && html`<div class="suggestion"><${Markdown} text=${finding.suggestion} /></div>`}
            <p class="soft">${finding.location && html`
              <code>${finding.location}</code> · `}found by ${names(finding.perspectives)}</p>
          </div>
        </div>`)}
    </article>`;
}
